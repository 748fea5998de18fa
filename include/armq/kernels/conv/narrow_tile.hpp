#pragma once

// A tile for panels that would leave half of one vector, or of two, empty. It gives each channel
// two lanes, which take two steps of the sum at once.

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "armq/kernels/conv/tile.hpp"

namespace armq::detail {
inline namespace ARMQ_ISA_NAMESPACE {
namespace convolution {

/// The inputs of two steps in each pair of lanes. With one, the second lane has zeros.
template <class Sum, Index Steps, class TwoWords = std::int64_t>
ARMQ_INLINE auto broadcast_steps(const std::byte* from) {
  TwoWords words = 0;
  std::memcpy(&words, from, 4 * Steps);
  return simd::bits_as<Sum>(simd::Batch<TwoWords>(words));
}

/// As `RegisterTile`, on the same packed weights.
template <class Dot, Index Width>
class NarrowTile {
 public:
  using Sum = typename Dot::Sum;
  using Vector = typename Dot::Vector;
  static constexpr Index height = 8, width = Width;

  static Lookahead lookahead(const Product<Sum>&, Index) { return {}; }

  ARMQ_INLINE NarrowTile(const Product<Sum>& product, Index pixel, Lookahead&)
      : start_{product.start.data + pixel * product.start.stride, product.start.stride} {
    ARMQ_UNROLL
    for (Index r = 0; r < height; ++r) {
      simd::pin(rows_[r] = product.inputs + product.pixels[pixel + r]);
      ARMQ_UNROLL
      for (Vector& sums : sums_[r]) sums = Vector(0);
    }
    const std::byte* weights = product.weights;
    const ConvRun* run = product.runs;
    do {
      Index at = run->begin;
      for (const Index last = run->end - 4; at < last; simd::pin(at += 8)) {
        add_steps<2>(at, weights);
        simd::pin(weights += 2 * weight_step);
      }
      if (at == run->end) continue;
      add_steps<1>(at, weights);
      weights += weight_step;
    } while (++run != product.runs_end);
  }

  ARMQ_INLINE Vector operator()(Index row, Index vector) const {
    const Vector low = sums_[row][2 * vector],
                 high = sums_[row][simd::min(2 * vector + 1, halves - 1)];
    return simd::add_neighbours(low, high) +
           simd::load(start_.data + row * start_.stride + vector * lanes);
  }

 private:
  static constexpr Index halves = 2 * Width - 1, weight_step = Width * lanes * Dot::weight_bytes;

  /// A lone last step has zeros for the inputs and weights of its partner.
  template <Index Steps>
  ARMQ_INLINE void add_steps(Index at, const std::byte* packed) {
    Vector weights[halves];
    ARMQ_UNROLL
    for (Index h = 0; h < halves; ++h) {
      const std::byte* from = packed + h / 2 * weight_step / Width;
      const Vector first = Dot::weights(from);
      const Vector second = Steps == 2 ? Dot::weights(from + weight_step) : Vector(0);
      weights[h] = h % 2 == 0 ? simd::shuffle<simd::Zipped<0>>(first, second)
                              : simd::shuffle<simd::Zipped<1>>(first, second);
    }
    ARMQ_UNROLL
    for (Index r = 0; r < height; ++r) {
      const Vector inputs = broadcast_steps<Sum, Steps>(rows_[r] + at);
      ARMQ_UNROLL
      for (Index h = 0; h < halves; ++h) sums_[r][h] = Dot::add(sums_[r][h], inputs, weights[h]);
    }
  }

  Vector sums_[height][halves];
  const std::byte* rows_[height];
  Rows<const Sum> start_;
};

}  // namespace convolution
}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail
