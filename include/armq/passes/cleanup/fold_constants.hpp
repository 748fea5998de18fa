#pragma once

#include "armq/core/lean/vector.hpp"
#include "armq/passes/kit/qdq.hpp"

namespace armq {

/// Computes data movement and element-wise operators on constants. A constant behind a dequantize
/// stays there for the layer that reads it, and a small constant is never blown up.
struct FoldConstants {
  static constexpr std::string_view name = "FoldConstants";
  using needs = Facts<>;
  using gives = Facts<>;

  constexpr Status operator()(Graph& graph) const {
    // A node qualifies only once those before it are folded, so the match cannot look at inputs.
    const auto candidate = [&](NodeId node) {
      return graph.op(node) == Op::take ||
             (graph.op(node) != Op::dequantize && kit::can_evaluate(graph, node));
    };
    std::int64_t loose_bytes = 0;
    return rewrite(graph, candidate,
                   [&](Builder& b, NodeId node) { return fold(b, node, loose_bytes); });
  }

 private:
  static constexpr Index free_growth = 1 << 16;

  /// `loose_bytes` were folded since the operands of earlier folds were last freed.
  static constexpr ValueId fold(Builder& b, NodeId node, std::int64_t& loose_bytes) {
    const Graph& graph = b.graph();
    const bool moves_codes = kit::commutes_with_quantize(graph, node);
    Index given = 0;
    for (Index i = 0; i < graph.input_count(node); ++i) {
      const ValueId input = graph.input(node, i);
      if (moves_codes ? !graph.is_constant(input) : !kit::is_known(graph, input))
        return ValueId::none;
      given += element_count(graph.shape(input));
    }
    const Index size = element_count(graph.shape(graph.output(node)));
    const std::int64_t bytes = std::int64_t{size} * size_of(graph.dtype(graph.output(node)));
    if (size > given + free_growth || !b.has_room(bytes)) return ValueId::none;
    if (loose_bytes > kit::limits::loose_bytes) {
      b.graph().release_unused_constants();
      loose_bytes = 0;
    }
    loose_bytes += bytes;

    kit::LeanVector<Tensor> reals;
    reals.reserve(static_cast<std::size_t>(graph.input_count(node)));
    kit::Operands operands;
    for (const ValueId input : graph.inputs(node)) {
      if (!graph.is_constant(input)) reals.push_back(kit::known_reals(graph, input));
      operands.push_back(graph.is_constant(input) ? &graph.constant(input) : &reals.back());
    }
    if (graph.op(node) == Op::take && !is_in_range(graph, node)) return ValueId::none;
    return b.constant(kit::evaluate(graph, node, operands));
  }

  static constexpr bool is_in_range(const Graph& graph, NodeId node) {
    const kit::GatherNode take(graph, node);
    const Index length = graph.shape(take.data())[graph.get<attr::Axis>(node).axis];
    const Tensor& indices = graph.constant(take.indices());
    for (Index i = 0; i < indices.size(); ++i)
      if (indices.integer(i) < 0 || indices.integer(i) >= length) return false;
    return true;
  }
};

}  // namespace armq
