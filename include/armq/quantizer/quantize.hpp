#pragma once

// From a float model and samples to a scheme, and from a scheme to a quantized model.

#include <utility>

#include "armq/firmware/plan.hpp"
#include "armq/passes/annotate/pipeline.hpp"
#include "armq/quantizer/calibrate.hpp"
#include "armq/quantizer/report.hpp"
#include "armq/quantizer/scheme_file.hpp"
#include "armq/runtime/native.hpp"
#include "armq/targets/check_model.hpp"

namespace armq {

/// Makes a float model a Q/DQ one. A scheme for another model is refused, and nothing changes.
inline Status apply_scheme(Model& model, const Scheme& scheme,
                           const Annotator& annotator = annotate) {
  return detail::quantizer::remake(model, scheme, annotator, detail::quantizer::with_scheme);
}

/// Leaves a model in float and its outputs as they are, but gives its channels the scheme's gains.
/// `diff` can then hold each quantized tensor against it.
inline Status apply_gains(Model& model, const Scheme& scheme,
                          const Annotator& annotator = annotate) {
  return detail::quantizer::remake(model, scheme, annotator, detail::quantizer::float_twin);
}

inline namespace ARMQ_ISA_NAMESPACE {

/// `samples` are fitted to the model. An error starts with the model's name.
inline Result<Quantized> quantize_model(const Model& model, const Samples& samples,
                                        const QuantizeOptions& options = {}) {
  using detail::quantizer::Footprint;
  const auto footprint = [&](Graph graph) -> Result<Footprint> {
    ARMQ_LET(program, detail::firmware::plan(graph, options.firmware, options.plan));
    return Footprint::of(program, options.firmware);
  };
  detail::quantizer::Toolchain tools{
      options.annotate ? options.annotate : annotate,
      [](Model& source) { return lower_model(source); },
      [](Graph graph, const PlanOptions& limits) { return make_plan(std::move(graph), limits); },
      footprint, [&](Model source) { return check_model(std::move(source), *options.target); }};
  return model.named(
      detail::quantizer::Calibration(model, samples, options, std::move(tools)).run());
}

}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq
