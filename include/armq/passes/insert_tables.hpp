#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "armq/core/elementary.hpp"
#include "armq/passes/support/functions.hpp"
#include "armq/passes/support/rescale.hpp"

namespace armq {

/// A quantized function of one argument becomes a TABLE: of all 256 results for int8, and for
/// int16 of 513 that TOSA interpolates between.
struct InsertTables {
  static constexpr std::string_view name = "InsertTables";
  using needs = Facts<fact::QuantizationFolded>;
  using gives = Facts<>;

  constexpr Status operator()(Graph& graph) const {
    return rewrite(
        graph,
        [&](NodeId node) { return graph.on_reals(node) && detail::is_function(graph.op(node)); },
        [&](Builder& b, NodeId node) {
          const bool is_bytewise = graph.dtype(graph.input(node)) == DType::int8 &&
                                   graph.dtype(graph.output(node)) == DType::int8;
          return is_bytewise ? look_up(b, node) : interpolate(b, node);
        });
  }

 private:
  static constexpr std::int64_t result(const Graph& graph, NodeId node, float argument) {
    const attr::Apply apply = detail::function_of(graph, node);
    const float real =
        detail::math::to_float(detail::evaluate(apply.function, argument, apply.alpha, apply.beta));
    return quantize(real, graph.quantization(graph.output(node)), graph.recipe().quantize);
  }

  static constexpr ValueId look_up(Builder& b, NodeId node) {
    const Graph& graph = b.graph();
    const Quantization codes = graph.quantization(graph.input(node));
    Tensor entries(DType::int8, {256});
    for (Index i = 0; i < 256; ++i)
      entries.set(
          i, result(graph, node,
                    dequantize(std::clamp<std::int64_t>(i - 128, codes.min, codes.max), codes)));
    return b.op(Op::table, {graph.input(node), b.constant(std::move(entries))});
  }

  static constexpr ValueId interpolate(Builder& b, NodeId node) {
    const Graph& graph = b.graph();
    ValueId input = graph.input(node);
    Quantization codes = graph.quantization(input);
    if (graph.dtype(input) == DType::int8) {  // Each code then meets an entry of its own.
      codes = Quantization::of(DType::int16, codes.scale / 128);
      input = detail::requantize(b, input, {DType::int16, codes}, Rounding::single);
    }
    std::vector<std::int64_t> results;
    bool is_steep = false;
    for (Index i = 0; i <= 512; ++i) {
      results.push_back(result(graph, node, dequantize(128 * i - 32768, codes)));
      const std::int64_t rise = i == 0 ? 0 : results.back() - results.end()[-2];
      is_steep = is_steep || rise < INT16_MIN || rise > INT16_MAX;
    }
    // Neighbouring entries may differ by no more than int16 holds; halves always do.
    if (is_steep)
      for (std::int64_t& entry : results) entry >>= 1;
    const ValueId wide = b.op(Op::table, {input, b.constant(Tensor(DType::int16, {513}, results))});
    const ValueId output =
        detail::emit_rescale(b, wide, FixedPoint::nearest(is_steep ? 0x1p-6 : 0x1p-7),
                             {.to = graph.dtype(graph.output(node))});
    return is_steep
               ? detail::Rescaler::within_range(b, output, graph.quantization(graph.output(node)))
               : output;
  }
};

}  // namespace armq
