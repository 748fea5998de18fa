#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string_view>

#include "armq/core/rounding.hpp"

namespace armq {

/// The rounding modes of TOSA's RESCALE. `inexact` gives the bytes of `single`.
enum class Rounding : std::uint8_t { single, inexact, twice };

constexpr std::string_view name_of(Rounding rounding) {
  if (rounding == Rounding::single) return "single";
  return rounding == Rounding::twice ? "double" : "inexact";
}

/// The factor `multiplier / 2^shift`. The multiplier is not negative; the shift is 2 to 62.
struct FixedPoint {
  std::int32_t multiplier = 1 << 30;
  std::int32_t shift = 30;

  /// The nearest factor whose multiplier has `bits` bits: 31, or 15 for int48 data.
  /// `factor` is finite, not negative, and below 2^(bits - 2).
  static constexpr FixedPoint nearest(double factor, int bits = 31) {
    if (factor <= 0) return {0, 62};
    const auto [fraction, exponent] = detail::math::frexp(factor);
    auto multiplier = static_cast<std::int64_t>(
        detail::math::round_even(fraction * detail::math::power_of_two(bits)));
    int shift = bits - exponent;
    if (multiplier >> bits != 0) {
      multiplier /= 2;
      --shift;
    }
    if (shift > 62) multiplier >>= std::min(shift - 62, 31);
    return {static_cast<std::int32_t>(multiplier), std::min(shift, 62)};
  }

  constexpr double real() const { return multiplier * detail::math::power_of_two(-shift); }

  constexpr bool operator==(const FixedPoint&) const = default;
};

namespace detail {

/// `value * factor` as RESCALE rounds it, before the zero point and saturation. `value` has
/// 32 bits, or 48 with a 16-bit multiplier. The result is exact where TOSA leaves it unpredictable.
constexpr std::int64_t apply_scale(std::int64_t value, FixedPoint factor, Rounding rounding) {
  std::int64_t half = std::int64_t{1} << (factor.shift - 1);
  if (rounding == Rounding::twice && factor.shift > 31) half += value >= 0 ? 1 << 30 : -(1 << 30);
  return (value * factor.multiplier + half) >> factor.shift;
}

/// The factor by which TOSA's AVG_POOL2D divides a sum of `count` values.
constexpr FixedPoint reciprocal_scale(std::int64_t count) {
  const auto bits = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(count - 1)));
  const std::int64_t numerator = ((std::int64_t{1} << 30) + 1) << bits;
  return {static_cast<std::int32_t>(numerator / count), 30 + bits};
}

}  // namespace detail
}  // namespace armq
