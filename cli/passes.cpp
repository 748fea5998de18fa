#include "armq/passes/pipelines.hpp"
#include "cli/model.hpp"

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

}  // namespace armq::cli
