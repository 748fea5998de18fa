#pragma once

#include <utility>

#include "armq/passes/kit/constants.hpp"
#include "armq/passes/rewrite.hpp"

namespace armq {

/// linear(x) -> a 1x1 convolution over one row of pixels. Where the input is a flattened transpose,
/// as after a change of layout, the weights are permuted instead of the data.
struct LinearToConv {
  static constexpr std::string_view name = "LinearToConv";
  using needs = Facts<fact::QuantizationFolded>;
  using gives = Facts<fact::LinearsAreConvs>;
  using ends = Facts<fact::LayersOnReals>;

  constexpr Status operator()(Graph& graph) const {
    return rewrite(graph, Op::linear, [&](Builder& b, NodeId node) {
      const kit::WeightedNode linear(graph, node);
      ValueId data = linear.data();
      ValueId weights = linear.weights();
      const Quantization codes = graph.quantization(weights);
      const Index outputs = graph.shape(weights)[0];
      const Index depth = graph.shape(weights)[1];
      absorb_transpose(b, data, weights);
      data = b.reshape(data, {1, 1, element_count(graph.shape(data)) / depth, depth});
      weights =
          kit::annotated(graph, kit::folded(b, b.reshape(weights, {outputs, 1, 1, depth})), codes);
      const ValueId result = kit::rebuild(b, node, linear.with(data, weights), Op::conv,
                                          attr::Conv{Window::filled(2, {})});
      return b.reshape(result, graph.shape(graph.output(node)));
    });
  }

 private:
  static constexpr void absorb_transpose(Builder& b, ValueId& data, ValueId& weights) {
    const Graph& graph = b.graph();
    if (!graph.is_constant(weights) || !graph.is_made_by(data, Op::reshape)) return;
    const ValueId transposed = graph.input(graph.producer(data));
    if (!graph.is_made_by(transposed, Op::transpose)) return;
    const Shape order = graph.get<attr::Axes>(graph.producer(transposed)).axes;
    const Shape shape = graph.shape(transposed);
    const Shape filter = graph.shape(weights);
    if (order[0] != 0 || element_count(shape, 1, shape.size()) != filter[1] || !b.has_room())
      return;
    // In one copy, as these are often most of a model.
    const Shape unflattened = shape.with(0, filter[0]), back = kit::inverse(order);
    Tensor moved = kit::strided_copy(graph.constant(weights), kit::permuted(unflattened, back),
                                     kit::permuted(kit::dense_strides(unflattened), back), 0);
    moved.reshape({filter[0], 1, 1, filter[1]});
    weights = b.constant(std::move(moved));
    data = graph.input(graph.producer(transposed));
  }
};

}  // namespace armq
