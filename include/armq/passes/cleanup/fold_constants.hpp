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
    Leftovers leftovers;
    return rewrite(graph, candidate,
                   [&](Builder& b, NodeId node) { return fold(b, node, leftovers); });
  }

 private:
  static constexpr Index free_growth = 1 << 16;

  /// The operands of earlier folds are freed as it goes. They still count against the graph's room,
  /// which so bounds the time too.
  struct Leftovers {
    std::int64_t loose_bytes = 0, freed_bytes = 0;

    constexpr void make_way(Graph& graph, std::int64_t bytes) {
      if (loose_bytes > kit::limits::loose_bytes) {
        const std::int64_t before = graph.constant_bytes();
        graph.release_unused_constants();
        freed_bytes += before - graph.constant_bytes();
        loose_bytes = 0;
      }
      loose_bytes += bytes;
    }
  };

  static constexpr ValueId fold(Builder& b, NodeId node, Leftovers& leftovers) {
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
    if (size > given + free_growth || !b.has_room(leftovers.freed_bytes + bytes))
      return ValueId::none;
    leftovers.make_way(b.graph(), bytes);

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
