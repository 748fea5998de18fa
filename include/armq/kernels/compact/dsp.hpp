#pragma once

// The hooks with the paired multiply-adds of Cortex-M4, M7 and M33. See plain.hpp.

#include <cstdint>
#include <cstring>

#include "armq/kernels/compact/plain.hpp"

// Without optimization, GCC cannot spare the registers.
#if defined(__OPTIMIZE__) && defined(__ARM_FEATURE_SIMD32) && defined(__thumb2__) && \
    !defined(__ARM_BIG_ENDIAN)
#define ARMQ_HAS_DSP

namespace armq::detail::compact {

// The loops are in assembly since GCC 12 folds no rotation into `__sxtb16`, and Clang 16 spills.
template <Isa Layout>
struct Dsp : Plain<Layout> {
  using Plain<Layout>::multiply;
  using Plain<Layout>::multiply_taps;

  // clang-format off
  // These make halfwords of four inputs: the first and third in `even`, and the others in `odd`.
  // The inputs are at `next`, which moves past them, or `b` bytes after `inputs`.
#if defined(__ARM_FEATURE_UNALIGNED)
#define ARMQ_BYTES(address)                                                                       \
  "ldr %[odd], " address "\n"                                                                     \
  "sxtb16 %[even], %[odd]\n"                                                                      \
  "sxtb16 %[odd], %[odd], ror #8\n"

#define ARMQ_HALFWORDS(first, second)                                                             \
  "ldr %[a], " first "\n"                                                                         \
  "ldr %[odd], " second "\n"                                                                      \
  "pkhbt %[even], %[a], %[odd], lsl #16\n"                                                        \
  "pkhtb %[odd], %[odd], %[a], asr #16\n"

#define ARMQ_NEXT_BYTES ARMQ_BYTES("[%[next]], #4")
#define ARMQ_NEXT_HALFWORDS ARMQ_HALFWORDS("[%[next]], #4", "[%[next]], #4")
#define ARMQ_TAP_BYTES ARMQ_BYTES("[%[inputs], %[b]]")
#define ARMQ_TAP_HALFWORDS "add %[b], %[inputs]\n" ARMQ_HALFWORDS("[%[b]]", "[%[b], #4]")
#else
#define ARMQ_ONE_BY_ONE(load, from, width)                                                        \
  load " %[a], [" from ", #2 * " width "]\n"                                                      \
  load " %[odd], [" from ", #" width "]\n"                                                        \
  load " %[even], [" from "], #4 * " width "\n"                                                   \
  "pkhbt %[even], %[even], %[a], lsl #16\n"                                                       \
  load " %[a], [" from ", #-" width "]\n"                                                         \
  "pkhbt %[odd], %[odd], %[a], lsl #16\n"

#define ARMQ_NEXT_BYTES ARMQ_ONE_BY_ONE("ldrsb", "%[next]", "1")
#define ARMQ_NEXT_HALFWORDS ARMQ_ONE_BY_ONE("ldrh", "%[next]", "2")
#define ARMQ_TAP_BYTES "add %[b], %[inputs]\n" ARMQ_ONE_BY_ONE("ldrsb", "%[b]", "1")
#define ARMQ_TAP_HALFWORDS "add %[b], %[inputs]\n" ARMQ_ONE_BY_ONE("ldrh", "%[b]", "2")
#endif

#define ARMQ_DOT(sum, word)                                                                       \
  "sxtb16 %[pair], " word "\n"                                                                    \
  "sxtb16 " word ", " word ", ror #8\n"                                                           \
  "smlad " sum ", %[even], %[pair], " sum "\n"                                                    \
  "smlad " sum ", %[odd], " word ", " sum "\n"

  // Four inputs by four channels, whose weights are adjacent or `depth` bytes apart.
#define ARMQ_ADJACENT(load_inputs)                                                                \
  load_inputs                                                                                     \
  "ldrd %[a], %[b], [%[weights]], #8\n" ARMQ_DOT("%[s0]", "%[a]") ARMQ_DOT("%[s1]", "%[b]")       \
  "ldrd %[a], %[b], [%[weights]], #8\n" ARMQ_DOT("%[s2]", "%[a]") ARMQ_DOT("%[s3]", "%[b]")

#define ARMQ_APART(load_inputs, depth)                                                            \
  load_inputs                                                                                     \
  "ldr %[a], [%[weights], #3 * " depth "]\n" ARMQ_DOT("%[s3]", "%[a]")                            \
  "ldr %[a], [%[weights], #2 * " depth "]\n" ARMQ_DOT("%[s2]", "%[a]")                            \
  "ldr %[a], [%[weights], #" depth "]\n" ARMQ_DOT("%[s1]", "%[a]")                                \
  "ldr %[a], [%[weights]], #4\n" ARMQ_DOT("%[s0]", "%[a]")

  // The same for nibbles, each as the top half of a byte: the products are 16 times too large.
#define ARMQ_PAIR(even, odd, address)                                                             \
  "ldr %[b], " address "\n"                                                                       \
  "lsl %[a], %[b], #4\n"                                                                          \
  "and %[a], %[a], #0xF0F0F0F0\n" ARMQ_DOT(even, "%[a]")                                          \
  "and %[b], %[b], #0xF0F0F0F0\n" ARMQ_DOT(odd, "%[b]")

#define ARMQ_NIBBLES(load_inputs, depth)                                                          \
  load_inputs                                                                                     \
  ARMQ_PAIR("%[s2]", "%[s3]", "[%[weights], #" depth "]")                                         \
  ARMQ_PAIR("%[s0]", "%[s1]", "[%[weights]], #4")

#define ARMQ_TWICE(text) text text

#define ARMQ_SUMS                                                                                 \
  [s0] "+&r"(s0), [s1] "+&r"(s1), [s2] "+&r"(s2), [s3] "+&r"(s3), [weights] "+&r"(weights),       \
  [next] "+&r"(next), [even] "=&r"(even), [odd] "=&r"(odd), [a] "=&r"(a), [b] "=&r"(b)

#define ARMQ_MULTIPLY(depth_block)                                                                \
  asm("1:" depth_block                                                                            \
      "cmp %[next], %[end]\n"                                                                     \
      "bne 1b"                                                                                    \
      : ARMQ_SUMS, [pair] "=&r"(pair)                                                             \
      : [end] "r"(end)                                                                            \
      : "cc", "memory")

#define ARMQ_MULTIPLY_TAPS(load_inputs)                                                           \
  asm("1: ldr %[b], [%[next]], #4\n"                                                              \
      load_inputs                                                                                 \
      "ldrd %[a], %[b], [%[weights]], %[tap_bytes]\n"                                             \
      "smlabb %[s0], %[even], %[a], %[s0]\n"                                                      \
      "smlabt %[s1], %[odd], %[a], %[s1]\n"                                                       \
      "smlatb %[s2], %[even], %[b], %[s2]\n"                                                      \
      "smlatt %[s3], %[odd], %[b], %[s3]\n"                                                       \
      "cmp %[next], %[end]\n"                                                                     \
      "bne 1b"                                                                                    \
      : ARMQ_SUMS                                                                                 \
      : [inputs] "r"(inputs), [end] "r"(end), [tap_bytes] "i"(2 * tap_channels)                   \
      : "cc", "memory")
  // clang-format on

  template <std::integral Input>
  ARMQ_FOLDED static void multiply(std::int32_t* sums, const std::int32_t* start,
                                   const Input* inputs, const std::int8_t*& weights,
                                   Index depth_blocks, Index channels) {
    constexpr Index depth = blocking(Layout, dtype_of<Input>, false).depth;
    const Input* const end = inputs + depth * depth_blocks;
    const std::int32_t* const last = sums + channels;
    do {
      std::int32_t s0 = *start++, s1 = *start++, s2 = *start++, s3 = *start++;
      std::uint32_t even, odd, a, b, pair;
      const Input* next = inputs;
      if constexpr (depth == 16)
        ARMQ_MULTIPLY(
            ARMQ_TWICE(ARMQ_TWICE(ARMQ_APART(ARMQ_NEXT_BYTES, "16"))) "add %[weights], #48\n");
      else if constexpr (depth == 8)
        ARMQ_MULTIPLY(ARMQ_TWICE(ARMQ_APART(ARMQ_NEXT_HALFWORDS, "8")) "add %[weights], #24\n");
      else if constexpr (sizeof(Input) == 1)
        ARMQ_MULTIPLY(ARMQ_ADJACENT(ARMQ_NEXT_BYTES));
      else
        ARMQ_MULTIPLY(ARMQ_ADJACENT(ARMQ_NEXT_HALFWORDS));
      *sums++ = s0, *sums++ = s1, *sums++ = s2, *sums++ = s3;
    } while (sums < last);
  }

