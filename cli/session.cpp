#include "cli/session.hpp"

#include <algorithm>
#include <ostream>
#include <sstream>
#include <utility>

#include "armq/analysis/split_files.hpp"
#include "armq/analysis/terminal.hpp"
#include "armq/data/result_folder.hpp"
#include "armq/graph/print.hpp"
#include "cli/interruptions.hpp"
#include "cli/planning.hpp"
#include "cli/quantization.hpp"

namespace armq::cli {

Result<Model> Session::load(const LoadOptions& options) {
  ARMQ_LET(model, cli::load(options_.model, options));
  ARMQ_TRY(apply_quantization(model));
  add_sources(model.files);
  return std::move(model);
}

Status Session::apply_quantization(Model& model) const {
  if (options_.quantization.empty()) return {};
  ARMQ_LET(scheme, read_scheme(options_.quantization));
  return apply_scheme(model, scheme);
}

Result<Model> Session::load() { return load(options_.load); }

Result<Session::Loaded> Session::load_with_inputs(Index piece) {
  ARMQ_LET(set,
           load_with_data(options_.model, options_.inputs,
                          {.codes = options_.codes,
                           .keep_state = options_.keep_state,
                           .piece = piece,
                           .signature = options_.load.signature,
                           .labels = options_.eval.labels,
                           .prepare = [this](Model& model) { return apply_quantization(model); }}));
  add_sources(set.model.files);
  add_sources(std::exchange(set.files, {}));
  ARMQ_LET(doubts, set.samples.doubts());
  doubts_ = std::move(doubts);
  return std::move(set);
}

void Session::add_sources(const std::vector<std::string>& files) {
  sources_.insert(sources_.end(), files.begin(), files.end());
}

Lowering Session::lowering() const {
  const auto print_if_asked = [this](std::string_view pass, const Graph& graph) {
    const auto asks = [&](const std::string& name) { return name == pass || name == "all"; };
    if (std::ranges::none_of(options_.print_after, asks)) return;
    std::istringstream listing(words("// After ", pass, '\n', print(graph)));
    for (std::string line; std::getline(listing, line);)
      console_.err << detail::printable(line) + '\n';
  };
  return {options_.fuse_rescales, print_if_asked};
}

Status Session::check_pass_names(const Model& model) const {
  const bool is_tosa = model.format == Format::tosa;
  if (is_tosa && options_.fuse_rescales)
    return Error(Errc::invalid, options_.model, ": is TOSA already, so there are no passes for ",
                 "--fuse-rescales");
  std::vector<std::string_view> names{"all"};
  const auto add = [&](const std::vector<std::string_view>& more) {
    for (const std::string_view name : more)
      if (std::ranges::count(names, name) == 0) names.push_back(name);
  };
  if (!is_tosa) add(pass_names(lowering()));
  add(planner_pass_names());
  for (const std::string& wanted : options_.print_after)
    if (std::ranges::count(names, wanted) == 0)
      return Error(Errc::invalid, "--print-after: there is no pass '", wanted, "'",
                   is_tosa ? " for a model that is TOSA already" : "", "; give ",
                   detail::one_of(names));
  return {};
}

Status Session::lower(Model& model) {
  ARMQ_TRY(check_pass_names(model));
  ARMQ_TRY(cli::lower_model(model, lowering()));
  warnings_ = model.graph.warnings();
  return {};
}

void Session::show_planning(const Model& lowered, bool is_firmware) const {
  if (!options_.print_after.empty())
    show_planner_passes(lowered.graph, is_firmware, lowering().observer);
}

void Session::spell_if_possible(Model& model) {
  Model spelled{model.format, model.graph};
  if (const Status status = cli::spell_in_tosa(spelled, lowering())) {
    model.graph = std::move(spelled.graph);
    warnings_ = model.graph.warnings();
  } else {
    warn(concat("it runs, but has no TOSA form: ", status.error().message()));
  }
}

Result<Split> Session::split() {
  ARMQ_LET(split, for_target(cli::split_model));
  warn_of(split.findings);
  if (split.parts.empty())
    warn(concat("it stays on the CPU, as ", split.target, " takes no part that is worth a call"));
  return std::move(split);
}

void Session::warn_of(const std::vector<Finding>& findings) {
  for (const Finding& finding : findings)
    if (!finding.refuses) warn(concat(finding.line()));
}

Status Session::write(const std::function<Status(const WriteOptions&)>& writer) const {
  const DeferredInterruptions deferred;
  return writer({sources_, DeferredInterruptions::is_pending});
}

Status Session::write(const std::string& path, std::span<const std::byte> bytes) const {
  return write([&](const WriteOptions& writing) { return write_file(path, bytes, writing); });
}

Status Session::run_into(const std::string& folder, const Plan& plan, const Samples& samples,
                         const RunOptions& running) const {
  detail::data::ResultFolder results(plan, samples, running, options_.model);
  ARMQ_TRY(results.start());
  const DeferredInterruptions deferred;
  return results.write(folder, {sources_, DeferredInterruptions::is_pending});
}

Status Session::write(const std::string& folder, const SplitFiles& files) const {
  const DeferredInterruptions deferred;
  return write_split(folder, files, {sources_, DeferredInterruptions::is_pending});
}

Status Session::write(const std::string& header, Model lowered, const EmitOptions& emitting) const {
  const DeferredInterruptions deferred;
  return cli::write_firmware(header, std::move(lowered), emitting,
                             {sources_, DeferredInterruptions::is_pending});
}

Exit Session::finish(Exit exit) const {
  for (const std::vector<Text>* list : {&warnings_, &doubts_})
    for (const Text& warning : *list)
      console_.err << "armq: warning: "
                   << detail::printable_line(words(options_.model, ": ", warning)) << '\n';
  return exit;
}

}  // namespace armq::cli
