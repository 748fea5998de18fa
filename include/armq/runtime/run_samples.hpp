#pragma once

// Runs a plan on tensors that the caller has, and gives tensors back.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "armq/runtime/run_each.hpp"

namespace armq {

/// The results of all samples, stacked as the inputs were.
struct RunResults {
  std::vector<Tensor> outputs;
  /// One for each step that has a result, without elements if no sample reached it. In a loop the
  /// last trip stays.
  std::vector<NamedTensor> layers;
};

namespace detail {

/// The results lie in memory beside the arena, and the largest twice while it is written.
inline Status check_room(std::span<const ResultArray> arrays, const Plan& plan,
                         std::int64_t limit) {
  std::int64_t total = 0, extra = plan.arena_bytes();
  for (const ResultArray& array : arrays) {
    if (!has_at_most(array.shape, limits::tensor_elements) &&
        !is_empty_within(array.shape, limits::tensor_elements))
      return Error(Errc::limit, "the results of shape ", array.shape,
                   " are too many for one array");
    const std::int64_t bytes = element_count(array.shape) * size_of(array.dtype);
    total += bytes;
    extra = std::max(extra, bytes);
  }
  return check_result_bytes(total + extra, limit);
}

/// Goes on from the state in `given`, if that is not null.
inline Result<RunResults> run_samples_in(Arena* given, const Plan& plan, const Samples& samples,
                                         const RunOptions& options) {
  ARMQ_LET(arrays, result_arrays(plan, samples, options));
  ARMQ_TRY(check_room(arrays, plan, options.max_bytes));
  const std::size_t outputs = plan.outputs().size();
  RunResults results;
  for (const ResultArray& array : arrays) {
    if (results.outputs.size() < outputs)
      results.outputs.emplace_back(array.dtype, array.shape);
    else
      results.layers.push_back({std::string(array.name), {}});
  }
  const auto collect = [&](Index run, std::span<const std::span<const std::byte>> parts) {
    for (std::size_t i = 0; i < parts.size(); ++i) {
      if (parts[i].empty()) continue;
      Tensor& all = i < outputs ? results.outputs[i] : results.layers[i - outputs].tensor;
      if (all.size() == 0) all = Tensor(arrays[i].dtype, arrays[i].shape);
      // GCC 12's `ranges::copy` moves constant bytes one at a time.
      std::copy(parts[i].begin(), parts[i].end(), all.bytes().begin() + run * arrays[i].run_bytes);
    }
    return Status();
  };
  ARMQ_TRY(SampleRunner(plan, samples, options).run_all(given, collect));
  return results;
}

}  // namespace detail

/// In an arena of its own. Each input has the bytes of its port.
inline Result<std::vector<Tensor>> run_once(const Plan& plan, std::span<const Tensor> inputs) {
  ARMQ_TRY(detail::check_inputs(plan, inputs.size(),
                                [&](std::size_t i) { return std::ssize(inputs[i].bytes()); }));
  Arena arena = plan.arena();
  for (std::size_t i = 0; i < inputs.size(); ++i)
    std::copy(inputs[i].bytes().begin(), inputs[i].bytes().end(),
              plan.inputs()[i].bytes(arena).begin());
  ARMQ_TRY(plan.run(arena));
  std::vector<Tensor> outputs;
  for (const Plan::Port& port : plan.outputs())
    std::ranges::copy(port.bytes(arena),
                      outputs.emplace_back(port.type.dtype, port.type.shape).bytes().begin());
  return outputs;
}

/// As `run_each`, with all results in memory.
inline Result<RunResults> run_samples(const Plan& plan, const Samples& samples,
                                      const RunOptions& options = {}) {
  return detail::run_samples_in(nullptr, plan, samples, options);
}

}  // namespace armq
