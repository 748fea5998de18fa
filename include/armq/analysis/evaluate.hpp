#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "armq/analysis/float_layers.hpp"
#include "armq/graph/validate.hpp"

namespace armq::detail {

/// What a valid source graph means: every layer in float, and every quantize as it stands. It is
/// slow, and shares no decision with the lowering, so it can judge one.
class FloatEvaluator {
 public:
  /// Sees each node's result, and may put another in its place.
  using Observer = std::function<void(ValueId, Tensor&)>;

  explicit FloatEvaluator(const Graph& graph, Observer observer = {})
      : graph_(&graph), observer_(std::move(observer)) {}

  const Tensor& operator[](ValueId value) {
    return graph_->is_constant(value) ? graph_->constant(value) : values_[value];
  }

  void bind(ValueId value, Tensor tensor) {
    if (observer_) observer_(value, tensor);
    values_[value] = std::move(tensor);
  }

  /// The outputs of a block.
  Result<std::vector<Tensor>> run(std::vector<Tensor> inputs, BlockId block = BlockId::main) {
    bind_all(graph_->inputs(block), std::move(inputs));
    for (const NodeId node : graph_->nodes(block)) ARMQ_TRY(step(node));
    return gather(graph_->outputs(block));
  }

  /// One node, whose inputs are known.
  Status step(NodeId node) {
    std::vector<Tensor> inputs = gather(graph_->inputs(node));
    if (graph_->has_blocks(node)) {
      ARMQ_LET(results, graph_->op(node) == Op::cond_if ? branch(node, std::move(inputs))
                                                        : loop(node, std::move(inputs)));
      bind_all(graph_->outputs(node), std::move(results));
      return {};
    }
    Operands operands;
    for (const Tensor& input : inputs) operands.push_back(&input);
    std::optional<Tensor> result = can_evaluate(*graph_, node)
                                       ? evaluate(*graph_, node, operands)
                                       : FloatLayer(*graph_, node, operands).evaluate();
    if (!result) return at_node(*graph_, node, Error(Errc::unsupported, "has no float evaluation"));
    bind(graph_->output(node), *std::move(result));
    return {};
  }

 private:
  static constexpr Index max_trips = 1'000'000;

  std::vector<Tensor> gather(const Values& values) {
    std::vector<Tensor> tensors;
    for (const ValueId value : values) tensors.push_back((*this)[value]);
    return tensors;
  }

  void bind_all(const Values& values, std::vector<Tensor> tensors) {
    for (std::size_t i = 0; i < values.size(); ++i) bind(values[i], std::move(tensors[i]));
  }

  Result<std::vector<Tensor>> branch(NodeId node, std::vector<Tensor> inputs) {
    const auto [then, otherwise] = graph_->get<attr::Blocks>(node);
    const bool holds = inputs.front().integer(0) != 0;
    inputs.erase(inputs.begin());
    return run(std::move(inputs), holds ? then : otherwise);
  }

  Result<std::vector<Tensor>> loop(NodeId node, std::vector<Tensor> state) {
    const auto [condition, body] = graph_->get<attr::Blocks>(node);
    for (Index trip = 0; trip < max_trips; ++trip) {
      ARMQ_LET(verdict, run(state, condition));
      if (verdict.front().integer(0) == 0) return state;
      ARMQ_LET(carried, run(state, body));
      std::move(carried.begin(), carried.end(), state.begin());
    }
    return at_node(*graph_, node, Error(Errc::limit, "has not ended within ", max_trips, " trips"));
  }

  const Graph* graph_;
  Observer observer_;
  IdMap<ValueId, Tensor> values_;
};

}  // namespace armq::detail
