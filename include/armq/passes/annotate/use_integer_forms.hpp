#pragma once

#include "armq/passes/annotate/support/expression.hpp"
#include "armq/passes/kit/marks.hpp"
#include "armq/passes/windows/to_channels_last.hpp"

namespace armq {

/// Rewrites the float layers that would have no integer lowering, or no scale for each channel:
///
///   a / b -> a * (1 / b), with the reciprocal in int16
///   squared_difference(a, b) -> (a - b) * (a - b)
///   a linear layer whose weights are not constant -> matmul; a bias that is not constant -> add
///   a channels-first transposed convolution -> a channels-last one
struct UseIntegerForms {
  static constexpr std::string_view name = "UseIntegerForms";
  using needs = Facts<>;
  using gives = Facts<>;
  using ends = Facts<fact::QuantizationFolded>;

  constexpr Status operator()(Graph& graph) const {
    ARMQ_TRY(rewrite(graph, Op::conv_transpose, ToChannelsLast::wrap<attr::Conv>));
    ARMQ_TRY(rewrite(graph, kit::any_of(graph, Op::conv, Op::conv_transpose, Op::linear), split));
    ARMQ_TRY(rewrite(graph, Op::squared_difference, [&](Builder& b, NodeId node) {
      const ValueId difference = b.op(Op::sub, graph.inputs(node));
      return b.op(Op::mul, {difference, difference});
    }));
    return rewrite(graph, Op::divide, [&](Builder& b, NodeId node) {
      const kit::BinaryNode sides(graph, node);
      if (graph.is_constant(sides.right()) ||
          detail::annotation::argument_of(graph, node) != ValueId::none)
        return ValueId::none;
      const ValueId inverse = kit::mark(b, b.op(Op::reciprocal, {sides.right()}),
                                        kit::own_name(graph, graph.name_id(node)), DType::int16);
      return b.op(Op::mul, {sides.left(), inverse});
    });
  }

 private:
  static constexpr ValueId split(Builder& b, NodeId node) {
    const Graph& graph = b.graph();
    const kit::WeightedNode layer(graph, node);
    const bool is_linear = graph.op(node) == Op::linear;
    const bool is_product = is_linear && !graph.is_constant(layer.weights());
    if (!is_product && (!layer.has_bias() || graph.is_constant(layer.bias()))) return ValueId::none;
    const ValueId sums = is_product
                             ? kit::matmul(b, layer.data(), b.transpose(layer.weights(), {1, 0}))
                             : b.op(graph.operation(node), {layer.data(), layer.weights()});
    if (!layer.has_bias()) return sums;
    const Shape shape = graph.shape(layer.output());
    const bool channels_first = !is_linear && graph.get<attr::Conv>(node).channels_first;
    const Index axis = channels_first ? 1 : shape.size() - 1;
    const Shape by_channel = Shape::filled(shape.size(), 1).with(axis, shape[axis]);
    return b.op(Op::add, {sums, b.reshape(layer.bias(), by_channel)});
  }
};

}  // namespace armq
