#pragma once

// The portable hooks, with the paired multiply-adds of Cortex-M4, M7 and M33. See plain.hpp.

#include <cstdint>

#include "armq/kernels/compact/plain.hpp"

// Without optimization, GCC cannot spare the registers.
#if defined(__OPTIMIZE__) && defined(__ARM_FEATURE_SIMD32) && defined(__thumb2__) && \
    !defined(__ARM_BIG_ENDIAN)
#define ARMQ_HAS_DSP

namespace armq::detail::compact {

// The loops are in assembly since GCC 12 folds no rotation into `__sxtb16`, and Clang 16 spills.
struct Dsp : Plain<Isa::portable> {
  using Plain::multiply;
  using Plain::multiply_taps;

  // clang-format off
  // These make halfwords of four inputs: the first and third in `even`, and the others in `odd`.
#define ARMQ_BYTES(address)                                                                       \
  "ldr %[odd], " address "\n"                                                                     \
  "sxtb16 %[even], %[odd]\n"                                                                      \
  "sxtb16 %[odd], %[odd], ror #8\n"

#define ARMQ_HALFWORDS(first, second)                                                             \
  "ldr %[a], " first "\n"                                                                         \
  "ldr %[odd], " second "\n"                                                                      \
  "pkhbt %[even], %[a], %[odd], lsl #16\n"                                                        \
  "pkhtb %[odd], %[odd], %[a], asr #16\n"

#define ARMQ_DOT(sum, word)                                                                       \
  "sxtb16 %[pair], " word "\n"                                                                    \
  "sxtb16 " word ", " word ", ror #8\n"                                                           \
  "smlad " sum ", %[even], %[pair], " sum "\n"                                                    \
  "smlad " sum ", %[odd], " word ", " sum "\n"

#define ARMQ_SUMS                                                                                 \
  [s0] "+&r"(s0), [s1] "+&r"(s1), [s2] "+&r"(s2), [s3] "+&r"(s3), [weights] "+&r"(weights),       \
  [next] "+&r"(next), [even] "=&r"(even), [odd] "=&r"(odd), [a] "=&r"(a), [b] "=&r"(b)

#define ARMQ_MULTIPLY(load_inputs)                                                                \
  asm("1:" load_inputs                                                                            \
      "ldrd %[a], %[b], [%[weights]], #8\n" ARMQ_DOT("%[s0]", "%[a]") ARMQ_DOT("%[s1]", "%[b]")   \
      "ldrd %[a], %[b], [%[weights]], #8\n" ARMQ_DOT("%[s2]", "%[a]") ARMQ_DOT("%[s3]", "%[b]")   \
      "cmp %[next], %[end]\n"                                                                     \
      "bne 1b"                                                                                    \
      : ARMQ_SUMS, [pair] "=&r"(pair)                                                             \
      : [end] "r"(end)                                                                            \
      : "cc", "memory")

#define ARMQ_MULTIPLY_TAPS(load_inputs)                                                           \
  asm("1: ldr %[b], [%[next]], #4\n"                                                              \
      load_inputs                                                                                 \
      "ldrd %[a], %[b], [%[weights]], #8\n"                                                       \
      "smlabb %[s0], %[even], %[a], %[s0]\n"                                                      \
      "smlabt %[s1], %[odd], %[a], %[s1]\n"                                                       \
      "smlatb %[s2], %[even], %[b], %[s2]\n"                                                      \
      "smlatt %[s3], %[odd], %[b], %[s3]\n"                                                       \
      "cmp %[next], %[end]\n"                                                                     \
      "bne 1b"                                                                                    \
      : ARMQ_SUMS                                                                                 \
      : [inputs] "r"(inputs), [end] "r"(end)                                                      \
      : "cc", "memory")
  // clang-format on

  template <std::integral Input>
  ARMQ_FOLDED static void multiply(std::int32_t* sums, const std::int32_t* start,
                                   const Input* inputs, const std::int8_t*& weights, Index steps,
                                   Index channels) {
    const Input* const end = inputs + 4 * steps;
    const std::int32_t* const last = sums + channels;
    do {
      std::int32_t s0 = *start++, s1 = *start++, s2 = *start++, s3 = *start++;
      std::uint32_t even, odd, a, b, pair;
      const Input* next = inputs;
      if constexpr (sizeof(Input) == 1)
        ARMQ_MULTIPLY(ARMQ_BYTES("[%[next]], #4"));
      else
        ARMQ_MULTIPLY(ARMQ_HALFWORDS("[%[next]], #4", "[%[next]], #4"));
      *sums++ = s0, *sums++ = s1, *sums++ = s2, *sums++ = s3;
    } while (sums < last);
  }

  template <std::integral Input>
  ARMQ_FOLDED static void multiply_taps(std::int32_t* sums, const std::int32_t* start,
                                        const Input* inputs, const std::int32_t* offsets,
                                        const std::int16_t*& weights, Index taps) {
    std::int32_t s0 = start[0], s1 = start[1], s2 = start[2], s3 = start[3];
    std::uint32_t even, odd, a, b;
    const std::int32_t *next = offsets, *const end = offsets + taps;
    if constexpr (sizeof(Input) == 1)
      ARMQ_MULTIPLY_TAPS(ARMQ_BYTES("[%[inputs], %[b]]"));
    else
      ARMQ_MULTIPLY_TAPS("add %[b], %[inputs]\n" ARMQ_HALFWORDS("[%[b]]", "[%[b], #4]"));
    sums[0] = s0, sums[1] = s1, sums[2] = s2, sums[3] = s3;
  }

#undef ARMQ_BYTES
#undef ARMQ_HALFWORDS
#undef ARMQ_DOT
#undef ARMQ_SUMS
#undef ARMQ_MULTIPLY
#undef ARMQ_MULTIPLY_TAPS
};

}  // namespace armq::detail::compact

#endif
