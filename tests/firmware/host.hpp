#pragma once

#include <algorithm>
#include <vector>

#include "cli/planning.hpp"

namespace armq::test {

/// What the reference loops make of a lowered graph, node by node.
inline std::vector<Tensor> host_results(const Graph& graph, const std::vector<Tensor>& inputs) {
  const Plan plan = *cli::plan_model(graph, Isa::reference, {.optimize = false});
  Arena arena = plan.arena();
  for (std::size_t i = 0; i < inputs.size(); ++i)
    std::ranges::copy(inputs[i].bytes(), plan.inputs()[i].bytes(arena).begin());
  ARMQ_ASSERT(static_cast<bool>(plan.run(arena)));
  std::vector<Tensor> results;
  for (const Plan::Port& output : plan.outputs()) {
    Tensor& result = results.emplace_back(output.type.dtype, output.type.shape);
    std::ranges::copy(output.bytes(arena), result.bytes().begin());
  }
  return results;
}

}  // namespace armq::test
