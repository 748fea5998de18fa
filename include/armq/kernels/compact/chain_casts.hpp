#pragma once

// The casts between floats and codes in single precision. Their definitions use doubles and 64-bit
// integers, for which a microcontroller calls its library.

#include <algorithm>
#include <bit>
#include <cstdint>

#include "armq/kernels/compact/jobs.hpp"
#include "armq/kernels/ops/chain/operations.hpp"

namespace armq::detail::compact {

/// What `Operation::apply` gives.
template <class Operation, class... Operands>
ARMQ_FOLDED inline auto apply_quickly(Operation, chain::Arguments with, Operands... operands) {
  return Operation::apply(with, operands...);
}

/// With ties to even, and zero for NaN. From 2^23 on, every float is whole.
ARMQ_FOLDED inline std::int32_t apply_quickly(chain::RoundToInt, chain::Arguments, float x) {
  const float size = __builtin_fabsf(x);
  if (size < 0x1p23F) {
    const auto whole =
        std::bit_cast<std::int32_t>(size + 0x1p23F) - std::bit_cast<std::int32_t>(0x1p23F);
    return x < 0 ? -whole : whole;
  }
  if (size < 0x1p31F) return static_cast<std::int32_t>(x);
  return x < 0 ? INT32_MIN : x > 0 ? INT32_MAX : 0;
}

ARMQ_FOLDED inline std::int32_t apply_quickly(chain::Quantize<chain::Int>, chain::Arguments with,
                                              float x) {
  const float ratio = with.rule == QuantizeRule::multiply_round_even
                          ? x * (1 / with.alpha)
                          : chain::quotient(x, with.alpha);
  const float steps =
      std::clamp(ratio == ratio ? ratio : 0, static_cast<float>(with.min - with.output_zero_point),
                 static_cast<float>(with.max - with.output_zero_point));
  constexpr float units = 0x1.8p23F;  // A sum with this has its whole part in its last bits.
  return with.output_zero_point +
         (with.rule == QuantizeRule::divide_round_away
              ? static_cast<std::int32_t>(steps + __builtin_copysignf(0x1.fffffep-2F, steps))
              : std::bit_cast<std::int32_t>(steps + units) - std::bit_cast<std::int32_t>(units));
}

ARMQ_FOLDED inline float apply_quickly(chain::Dequantize<chain::Int>, chain::Arguments with,
                                       std::integral auto code) {
  return static_cast<float>(std::int32_t{code} - with.input_zero_point) * with.alpha;
}

}  // namespace armq::detail::compact
