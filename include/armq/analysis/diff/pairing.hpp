#pragma once

// What is known, before any search, of which tensor holds which layer.

#include <cstddef>
#include <map>
#include <optional>

#include "armq/analysis/diff/trace.hpp"
#include "armq/analysis/diff/walk.hpp"

namespace armq::detail::analysis {

/// An observed tensor that is known to be a layer's result.
struct Pin {
  std::size_t tensor = 0;
  bool keeps_axes = false;
};

using Pins = std::map<std::size_t, Pin>;  ///< By layer.

/// Where a layer has been found. The first sample in which its result is telling settles that.
struct Pairing {
  std::optional<Likeness> likeness{};
  ValueId value = ValueId::none;
  bool is_settled = false;
};

/// A run's outputs pair with the model's by position, or else by size and type.
inline Result<Pins> pin_outputs(const Course& course, const Trace& trace) {
  Pins pins;
  for (std::size_t i = 0; i < course.layers.size(); ++i) {
    const Layer& layer = course.layers[i];
    if (layer.output < 0) continue;
    const auto fits = [&](std::size_t t) {
      return t < trace.output_count() && reading_of(trace[t], layer.type);
    };
    auto match = static_cast<std::size_t>(layer.output);
    for (std::size_t t = 0; !fits(match) && t < trace.output_count(); ++t) match = t;
    if (!fits(match))
      return Error(Errc::invalid, "has no output like '", layer.name, "', which is ",
                   layer.type.dtype, layer.type.shape, "; is it the same network?");
    pins[i] = {match, trace.keeps_axes && trace[match].tensor.shape() == layer.type.shape};
  }
  return pins;
}

}  // namespace armq::detail::analysis
