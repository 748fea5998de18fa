#pragma once

#include "armq/graph/graph.hpp"

/// For the passes that move element-wise nodes past those that only move elements.
namespace armq::detail::planner {

/// Whether a node treats all the elements of its first operand alike.
constexpr bool is_uniform(const Graph& graph, NodeId node) {
  const Op op = graph.op(node);
  if (op == Op::table || op == Op::clamp) return true;
  if (op != Op::rescale && op != Op::mul && op != Op::add && op != Op::divide) return false;
  const ValueId number = graph.input(node, 1);
  return graph.is_constant(number) && graph.constant(number).size() == 1;
}

/// Adds what `node` does, on another first operand and with a result of another type.
constexpr ValueId repeat(Graph& graph, NodeId node, ValueId input, const Type& type,
                         NodeId before) {
  Values inputs = graph.inputs(node);
  inputs[0] = input;
  return graph.output(
      graph.insert(before, graph.operation(node), inputs, {&type, 1}, graph.name_id(node)));
}

/// second(first(x)) -> first(second(x)), for an element-wise node and a transpose in either order,
/// or after a nearest resize. Gives the new `first`.
constexpr NodeId exchange(Graph& graph, NodeId first, NodeId second) {
  const Type result = graph.type(graph.output(second));
  const ValueId source = graph.input(first);
  Type middle = graph.op(second) == Op::transpose ? graph.type(source) : result;
  middle.shape = graph.op(second) == Op::transpose ? result.shape : graph.shape(source);

  const ValueId moved =
      repeat(graph, first, repeat(graph, second, source, middle, second), result, second);
  graph.replace_uses(graph.output(second), moved);
  graph.erase(second);
  graph.erase(first);
  return graph.producer(moved);
}

}  // namespace armq::detail::planner
