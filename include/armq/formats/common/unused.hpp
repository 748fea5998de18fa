#pragma once

#include <algorithm>

#include "armq/core/lean/algorithm.hpp"
#include "armq/graph/graph.hpp"

namespace armq::detail {

/// Drops the results that translation made and nothing reads, such as the positions of `max`.
inline void erase_unused_nodes(Graph& graph) {
  const auto is_used = [&](ValueId value) { return graph.is_used(value); };
  for (const NodeId node : reversed(graph.nodes()))
    if (std::ranges::none_of(graph.outputs(node), is_used)) graph.erase(node);
}

}  // namespace armq::detail
