#pragma once

#include <algorithm>

#include "armq/kernels/ops/elements.hpp"
#include "armq/kernels/ops/resize/job.hpp"
#include "armq/kernels/ops/scalar_real.hpp"

namespace armq::detail::reference {

/// The weights of the low and the high input: whole numbers for integers, else fractions.
template <class Sum>
struct SampleWeights {
  Sum low, high;

  constexpr SampleWeights(const ResizeJob::Axis& axis, const ResizeJob::Sample& sample)
      : low(static_cast<Sum>(axis.numerator - sample.weight)),
        high(static_cast<Sum>(sample.weight)) {
    if constexpr (std::is_floating_point_v<Sum>) {
      high /= static_cast<Sum>(axis.numerator);
      low = 1 - high;
    }
  }
};

/// An input for output `row`, which counts over all batches.
template <class T>
constexpr T pixel_for(const ResizeJob& job, const std::byte* input, Index row, Index y, Index x,
                      Index channel) {
  const Index top = row / job.y.outputs * job.y.inputs;
  return read<T>(input, ((top + y) * job.x.inputs + x) * job.channels + channel);
}

template <class T>
constexpr AccumulatorOf<T> bilinear_sum(const ResizeJob& job, const std::byte* input, Index row,
                                        Index column, Index channel) {
  const auto pixel = [&](Index y, Index x) { return pixel_for<T>(job, input, row, y, x, channel); };
  const ResizeJob::Sample y = job.y.sample(row % job.y.outputs), x = job.x.sample(column);
  const SampleWeights<SumOf<T>> down(job.y, y), across(job.x, x);
  if constexpr (std::is_floating_point_v<T>) {
    const auto blend = [](const SampleWeights<T>& weights, ScalarReal low, ScalarReal high) {
      return fma(high, weights.high, low * weights.low);
    };
    const auto in_row = [&](Index of) {
      return blend(across, pixel(of, x.low), pixel(of, x.high));
    };
    if (job.reproducible) return blend(down, in_row(y.low), in_row(y.high)).value;
  }
  return static_cast<AccumulatorOf<T>>(pixel(y.low, x.low) * down.low * across.low +
                                       pixel(y.low, x.high) * down.low * across.high +
                                       pixel(y.high, x.low) * down.high * across.low +
                                       pixel(y.high, x.high) * down.high * across.high);
}

template <class T>
constexpr void resize_element(const ResizeJob& job, const std::byte* input, std::byte* output,
                              Index row, Index column, Index channel) {
  const Index at = (row * job.x.outputs + column) * (job.channels + job.gap) + channel;
  if constexpr (std::is_integral_v<T>) {
    if (const auto& how = job.rescale; how.applies) {
      const std::int64_t sum = bilinear_sum<T>(job, input, row, column, channel);
      const std::int64_t code = apply_scale(sum, how.factor, how.rounding) + how.zero_point;
      return write(output, at,
                   static_cast<T>(std::clamp(code, min_of(job.dtype), max_of(job.dtype))));
    }
  }
  if (job.bilinear) return write(output, at, bilinear_sum<T>(job, input, row, column, channel));
  const Index y = job.y.nearest(row % job.y.outputs), x = job.x.nearest(column);
  write(output, at, pixel_for<T>(job, input, row, y, x, channel));
}

constexpr void resize(const ResizeJob& job, const std::byte* const* inputs, std::byte* output,
                      Index first, Index last) {
  with_activation(job.dtype, [&]<class T>(T) {
    for (Index row = first; row < last; ++row)
      for (Index column = 0; column < job.x.outputs; ++column)
        for (Index channel = 0; channel < job.channels; ++channel)
          resize_element<T>(job, inputs[0], output, row, column, channel);
  });
}

}  // namespace armq::detail::reference
