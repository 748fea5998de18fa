#pragma once

// The lanes of Helium, the vector extension of Cortex-M55 and M85. See plain_lanes.hpp.

#include <cstdint>
#include <limits>
#include <type_traits>

#include "armq/kernels/compact/plain_lanes.hpp"

// Without optimization, GCC cannot spare the registers.
#if defined(__OPTIMIZE__) && defined(__ARM_FEATURE_MVE) && !defined(__ARM_BIG_ENDIAN)
#define ARMQ_HAS_HELIUM
#if __ARM_FEATURE_MVE & 2
#define ARMQ_HAS_HELIUM_FLOATS
#endif

#include <arm_mve.h>

namespace armq::detail::compact {

template <Index Count>
struct FirstHeliumLanes;

template <class T>
struct NarrowHeliumLanes {
  using Ints = std::conditional_t<sizeof(T) == 1, int8x16_t, int16x8_t>;
  static constexpr Index count = 16 / sizeof(T);

  static Ints all(std::int32_t value) { return Ints{} + static_cast<T>(value); }
  static Ints load(const T* from) { return vld1q(from); }
  static void store(T* to, Ints values) { vst1q(to, values); }
  static Ints max(Ints a, Ints b) { return vmaxq(a, b); }
};

struct HeliumLanes {
  using Ints = int32x4_t;
  static constexpr Index count = 4;

  template <Index Count>
  using First = FirstHeliumLanes<Count>;
  template <class T>
  using Narrow = NarrowHeliumLanes<T>;

  static Ints only(Ints values) { return values; }

  static Ints all(std::int32_t value) { return vdupq_n_s32(value); }
  static Ints lane_numbers() { return Ints{0, 1, 2, 3}; }
  static Ints of(const std::int32_t* numbers) {
    Ints made;
    asm("vmov %e0, %1, %2\n vmov %f0, %3, %4"
        : "=w"(made)
        : "r"(numbers[0]), "r"(numbers[1]), "r"(numbers[2]), "r"(numbers[3]));
    return made;
  }
  static Ints load(const std::int8_t* from) { return vldrbq_s32(from); }
  static Ints load(const std::int16_t* from) { return vldrhq_s32(from); }
  static Ints load(const std::int32_t* from) { return vldrwq_s32(from); }
  static Ints load(const std::uint8_t* from) { return signed_of(vldrbq_u32(from)); }
  static Ints load(const std::uint16_t* from) { return signed_of(vldrhq_u32(from)); }

  template <class T>
  static void store(T* to, Ints values) {
    if constexpr (sizeof(T) == 1) vstrbq_s32(reinterpret_cast<std::int8_t*>(to), values);
    if constexpr (sizeof(T) == 2) vstrhq_s32(reinterpret_cast<std::int16_t*>(to), values);
    if constexpr (sizeof(T) == 4) vstrwq_s32(to, values);
  }

  static Ints look_up(const std::int8_t* table, Ints at) {
    return vldrbq_gather_offset_s32(table, unsigned_of(at));
  }
  static Ints look_up(const std::int16_t* table, Ints at) {
    return vldrhq_gather_shifted_offset_s32(table, unsigned_of(at));
  }
  static Ints look_up(const std::int32_t* table, Ints at) {
    return vldrwq_gather_shifted_offset_s32(table, unsigned_of(at));
  }

  static Ints add(Ints a, Ints b) { return signed_of(unsigned_of(a) + unsigned_of(b)); }
  static Ints add(Ints a, std::int32_t b) { return vaddq_n_s32(a, b); }
  static Ints subtract(Ints a, Ints b) { return signed_of(unsigned_of(a) - unsigned_of(b)); }
  static Ints subtract(Ints a, std::int32_t b) { return vsubq_n_s32(a, b); }
  static Ints multiply(Ints a, Ints b) { return signed_of(unsigned_of(a) * unsigned_of(b)); }
  static Ints multiply(Ints a, std::int32_t b) { return vmulq_n_s32(a, b); }
  static Ints multiply_add(Ints sum, Ints a, std::int32_t b) { return vmlaq_n_s32(sum, a, b); }
  static Ints min(Ints a, Ints b) { return vminq_s32(a, b); }
  static Ints max(Ints a, Ints b) { return vmaxq_s32(a, b); }
  static Ints abs(Ints a) { return vabsq_s32(a); }
  static Ints leading_zeros(Ints a) { return vclzq_s32(a); }

