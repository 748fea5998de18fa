#pragma once

#include <cstddef>

#include "armq/passes/kit/qdq.hpp"

namespace armq::detail::annotation {

using namespace kit;

/// Whether a node is element-wise arithmetic on floats, whose constants are scalars.
constexpr bool is_term(const Graph& graph, NodeId node) {
  const auto fits = [&](ValueId value) {
    return graph.dtype(value) == DType::float32 &&
           (!graph.is_constant(value) || graph.constant(value).size() == 1);
  };
  return node != NodeId::none && is_elementwise(graph.op(node)) && can_evaluate(graph, node) &&
         fits(graph.output(node)) && holds_for_all(graph.inputs(node), fits);
}

/// The one tensor of which `last`, with the terms that serve only it, is a function; else none.
/// `TabulateExpressions` makes one table of them, as of `x * sigmoid(x)`.
constexpr ValueId argument_of(const Graph& graph, NodeId last) {
  constexpr std::size_t most_terms = 10;
  std::vector<NodeId> terms;
  Values open;
  ValueId argument = ValueId::none;
  const auto serves_only_terms = [&](ValueId value) {
    return is_term(graph, graph.producer(value)) &&
           holds_for_all(graph.users(value), [&](NodeId user) { return contains(terms, user); });
  };
  for (NodeId next = last; is_term(graph, next) && terms.size() < most_terms;) {
    terms.push_back(next);
    erase_where(open, [&](ValueId value) { return value == graph.output(next); });
    for (const ValueId input : graph.inputs(next))
      if (!graph.is_constant(input) && !contains(open, input)) open.push_back(input);
    // A clamp of the argument belongs to the layer before it.
    const auto clamps_it = [&](NodeId term) {
      return graph.op(term) == Op::clamp && graph.input(term) == open[0];
    };
    if (open.size() == 1 && !holds_for_any(terms, clamps_it)) argument = open[0];
    next = NodeId::none;
    for (const ValueId value : open)
      if (serves_only_terms(value)) next = graph.producer(value);
  }
  return argument;
}

}  // namespace armq::detail::annotation