  template <std::integral Input>
  ARMQ_FOLDED static void multiply_nibbles(std::int32_t* sums, const std::int32_t* start,
                                           const Input* inputs, const std::int8_t*& weights,
                                           Index depth_blocks, Index channels) {
    constexpr Index depth = blocking(Layout, dtype_of<Input>, false).depth;
    constexpr Index longest = sizeof(Input) == 1 ? 65536 : 496;  // No such part overflows.
    const Input* const whole = inputs + depth * depth_blocks;
    for (const std::int32_t* const last = sums + channels; sums < last; sums += 4, start += 4) {
      const std::int32_t* before = start;
      const Input* next = inputs;
      do {
        const Input* const end = next + std::min<Index>(whole - next, longest);
        std::int32_t s0 = 0, s1 = 0, s2 = 0, s3 = 0;
        std::uint32_t even, odd, a, b, pair;
        if constexpr (depth == 16)
          ARMQ_MULTIPLY(
              ARMQ_TWICE(ARMQ_TWICE(ARMQ_NIBBLES(ARMQ_NEXT_BYTES, "16"))) "add %[weights], #16\n");
        else if constexpr (depth == 8)
          ARMQ_MULTIPLY(ARMQ_TWICE(ARMQ_NIBBLES(ARMQ_NEXT_HALFWORDS, "8")) "add %[weights], #8\n");
        else if constexpr (sizeof(Input) == 1)
          ARMQ_MULTIPLY(ARMQ_NIBBLES(ARMQ_NEXT_BYTES, "4") "add %[weights], #4\n");
        else
          ARMQ_MULTIPLY(ARMQ_NIBBLES(ARMQ_NEXT_HALFWORDS, "4") "add %[weights], #4\n");
        sums[0] = Scalar::add(before[0], s0 >> 4), sums[1] = Scalar::add(before[1], s1 >> 4);
        sums[2] = Scalar::add(before[2], s2 >> 4), sums[3] = Scalar::add(before[3], s3 >> 4);
        before = sums;
      } while (next != whole);
    }
  }

  template <std::integral Input>
  ARMQ_FOLDED static void multiply_taps(std::int32_t* sums, const std::int32_t* start,
                                        const Input* inputs, const std::int32_t* offsets,
                                        const std::int16_t*& weights, Index taps) {
    const std::int16_t* other_half = weights + 4;
    multiply_four_taps(sums, start, inputs, offsets, weights, taps);
    if constexpr (tap_channels == 8)
      multiply_four_taps(sums + 4, start + 4, inputs + 4, offsets, other_half, taps);
  }

#if defined(__ARM_FEATURE_UNALIGNED)
  template <Reduction How, Index Count, class T>
  ARMQ_FOLDED static std::int32_t fold_row(const T* row) {
    constexpr Index width = 4 / sizeof(T), whole = Count - Count % width;
    if constexpr (How != Reduction::sum || width == 1) {
      return Plain<Layout>::template fold_row<How, Count>(row);
    } else {
      // Bytes are summed as unsigned.
      auto sum = static_cast<std::int32_t>(width == 4 ? std::int64_t{-128} * whole : 0);
#pragma GCC unroll 4
      for (Index at = 0; at < whole; at += width) {
        if constexpr (width == 4)
          asm("usada8 %0, %1, %2, %0" : "+r"(sum) : "r"(word_at(row + at) ^ 0x80808080), "r"(0));
        else
          add_pairs(sum, word_at(row + at), ones);
      }
      for (Index at = whole; at < Count; ++at) sum = Scalar::add(sum, row[at]);
      return sum;
    }
  }

