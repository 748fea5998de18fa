#pragma once

// Writes a model as a C++ header for firmware.

#include <string>
#include <string_view>
#include <utility>

#include "armq/firmware/emit/stored_text.hpp"

namespace armq {

/// Plans a lowered graph for `portable` or `helium`, and gives the text that defines `name::Model`.
/// The graph of a `Split` or of a `Partition` gives a model that calls a function for its parts.
inline Result<std::string> emit_header(Graph graph, std::string_view name, Isa isa = Isa::portable,
                                       const PlanOptions& options = {}) {
  const EmitOptions emitting{std::string(name), isa, options};
  ARMQ_LET(model, detail::firmware::prepare(std::move(graph), emitting));
  std::string text;
  detail::firmware::write_cpp_header(model, [&](std::string_view piece) { text += piece; });
  return text;
}

}  // namespace armq
