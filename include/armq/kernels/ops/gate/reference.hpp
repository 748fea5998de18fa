#pragma once

#include <algorithm>

#include "armq/kernels/ops/elements.hpp"
#include "armq/kernels/ops/gate/job.hpp"

namespace armq::detail::reference {

constexpr void gate(const GateJob& job, const std::byte* const* inputs, std::byte* output,
                    Index first, Index last) {
  const auto run = [&]<class T>(T) {
    for (Index pixel = first; pixel < last; ++pixel)
      for (Index channel = 0; channel < job.channels; ++channel) {
        const Index at = pixel * job.channels + channel;
        const std::int64_t code = read<T>(inputs[0], at) - job.zero_point;
        const T by = read<T>(inputs[1], pixel / job.pixels * job.channels + channel);
        const std::int64_t result =
            apply_scale(code * (by - job.gate_zero_point), job.factor, job.rounding) +
            job.output_zero_point;
        write(output, at, static_cast<T>(std::clamp<std::int64_t>(result, job.min, job.max)));
      }
  };
  job.dtype == DType::int8 ? run(std::int8_t{}) : run(std::int16_t{});
}

}  // namespace armq::detail::reference
