#pragma once

// The loop of a dense tile on AArch64, which multiplies by one lane of a register and so needs no
// broadcast. The multiplies are volatile assembly, or GCC moves loads above them and spills.

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "armq/kernels/conv/dot.hpp"
#include "armq/kernels/conv/plan.hpp"

#if defined(ARMQ_HAS_NEON)

namespace armq::detail {
inline namespace ARMQ_ISA_NAMESPACE {
namespace convolution {

template <class Dot, Index Height, Index Width>
class NeonTile {
 public:
  using Vector = typename Dot::Vector;
  using Sums = Vector[Height][Width];
  using Pixels = const std::byte* [Height];

  template <class Product, class Lookahead>
  ARMQ_INLINE static void add(Sums& sums, const Pixels& rows, const Product& product,
                              Lookahead& ahead) {
    if constexpr (native_isa == Isa::i8mm && Dot::kind == DotKind::quads && Height > 1) {
      // Only a long sum makes up for the transpositions.
      if (product.weight_bytes >= 12 * weight_step && product.runs->end - product.runs->begin >= 16)
        return add_by_matrices(sums, rows, product, ahead);
    }
    const std::byte* weights = product.weights;
    const ConvRun* run = product.runs;
    do {
      Index at = run->begin;
      const Index end = run->end;
      do {
        add_step(sums, rows, at, weights);
        if constexpr (Height > 1) ahead.step();
        simd::pin(weights += weight_step);
        simd::pin(at += 4);
      } while (at != end);
    } while (++run != product.runs_end);
  }

 private:
  static constexpr Index weight_step = Width * lanes * Dot::weight_bytes;

  ARMQ_INLINE static float word_at(const std::byte* from) {
    float word;  // Any four bytes, but the compiler loads them into a vector register.
    std::memcpy(&word, from, sizeof word);
    return word;
  }

  ARMQ_INLINE static Vector weights_at(const std::byte* from) {
    if constexpr (Dot::depth == 2)
      return vreinterpretq_s32_s16(simd::part_pairs(Dot::weights(from)));
    else
      return Dot::weights(from);
  }

  ARMQ_INLINE static void add_word(Vector& sums, float word, Vector weights) {
    if constexpr (Dot::depth == 1)
      asm volatile("fmla %0.4s, %1.4s, %2.s[0]" : "+w"(sums.data) : "w"(weights.data), "w"(word));
    else if constexpr (Dot::depth == 4)
      asm volatile("sdot %0.4s, %1.16b, %2.4b[0]" : "+w"(sums.data) : "w"(weights.data), "w"(word));
    else
      asm volatile("smlal %0.4s, %1.4h, %2.h[0]" : "+w"(sums.data) : "w"(weights.data), "x"(word));
  }

  ARMQ_INLINE static void add_step(Sums& sums, const Pixels& rows, Index at,
                                   const std::byte* packed) {
    Vector weights[Width];
    ARMQ_UNROLL
    for (Index v = 0; v < Width; ++v)
      simd::pin(weights[v] = weights_at(packed + v * weight_step / Width));
    // An in-order core would wait for a word that it has only just asked for.
    float next = word_at(rows[0] + at);
    ARMQ_UNROLL
    for (Index r = 0; r < Height; ++r) {
      const float word = next;
      if (r + 1 < Height) next = word_at(rows[r + 1] + at);
      ARMQ_UNROLL
      for (Index v = 0; v < Width; ++v) add_word(sums[r][v], word, weights[v]);
      ARMQ_UNROLL
      for (Index v = 0; v < Width; ++v)
        if constexpr (Dot::depth == 2)
          asm volatile("smlal2 %0.4s, %1.8h, %2.h[1]"
                       : "+w"(sums[r][v].data)
                       : "w"(weights[v].data), "x"(word));
    }
  }

  // SMMLA multiplies eight inputs of two pixels by those of two channels: two steps at once.

  /// Turns the sums of two pixels into a matrix for each two channels, and back.
  ARMQ_INLINE static void transpose(Sums& sums) {
    ARMQ_UNROLL
    for (Index r = 0; r + 1 < Height; r += 2) {
      ARMQ_UNROLL
      for (Index v = 0; v < Width; ++v) {
        const int32x4_t upper = sums[r][v], lower = sums[r + 1][v];
        simd::pin(sums[r][v] = __builtin_shufflevector(upper, lower, 0, 1, 4, 5));
        simd::pin(sums[r + 1][v] = __builtin_shufflevector(upper, lower, 2, 3, 6, 7));
      }
    }
  }

  template <Index Steps>
  ARMQ_INLINE static int8x8_t inputs_at(const std::byte* from) {
    return Steps == 2 ? vld1_s8(reinterpret_cast<const std::int8_t*>(from)) : simd::load_32(from);
  }

  /// A lone step is multiplied as two, with zeros for the other.
  template <Index Steps>
  ARMQ_INLINE static void add_steps(Sums& sums, const Pixels& rows, Index at,
                                    const std::byte* packed) {
    int8x16_t inputs[(Height + 1) / 2];
    ARMQ_UNROLL
    for (Index r = 0; r < Height; r += 2)
      inputs[r / 2] = vcombine_s8(inputs_at<Steps>(rows[r] + at),
                                  inputs_at<Steps>(rows[simd::min(r + 1, Height - 1)] + at));
    ARMQ_UNROLL
    for (Index v = 0; v < Width; ++v) {
      const int32x4_t first = Dot::weights(packed + v * vector_bytes);
      const int32x4_t second = Dot::weights(packed + v * vector_bytes + (Steps - 1) * weight_step);
      if constexpr (Height % 2 == 1) {
        asm volatile("sdot %0.4s, %1.16b, %3.4b[0]\n\tsdot %0.4s, %2.16b, %3.4b[1]"
                     : "+&w"(sums[Height - 1][v].data)
                     : "w"(first), "w"(second), "w"(inputs[Height / 2]));
      }
      const int32x4_t channels[] = {vzip1q_s32(first, second), vzip2q_s32(first, second)};
      ARMQ_UNROLL
      for (Index r = 0; r < Height / 2 * 2; ++r)
        asm volatile("smmla %0.4s, %1.16b, %2.16b"
                     : "+w"(sums[r][v].data)
                     : "w"(inputs[r / 2]), "w"(channels[r % 2]));
    }
  }

  template <class Product, class Lookahead>
  ARMQ_INLINE static void add_by_matrices(Sums& sums, const Pixels& rows, const Product& product,
                                          Lookahead& ahead) {
    transpose(sums);
    const std::byte* weights = product.weights;
    const ConvRun* run = product.runs;
    do {
      Index at = run->begin;
      const Index last = run->end - 4;
      while (at < last) {
        add_steps<2>(sums, rows, at, weights);
        ahead.step();
        ahead.address += ahead.stride;
        simd::pin(weights += 2 * weight_step);
        simd::pin(at += 8);
      }
      if (at != last) continue;
      add_steps<1>(sums, rows, at, weights);
      weights += weight_step;
    } while (++run != product.runs_end);
    transpose(sums);
  }
};

}  // namespace convolution
}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail

#endif
