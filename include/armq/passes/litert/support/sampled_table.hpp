#pragma once

#include <algorithm>

#include "armq/core/quantization.hpp"
#include "armq/core/tensor.hpp"
#include "armq/passes/litert/support/fractions.hpp"

namespace armq::detail::litert {

/// The 513 entries with which LiteRT interpolates a function of int16 codes. Each is moved by half
/// the error in the middle of its segment. `keep` rounds to the float type that LiteRT works in.
constexpr Tensor sampled_table(const Quantization& from, double output_scale, const auto& function,
                               double (*keep)(double) = single) {
  const double first = keep(from.scale * (INT16_MIN - from.zero_point));
  const double last = keep(from.scale * (INT16_MAX - from.zero_point));
  const double step = keep(last - first) / 512, half_step = math::unfused(step / 2);
  const double lowest = math::unfused(output_scale * INT16_MIN);
  const double gain = keep(65536 / keep(keep(output_scale * INT16_MAX) - lowest));
  const auto position = [&](Index i) { return keep(first + keep(static_cast<double>(i) * step)); };
  const auto steps_at = [&](double x) { return keep(keep(function(x)) * gain); };

  Tensor entries(DType::int16, {513});
  for (Index i = 0; i < 512; ++i) {
    const double sample = math::round_away(steps_at(position(i)));
    const double interpolated = math::round_away(keep(steps_at(position(i + 1)) + sample) / 2);
    const double middle = math::round_away(steps_at(keep(position(i) + half_step)));
    const double correction = math::round_away(keep(interpolated - middle) / 2);
    entries.set(i, math::is_finite(correction) ? sample - correction : sample);
  }
  entries.set(512, math::round_away(steps_at(last)));
  return entries;
}

/// Whether TABLE can interpolate: it holds the rise of each segment in int16.
constexpr bool is_gentle(const Tensor& entries) {
  for (Index i = 0; i < 512; ++i)
    if (math::abs(entries.real(i + 1) - entries.real(i)) > INT16_MAX) return false;
  return true;
}

}  // namespace armq::detail::litert
