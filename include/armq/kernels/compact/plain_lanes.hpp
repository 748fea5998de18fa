#pragma once

// The hooks for lanes in plain C++. These definitions say what each hook means.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>

#include "armq/core/elementary.hpp"
#include "armq/kernels/compact/jobs.hpp"
#include "armq/kernels/isa/fma.hpp"

namespace armq::detail::compact {

/// Lanes of 32 bits, of which this has one. Results wrap. `Ints` also have `&`, `|` and `^`. The
/// last operand of a sum or a product may be one number for all lanes.
struct Scalar {
  using Ints = std::int32_t;
  using Reals = float;
  static constexpr Index count = 1;

  /// Loads and stores only so many lanes, and loads zeros into the others.
  template <Index Count>
  using First = Scalar;

  /// As many lanes of `T` as fit in a register. They have `all`, `load`, `store` and `max`.
  template <class T>
  using Narrow = Scalar;

  /// Zeros the lanes that are not loaded.
  static Ints only(Ints values) { return values; }

  static Ints all(std::int32_t value) { return value; }
  static Ints lane_numbers() { return 0; }
  /// As `load`, for numbers that are in registers.
  static Ints of(const std::int32_t* numbers) { return *numbers; }
  static Ints load(const std::integral auto* from) { return *from; }

  /// Keeps the low bits.
  template <std::integral T>
  static void store(T* to, Ints values) {
    *to = static_cast<T>(values);
  }

  /// A position may be negative.
  static Ints look_up(const std::integral auto* table, Ints positions) { return table[positions]; }

  static Ints add(Ints a, Ints b) { return static_cast<Ints>(std::int64_t{a} + b); }
  static Ints subtract(Ints a, Ints b) { return static_cast<Ints>(std::int64_t{a} - b); }
  static Ints multiply(Ints a, Ints b) { return static_cast<Ints>(std::int64_t{a} * b); }
  static Ints multiply_add(Ints sum, Ints a, std::int32_t b) { return add(sum, multiply(a, b)); }
  static Ints min(Ints a, Ints b) { return a < b ? a : b; }
  static Ints max(Ints a, Ints b) { return a < b ? b : a; }
  static Ints abs(Ints a) { return a < 0 ? subtract(0, a) : a; }
  static Ints leading_zeros(Ints a) { return std::countl_zero(static_cast<std::uint32_t>(a)); }

  static Ints if_equal(Ints a, Ints b, Ints yes, Ints no) { return a == b ? yes : no; }
  static Ints if_greater(Ints a, Ints b, Ints yes, Ints no) { return a > b ? yes : no; }

  // Shifts by 0 to 31. To halve is to round, with ties upwards.

  static Ints raise(Ints values, Ints counts) { return values << counts; }
  static Ints lower(Ints values, Ints counts) { return values >> counts; }
  static Ints lower_unsigned(Ints values, Ints counts) {
    return static_cast<Ints>(static_cast<std::uint32_t>(values) >> counts);
  }
  static Ints halve(Ints values, Ints counts) {
    return (values >> counts) + (values << 1 >> counts & 1);
  }
  /// By at least 1.
  template <int Count>
  static Ints halve(Ints values) {
    return (values >> Count) + (values >> (Count - 1) & 1);
  }

  /// `a * b / 2^31`, with ties upwards. Not both are -2^31.
  static Ints multiply_fraction(Ints a, Ints b) {
    return static_cast<Ints>((std::int64_t{a} * b + (1 << 30)) >> 31);
  }

  /// `a * b / 2^Count`, with ties upwards, for 1 to 63.
  template <int Count>
  static Ints multiply_halve(Ints a, Ints b) {
    const std::int64_t product = std::int64_t{a} * b;
    if constexpr (Count == 63) return product >> 62 == 1 ? 1 : 0;
    return static_cast<Ints>((product + (std::int64_t{1} << (Count - 1))) >> Count);
  }

  /// Adds every lane to `sum`, or every product of two lanes.
  template <class Sum>
  static Sum add_across(Sum sum, Ints a) {
    return sum + a;
  }
  template <class Sum>
  static Sum add_across(Sum sum, Ints a, Ints b) {
    return sum + Sum{a} * b;
  }

  static std::int32_t max_across(Ints values) { return values; }

  template <class T>
  static Ints saturate(Ints values) {
    return min(max(values, std::numeric_limits<T>::min()), std::numeric_limits<T>::max());
  }

  /// `apply_scale` by a normalized factor whose shift is `31 - exponent`. Where the raised value
  /// would not fit in 32 bits, the result is only some number beyond 2^28 with the right sign.
  ARMQ_FOLDED static Ints scale(Ints values, Ints multipliers, Ints exponents, FactorTraits how) {
    if (how.raises && exponents >= 0)
      return static_cast<Ints>(std::clamp<std::int64_t>(
          apply_scale(values, {multipliers, 31 - exponents}, Rounding::single), INT32_MIN,
          INT32_MAX));
    const std::int32_t nudge = !how.twice ? 0 : how.rectified || values >= 0 ? 1 << 30 : -(1 << 30);
    const auto high = static_cast<Ints>((std::int64_t{values} * multipliers + nudge) >> 31);
    return ((high >> ~exponents) + 1) >> 1;
  }

  /// The same by one factor, whose shift is above 31.
  template <int Shift>
  ARMQ_FOLDED static Ints scale_down(Ints values, std::int32_t multiplier, FactorTraits how) {
    std::int64_t half = std::int64_t{1} << (Shift - 1);
    if (how.twice) half += how.rectified || values >= 0 ? 1 << 30 : -(1 << 30);
    return static_cast<Ints>((std::int64_t{values} * multiplier + half) >> Shift);
  }

  // Floats. Each operation rounds once, and only inside `exactly` is it IEEE 754's in all lanes.

  /// Calls `compute(lanes)`, which writes `results` and nothing that it reads. If those lanes have
  /// met a subnormal number that they cannot handle, it calls `compute(Scalar{})` as well.
  template <class Compute>
  ARMQ_FOLDED static void exactly(float* /*results*/, Compute compute) {
    compute(Scalar{});
  }

  static Reals zeros() { return 0; }
  static Reals load(const float* from) { return *from; }
  static void store(float* to, Reals values) { *to = values; }
  static Reals reals_of(Ints values) { return static_cast<float>(values); }
  static Ints whole_part(Reals values) { return static_cast<Ints>(values); }
  static Reals plus(Reals a, Reals b) { return alone(a + b); }
  static Reals minus(Reals a, Reals b) { return alone(a - b); }
  static Reals times(Reals a, Reals b) { return alone(a * b); }
  static Reals fused(Reals sum, Reals a, Reals b) { return fused_multiply_add(a, b, sum); }
  /// Keeps the compiler from fusing a product with a sum.
  static Reals rounded(Reals product) { return math::through_memory(product); }
  static Reals clamp(Reals values, float low, float high) {
    return alone(std::clamp(values, low, high));
  }

 private:
  /// Clang would make Helium's vectors of a loop over these.
  static float alone(float value) {
#if defined(__clang__) && __ARM_FEATURE_MVE & 2
    asm("" : "+t"(value));
#endif
    return value;
  }
};

}  // namespace armq::detail::compact