  template <Index Depth, Index Width, class T>
  ARMQ_FOLDED static RowProducts<T> multiply_rows(const T* row, const T* others) {
    constexpr Index width = 4 / sizeof(T);
    RowProducts<T> made{};
    for (Index left = Depth / width; left > 0; --left, row += width, others += width) {
      const Pairs ours = pairs_at(row);
      if constexpr (width == 4) add_pairs(made.sum, ours, {ones, ones});
      unrolled<Width>([&](Index i) ARMQ_FOLDED {
        add_pairs(made.with[i], ours, pairs_at(others + i * Depth));
      });
    }
    for (Index at = 0; at < Depth % width; ++at) {
      const auto rest = [&](Index i) { return static_cast<std::uint16_t>(others[i * Depth + at]); };
      const auto ours = static_cast<std::uint16_t>(row[at]);
      if constexpr (width == 4) add_pairs(made.sum, ours, ones);
      unrolled<Width>([&](Index i) ARMQ_FOLDED { add_pairs(made.with[i], ours, rest(i)); });
    }
    return made;
  }
#endif

 private:
  static constexpr std::uint32_t ones = 0x00010001;

  /// The halfwords of a word of int8, or in `even` alone, of int16.
  struct Pairs {
    std::uint32_t even, odd;
  };

  ARMQ_FOLDED static std::uint32_t word_at(const void* from) {
    std::uint32_t word;
    std::memcpy(&word, from, sizeof word);
    return word;
  }

  ARMQ_FOLDED static Pairs pairs_at(const std::int16_t* from) { return {word_at(from), 0}; }
  ARMQ_FOLDED static Pairs pairs_at(const std::int8_t* from) {
    Pairs made{0, word_at(from)};
    asm("sxtb16 %0, %1\n sxtb16 %1, %1, ror #8" : "=&r"(made.even), "+r"(made.odd));
    return made;
  }

  ARMQ_FOLDED static void add_pairs(std::int32_t& sum, std::uint32_t a, std::uint32_t b) {
    asm("smlad %0, %1, %2, %0" : "+r"(sum) : "r"(a), "r"(b));
  }
  ARMQ_FOLDED static void add_pairs(std::int64_t& sum, std::uint32_t a, std::uint32_t b) {
    asm("smlald %Q0, %R0, %1, %2" : "+r"(sum) : "r"(a), "r"(b));
  }
  template <class Sum>
  ARMQ_FOLDED static void add_pairs(Sum& sum, Pairs a, Pairs b) {
    add_pairs(sum, a.even, b.even);
    if constexpr (sizeof(Sum) == 4) add_pairs(sum, a.odd, b.odd);
  }

  static constexpr Index tap_channels = blocking(Layout, DType::int8, true).channels;

  template <class Input>
  ARMQ_FOLDED static void multiply_four_taps(std::int32_t* sums, const std::int32_t* start,
                                             const Input* inputs, const std::int32_t* offsets,
                                             const std::int16_t*& weights, Index taps) {
    std::int32_t s0 = start[0], s1 = start[1], s2 = start[2], s3 = start[3];
    std::uint32_t even, odd, a, b;
    const std::int32_t *next = offsets, *const end = offsets + taps;
    if constexpr (sizeof(Input) == 1)
      ARMQ_MULTIPLY_TAPS(ARMQ_TAP_BYTES);
    else
      ARMQ_MULTIPLY_TAPS(ARMQ_TAP_HALFWORDS);
    sums[0] = s0, sums[1] = s1, sums[2] = s2, sums[3] = s3;
  }

#undef ARMQ_BYTES
#undef ARMQ_HALFWORDS
#undef ARMQ_ONE_BY_ONE
#undef ARMQ_NEXT_BYTES
#undef ARMQ_NEXT_HALFWORDS
#undef ARMQ_TAP_BYTES
#undef ARMQ_TAP_HALFWORDS
#undef ARMQ_DOT
#undef ARMQ_ADJACENT
#undef ARMQ_APART
#undef ARMQ_PAIR
#undef ARMQ_NIBBLES
#undef ARMQ_TWICE
#undef ARMQ_SUMS
#undef ARMQ_MULTIPLY
#undef ARMQ_MULTIPLY_TAPS
};

}  // namespace armq::detail::compact

#endif
