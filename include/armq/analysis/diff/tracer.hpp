#pragma once

#include <map>
#include <utility>
#include <vector>

#include "armq/analysis/diff/foreign_ends.hpp"
#include "armq/analysis/diff/stages.hpp"
#include "armq/analysis/diff/trace.hpp"

namespace armq::detail::analysis {

/// The floats on the way from a split into halves, `x * c + (x - x * c)`, to the select that ends a
/// correction in `SpellDivision`. They are no layer's result, but may resemble one that is far off.
inline IdMap<ValueId, char> parts_of_corrections(const Graph& graph) {
  IdMap<ValueId, char> is_part;
  for (const NodeId node : graph.nodes(BlockId::main)) {
    const ValueId value = graph.output(node), spread = graph.input(node, 1);
    if (graph.dtype(value) != DType::float32 || graph.op(node) == Op::select) continue;
    if (graph.op(node) == Op::sub && graph.is_made_by(spread, Op::mul) &&
        graph.input(graph.producer(spread)) == graph.input(node)) {
      const NodeId next = graph.only_user(value);
      if (graph.op(next) == Op::add && graph.input(next) == spread) is_part[spread] = true;
    }
    for (const ValueId input : graph.inputs(node))
      if (is_part.get(input) != 0) is_part[value] = true;
  }
  return is_part;
}

/// Runs a lowered graph, and shows every tensor that could be the result of one of the layers.
class Tracer {
 public:
  explicit Tracer(const Graph& lowered) : graph_(with_unsigned_types(lowered)) {}

  const Graph& graph() const { return graph_; }

  Status prepare(const std::vector<Layer>& layers, const PlanMaker& make_plan) {
    std::map<Index, bool> has_wide_layer;  // By size. Accumulators are large, and seldom of use.
    for (const Layer& layer : layers)
      has_wide_layer[element_count(layer.type.shape)] |= is_wide(layer.type.dtype);
    const IdMap<ValueId, char> is_correction = parts_of_corrections(graph_);
    Values shown;
    for (const ValueId value : values_of(graph_)) {
      const auto size = has_wide_layer.find(element_count(graph_.shape(value)));
      if (size == has_wide_layer.end() || (!size->second && is_wide(graph_.dtype(value))) ||
          graph_.is_made_by(value, Op::dequantize) || is_correction.get(value) != 0)
        continue;
      shown.push_back(value);
      if (graph_.producer(value) == NodeId::none) shown_inputs_.push_back(value);
    }
    ARMQ_LET(stages, StageCutter(graph_, shown, make_plan).cut(window_bytes / 2));
    stages_ = std::move(stages);
    return {};
  }

  /// `state` becomes that after the run. The trace needs this tracer.
  Result<Trace> run(const std::vector<Tensor>& inputs, State& state) const {
    // An output may be made long after its layer's turn, so a first run fetches the outputs.
    StagedRun first(graph_, stages_, inputs, state);
    StagedRun second = first;
    ARMQ_TRY(first.finish());
    state = std::move(first.state());
    std::vector<Observed> outputs;
    for (const ValueId output : graph_.outputs()) {
      outputs.push_back(observe(stored_output(graph_, output), first.stored(output)));
      outputs.back().output = std::ssize(outputs) - 1;
    }
    auto source = [this, run = std::move(second),
                   fresh = shown_inputs_]() mutable -> Result<std::vector<Observed>> {
      while (fresh.empty() && !run.is_done()) {
        fresh = stages_[run.stages_done()].shown;
        ARMQ_TRY(run.step());
      }
      std::vector<Observed> more;
      for (const ValueId value : std::exchange(fresh, {}))
        more.push_back(observe(value, run[value]));
      return more;
    };
    return Trace(std::move(outputs), std::move(source));
  }

 private:
  Observed observe(ValueId value, const Tensor& tensor) const {
    const std::string_view name = graph_.name(value);
    return {
        .name = name.empty() ? words('%', static_cast<std::uint32_t>(value)) : std::string(name),
        .tensor = tensor,
        .codes = codes_held_by(graph_, value),
        .value = value};
  }

  Graph graph_;
  Values shown_inputs_;
  std::vector<Stage> stages_;
};

}  // namespace armq::detail::analysis
