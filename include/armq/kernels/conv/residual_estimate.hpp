#pragma once

// An int8 residual add is a linear function, but for its three roundings. Those change a result
// only where the linear function comes very near the boundary between two codes, about once in ten
// thousand. So kernels compute the linear function, and the exact one only where it is that near.

#include <algorithm>
#include <bit>
#include <cstdint>

#include "armq/kernels/conv/layer.hpp"

namespace armq::detail {

/// `result * result_weight + residual * residual_weight + offset` has `shift` bits of fraction.
/// Its whole part is the code, before its clamp, unless all the `guard_bits` are zero.
struct ResidualEstimate {
  std::int32_t result_weight = 0, residual_weight = 0, offset = 0, shift = 0;
  std::int32_t guard_bits = 0;  ///< None: there is no estimate that is worth trying.
};

/// Factors such as exactly one half put many results on a boundary.
constexpr bool is_often_in_doubt(const ResidualEstimate& estimate) {
  int doubts = 0;
  for (std::int64_t code = INT8_MIN; code <= INT8_MAX; ++code) {
    const std::int64_t other = static_cast<std::int8_t>(code * 37 + code / 3);
    const std::int64_t sum =
        code * estimate.result_weight + other * estimate.residual_weight + estimate.offset;
    doubts += (sum & estimate.guard_bits) == 0 ? 1 : 0;
  }
  return doubts > 1;
}

constexpr ResidualEstimate estimate_residual(const ResidualAdd& add) {
  const auto gain = [](const ResidualAdd::Operand& operand) {
    return operand.factor.real() * math::power_of_two(operand.left_shift);
  };
  const double factor = add.factor.real(), widest = 255 * (gain(add.result) + gain(add.residual));
  if (widest + 2 > INT32_MAX || widest * factor > 1 << 16) return {};

  // Codes reach the zero point, which is at most 128, beyond the scaled sum.
  const int shift =
      31 -
      static_cast<int>(std::bit_width(static_cast<std::uint32_t>((widest + 2) * factor) + 132U));
  const double unit = math::power_of_two(shift);
  const double first = gain(add.result) * factor * unit,
               second = gain(add.residual) * factor * unit;
  // Each weight is off by a half, times a code. Each operand is rounded by up to three quarters,
  // and double rounding moves the last boundary.
  const bool twice = add.rounding == Rounding::twice && add.factor.shift > 31;
  const double error =
      130 + (1.5 * factor + (twice ? math::power_of_two(30 - add.factor.shift) : 0)) * unit;
  if (error * 1024 > unit) return {};

  // With the error added, the true value lies at most `doubt` below the estimate, and never above.
  const auto doubt =
      static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint32_t>(2 * error) + 2));
  const double offset = (add.range.zero_point + 0.5) * unit + error -
                        first * add.result.zero_point - second * add.residual.zero_point;
  const auto whole = [](double value) {
    return static_cast<std::int32_t>(static_cast<std::int64_t>(math::round_even(value)));
  };
  const ResidualEstimate estimate{whole(first), whole(second), whole(offset), shift,
                                  static_cast<std::int32_t>((std::int64_t{1} << shift) - doubt)};
  return is_often_in_doubt(estimate) ? ResidualEstimate{} : estimate;
}

}  // namespace armq::detail
