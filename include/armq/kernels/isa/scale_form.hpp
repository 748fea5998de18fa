#pragma once

#include <cstdint>

#include "armq/core/fixed_point.hpp"

namespace armq::detail {

/// The ways in which vectors are scaled, cheapest first. Each is exact wherever an earlier one is.
enum class ScaleForm : std::uint8_t {
  high_word,  ///< The upper half of a product, shifted. Needs a shift above 31, rounded once.
  raised,     ///< The same, of values first shifted up. Needs room for that in 32 bits.
  full,       ///< All in 64 bits, and saturated to 32.
};

/// The cheapest form that is exact for all values of at most `magnitude`.
constexpr ScaleForm scale_form(FixedPoint factor, Rounding rounding, std::int64_t magnitude) {
  if (magnitude > INT32_MAX + std::int64_t{1}) return ScaleForm::full;
  if (factor.shift > 31 && rounding != Rounding::twice) return ScaleForm::high_word;
  const int raise = factor.shift > 31 ? 1 : 32 - factor.shift;
  return magnitude << raise <= INT32_MAX ? ScaleForm::raised : ScaleForm::full;
}

/// A factor that gives the same results with as large a shift as it can have, as that allows a
/// cheaper form. `rounding` still applies.
constexpr FixedPoint normalized(FixedPoint factor, Rounding rounding) {
  const int limit = rounding == Rounding::twice ? 31 : 62;
  while (factor.shift < limit && factor.multiplier < 1 << 30)
    factor = {factor.multiplier * 2, factor.shift + 1};
  return factor;
}

}  // namespace armq::detail
