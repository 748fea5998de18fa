#pragma once

// Helium's hooks for convolutions. See plain.hpp.

#include <concepts>
#include <cstdint>

#include "armq/kernels/compact/helium_rows.hpp"
#include "armq/kernels/compact/reals.hpp"

#if defined(ARMQ_HAS_HELIUM)

namespace armq::detail::compact {

// The loops are in assembly since GCC 12 makes none that is tail-predicated, and adds to each
// pointer apart. Loads alternate with multiplies, which a Cortex-M55 then overlaps.
struct Helium : HeliumRows {
  using Lanes = HeliumLanes;
  using Reproducible = Helium;
  using Plain::multiply;
  using Plain::multiply_taps;

  // clang-format off
  // These add to two sums the products of the inputs in q0.
#define ARMQ_BYTES(load, bits, even, odd)                                                         \
  load "\n vmladava.s" bits " " even ", q0, q1\n" load "\n vmladava.s" bits " " odd ", q0, q1\n"

#define ARMQ_NIBBLES(load, bits, even, odd)                                                       \
  load "\n"                                                                                       \
  "vshr.s" bits " q2, q1, #4\n"                                                                   \
  "vmladava.s" bits " " odd ", q0, q2\n"                                                          \
  "vshl.i" bits " q1, q1, #" bits " - 4\n"                                                        \
  "vshr.s" bits " q1, q1, #" bits " - 4\n"                                                        \
  "vmladava.s" bits " " even ", q0, q1\n"

#define ARMQ_MULTIPLY(PAIR, load_inputs, load_weights, bits, ...)                                 \
  asm volatile(                                                                                   \
      "1: ldrd %[s0], %[s1], [%[start]], #8\n"                                                    \
      "ldrd %[s2], %[s3], [%[start]], #8\n"                                                       \
      "mov %[next], %[inputs]\n"                                                                  \
      "dls lr, %[blocks]\n"                                                                       \
      "2:" load_inputs "\n"                                                                       \
      PAIR(load_weights, bits, "%[s0]", "%[s1]")                                                  \
      PAIR(load_weights, bits, "%[s2]", "%[s3]")                                                  \
      "le lr, 2b\n"                                                                               \
      "strd %[s0], %[s1], [%[sums]], #8\n"                                                        \
      "strd %[s2], %[s3], [%[sums]], #8\n"                                                        \
      "cmp %[sums], %[end]\n"                                                                     \
      "blo 1b"                                                                                    \
      : [s0] "=&Te"(s0), [s1] "=&Te"(s1), [s2] "=&Te"(s2), [s3] "=&Te"(s3), [next] "=&r"(next),   \
        [weights] "+&l"(weights), [start] "+&r"(start), [sums] "+&r"(sums)                        \
      : [inputs] "r"(inputs), [blocks] "r"(depth_blocks), [end] "r"(end)                          \
      : __VA_ARGS__, "lr", "cc", "memory")

  // The even channels are summed in q0 and the odd ones in q1.
#define ARMQ_MULTIPLY_TAPS(before, load_inputs, after)                                            \
  asm volatile(before                                                                             \
      "vld20.32 {q0, q1}, [%[start]]\n"                                                           \
      "vld21.32 {q0, q1}, [%[start]]\n"                                                           \
      "dls lr, %[taps]\n"                                                                         \
      "1: ldr %[tap], [%[offsets]], #4\n"                                                         \
      "vldrh.16 q3, [%[weights]], #16\n"                                                          \
      "add %[tap], %[inputs]\n"                                                                   \
      load_inputs " q2, [%[tap]]\n"                                                               \
      "vmullb.s16 q4, q2, q3\n"                                                                   \
      "vadd.i32 q0, q0, q4\n"                                                                     \
      "vmullt.s16 q4, q2, q3\n"                                                                   \
      "vadd.i32 q1, q1, q4\n"                                                                     \
      "le lr, 1b\n"                                                                               \
      "vst20.32 {q0, q1}, [%[sums]]\n"                                                            \
      "vst21.32 {q0, q1}, [%[sums]]\n" after                                                      \
      : [tap] "=&l"(tap), [offsets] "+&r"(offsets), [weights] "+&r"(weights),                     \
        [spare] "+&r"(channels)                                                                   \
      : [start] "r"(start), [sums] "r"(sums), [inputs] "r"(inputs), [taps] "r"(taps)              \
      : "q0", "q1", "q2", "q3", "q4", "lr", "memory")
  // clang-format on

