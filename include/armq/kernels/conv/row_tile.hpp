#pragma once

// A panel of one vector needs a load for each multiply-add, and the loads bound it. But with a
// window three wide, an input serves three neighbouring pixels. This tile loads it once for all.

#include <cstddef>

#include "armq/kernels/conv/narrow_tile.hpp"

namespace armq::detail {
inline namespace ARMQ_ISA_NAMESPACE {
namespace convolution {

/// As `RegisterTile`, on the same packed weights, for a `Product` that has `slot_bytes`. With two
/// `Steps` at once, it fills its vector as a `NarrowTile` does.
template <class Dot, Index Steps>
class RowTile {
 public:
  using Sum = typename Dot::Sum;
  using Vector = typename Dot::Vector;
  static constexpr Index groups = 3, height = groups * row_tile_pixels, width = 1;

  static Lookahead lookahead(const Product<Sum>&, Index) { return {}; }

  ARMQ_INLINE RowTile(const Product<Sum>& product, Index pixel, Lookahead&)
      : start_{product.start.data + pixel * product.start.stride, product.start.stride},
        slot_bytes_(product.slot_bytes),
        tap_weights_(slot_bytes_ / 4 * weight_step) {
    ARMQ_UNROLL
    for (Index group = 0; group < groups; ++group)
      simd::pin(rows_[group] = product.inputs + product.pixels[pixel + group * row_tile_pixels]);
    ARMQ_UNROLL
    for (Index r = 0; r < height; ++r) sums_[r] = Steps == 1 ? start(r) : Vector(0);
    const std::byte* weights = product.weights;
    const ConvRun* run = product.runs;
    do {
      Index at = run->begin;
      const Index end = at + slot_bytes_;
      do {
        add_steps(at, weights);
        simd::pin(weights += Steps * weight_step);
        simd::pin(at += Steps * 4);
      } while (at != end);
      weights += (taps - 1) * tap_weights_;
    } while (++run != product.runs_end);
  }

  ARMQ_INLINE Vector operator()(Index row, Index) const {
    return Steps == 1 ? sums_[row] : simd::add_neighbours(sums_[row], sums_[row]) + start(row);
  }

 private:
  static constexpr Index taps = row_tile_taps, weight_step = lanes * Dot::weight_bytes;

  ARMQ_INLINE Vector start(Index row) const {
    return simd::load(start_.data + row * start_.stride);
  }

  /// The same channels, for every tap of the window's row.
  ARMQ_INLINE void add_steps(Index at, const std::byte* packed) {
    Vector weights[taps];
    ARMQ_UNROLL
    for (Index tap = 0; tap < taps; ++tap) {
      const std::byte* from = packed + tap * tap_weights_;
      weights[tap] = Dot::weights(from);
      if constexpr (Steps == 2)
        weights[tap] =
            simd::shuffle<simd::Zipped<0>>(weights[tap], Dot::weights(from + weight_step));
    }
    ARMQ_UNROLL
    for (Index slot = 0; slot < row_tile_pixels + taps - 1; ++slot, simd::pin(at += slot_bytes_)) {
      ARMQ_UNROLL
      for (Index group = 0; group < groups; ++group) {
        const std::byte* from = rows_[group] + at;
        const Vector inputs =
            Steps == 1 ? simd::broadcast_bits<Vector>(from) : broadcast_steps<Sum, 2>(from);
        ARMQ_UNROLL
        for (Index tap = 0; tap < taps; ++tap) {
          if (slot < tap || slot - tap >= row_tile_pixels) continue;
          Vector& sums = sums_[group * row_tile_pixels + slot - tap];
          sums = Dot::add(sums, inputs, weights[tap]);
        }
      }
    }
  }

  Vector sums_[height];
  const std::byte* rows_[groups];
  Rows<const Sum> start_;
  Index slot_bytes_, tap_weights_;
};

}  // namespace convolution
}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail
