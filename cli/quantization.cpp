#include "cli/quantization.hpp"

#include <span>
#include <utility>

#include "armq/quantizer/calibrate.hpp"
#include "armq/quantizer/report.hpp"
#include "armq/quantizer/scheme_file.hpp"
#include "cli/lowering.hpp"
#include "cli/planning.hpp"

namespace armq::cli {

namespace quantizer = detail::quantizer;

Result<Quantized> quantize_model(const Model& model, const Samples& samples,
                                 QuantizeOptions options, const std::string& target) {
  if (!target.empty()) {
    ARMQ_LET(found, target_named(target));
    options.target = found;
  }
  ARMQ_LET(isa, find_machine_isa({}));
  const auto footprint = [&](Graph graph) -> Result<quantizer::Footprint> {
    ARMQ_LET(program, outline_firmware(graph, options.firmware, options.plan));
    return quantizer::Footprint::of(program, options.firmware);
  };
  quantizer::Toolchain tools{
      options.annotate ? options.annotate : annotate,
      [](Model& source) { return cli::lower_model(source); },
      [&](Graph graph, const PlanOptions& limits) {
        return plan_model(std::move(graph), isa, limits);
      },
      footprint, [&](Model source) { return cli::check_model(std::move(source), target); }};
  return model.named(quantizer::Calibration(model, samples, options, std::move(tools)).run());
}

Result<Scheme> read_scheme(const std::string& path) { return armq::read_scheme(path); }

std::string text_of(const Scheme& scheme) {
  namespace file = detail::scheme_file;
  return file::text_of(scheme, file::inline_weights(file::codes_in(scheme)));
}

Result<Scheme> parse_scheme(const std::string& text) {
  return detail::scheme_file::parse(text, {});
}

Status apply_scheme(Model& model, const Scheme& scheme) {
  return quantizer::remake(model, scheme, annotate, quantizer::with_scheme);
}

Status apply_gains(Model& model, const Scheme& scheme) {
  return quantizer::remake(model, scheme, annotate, quantizer::float_twin);
}

Status write_quantized(const Quantized& made, const std::string& scheme, const std::string& page,
                       const WriteOptions& options) {
  detail::FileBatch batch(options);
  if (!scheme.empty()) ARMQ_TRY(detail::scheme_file::add_to(batch, scheme, made.scheme));
  if (!page.empty()) {
    const std::string html = armq::html_of(made);
    ARMQ_TRY(batch.add(page, std::as_bytes(std::span(html))));
  }
  return batch.commit();
}

std::string text_of(const Quantized& made) { return armq::text_of(made); }
std::string json_of(const Quantized& made) { return armq::json_of(made); }
std::string html_of(const Quantized& made) { return armq::html_of(made); }

}  // namespace armq::cli
