#pragma once

#include <utility>

#include "armq/passes/kit/affine.hpp"

namespace armq {

/// batch_norm(conv(x, w, b)) -> conv(x, w * gain, b * gain + offset), where all of it is in float.
/// Likewise after `linear`.
struct FoldBatchNorm {
  static constexpr std::string_view name = "FoldBatchNorm";
  using needs = Facts<>;
  using gives = Facts<>;

  constexpr Status operator()(Graph& graph) const { return rewrite(graph, Op::batch_norm, fold); }

  /// The layer before `node` with that node's constants in it, if it is affine by channel.
  static constexpr ValueId fold(Builder& b, NodeId node) {
    const Graph& graph = b.graph();
    if (graph.on_reals(node) || graph.dtype(graph.output(node)) != DType::float32) return {};
    const auto affine = kit::as_affine(graph, node);
    if (!affine || !can_absorb(graph, graph.producer(affine->data), affine->gain.shape()))
      return ValueId::none;

    const NodeId layer = graph.producer(affine->data);
    const kit::WeightedNode weighted(graph, layer);
    Tensor weights = graph.constant(weighted.weights());
    const Index channels = weights.shape()[0];
    const Index taps = weights.size() / channels, given = affine->gain.size();
    Tensor bias =
        weighted.has_bias() ? graph.constant(weighted.bias()) : Tensor(DType::float32, {channels});
    for (Index c = 0; c < channels; ++c) {
      const double gain = affine->gain.real(c % given);
      for (Index at = c * taps; at < (c + 1) * taps; ++at) weights.set(at, weights.real(at) * gain);
      bias.set(c, kit::math::unfused(bias.real(c) * gain) + affine->offset.real(c % given));
    }
    b.layer(graph.name_id(layer));
    const ValueId scaled = b.constant(std::move(weights));
    return b.op(graph.operation(layer), {weighted.data(), scaled, b.constant(std::move(bias))});
  }

 private:
  static constexpr bool can_absorb(const Graph& graph, NodeId layer, const Shape& gains) {
    const Op op = graph.op(layer);
    if (op != Op::conv && op != Op::linear && op != Op::conv_transpose) return false;
    const bool channels_first = op != Op::linear && graph.get<attr::Conv>(layer).channels_first;
    const kit::WeightedNode weighted(graph, layer);
    const Shape result = graph.shape(weighted.output());
    const Index axis = channels_first ? 1 : result.size() - 1;
    return !graph.on_reals(layer) && graph.only_user(weighted.output()) != NodeId::none &&
           !(channels_first && op == Op::conv_transpose) &&
           (element_count(gains) == 1 ||
            gains == Shape::filled(result.size(), 1).with(axis, result[axis])) &&
           graph.is_constant(weighted.weights()) &&
           (!weighted.has_bias() || graph.is_constant(weighted.bias()));
  }
};

}  // namespace armq
