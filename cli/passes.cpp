#include "armq/passes/pipelines.hpp"
#include "armq/passes/targets.hpp"
#include "cli/model.hpp"
#include "cli/text.hpp"

namespace armq::cli {
namespace {

template <class Pipeline>
Status apply(const Pipeline& pipeline, Model& model, const Lowering& lowering) {
  if (model.format == Format::tosa) return {};
  return pipeline(model.graph, [&](std::string_view pass, const Graph& graph) {
    if (lowering.observer) lowering.observer(pass, graph);
  });
}

}  // namespace

std::vector<std::string_view> pass_names(const Lowering& lowering) {
  auto names = lowering.fuse_rescales ? armq::lower_fused.names() : armq::lower.names();
  for (const std::string_view name : armq::to_tosa.names()) names.push_back(name);
  return names;
}

Status lower_model(Model& model, const Lowering& lowering) {
  if (lowering.fuse_rescales) return apply(armq::lower_fused, model, lowering);
  return apply(armq::lower, model, lowering);
}

Status spell_in_tosa(Model& model, const Lowering& lowering) {
  return apply(armq::to_tosa, model, lowering);
}

Status check_target_name(std::string_view target) {
  if (find_target(target) != nullptr) return {};
  std::vector<std::string_view> names;
  for (const Target& known : detail::targets) names.push_back(known.name);
  return Error(Errc::invalid, "there is no target '", target, "'; give ", one_of(names));
}

Result<std::vector<Error>> refusals(const Model& model, std::string_view target) {
  ARMQ_TRY(check_target_name(target));
  return armq::check(model.graph, *find_target(target));
}

}  // namespace armq::cli
