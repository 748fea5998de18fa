#pragma once

#include "armq/passes/kit/qdq.hpp"

namespace armq::detail::annotation {

/// The source layers that work out positions in float, as casts, detection and grid sampling do.
/// They have no integer form, and codes within them would only move those positions.
class FloatLayers {
 public:
  constexpr explicit FloatLayers(const Graph& graph) : graph_(&graph) {
    for (const NodeId node : graph.nodes())
      if (makes_positions(node) && graph.name_id(node) != NameId::none)
        is_float_[graph.name_id(node)] = true;
  }

  constexpr bool have(NodeId node) const { return is_float_.get(graph_->name_id(node)) != 0; }

 private:
  constexpr bool makes_positions(NodeId node) const {
    return graph_->op(node) == Op::routine ||
           (graph_->op(node) == Op::cast && graph_->dtype(graph_->input(node)) == DType::float32 &&
            kit::is_integer(graph_->dtype(graph_->output(node))));
  }

  const Graph* graph_;
  kit::IdMap<NameId, char> is_float_;
};

}  // namespace armq::detail::annotation