  template <std::integral Input>
  ARMQ_FOLDED static void multiply(std::int32_t* sums, const std::int32_t* start,
                                   const Input* inputs, const std::int8_t*& weights,
                                   Index depth_blocks, Index channels) {
    const std::int32_t* const end = sums + channels;
    std::int32_t s0, s1, s2, s3;
    const Input* next;
    if constexpr (sizeof(Input) == 1)
      ARMQ_MULTIPLY(ARMQ_BYTES, "vldrb.8 q0, [%[next]], #16", "vldrb.8 q1, [%[weights]], #16", "8",
                    "q0", "q1");
    else
      ARMQ_MULTIPLY(ARMQ_BYTES, "vldrh.16 q0, [%[next]], #16", "vldrb.s16 q1, [%[weights]], #8",
                    "16", "q0", "q1");
  }

  template <std::integral Input>
  ARMQ_FOLDED static void multiply_nibbles(std::int32_t* sums, const std::int32_t* start,
                                           const Input* inputs, const std::int8_t*& weights,
                                           Index depth_blocks, Index channels) {
    const std::int32_t* const end = sums + channels;
    std::int32_t s0, s1, s2, s3;
    const Input* next;
    if constexpr (sizeof(Input) == 1)
      ARMQ_MULTIPLY(ARMQ_NIBBLES, "vldrb.8 q0, [%[next]], #16", "vldrb.8 q1, [%[weights]], #16",
                    "8", "q0", "q1", "q2");
    else
      ARMQ_MULTIPLY(ARMQ_NIBBLES, "vldrh.16 q0, [%[next]], #16", "vldrb.s16 q1, [%[weights]], #8",
                    "16", "q0", "q1", "q2");
  }

  template <std::integral Input>
  ARMQ_FOLDED static void multiply_taps(std::int32_t* sums, const std::int32_t* start,
                                        const Input* inputs, const std::int32_t* offsets,
                                        const std::int16_t*& weights, Index taps,
                                        Index channels = 8) {
    const Input* tap;
    // The compilers share no name for the predicate, so it is saved rather than clobbered.
#define ARMQ_FEW "vmrs %[tap], p0\n vctp.16 %[spare]\n mov %[spare], %[tap]\n"
    if (channels == 8 && sizeof(Input) == 1)
      ARMQ_MULTIPLY_TAPS("", "vldrb.s16", "");
    else if (channels == 8)
      ARMQ_MULTIPLY_TAPS("", "vldrh.16", "");
    else if (sizeof(Input) == 1)
      ARMQ_MULTIPLY_TAPS(ARMQ_FEW, "vpst\n vldrbt.s16", "vmsr p0, %[spare]");
    else
      ARMQ_MULTIPLY_TAPS(ARMQ_FEW, "vpst\n vldrht.16", "vmsr p0, %[spare]");
  }

#if defined(ARMQ_HAS_HELIUM_FLOATS)
  ARMQ_FOLDED static void multiply(float* sums, const float* start, const float* inputs,
                                   const float*& weights, Index depth, Index channels) {
    Lanes::exactly(sums, [&]<class L>(L) ARMQ_FOLDED {
      const float* from = weights;
      if constexpr (L::count == 1) {
        Plain::multiply(sums, start, inputs, from, depth, channels);
      } else {
        const Index gap = 4 * depth;
        Index c = 0;
        for (; c + 12 < channels; c += 16, from += 4 * gap)
          multiply_reals<L, 4, 4>(sums + c, start + c, inputs, from, gap, depth);
        for (; c + 4 < channels; c += 8, from += 2 * gap)
          multiply_reals<L, 2, 4>(sums + c, start + c, inputs, from, gap, depth);
        if (c < channels) multiply_reals<L, 1, 4>(sums + c, start + c, inputs, from, gap, depth);
      }
    });
    weights += round_up(channels, 4) * depth;
  }

  ARMQ_FOLDED static void multiply_taps(float* sums, const float* start, const float* inputs,
                                        const std::int32_t* offsets, const float*& weights,
                                        Index taps) {
    Lanes::exactly(sums, [&]<class L>(L lanes) ARMQ_FOLDED {
      const float* from = weights;
      if constexpr (L::count == 1) {
        Plain::multiply_taps(sums, start, inputs, offsets, from, taps);
      } else {
        auto sum = L::load(start);
        const std::int32_t* next = offsets;
        for_count(taps, [&]() ARMQ_FOLDED {
          sum = L::fused(sum, L::load(tap_at(inputs, *next++)), take(lanes, from));
        });
        L::store(sums, sum);
      }
    });
    weights += 4 * taps;
  }
#endif

#undef ARMQ_BYTES
#undef ARMQ_NIBBLES
#undef ARMQ_FEW
#undef ARMQ_MULTIPLY
#undef ARMQ_MULTIPLY_TAPS
};

}  // namespace armq::detail::compact

#endif
