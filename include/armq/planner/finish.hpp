#pragma once

// For firmware, which has no room for a tensor of wide sums: the nodes that narrow them at once.

#include <vector>

#include "armq/graph/graph.hpp"
#include "armq/planner/alias.hpp"
#include "armq/planner/chain.hpp"

namespace armq::detail::planner {

/// A product or a bilinear resize of integers.
constexpr bool makes_wide_sums(const Graph& graph, NodeId node) {
  const Op op = graph.op(node);
  return (op == Op::matmul || (op == Op::resize && graph.get<attr::Resize>(node).bilinear)) &&
         graph.dtype(graph.input(node)) != DType::float32;
}

/// Whether a node makes integers from `value` and numbers alone.
constexpr bool maps_elements(const Graph& graph, NodeId node, ValueId value) {
  if (node == NodeId::none || !is_chainable(graph, node) || graph.op(node) == Op::table)
    return false;
  for (const ValueId input : graph.inputs(node))
    if (input != value && (!graph.is_constant(input) || element_count(graph.shape(input)) != 1 ||
                           size_of(graph.dtype(input)) > 4))
      return false;
  return is_integer(graph.dtype(graph.output(node)));
}

/// Whether a node makes int32 from its first input, of the same shape, and numbers.
constexpr bool widens_alone(const Graph& graph, NodeId node) {
  return maps_elements(graph, node, graph.input(node)) &&
         graph.dtype(graph.output(node)) == DType::int32 &&
         graph.shape(graph.input(node)) == graph.shape(graph.output(node));
}

/// `head`, and the nodes from its sums to their codes and any clamps of those.
constexpr std::vector<NodeId> with_finish(const Graph& graph, NodeId head) {
  constexpr int most_links = 6;
  std::vector<NodeId> nodes{head};
  std::size_t kept = 1;
  for (int links = 0; links < most_links;) {
    const ValueId value = graph.output(nodes.back());
    const NodeId node = graph.only_user(value);
    const bool is_link = !keeps_order(graph, node);
    if (is_link && (!maps_elements(graph, node, value) ||
                    (size_of(graph.dtype(value)) <= 2 && graph.op(node) != Op::clamp)))
      break;
    nodes.push_back(node);
    if (is_link) kept = nodes.size(), ++links;
  }
  while (nodes.size() > kept) nodes.pop_back();
  return nodes;
}

/// The right operand of a product with its last two axes swapped: `source`, seen as `shape`, and
/// transposed by `axes`. It takes in a transpose that only the product uses.
struct RightColumns {
  ValueId source;
  Shape shape, axes;

  static constexpr RightColumns of(const Graph& graph, NodeId product) {
    const ValueId right = graph.input(product, 1);
    const Shape wanted = graph.shape(right);
    for (ValueId value = right; graph.only_user(value) != NodeId::none;) {
      const NodeId node = graph.producer(value);
      if (keeps_order(graph, node)) {
        value = graph.input(node);
        continue;
      }
      const Shape made = graph.shape(value);
      const Index last = made.size() - 1;
      if (graph.op(node) != Op::transpose || made[last] != wanted[2] || made[last - 1] != wanted[1])
        break;
      const Shape axes = graph.get<attr::Axes>(node).axes;
      return {graph.input(node), graph.shape(graph.input(node)),
              axes.with(last, axes[last - 1]).with(last - 1, axes[last])};
    }
    return {right, wanted, {0, 2, 1}};
  }
};

}  // namespace armq::detail::planner
