#pragma once

#include <type_traits>
#include <utility>

#include "armq/core/lean/vector.hpp"
#include "armq/passes/kit/constants.hpp"
#include "armq/passes/kit/layout.hpp"
#include "armq/passes/kit/permutation.hpp"

namespace armq {

/// NCHW becomes NHWC, and NCDHW becomes NDHWC. Each convolution, pool and resize is put between two
/// transposes, with its weights permuted. Then the element-wise operators, concats, pads, slices
/// and reductions between them take whichever layout leaves the fewest transposes, which for a
/// network is none between its layers. The graph's ends keep their order of axes.
struct ToChannelsLast {
  static constexpr std::string_view name = "ToChannelsLast";
  using needs = Facts<fact::QuantizationFolded>;
  using gives = Facts<fact::ChannelsLast>;

  /// A channels-first node as a channels-last one between two transposes; else none.
  template <class Attributes>
  static constexpr ValueId wrap(Builder& b, NodeId node) {
    const Graph& graph = b.graph();
    auto attributes = graph.get<Attributes>(node);
    if (!std::exchange(attributes.channels_first, false)) return ValueId::none;
    const Shape to_last = kit::channels_to_last(graph.rank(graph.input(node)));
    Values inputs{b.transpose(graph.input(node), to_last)};
    if constexpr (std::is_same_v<Attributes, attr::Conv>)
      inputs = kit::ConvNode(graph, node).with(inputs.front(), permute_weights(b, node));
    return b.transpose(kit::rebuild(b, node, inputs, graph.op(node), attributes),
                       kit::inverse(to_last));
  }

  template <class Lazy = void>
  constexpr Status operator()(Graph& graph) const {
    ARMQ_TRY(MergeMovement{}(graph));  // A reshape and its inverse would hold the layout up.
    const auto has_layout = kit::any_of(graph, Op::conv, Op::conv_transpose, Op::avg_pool,
                                        Op::max_pool, Op::interpolate);
    ARMQ_TRY(rewrite(graph, has_layout, [&](Builder& b, NodeId node) {
      if (graph.op(node) == Op::interpolate) return wrap<attr::Interpolate>(b, node);
      return kit::has_attributes<attr::Pool>(graph, node) ? wrap<attr::Pool>(b, node)
                                                          : wrap<attr::Conv>(b, node);
    }));
    return kit::minimize_transposes<Lazy>(graph);
  }

 private:
  static constexpr ValueId permute_weights(Builder& b, NodeId node) {
    Graph& graph = b.graph();
    const ValueId given = kit::ConvNode(graph, node).weights();
    using kit::folded;
    const Shape shape = graph.shape(given);
    Quantization codes = graph.quantization(given);
    ValueId weights = given;
    if (graph.op(node) == Op::conv_transpose) {  // [I, O/g, K...] -> [O, I/g, K...]
      const Index groups = graph.get<attr::Conv>(node).groups;
      weights = folded(b, b.reshape(weights, {groups, shape[0] / groups, shape[1],
                                              element_count(shape, 2, shape.size())}));
      weights = folded(b, b.transpose(weights, {0, 2, 1, 3}));
      weights = folded(
          b, b.reshape(weights, shape.with(0, groups * shape[1]).with(1, shape[0] / groups)));
      if (codes.by_channel()) codes = repeated_for_groups(graph, codes, groups * shape[1]);
    }
    return kit::annotated(
        graph, folded(b, b.transpose(weights, kit::channels_to_last(shape.size()))), codes);
  }

  static constexpr Quantization repeated_for_groups(Graph& graph, const Quantization& codes,
                                                    Index outputs) {
    kit::LeanVector<double> scales;
    kit::LeanVector<std::int32_t> zero_points;
    for (Index output = 0; output < outputs; ++output) {
      const Quantization channel = graph.channel(codes, output % graph.channel_count(codes));
      scales.push_back(channel.scale);
      zero_points.push_back(channel.zero_point);
    }
    return graph.by_channel(codes, 0, scales.span(), zero_points.span());
  }
};

}  // namespace armq
