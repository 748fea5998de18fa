#pragma once

// Rescales int8 codes in lanes of 16 bits.
//
// For a whole number d, the rounded product floor(d f + 1/2) changes only where f passes a fraction
// whose denominator is 2d. While d stays within 256, two such fractions lie at least 2^-17 apart.
// So of the two multiples of 2^-17 around any factor, one gives all of its results.

#include <cstdint>

#include "armq/core/fixed_point.hpp"
#include "armq/core/lean/optional.hpp"
#include "armq/kernels/ops/job.hpp"

namespace armq::detail {

/// The factor `(halves + rest / 2^16) / 2`.
struct ByteFactor {
  static constexpr int fraction_bits = 17;
  /// A larger factor, in units of its last bit, would overflow a lane.
  static constexpr std::int64_t most_units = 126 << 16;

  std::int16_t halves = 0, rest = 0;

  ARMQ_SHARED static ByteFactor of_units(std::int64_t units) {
    const auto rest = static_cast<std::int16_t>(units);
    return {static_cast<std::int16_t>((units - rest) >> 16), rest};
  }

  /// The units of a factor with the results of `gain * (code - zero_point)` rescaled, for every
  /// code. Double rounding may have none.
  static constexpr LeanOptional<std::int64_t> units_for(std::int32_t zero_point, std::int32_t gain,
                                                        FixedPoint factor, Rounding rounding) {
    if (factor.shift < fraction_bits) return std::nullopt;
    const auto agrees = [&](std::int64_t units) {
      for (std::int64_t d = INT8_MIN - zero_point; d <= INT8_MAX - zero_point; ++d)
        if (((d * units >> 16) + 1) >> 1 != apply_scale(d * gain, factor, rounding)) return false;
      return units >= -most_units && units <= most_units;
    };
    const std::int64_t below =
        std::int64_t{gain} * factor.multiplier >> (factor.shift - fraction_bits);
    if (agrees(below)) return below;
    if (agrees(below + 1)) return below + 1;
    return std::nullopt;
  }
};

}  // namespace armq::detail
