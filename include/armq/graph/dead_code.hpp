#pragma once

#include <vector>

#include "armq/core/lean/algorithm.hpp"
#include "armq/graph/graph.hpp"

namespace armq::detail {

constexpr bool is_dead(const Graph& graph, NodeId node) {
  if (node == NodeId::none || graph.is_erased(node)) return false;
  const bool may_write = graph.has_blocks(node) && !graph.variables().empty();
  if (may_write || graph.op(node) == Op::variable_write) return false;
  for (Index i = 0; i < graph.output_count(node); ++i)
    if (graph.is_used(graph.output(node, i))) return false;
  return true;
}

/// Erases a node that nothing uses, and then whatever served only that node.
constexpr void erase_if_dead(Graph& graph, NodeId root) {
  std::vector<NodeId> pending{root};
  while (!pending.empty()) {
    const NodeId node = pending.back();
    pending.pop_back();
    if (!is_dead(graph, node)) continue;
    for (Index i = 0; i < graph.input_count(node); ++i)
      pending.push_back(graph.producer(graph.input(node, i)));
    graph.erase(node);
  }
}

/// For readers, whose translations make results that nothing uses, such as the positions of `max`.
constexpr void erase_dead_nodes(Graph& graph) {
  for (const NodeId node : reversed(graph.nodes()))
    if (is_dead(graph, node)) graph.erase(node);
}

}  // namespace armq::detail