  static Ints if_equal(Ints a, Ints b, Ints yes, Ints no) {
    return vpselq_s32(yes, no, unknown(vcmpeqq_s32(a, b)));
  }
  static Ints if_greater(Ints a, Ints b, Ints yes, Ints no) {
    return vpselq_s32(yes, no, unknown(vcmpgtq_s32(a, b)));
  }

  static Ints raise(Ints values, Ints counts) { return vshlq_s32(values, counts); }
  static Ints lower(Ints values, Ints counts) { return vshlq_s32(values, vnegq_s32(counts)); }
  ARMQ_FOLDED static Ints raise(Ints values, std::int32_t by) { return values << by; }
  ARMQ_FOLDED static Ints lower(Ints values, std::int32_t by) { return values >> by; }
  static Ints lower_unsigned(Ints values, Ints counts) {
    return signed_of(vshlq_u32(unsigned_of(values), vnegq_s32(counts)));
  }
  static Ints halve(Ints values, Ints counts) { return vrshlq_s32(values, vnegq_s32(counts)); }
  template <int Count>
  static Ints halve(Ints values) {
    return vrshrq_n_s32(values, Count);
  }

  static Ints multiply_fraction(Ints a, Ints b) { return vqrdmulhq_s32(a, b); }
  static Ints multiply_fraction(Ints a, std::int32_t b) { return vqrdmulhq_n_s32(a, b); }

  template <int Count>
  static Ints multiply_halve(Ints a, Ints b) {
    if constexpr (Count > 32) {
      return halve<Count - 32>(vmulhq_s32(a, b));
    } else if constexpr (Count == 32) {
      return vrmulhq_s32(a, b);
    } else {
      const Ints low = signed_of(vrshrq_n_u32(unsigned_of(multiply(a, b)), Count));
      return multiply_add(low, vmulhq_s32(a, b), std::int32_t{1} << (32 - Count));
    }
  }

  static std::int32_t add_across(std::int32_t sum, Ints a) { return vaddvaq_s32(sum, a); }
  static std::int64_t add_across(std::int64_t sum, Ints a) { return vaddlvaq_s32(sum, a); }
  static std::int32_t add_across(std::int32_t sum, Ints a, Ints b) {
    return vmladavaq_s32(sum, a, b);
  }
  static std::int64_t add_across(std::int64_t sum, Ints a, Ints b) {
    return vmlaldavaq_s32(sum, a, b);
  }

  static std::int32_t max_across(Ints values) { return vmaxvq_s32(INT32_MIN, values); }

  template <class T>
  static Ints saturate(Ints values) {
    return min(max(values, all(std::numeric_limits<T>::min())), all(std::numeric_limits<T>::max()));
  }

  /// A product's upper half, then a rounding shift. Rounding once needs a shift of at least one
  /// bit. In rounding twice, the first rounding is one less for negative values, if both happen.
  ARMQ_FOLDED static Ints scale(Ints values, Ints multipliers, Ints exponents, FactorTraits how) {
    if (how.raises) {
      const Ints down = min(exponents, all(how.twice ? 0 : -1));
      values = vqshlq_s32(values, subtract(exponents, down));
      exponents = down;
    }
    Ints high = how.twice ? vqrdmulhq_s32(values, multipliers) : vqdmulhq_s32(values, multipliers);
    if (how.twice && !how.rectified)
      high = add(high, vshrq_n_s32(how.raises ? values & exponents : values, 31));
    return vrshlq_s32(high, exponents);
  }

  template <int Shift>
  ARMQ_FOLDED static Ints scale_down(Ints values, std::int32_t multiplier, FactorTraits how) {
    Ints high =
        how.twice ? vqrdmulhq_n_s32(values, multiplier) : vqdmulhq_n_s32(values, multiplier);
    if (how.twice && !how.rectified) high = add(high, vshrq_n_s32(values, 31));
    return halve<Shift - 31>(high);
  }

#if defined(ARMQ_HAS_HELIUM_FLOATS)
  using Reals = float32x4_t;

