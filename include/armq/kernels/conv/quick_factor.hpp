#pragma once

// Rescales in 32-bit lanes, with every constant worked out when the weights are packed.

#include <algorithm>
#include <bit>
#include <cstdint>

#include "armq/core/lean/optional.hpp"
#include "armq/kernels/conv/layer.hpp"
#include "armq/kernels/isa/scale_form.hpp"

namespace armq::detail {

/// The least and the greatest that a channel's finished sum can be.
struct SumRange {
  std::int64_t low = INT32_MIN, high = INT32_MAX;

  constexpr bool fits_int32() const { return low >= INT32_MIN && high <= INT32_MAX; }
};

/// Gives a code, before its clamp, as
///
///     x = sum + nudge
///     (upper_half((x << raise) * multiplier) + (x < 0 ? negative_offset : offset)) >> shift
///
/// The offsets hold the rounding and the zero point. The nudge goes into the bias.
struct QuickFactor {
  std::int32_t multiplier = 0, shift = 0, offset = 0, negative_offset = 0, raise = 0, nudge = 0;

  constexpr ScaleForm form() const {
    return raise == 0 && offset == negative_offset ? ScaleForm::high_word : ScaleForm::raised;
  }
};

/// The cheapest that equals `factor` on all the `sums`, once it is clamped to the `range`.
constexpr LeanOptional<QuickFactor> quick_factor(FixedPoint factor, Rounding rounding,
                                                 const OutputRange& range, SumRange sums) {
  if (!sums.fits_int32()) sums = {};  // They wrap.
  const std::int64_t low = apply_scale(sums.low, factor, rounding) + range.zero_point;
  const std::int64_t high = apply_scale(sums.high, factor, rounding) + range.zero_point;
  // Trained networks have dead channels, whose huge bias and tiny factor fit no other form.
  if (low == high || low >= range.max || high <= range.min) {
    const auto code =
        static_cast<std::int32_t>(std::clamp<std::int64_t>(low, range.min, range.max));
    return QuickFactor{.offset = code, .negative_offset = code};
  }

  const bool twice = rounding == Rounding::twice && factor.shift > 31;
  if (!twice) factor = normalized(factor, Rounding::single);
  const auto make = [&](int raise, std::int64_t nudge, std::int64_t extra,
                        std::int64_t negative_extra) -> LeanOptional<QuickFactor> {
    const int shift = factor.shift + raise - 32;
    if (shift < 1 || shift > 30) return std::nullopt;
    if (!SumRange{(sums.low + nudge) << raise, (sums.high + nudge) << raise}.fits_int32() ||
        std::max(-low, high) + 2 > std::int64_t{1} << (31 - shift))
      return std::nullopt;
    const std::int64_t offset = (2 * std::int64_t{range.zero_point} + 1) << (shift - 1);
    return QuickFactor{factor.multiplier,
                       shift,
                       static_cast<std::int32_t>(offset + extra),
                       static_cast<std::int32_t>(offset + negative_extra),
                       raise,
                       static_cast<std::int32_t>(nudge)};
  };
  if (!twice) return make(std::max(33 - static_cast<int>(factor.shift), 0), 0, 0, 0);

  // Double rounding adds 2^30 to the product, or for a negative sum takes it away. After a ReLU
  // only the first leaves a trace, and some `nudge * multiplier` is 2^30 modulo 2^32.
  if (range.min >= range.zero_point) {
    const int zeros = std::countr_zero(static_cast<std::uint32_t>(factor.multiplier));
    const std::int64_t nudge = ((factor.multiplier >> zeros) % 4 == 1 ? 1 : -1) << (30 - zeros);
    const std::int64_t carried = nudge * factor.multiplier >> 32;
    if (const LeanOptional<QuickFactor> nudged = make(0, nudge, -carried, -carried)) return nudged;
  }
  return make(2, 0, 1, -1);
}

}  // namespace armq::detail
