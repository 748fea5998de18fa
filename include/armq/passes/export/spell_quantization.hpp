#pragma once

#include "armq/passes/support/float_quantization.hpp"

namespace armq {

/// Writes the quantizes and dequantizes round a float layer with MUL and CAST.
struct SpellQuantization {
  static constexpr std::string_view name = "SpellQuantization";
  using needs = Facts<fact::Lowered>;
  using gives = Facts<>;

  constexpr Status operator()(Graph& graph) const {
    return rewrite(graph, detail::any_of(graph, Op::quantize, Op::dequantize),
                   detail::spell_quantization);
  }
};

}  // namespace armq
