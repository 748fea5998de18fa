#pragma once

#include "armq/graph/graph.hpp"

namespace armq::detail::rows {

/// The permutation from `[N, C, X...]` to `[N, X..., C]`.
constexpr Shape channels_to_last(Index rank) {
  Shape order{0};
  for (Index axis = 2; axis < rank; ++axis) order.push_back(axis);
  order.push_back(1);
  return order;
}

/// If all that the graph does with an input is to move its channels last, it gets them there
/// instead. A row of it then has whole pixels, as a camera's has, and is no longer a plane.
constexpr bool take_channels_last(Graph& graph, ValueId input) {
  const NodeId reader = graph.only_user(input);
  if (graph.op(reader) != Op::transpose || graph.rank(input) < 3 ||
      graph.get<attr::Axes>(reader).axes != channels_to_last(graph.rank(input)))
    return false;
  Type type = graph.type(input);
  type.shape = graph.shape(graph.output(reader));
  graph.set_type(input, type);
  graph.replace_uses(graph.output(reader), input);
  graph.erase(reader);
  return true;
}

}  // namespace armq::detail::rows
