#pragma once

// Covers the pixels of a convolution or a matrix product with the tiles of isa/tile.hpp.

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "armq/kernels/conv/dot.hpp"
#include "armq/kernels/conv/job.hpp"
#include "armq/kernels/conv/plan.hpp"
#include "armq/kernels/isa/tile.hpp"

namespace armq::detail {
inline namespace ARMQ_ISA_NAMESPACE {
namespace convolution {

/// Rows of sums, one for each pixel. A stride of zero repeats one row.
template <class T>
struct Rows {
  T* data;
  Index stride;
};

/// Asks for rows that are about to be written.
template <Index Count, class T>
ARMQ_INLINE void prefetch_rows(Rows<T> rows, Index first) {
  T* row = rows.data + first * rows.stride;
  ARMQ_UNROLL
  for (Index r = 0; r < Count; ++r, row += rows.stride) __builtin_prefetch(row, 1);
}

inline constexpr Index depthwise_vectors = panel_vectors(describe(native_isa), true);

template <class Sum>
inline constexpr Sum zero_sums[lanes * single_row_vectors] = {};

/// The range of float results. Comparisons compete with multiply-adds for their units, so a bound
/// that is infinite is skipped.
class FloatRange {
 public:
  FloatRange() = default;
  explicit FloatRange(const OutputRange& range)
      : low_(range.low),
        high_(range.high),
        has_low_(low_ > -__builtin_inff()),
        has_high_(high_ < __builtin_inff()) {}

  template <std::size_t Count>
  ARMQ_INLINE void clamp(Floats (&values)[Count]) const {
    if (has_low_) {
      ARMQ_UNROLL
      for (Floats& value : values) value = simd::at_least(value, Floats(low_));
    }
    if (has_high_) {
      ARMQ_UNROLL
      for (Floats& value : values) value = simd::at_most(value, Floats(high_));
    }
  }

  /// For one vector, the branches would cost as much as they save.
  ARMQ_INLINE Floats operator()(Floats value) const {
    return simd::clamp(value, Floats(low_), Floats(high_));
  }

 private:
  float low_ = -__builtin_inff(), high_ = __builtin_inff();
  bool has_low_ = false, has_high_ = false;
};

/// Where sums go. Floats are clamped on the way, so that they can go straight to the output.
template <class Sum>
struct Sink {
  Rows<Sum> rows;
  FloatRange range = {};
  Index last_lanes = lanes;  ///< Of a row's last vector. Only floats with masks can have fewer.

  template <class Vector>
  ARMQ_INLINE void put(Index channel, Vector sums, bool is_last) const {
    if constexpr (std::is_same_v<Sum, float> && simd::has_masks)
      if (is_last) return simd::store_first(rows.data + channel, sums, last_lanes);
    simd::store(rows.data + channel, sums);
  }
};

/// For each pixel: `start + inputs * weights`, over some runs of one panel.
template <class Sum>
struct Product {
  const std::byte* inputs;
  const std::int32_t* pixels;  ///< Offsets into `inputs`.
  const ConvRun *runs, *runs_end;
  const std::byte* weights;
  Index weight_bytes;
  Rows<const Sum> start;
  bool reproducible = false;  ///< Floats are added in order, each by a fused multiply-add.
  const std::int32_t* row_terms = nullptr;  ///< One for each pixel. Only `WithRowTerms` adds them.
  const std::int32_t* windows = nullptr;    ///< They lead `simd::PickedTile`, in place of the runs.
  Index slot_bytes = 0;  ///< If not zero, pixels lie as `RowTile` takes them, this far apart.
};

using simd::Lookahead;

/// The sums of `Height` pixels and `Width` vectors of channels.
template <class Dot, bool Depthwise, Index Height, Index Width>
using RegisterTile = std::conditional_t<
    Depthwise, simd::DepthwiseTile<Dot, Height, Width, depthwise_vectors>,
    std::conditional_t<Dot::kind == DotKind::picks, simd::PickedTile<Dot, Height, Width>,
                       simd::DenseTile<Dot, Height, Width>>>;

/// Multiplies the pixels from `first` up to `last`, a whole number of tiles.
template <class Tile, Index Height, Index Width, class Sum>
ARMQ_KERNEL void multiply_tiles(const Product<Sum>& product, const Sink<Sum>& sink, Index first,
                                Index last, Lookahead& lookahead) {
  Lookahead ahead = lookahead;
  for (Index pixel = first; pixel < last; pixel += Height) {
    if constexpr (std::is_same_v<Sum, float>) prefetch_rows<Height>(sink.rows, pixel);
    Tile tile(product, pixel, ahead);
    decltype(tile(0, 0)) sums[Height * Width];
    ARMQ_UNROLL
    for (Index at = 0; at < Height * Width; ++at) sums[at] = tile(at / Width, at % Width);
    if constexpr (std::is_same_v<Sum, float>) sink.range.clamp(sums);
    Sink<Sum> to = sink;
    to.rows.data += pixel * to.rows.stride;
    ARMQ_UNROLL
    for (Index r = 0; r < Height; ++r, simd::pin(to.rows.data += to.rows.stride)) {
      ARMQ_UNROLL
      for (Index v = 0; v < Width; ++v) to.put(v * lanes, sums[r * Width + v], v == Width - 1);
    }
  }
  lookahead = ahead;
}

/// Calls `visit` with `value`, which is from 1 to `Most`, as a template argument.
template <Index Most, class Visitor>
ARMQ_INLINE void with_constant(Index value, Visitor visit) {
  if constexpr (Most > 1)
    if (value < Most) return with_constant<Most - 1>(value, visit);
  visit.template operator()<Most>();
}

/// The pixels that go in whole tiles. A low tile waits on the latency of its few sums, so what is
/// left over is shared between the last two.
constexpr Index in_whole_tiles(Index pixels, Index height) {
  return pixels % height == 0 ? pixels : simd::max(pixels / height - 1, 0) * height;
}

/// How many of the pixels that are `left` go in the next chunk. All but the last chunk leave room,
/// so that the last is never a few stray pixels.
constexpr Index chunk_pixels(Index left, Index chunk) {
  return left <= chunk ? left : chunk - whole_tiles;
}

constexpr bool is_usual_height(Index rows, Index whole) {
  return rows == whole || (rows & (rows - 1)) == 0;
}

/// Multiplies `count` pixels by a panel of `vectors` vectors. Without `AllTiles`, the
/// last few pixels go in tiles of 4, 2 and 1, which takes longer and half the code.
template <class Dot, bool Depthwise = false, bool AllTiles = true, class Sum = typename Dot::Sum>
void multiply(const Product<Sum>& product, const Sink<Sum>& sink, Index count, Index vectors) {
  constexpr Index widest = Depthwise                     ? depthwise_vectors
                           : Dot::kind == DotKind::picks ? 2
                                                         : single_row_vectors;
  with_constant<widest>(vectors, [&]<Index Width>() {
    if constexpr (Dot::kind == DotKind::floats && !simd::has_fma) {
      if (product.reproducible) {
        Lookahead none{};
        using Row = RegisterTile<EmulatedFmaDot, Depthwise, 1, Width>;
        return multiply_tiles<Row, 1, Width>(product, sink, 0, count, none);
      }
    }
    constexpr Index height = tile_rows(describe(native_isa), Dot::kind, Width);
    using Whole = RegisterTile<Dot, Depthwise, height, Width>;
    Lookahead ahead = Whole::lookahead(product, count);
    Index done = in_whole_tiles(count, height);
    if (done > 0) multiply_tiles<Whole, height, Width>(product, sink, 0, done, ahead);
    while (done < count) {
      const Index left = count - done;
      constexpr Index unit = Depthwise ? 1 : matrix_side(describe(native_isa), Dot::kind);
      Index rows = left > height ? simd::min(pieces_of(left, 2 * unit) * unit, height) : left;
      if constexpr (!AllTiles)
        for (rows = simd::min(left, height); !is_usual_height(rows, height);) --rows;
      with_constant<height>(rows, [&]<Index Height>() {
        using Lower = RegisterTile<Dot, Depthwise, Height, Width>;
        if constexpr (AllTiles || is_usual_height(Height, height))
          multiply_tiles<Lower, Height, Width>(product, sink, done, done + Height, ahead);
      });
      done += rows;
    }
  });
}

}  // namespace convolution
}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail
