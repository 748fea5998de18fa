#pragma once

#include <string_view>

#include "armq/passes/annotate/support/float_layers.hpp"
#include "armq/passes/kit/marks.hpp"

namespace armq {

/// Marks the floats that enter the graph, a loop or a branch, or that a variable holds. Each
/// carried value, operand, result and variable is a tensor of its own, with the same codes on both
/// sides of its border.
struct MarkBorders {
  static constexpr std::string_view name = "MarkBorders";
  using needs = Facts<fact::LoopsCarryAllInputs>;
  using gives = Facts<>;
  using ends = Facts<fact::QuantizationFolded>;

  constexpr Status operator()(Graph& graph) const {
    const detail::annotation::FloatLayers float_layers(graph);
    for (const ValueId input : kit::reversed(graph.inputs()))
      if (!stays_float(graph, float_layers, input))
        Border{&graph, kit::own_name(graph, graph.name_id(input))}.receive(input, BlockId::main);

    kit::IdMap<Index, NameId> names;
    for (const NodeId node : graph.nodes()) {
      if (graph.op(node) == Op::while_loop) mark_loop(graph, node);
      if (graph.op(node) == Op::cond_if) mark_branch(graph, node);
      if (!kit::has_attributes<attr::Variable>(graph, node)) continue;
      const auto variable = graph.get<attr::Variable>(node);
      if (names.get(variable.index) == NameId::none)
        names[variable.index] = kit::own_name(graph, graph.variable(variable).name);
      const Border border{&graph, names.get(variable.index)};
      if (graph.op(node) == Op::variable_write)
        border.send(node, 0);
      else
        border.receive(graph.output(node), graph.next(node));
    }
    return graph.status();
  }

 private:
  struct Border {
    Graph* graph;
    NameId name;
    DType least = DType::int8;

    constexpr void send(NodeId user, Index position) const {
      const ValueId real = graph->input(user, position);
      if (graph->dtype(real) == DType::float32)
        graph->set_input(user, position, kit::mark(Builder(*graph, user), real, name, least));
    }

    constexpr void receive(ValueId real, NodeId first_user) const {
      if (graph->dtype(real) == DType::float32 && graph->is_used(real))
        kit::mark_for_all(*graph, real, first_user, name, least);
    }

    constexpr void receive(ValueId real, BlockId block) const {
      receive(real, graph->first(block));
    }
  };

  /// Such as the ids of tokens, which Keras gives as floats. They must stay exact.
  static constexpr bool stays_float(const Graph& graph,
                                    const detail::annotation::FloatLayers& layers, ValueId value) {
    while (kit::any_of(graph, Op::reshape, Op::slice)(graph.only_user(value)))
      value = graph.output(graph.only_user(value));
    return kit::holds_for_all(graph.users(value), [&](NodeId user) { return layers.have(user); });
  }

  /// A single number is often a counter or a bound, whose rounding would change the trips.
  static constexpr Border border_of(Graph& graph, NodeId node, std::string_view kind,
                                    Index position, ValueId value) {
    const Text title = concat(graph.name(node), '/', kind, '_', position);
    return {&graph, graph.add_name(title.view()),
            element_count(graph.shape(value)) == 1 ? DType::int16 : DType::int8};
  }

  static constexpr void mark_loop(Graph& graph, NodeId node) {
    const kit::LoopNode loop(graph, node);
    const Values tested = graph.inputs(loop.condition()), received = graph.inputs(loop.body());
    for (Index i = 0; i < graph.input_count(node); ++i) {
      const ValueId within = ValueSpan(received)[i];
      const bool changes = graph.input(graph.yield(loop.body()), i) != within;
      const Border border = border_of(graph, node, changes ? "carried" : "input", i, within);
      border.send(node, i);
      border.send(graph.yield(loop.body()), i);
      border.receive(ValueSpan(tested)[i], loop.condition());
      border.receive(within, loop.body());
      border.receive(graph.output(node, i), graph.next(node));
    }
  }

  static constexpr void mark_branch(Graph& graph, NodeId node) {
    const auto [then, otherwise] = graph.get<attr::Blocks>(node);
    for (Index i = 0; i < graph.output_count(node); ++i) {
      const Border border = border_of(graph, node, "result", i, graph.output(node, i));
      border.send(graph.yield(then), i);
      border.send(graph.yield(otherwise), i);
      border.receive(graph.output(node, i), graph.next(node));
    }
    const Values first = graph.inputs(then), second = graph.inputs(otherwise);
    for (Index i = 0; i < std::ssize(first); ++i) {
      const Border border = border_of(graph, node, "input", i, ValueSpan(first)[i]);
      border.send(node, i + 1);
      border.receive(ValueSpan(first)[i], then);
      border.receive(ValueSpan(second)[i], otherwise);
    }
  }
};

}  // namespace armq
