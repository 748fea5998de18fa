#pragma once

#include <cstddef>

#include "armq/passes/kit/qdq.hpp"

namespace armq {

/// Warns of the layers that a quantized model leaves in float.
struct ReportFloatLayers {
  static constexpr std::string_view name = "ReportFloatLayers";
  using needs = Facts<fact::QuantizationFolded>;
  using gives = Facts<>;

  constexpr Status operator()(Graph& graph) const {
    const auto is_quantized = [&](NodeId node) {
      return graph.on_reals(node) || graph.op(node) == Op::quantize ||
             graph.op(node) == Op::dequantize;
    };
    const auto computes_floats = [&](NodeId node) {
      return graph.dtype(graph.input(node)) == DType::float32 && !is_quantized(node) &&
             !graph.has_blocks(node) && !kit::commutes_with_quantize(graph, node) &&
             graph.input_count(node) > 0 && graph.op(node) != Op::variable_write;
    };
    const auto layers = graph.find(computes_floats);
    if (layers.empty() || graph.find(is_quantized).empty()) return {};

    Text warning =
        concat(layers.size(), layers.size() == 1 ? " layer runs" : " layers run", " in float: ");
    Index listed = 0;
    for (const NodeId layer : layers) {
      if (listed++ > 0) warning << ", ";
      if (listed > max_listed) {
        warning << "...";
        break;
      }
      warning << kit::abridged(graph.name(layer), longest_name) << " (" << graph.op_name(layer)
              << ')';
    }
    graph.warn(warning);
    return {};
  }

 private:
  static constexpr Index max_listed = 20;
  static constexpr std::size_t longest_name = 120;
};

}  // namespace armq
