#pragma once

// The inner loop of every convolution: a tile of sums, held in registers.

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "armq/kernels/conv/dot.hpp"
#include "armq/kernels/conv/plan.hpp"

namespace armq::detail {
inline namespace ARMQ_ISA_NAMESPACE {
namespace convolution {

/// Rows of sums, one for each pixel. A stride of zero repeats one row.
template <class T>
struct Rows {
  T* data;
  Index stride;
};

template <class Sum>
inline constexpr Sum zero_sums[lanes * single_row_vectors] = {};

/// Where sums go. Floats are clamped on the way, so that they can go straight to the output.
template <class Sum>
struct Sink {
  Rows<Sum> rows;
  float low = -__builtin_inff(), high = __builtin_inff();

  template <class Vector>
  ARMQ_INLINE void put(Index channel, Vector sums) const {
    if constexpr (std::is_same_v<Sum, float>) sums = simd::clamp(sums, Floats(low), Floats(high));
    simd::store(rows.data + channel, sums);
  }
};

/// For each pixel: `sink = start + inputs * weights`, over some runs of one panel.
template <class Sum>
struct Product {
  const std::byte* inputs;
  const std::int32_t* pixels;  ///< Offsets into `inputs`.
  const ConvRun *runs, *runs_end;
  const std::byte* weights;
  Index steps;
  Rows<const Sum> start;
  Sink<Sum> sink;
};

/// Fetches the weights of the next product a few bytes a step, so that the wait for memory is
/// spread over all the tiles of this one. The address may pass the end of the weights.
struct Lookahead {
  std::uintptr_t address, stride;

  ARMQ_INLINE void step() {
    __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);  // NOLINT(*-int-to-ptr)
    address += stride;
  }
};

/// A dense step broadcasts one word of input to all channels. In a depthwise one each has its own.
template <class Dot, bool Depthwise, Index Height, Index Width>
ARMQ_INLINE void add_step(typename Dot::Vector (&sums)[Height][Width],
                          const std::byte* const (&rows)[Height], Index at,
                          const std::byte* packed) {
  using Vector = typename Dot::Vector;
  Vector weights[Width];
  ARMQ_UNROLL
  for (Index v = 0; v < Width; ++v)
    weights[v] = Dot::weights(packed + v * lanes * Dot::weight_bytes);
  ARMQ_UNROLL
  for (Index r = 0; r < Height; ++r) {
    Vector inputs = broadcast_bits<Vector>(rows[r] + at);
    ARMQ_UNROLL
    for (Index v = 0; v < Width; ++v) {
      if constexpr (Depthwise) inputs = load_bits<Vector>(rows[r] + at + v * vector_bytes);
      sums[r][v] = Dot::add(sums[r][v], inputs, weights[v]);
    }
  }
}

/// Multiplies the pixels from `first` up to `last`, a whole number of tiles.
template <class Dot, bool Depthwise, Index Height, Index Width>
ARMQ_KERNEL void multiply_tiles(const Product<typename Dot::Sum>& product, Index first, Index last,
                                Lookahead& lookahead) {
  Lookahead ahead = lookahead;
  constexpr Index step = Depthwise ? vector_bytes * panel_vectors(describe(native_isa), true) : 4;
  for (Index pixel = first; pixel < last; pixel += Height) {
    typename Dot::Vector sums[Height][Width];
    const std::byte* rows[Height];
    const auto* start = product.start.data + pixel * product.start.stride;
    ARMQ_UNROLL
    for (Index r = 0; r < Height; ++r, start += product.start.stride) {
      if constexpr (std::is_same_v<typename Dot::Sum, float>)
        __builtin_prefetch(product.sink.rows.data + (pixel + r) * product.sink.rows.stride, 1);

      rows[r] = product.inputs + product.pixels[pixel + r];
      simd::pin(rows[r]);
      ARMQ_UNROLL
      for (Index v = 0; v < Width; ++v) sums[r][v] = simd::load(start + v * lanes);
    }

    const std::byte* weights = product.weights;
    const ConvRun* run = product.runs;
    do {
      Index at = run->begin;
      const Index end = run->end;
      do {
        add_step<Dot, Depthwise>(sums, rows, at, weights);
        weights += Width * lanes * Dot::weight_bytes;
        if constexpr (!Depthwise && Height > 1) ahead.step();
        simd::pin(weights);
        simd::pin(at);
      } while ((at += step) != end);
    } while (++run != product.runs_end);

    auto sink = product.sink;
    sink.rows.data += pixel * sink.rows.stride;
    ARMQ_UNROLL
    for (Index r = 0; r < Height; ++r, sink.rows.data += sink.rows.stride) {
      ARMQ_UNROLL
      for (Index v = 0; v < Width; ++v) sink.put(v * lanes, sums[r][v]);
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

/// Multiplies `count` pixels by a panel of `vectors` vectors. A low tile waits on the latency of
/// its few sums, so the last two tiles share what is left over.
template <class Dot, bool Depthwise = false>
void multiply(const Product<typename Dot::Sum>& product, Index count, Index vectors) {
  constexpr Index widest =
      Depthwise ? panel_vectors(describe(native_isa), true) : single_row_vectors;
  with_constant<widest>(vectors, [&]<Index Width>() {
    constexpr Index height = tile_rows(describe(native_isa), Width);
    constexpr Index step_bytes = Width * lanes * Dot::weight_bytes;
    Lookahead ahead{reinterpret_cast<std::uintptr_t>(product.weights + product.steps * step_bytes),
                    static_cast<std::uintptr_t>(step_bytes * height / simd::max(count, height))};
    Index done = count % height == 0 ? count : simd::max(count / height - 1, 0) * height;
    if (done > 0) multiply_tiles<Dot, Depthwise, height, Width>(product, 0, done, ahead);
    while (done < count) {
      const Index left = count - done, rows = left > height ? (left + 1) / 2 : left;
      with_constant<height>(rows, [&]<Index Height>() {
        multiply_tiles<Dot, Depthwise, Height, Width>(product, done, done + Height, ahead);
      });
      done += rows;
    }
  });
}

}  // namespace convolution
}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail
