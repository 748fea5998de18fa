#pragma once

#include <algorithm>
#include <cstdint>

#include "armq/core/fixed_point.hpp"
#include "armq/kernels/jobs/pool.hpp"
#include "armq/kernels/reference/conv.hpp"
#include "armq/kernels/reference/elements.hpp"

namespace armq::detail::reference {

template <class T>
constexpr T average(const PoolJob& job, SumOf<T> sum, Index count) {
  if constexpr (std::is_integral_v<T>) {
    const std::int64_t mean = apply_scale(static_cast<std::int32_t>(sum),
                                          reciprocal_scale(job.divisor(count)), Rounding::single);
    return static_cast<T>(
        std::clamp(mean + job.options.output_zero_point, min_of(dtype_of<T>), max_of(dtype_of<T>)));
  } else {
    return sum / static_cast<float>(job.divisor(count));
  }
}

template <class T>
constexpr T pool_element(const PoolJob& job, const std::byte* input, const Shape& position) {
  T largest = least<T>(job.options.ignore_nan);
  SumOf<T> sum = 0;
  Index count = 0;
  for_each_tap({job.z.window, job.y.window, job.x.window}, false,
               {job.batches, job.z.inputs, job.y.inputs, job.x.inputs}, position,
               [&](Index, Index pixel) {
                 const T value = read<T>(input, pixel * job.channels + position.back());
                 largest = larger(largest, value, job.options.ignore_nan);
                 sum += value - static_cast<SumOf<T>>(job.options.input_zero_point);
                 ++count;
               });
  return job.options.average ? average<T>(job, sum, count) : largest;
}

constexpr void pool(const PoolJob& job, const std::byte* const* inputs, std::byte* output,
                    Index first, Index last) {
  with_activation(job.dtype, [&]<class T>(T) {
    for (Index row = first, at = first * job.x.outputs * job.channels; row < last; ++row) {
      const Index plane = row / job.y.outputs, y = row % job.y.outputs;
      const Index batch = plane / job.z.outputs, z = plane % job.z.outputs;
      for (Index x = 0; x < job.x.outputs; ++x)
        for (Index channel = 0; channel < job.channels; ++channel)
          write(output, at++, pool_element<T>(job, inputs[0], {batch, z, y, x, channel}));
    }
  });
}

}  // namespace armq::detail::reference
