#include <utility>

#include "armq/passes/annotate/pipeline.hpp"
#include "armq/targets/check_model.hpp"
#include "cli/lowering.hpp"

namespace armq::cli {

Status lower_model(Model& model, const Lowering& lowering) {
  return armq::lower_model(model, lowering);
}

Status spell_in_tosa(Model& model, const Lowering& lowering) {
  return armq::spell_in_tosa(model, lowering);
}

std::vector<std::string_view> pass_names(const Lowering& lowering) {
  auto names = lowering.fuse_rescales ? armq::lower_fused.names() : armq::lower.names();
  for (const auto& more : {to_tosa.names(), u55_spelling.names(), u85_spelling.names()})
    names.insert(names.end(), more.begin(), more.end());
  return names;
}

Status annotate(Graph& graph) { return armq::annotate(graph); }

Result<const Target*> target_named(std::string_view name) {
  if (const Target* found = find_target(name)) return found;
  std::vector<std::string_view> names;
  for (const Target* known : targets::all) names.push_back(known->name);
  return Error(Errc::invalid, "there is no target '", name, "'; give ", detail::one_of(names));
}

Result<Verdict> check_model(Model model, std::string_view target, const Lowering& lowering) {
  ARMQ_LET(found, target_named(target));
  return armq::check_model(std::move(model), *found, lowering);
}

Result<Verdict> assess_model(Model model, std::string_view target, const Lowering& lowering) {
  ARMQ_LET(found, target_named(target));
  return armq::assess_model(std::move(model), *found, lowering);
}

Result<Split> split_model(Model model, std::string_view target, const Lowering& lowering) {
  ARMQ_LET(found, target_named(target));
  return armq::split_model(std::move(model), *found, lowering);
}

}  // namespace armq::cli
