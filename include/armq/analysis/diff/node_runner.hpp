#pragma once

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "armq/analysis/diff/stages.hpp"

namespace armq::detail::analysis {

/// Computes single nodes on the kernels, where TOSA says what they mean.
class NodeRunner {
 public:
  /// `compile` lowers and plans.
  NodeRunner(const Graph& graph, PlanMaker compile)
      : graph_(graph), extractor_(graph), compile_(std::move(compile)) {}

  Result<Tensor> operator()(NodeId node, const Operands& operands) {
    auto known = compiled_.find(node);
    if (known == compiled_.end()) {
      ARMQ_LET(made, compile(node));
      known = compiled_.emplace(node, std::move(made)).first;
    }
    const Values all = graph_.inputs(node);
    std::vector<Tensor> inputs;
    for (const ValueId input : known->second.inputs)
      inputs.push_back(
          *operands[static_cast<std::size_t>(std::ranges::find(all, input) - all.begin())]);
    ARMQ_LET(outputs, run_once(known->second.plan, inputs));
    return std::move(outputs[0]);
  }

 private:
  struct CompiledNode {
    Plan plan;
    Values inputs;
  };

  Result<CompiledNode> compile(NodeId node) {
    kit::Subgraph part = extractor_.extract({&node, 1});
    Graph& alone = part.graph;
    // The node works on the integers themselves, whatever they stand for.
    Values ends = alone.inputs();
    ends.push_back(alone.outputs()[0]);
    for (const ValueId end : ends) alone.set_type(end, {alone.dtype(end), alone.shape(end)});
    ARMQ_LET(plan, compile_(std::move(alone)));
    return CompiledNode{std::move(plan), std::move(part.inputs)};
  }

  const Graph& graph_;
  kit::Extractor extractor_;
  PlanMaker compile_;
  std::map<NodeId, CompiledNode> compiled_;
};

}  // namespace armq::detail::analysis
