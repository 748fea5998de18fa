#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "armq/analysis/diff/float_elements.hpp"
#include "armq/analysis/diff/float_layers.hpp"
#include "armq/analysis/diff/lifetimes.hpp"
#include "armq/graph/recurrent.hpp"
#include "armq/graph/validate.hpp"
#include "armq/passes/recurrent/lower_recurrences.hpp"

namespace armq::detail {

/// What a valid source graph means: every layer in float, and every quantize as it stands. It is
/// slow, and shares no decision with the lowering, so it can judge one.
class FloatEvaluator {
 public:
  /// Sees each node's result, and may put another in its place.
  using Observer = std::function<void(ValueId, Tensor&)>;
  /// Computes the nodes whose meaning is TOSA's: those on integers, and TOSA's own layers.
  using Fallback = std::function<Result<Tensor>(NodeId, const Operands&)>;

  explicit FloatEvaluator(const Graph& graph, Observer observer = {}, Fallback fallback = {})
      : graph_(&graph),
        observer_(std::move(observer)),
        fallback_(std::move(fallback)),
        variables_(analysis::initial_state(graph)) {}

  analysis::State& state() { return variables_; }

  /// It is good until the next value is bound.
  const Tensor& operator[](ValueId value) {
    return graph_->is_constant(value) ? graph_->constant(value) : values_[value];
  }

  void bind(ValueId value, Tensor tensor) {
    if (observer_) observer_(value, tensor);
    values_[value] = std::move(tensor);
  }

  void forget(ValueId value) { values_[value] = Tensor(); }

  /// The graph's outputs. It keeps a value only until its last use.
  Result<std::vector<Tensor>> run(std::vector<Tensor> inputs) {
    bind_all(graph_->inputs(), std::move(inputs));
    const std::vector<Values> ending = analysis::last_uses(*graph_);
    for (std::size_t i = 0; const NodeId node : graph_->nodes(BlockId::main)) {
      ARMQ_TRY(step(node));
      for (const ValueId value : ending[i++]) forget(value);
    }
    return gather(graph_->outputs());
  }

  /// One node, whose inputs are known.
  Status step(NodeId node) {
    const Op op = graph_->op(node);
    if (graph_->has_blocks(node)) {
      std::vector<Tensor> inputs = gather(graph_->inputs(node));
      ARMQ_LET(results,
               op == Op::cond_if ? branch(node, std::move(inputs)) : loop(node, std::move(inputs)));
      bind_all(graph_->outputs(node), std::move(results));
    } else if (op == Op::recurrent) {
      ARMQ_LET(results, recur(node));
      bind_all(graph_->outputs(node), std::move(results));
    } else if (op == Op::variable_write) {
      variable(node) = (*this)[graph_->input(node)];
    } else {
      ARMQ_LET(result, op == Op::variable_read ? variable(node) : compute(node));
      work_ += node_work + result.size();
      bind(graph_->output(node), std::move(result));
    }
    return {};
  }

 private:
  /// In elements. A loop that ends on integers need not end in float.
  static constexpr std::int64_t max_loop_work = 200'000'000, node_work = 20;

  Result<std::vector<Tensor>> run(std::vector<Tensor> inputs, BlockId block) {
    bind_all(graph_->inputs(block), std::move(inputs));
    for (const NodeId node : graph_->nodes(block)) ARMQ_TRY(step(node));
    return gather(graph_->outputs(block));
  }

  Tensor& variable(NodeId node) {
    return variables_[static_cast<std::size_t>(graph_->get<attr::Variable>(node).index)];
  }

  /// These have zero points, or wrap around.
  bool sums_integers(NodeId node) const {
    const Op op = graph_->op(node);
    return (op == Op::matmul || op == Op::reduce_sum) &&
           graph_->dtype(graph_->output(node)) != DType::float32;
  }

  Result<Tensor> compute(NodeId node) {
    Operands operands;
    for (const ValueId input : graph_->inputs(node)) operands.push_back(&(*this)[input]);
    if (can_evaluate(*graph_, node)) return analysis::evaluate_quickly(*graph_, node, operands);
    if (!fallback_ || !sums_integers(node))
      if (std::optional<Tensor> result = FloatLayer(*graph_, node, operands).evaluate())
        return *std::move(result);
    if (fallback_) return fallback_(node, operands);
    return at_node(*graph_, node, Error(Errc::unsupported, "has no float evaluation"));
  }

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

  /// As a graph of its own, with the float cell at each position.
  Result<std::vector<Tensor>> recur(NodeId node) {
    auto layer = graph_->get<attr::Recurrent>(node);
    layer.inner = {};
    layer.unrolled = true;
    Graph alone = graph_->blank();
    Builder b(alone);
    Values inputs;
    for (const ValueId input : graph_->inputs(node)) inputs.push_back(b.constant((*this)[input]));
    b.set_outputs(add_recurrent(b, kit::recurrent_operands(layer, inputs), layer));
    if (const Status status = LowerRecurrences{}(alone); !status)
      return at_node(*graph_, node, status.error());
    return FloatEvaluator(alone).run({});
  }

  Result<std::vector<Tensor>> loop(NodeId node, std::vector<Tensor> state) {
    const auto [condition, body] = graph_->get<attr::Blocks>(node);
    const std::int64_t start = work_;
    Index trips = 0;
    for (; (work_ += node_work) - start < max_loop_work; ++trips) {
      ARMQ_LET(verdict, run(state, condition));
      if (verdict.front().integer(0) == 0) return state;
      ARMQ_LET(carried, run(state, body));
      std::move(carried.begin(), carried.end(), state.begin());
    }
    return at_node(*graph_, node,
                   Error(Errc::limit, "its float evaluation has not ended in ", trips, " trips"));
  }

  const Graph* graph_;
  Observer observer_;
  Fallback fallback_;
  IdMap<ValueId, Tensor> values_;
  analysis::State variables_;
  std::int64_t work_ = 0;
};

}  // namespace armq::detail
