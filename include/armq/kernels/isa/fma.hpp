#pragma once

// The fused multiply-add of floats, for processors that have no such instruction.

#include <cstdint>

namespace armq::detail {

/// `product + addend`, with its last bit set if it is inexact. Rounding that to float equals
/// rounding the exact sum. It takes doubles, or the compiler's vectors of them; `Bits` is alike.
template <class Bits, class Doubles>
[[gnu::always_inline]] constexpr Doubles sum_rounded_to_odd(Doubles product, Doubles addend) {
  const Doubles sum = product + addend, part = sum - product;
  const Doubles error = (product - (sum - part)) + (addend - part);  // Knuth's; NaN if infinite.
  const Bits bits = __builtin_bit_cast(Bits, sum);
  const Bits inexact = Bits(error * error > 0) & 1U;
  const Bits rounded_away = (bits ^ __builtin_bit_cast(Bits, error)) >> 63U & inexact;
  return __builtin_bit_cast(Doubles, (bits - rounded_away) | inexact);
}

/// `a * b + c`, rounded once. The product of two floats is exact as a double.
[[gnu::always_inline]] inline float fused_multiply_add(float a, float b, float c) {
#if defined(__clang__) && defined(__ARM_FEATURE_FMA) && __ARM_FP && __ARM_ARCH_PROFILE == 'M'
  asm("vfma.f32 %0, %1, %2" : "+t"(c) : "t"(a), "t"(b));  // Clang 16 would call the C library.
  return c;
#elif defined(__OPTIMIZE__) && (defined(__FP_FAST_FMAF) || defined(__ARM_FEATURE_FMA))
  return __builtin_fmaf(a, b, c);
#else
  return static_cast<float>(sum_rounded_to_odd<std::uint64_t>(double{a} * b, double{c}));
#endif
}

}  // namespace armq::detail
