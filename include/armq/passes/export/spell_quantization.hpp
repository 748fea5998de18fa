#pragma once

#include "armq/passes/rewrite.hpp"
#include "armq/passes/support/float_math.hpp"
#include "armq/passes/support/rescale.hpp"

namespace armq {

/// Writes the quantizes and dequantizes round a float layer with MUL and CAST. TOSA cannot divide
/// and rounds ties to even, so a format whose rule differs may see another code next to a tie.
struct SpellQuantization {
  static constexpr std::string_view name = "SpellQuantization";
  using needs = Facts<fact::Lowered>;
  using gives = Facts<>;

  constexpr Status operator()(Graph& graph) const {
    return rewrite(
        graph, detail::any_of(graph, Op::quantize, Op::dequantize), [&](Builder& b, NodeId node) {
          const attr::Codes codes = graph.get<attr::Codes>(node);
          const Quantization& steps = codes.quantization;
          if (steps.by_channel())
            return b.fail(Error(Errc::unsupported, "only constants can be quantized by channel"));
          const double scale = detail::math::to_float(steps.scale);
          if (graph.op(node) == Op::dequantize)
            return ((detail::Real{b, b.cast(graph.input(node), DType::float32)} -
                     steps.zero_point) *
                    scale)
                .value();
          const detail::Real ratio = (detail::Real{b, graph.input(node)} * (1 / scale))
                                         .clamp(static_cast<double>(steps.min - steps.zero_point),
                                                static_cast<double>(steps.max - steps.zero_point));
          return b.cast(detail::plus(b, b.cast(ratio.value(), DType::int32), steps.zero_point),
                        codes.dtype);
        });
  }
};

}  // namespace armq
