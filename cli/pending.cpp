// Refuses the formats and the lowering that the command does not have yet.

#include "cli/model.hpp"

namespace armq::cli {

static Error pending() { return Error(Errc::unsupported, "this build only runs .tosa files"); }

std::vector<std::string_view> pass_names(const Lowering&) { return {}; }
Status lower_model(Model& model, const Lowering&) {
  if (model.format == Format::tosa) return {};
  return pending();
}
Status spell_in_tosa(Model& model, const Lowering& lowering) {
  return lower_model(model, lowering);
}
Status check_target_name(std::string_view) { return pending(); }
Result<std::vector<Error>> refusals(const Model&, std::string_view) { return pending(); }

}  // namespace armq::cli
