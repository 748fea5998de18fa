#include "cli/session.hpp"

#include <algorithm>
#include <filesystem>
#include <ostream>

#include "armq/formats/file.hpp"
#include "armq/graph/print.hpp"
#include "cli/text.hpp"

namespace armq::cli {

Result<Model> Session::read(std::span<const std::byte> file, Index batch) const {
  const std::filesystem::path folder = std::filesystem::path(options_.model).parent_path();
  return named(read_model(file, batch, folder.empty() ? "." : folder));
}

Result<Model> Session::read() const {
  ARMQ_LET(file, read_file(options_.model));
  return read(file, options_.batch);
}

Result<Model> Session::read(std::span<const Array> inputs) const {
  ARMQ_LET(file, read_file(options_.model));
  return read_for(inputs, [&](Index batch) { return read(file, batch); });
}

Lowering Session::lowering() const {
  const auto print_if_asked = [this](std::string_view pass, const Graph& graph) {
    const auto asks = [&](const std::string& name) { return name == pass || name == "all"; };
    if (std::ranges::any_of(options_.print_after, asks))
      console_.err << "// After " << pass << '\n' << print(graph).view();
  };
  return {options_.fuse_rescales, print_if_asked};
}

Status Session::check_pass_names(const Model& model) const {
  if (model.format == Format::tosa && (options_.fuse_rescales || !options_.print_after.empty()))
    return Error(Errc::invalid, options_.model, ": is TOSA already, so there are no passes for ",
                 options_.fuse_rescales ? "--fuse-rescales" : "--print-after");
  std::vector<std::string_view> names{"all"};
  for (const std::string_view name : pass_names(lowering()))
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  for (const std::string& wanted : options_.print_after)
    if (std::ranges::count(names, wanted) == 0)
      return Error(Errc::invalid, "--print-after: there is no pass '", wanted, "'; give ",
                   one_of(names));
  return {};
}

Status Session::lower(Model& model) {
  ARMQ_TRY(check_pass_names(model));
  ARMQ_TRY(named(lower_model(model, lowering())));
  warnings_ = model.graph.warnings();
  return {};
}

Status Session::spell_in_tosa(Model& model) {
  ARMQ_TRY(named(cli::spell_in_tosa(model, lowering())));
  warnings_ = model.graph.warnings();
  return {};
}

void Session::spell_if_possible(Model& model) {
  Model spelled = model;
  if (const Status status = cli::spell_in_tosa(spelled, lowering())) {
    model = std::move(spelled);
    warnings_ = model.graph.warnings();
  } else {
    warnings_.push_back(concat("it runs, but has no TOSA form: ", status.error().message()));
  }
}

Exit Session::finish(Exit exit) const {
  for (const Text& warning : warnings_)
    console_.err << "armq: warning: " << printable(words(options_.model, ": ", warning)) << '\n';
  return exit;
}

}  // namespace armq::cli
