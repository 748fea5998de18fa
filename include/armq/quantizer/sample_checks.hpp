#pragma once

// Refuses samples from which no ranges can be learnt, and sets some aside to judge by.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <utility>
#include <vector>

#include "armq/quantizer/probes.hpp"

namespace armq::detail::quantizer {

inline constexpr Index fewest_samples = 8;

inline Status check_finite(const Tensor& input, std::string_view name, Index sample) {
  if (input.dtype() != DType::float32) return {};
  const std::span<const float> values = floats_of(input);
  const auto bad = std::ranges::find_if(values, [](float x) { return !std::isfinite(x); });
  if (bad == values.end()) return {};
  return Error(Errc::invalid, "calibration sample ", sample, " has ", *bad, " at position ",
               bad - values.begin(), " of the input '", name, "'; leave that sample out");
}

inline Status check_samples(const Graph& graph, const Bench& bench) {
  const Index count = bench.samples.count();
  ARMQ_TRY(bench.samples.check_fit(graph));
  if (count < fewest_samples)
    return Error(Errc::invalid, "has ", count,
                 count == 1 ? " calibration sample" : " calibration samples",
                 ", but needs at least ", fewest_samples, "; a hundred or more are best");
  ARMQ_LET(first, bench.samples.read(0));
  bool differ = false;
  for (Index run = 0; run < count; ++run) {
    ARMQ_LET(inputs, bench.samples.read(run));
    differ = differ || inputs != first;
    for (std::size_t i = 0; i < inputs.size(); ++i)
      ARMQ_TRY(check_finite(inputs[i], graph.name(graph.inputs()[i]), run));
    bench.report("samples checked", static_cast<std::size_t>(run + 1),
                 static_cast<std::size_t>(count));
  }
  if (differ) return {};
  return Error(Errc::invalid, "all ", count, " calibration samples are the same; give ",
               "different ones, like those that the model will see");
}

struct Division {
  Runs calibration, held_out;
};

/// A quarter is held out, as far as that is of use and their outputs are small enough to keep: from
/// all over the set, or from the end of a stream.
inline Division divide(const Graph& graph, Index count) {
  constexpr Index most_held_out = 256, most_elements = Index{1} << 24;
  Index elements = 1;
  for (const ValueId output : graph.outputs()) elements += element_count(graph.shape(output));
  const Index held =
      std::min({count / 4, most_held_out, std::max<Index>(most_elements / elements, 2)});
  Division division;
  for (Index run = 0; run < count; ++run) {
    const bool is_held = graph.variables().empty() ? (run + 1) * held / count != run * held / count
                                                   : run >= count - held;
    (is_held ? division.held_out : division.calibration).push_back(run);
  }
  return division;
}

}  // namespace armq::detail::quantizer
