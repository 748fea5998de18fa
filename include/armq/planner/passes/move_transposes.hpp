#pragma once

#include "armq/passes/rewrite.hpp"
#include "armq/planner/passes/exchange.hpp"

namespace armq {

/// Moves a transpose to the integer side of a quantize or dequantize, where it has less to move,
/// and after a clamp, which a convolution before it can then take. It also moves one towards a
/// matrix product, past a scale, so that attention can read through it.
struct MoveTransposes {
  static constexpr std::string_view name = "MoveTransposes";
  using needs = Facts<fact::Lowered>;
  using gives = Facts<>;

  constexpr Status operator()(Graph& graph) const {
    for (const NodeId node :
         graph.find(kit::any_of(graph, Op::quantize, Op::clamp, Op::transpose))) {
      const ValueId input = graph.input(node);
      const Op wanted = graph.op(node) == Op::transpose ? Op::dequantize : Op::transpose;
      if (graph.is_made_by(input, wanted) && graph.only_user(input) == node)
        detail::planner::exchange(graph, graph.producer(input), node);
    }
    for (const NodeId node : graph.find(Op::transpose)) approach_product(graph, node);
    return graph.status();
  }

 private:
  /// Moves a transpose past the uniform nodes after it, if they lead to a matrix product.
  static constexpr void approach_product(Graph& graph, NodeId transpose) {
    using detail::planner::exchange, detail::planner::is_uniform;
    constexpr Index most_nodes = 12;
    const auto next = [&](NodeId node) { return graph.only_user(graph.output(node)); };
    Index count = 0;
    NodeId user = next(transpose);
    for (; count < most_nodes && is_uniform(graph, user); ++count) user = next(user);
    while (graph.op(user) == Op::reshape) user = next(user);
    if (graph.op(user) != Op::matmul) return;
    for (; count > 0; --count) transpose = exchange(graph, transpose, next(transpose));
  }
};

}  // namespace armq
