#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "armq/analysis/diff/layers.hpp"
#include "armq/analysis/diff/lifetimes.hpp"
#include "armq/graph/extract.hpp"
#include "armq/runtime/run_samples.hpp"

namespace armq {

/// Plans a lowered graph, as `make_plan` does, with the kernels and the limits of the caller's
/// choice.
using PlanMaker = std::function<Result<Plan>(Graph)>;

namespace detail::analysis {

/// A stretch of a lowered graph as a plan of its own. Its variables are further inputs and outputs.
struct Stage {
  Plan plan;
  Values inputs, outputs;
  std::vector<std::size_t> variables;
  Values shown;     ///< Those of the outputs that were asked for.
  Values ending{};  ///< No later stage reads them.
};

/// Cuts a lowered graph into stages, so that a run can show its values a few at a time.
class StageCutter {
 public:
  StageCutter(const Graph& graph, const Values& shown, const PlanMaker& make_plan)
      : graph_(graph),
        make_plan_(make_plan),
        extractor_(graph),
        nodes_(graph.nodes(BlockId::main)) {
    for (const ValueId value : shown) is_shown_[value] = true;
    const auto is_fixed = [&](ValueId in) { return graph.is_constant(in) || is_fixed_.get(in); };
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      const Values inputs = graph.inputs(nodes_[i]);
      position_[nodes_[i]] = i;
      for (const ValueId input : inputs) last_read_[input] = i;
      if (graph.output_count(nodes_[i]) == 1 && !graph.has_blocks(nodes_[i]))
        is_fixed_[graph.output(nodes_[i])] =
            !inputs.empty() && std::ranges::all_of(inputs, is_fixed);
    }
    for (const ValueId output : graph.outputs()) {
      last_read_[stored_output(graph, output)] = nodes_.size();
      is_fixed_[stored_output(graph, output)] = false;
    }
  }

  /// A stage ends once it shows `enough_bytes`.
  Result<std::vector<Stage>> cut(std::int64_t enough_bytes) && {
    constexpr std::size_t enough_values = 512;  // All are in its arena at once.
    std::size_t first = 0, values = 0;
    std::int64_t bytes = 0;
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      for (const ValueId value : graph_.outputs(nodes_[i]))
        if (is_shown_.get(value) != 0) {
          ++values;
          bytes += bytes_of(graph_, value);
        }
      if (bytes < enough_bytes && values < enough_values && i + 1 < nodes_.size()) continue;
      ARMQ_TRY(add_stage(std::exchange(first, i + 1), i + 1));
      values = 0;
      bytes = 0;
    }
    return std::move(stages_);
  }

 private:
  /// With the earlier nodes that make its weights from constants, so that they stay constants.
  std::vector<NodeId> nodes_for(std::size_t first, std::size_t end) const {
    std::set<std::size_t> chosen;
    std::vector<std::size_t> pending;
    for (std::size_t i = first; i < end; ++i) pending.push_back(i);
    while (!pending.empty()) {
      const std::size_t i = pending.back();
      pending.pop_back();
      if (!chosen.insert(i).second) continue;
      for (const ValueId input : graph_.inputs(nodes_[i]))
        if (is_fixed_.get(input)) pending.push_back(position_.get(graph_.producer(input)));
    }
    std::vector<NodeId> nodes;
    nodes.reserve(chosen.size());
    for (const std::size_t i : chosen) nodes.push_back(nodes_[i]);
    return nodes;
  }

  Status add_stage(std::size_t first, std::size_t end) {
    kit::Subgraph part = extractor_.extract(nodes_for(first, end));
    Values outputs, shown, results;
    std::map<std::size_t, attr::Variable> variables;
    for (std::size_t n = 0; const NodeId copy : part.graph.nodes()) {
      const NodeId node = part.nodes[n++];
      if (graph_.op(node) == Op::variable_read || graph_.op(node) == Op::variable_write)
        variables[static_cast<std::size_t>(graph_.get<attr::Variable>(node).index)] =
            part.graph.get<attr::Variable>(copy);
      if (graph_.block(node) != BlockId::main || position_.get(node) < first) continue;
      for (Index i = 0; i < graph_.output_count(node); ++i) {
        const ValueId value = graph_.output(node, i);
        const bool is_read_later = last_read_.get(value) >= end && !is_fixed_.get(value);
        if (is_shown_.get(value) != 0)
          shown.push_back(value);
        else if (!is_read_later)
          continue;
        outputs.push_back(value);
        results.push_back(part.graph.output(copy, i));
      }
    }
    std::vector<std::size_t> numbers;
    for (const auto& [number, variable] : variables) {
      numbers.push_back(number);
      results.push_back(pass_through_ends(part.graph, variable));
    }
    if (results.empty()) return {};
    part.graph.set_outputs(BlockId::main, results);
    ARMQ_LET(plan, make_plan_(std::move(part.graph)));
    Stage stage{std::move(plan), part.inputs, outputs, std::move(numbers), std::move(shown)};
    for (const Values& values : {part.inputs, outputs})
      for (const ValueId value : values)
        if (last_read_.get(value) < end || is_fixed_.get(value)) stage.ending.push_back(value);
    stages_.push_back(std::move(stage));
    return {};
  }

  /// The variable starts as a new input. Gives its last value.
  static ValueId pass_through_ends(Graph& graph, attr::Variable variable) {
    const Type type = graph.variable(variable).type;
    const AttributesId which = graph.add_attributes(variable);
    graph.insert(graph.first(BlockId::main), {Op::variable_write, which},
                 {graph.add_input(BlockId::main, type)}, {});
    return graph.output(graph.insert(graph.yield(), {Op::variable_read, which}, {}, {&type, 1}));
  }

  const Graph& graph_;
  const PlanMaker& make_plan_;
  kit::Extractor extractor_;
  std::vector<NodeId> nodes_;
  IdMap<NodeId, std::size_t> position_;
  IdMap<ValueId, std::size_t> last_read_;
  IdMap<ValueId, char> is_shown_;
  IdMap<ValueId, bool> is_fixed_;  ///< It is computed from constants alone.
  std::vector<Stage> stages_;
};

/// One run through the stages, which holds only live values. A copy goes on by itself.
class StagedRun {
 public:
  StagedRun(const Graph& graph, const std::vector<Stage>& stages, const std::vector<Tensor>& inputs,
            State state)
      : graph_(&graph), stages_(&stages), state_(std::move(state)) {
    for (std::size_t i = 0; const ValueId input : graph.inputs()) live_[input] = inputs[i++];
  }

  std::size_t stages_done() const { return next_; }
  bool is_done() const { return next_ == stages_->size(); }
  State& state() { return state_; }

  /// An input, or what the last stage has shown. It may be changed.
  Tensor& operator[](ValueId value) { return live_[value]; }

  /// At the end: one of the graph's outputs, before any last dequantize.
  const Tensor& stored(ValueId output) {
    const ValueId value = stored_output(*graph_, output);
    return graph_->is_constant(value) ? graph_->constant(value) : live_[value];
  }

  Status step() {
    if (next_ != 0)
      for (const ValueId value : (*stages_)[next_ - 1].ending) live_.erase(value);
    const Stage& stage = (*stages_)[next_++];
    const std::size_t ins = stage.inputs.size(), outs = stage.outputs.size();
    const auto input = [&](std::size_t i) {
      return (i < ins ? live_[stage.inputs[i]] : state_[stage.variables[i - ins]]).bytes();
    };
    ARMQ_TRY(check_inputs(stage.plan, ins + stage.variables.size(),
                          [&](std::size_t i) { return std::ssize(input(i)); }));
    Arena arena = stage.plan.arena();
    for (std::size_t i = 0; const Plan::Port& port : stage.plan.inputs()) {
      const std::span<const std::byte> bytes = input(i++);
      std::copy(bytes.begin(), bytes.end(), port.bytes(arena).begin());
    }
    ARMQ_TRY(stage.plan.run(arena));
    for (std::size_t i = 0; const Plan::Port& port : stage.plan.outputs()) {
      (i < outs ? live_[stage.outputs[i]] : state_[stage.variables[i - outs]]) =
          tensor_of(port.type.dtype, port.type.shape, port.bytes(arena));
      ++i;
    }
    return {};
  }

  Status finish() {
    while (!is_done()) ARMQ_TRY(step());
    return {};
  }

 private:
  const Graph* graph_;
  const std::vector<Stage>* stages_;
  std::map<ValueId, Tensor> live_;
  State state_;
  std::size_t next_ = 0;
};

}  // namespace detail::analysis
}  // namespace armq