  /// Vectors take and give zero for a subnormal number, and then set a flag: IDC or UFC. One that
  /// other code has left set costs only one needless second try.
  template <class Compute>
  ARMQ_FOLDED static void exactly(float* results, Compute compute) {
    constexpr std::uint32_t flushed = 0x88;
    compute(HeliumLanes{});
    if ((status_after(results) & flushed) == 0) [[likely]]
      return;
    compute(Scalar{});
    asm volatile("vmsr fpscr, %0" : : "r"(status_after(results) & ~flushed) : "memory");
  }

  static Reals zeros() { return vdupq_n_f32(0); }
  static Reals load(const float* from) { return vldrwq_f32(from); }
  static void store(float* to, Reals values) { vstrwq_f32(to, values); }
  static Reals reals_of(Ints values) { return vcvtq_f32_s32(values); }
  static Ints whole_part(Reals values) { return vcvtq_s32_f32(values); }
  static Reals plus(Reals a, Reals b) { return vaddq_f32(a, b); }
  static Reals minus(Reals a, Reals b) { return vsubq_f32(a, b); }
  static Reals times(Reals a, Reals b) { return vmulq_f32(a, b); }
  static Reals times(Reals a, float b) { return vmulq_n_f32(a, b); }
  static Reals fused(Reals sum, Reals a, Reals b) { return vfmaq_f32(sum, a, b); }
  static Reals fused(Reals sum, Reals a, float b) { return vfmaq_n_f32(sum, a, b); }

  static Reals rounded(Reals product) {
    asm("" : "+w"(product));
    return product;
  }

  /// Only "greater" is false for NaN.
  static Reals clamp(Reals values, float low, float high) {
    const Reals lows = vdupq_n_f32(low), highs = vdupq_n_f32(high);
    values = vpselq_f32(lows, values, vcmpgtq_f32(lows, values));
    return vpselq_f32(highs, values, vcmpgtq_f32(values, highs));
  }
#else
  template <class Compute>
  ARMQ_FOLDED static void exactly(float* results, Compute compute) {
    Scalar::exactly(results, compute);
  }
#endif

 protected:
  static uint32x4_t unsigned_of(Ints values) { return vreinterpretq_u32_s32(values); }
  static Ints signed_of(uint32x4_t values) { return vreinterpretq_s32_u32(values); }

 private:
  /// GCC 12 miscompiles a predicate that it has worked out.
  ARMQ_FOLDED static mve_pred16_t unknown(mve_pred16_t lanes) {
    if (__builtin_constant_p(lanes)) asm("" : "+r"(lanes));
    return lanes;
  }

  static std::uint32_t status_after(const float* results) {
    std::uint32_t status;
    asm volatile("vmrs %0, fpscr" : "=r"(status) : "r"(results) : "memory");
    return status;
  }
};

template <Index Count>
struct FirstHeliumLanes : HeliumLanes {
  static constexpr Index count = Count;

  static Ints only(Ints values) { return vpselq_s32(values, all(0), first()); }

  static Ints load(const std::int8_t* from) { return vldrbq_z_s32(from, first()); }
  static Ints load(const std::int16_t* from) { return vldrhq_z_s32(from, first()); }
  static Ints load(const std::int32_t* from) { return vldrwq_z_s32(from, first()); }
  static Ints load(const std::uint8_t* from) { return signed_of(vldrbq_z_u32(from, first())); }
  static Ints load(const std::uint16_t* from) { return signed_of(vldrhq_z_u32(from, first())); }

  template <class T>
  static void store(T* to, Ints values) {
    // GCC 12 thinks that all lanes are written, and would drop an earlier store to the others.
    asm volatile("" : : "r"(to) : "memory");
    if constexpr (sizeof(T) == 1) vstrbq_p_s32(reinterpret_cast<std::int8_t*>(to), values, first());
    if constexpr (sizeof(T) == 2)
      vstrhq_p_s32(reinterpret_cast<std::int16_t*>(to), values, first());
    if constexpr (sizeof(T) == 4) vstrwq_p_s32(to, values, first());
  }

#if defined(ARMQ_HAS_HELIUM_FLOATS)
  static Reals load(const float* from) { return vldrwq_z_f32(from, first()); }
  static void store(float* to, Reals values) {
    asm volatile("" : : "r"(to) : "memory");
    vstrwq_p_f32(to, values, first());
  }
#endif

 private:
  static mve_pred16_t first() { return vctp32q(Count); }
};

}  // namespace armq::detail::compact

#endif
