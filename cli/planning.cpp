#include "cli/planning.hpp"

#include <utility>

#include "armq/firmware/write.hpp"
#include "armq/runtime/dispatch.hpp"

namespace armq::cli {
namespace {

std::string listed(const std::vector<Isa>& isas) {
  std::vector<std::string_view> names;
  names.reserve(isas.size());
  for (const Isa isa : isas) names.push_back(name_of(isa));
  return detail::one_of(names);
}

}  // namespace

std::vector<Isa> machine_isas() {
  std::vector<Isa> found;
  for (const Isa isa : detail::all_isas)
    if (detail::find_kernels(isa) != nullptr) found.push_back(isa);
  return found;
}

Result<Isa> find_isa(std::string_view name) {
  if (name.empty()) return best_isa();
  const std::optional<Isa> isa = detail::isa_named(name);
  if (isa && detail::has_kernels(*isa)) return *isa;
  if (isa && detail::compact::has_kernels(*isa))
    return Error(Errc::unsupported, name, " is for firmware, so only emit and inspect take it");
  return Error(Errc::unsupported, "armq has no kernels for an instruction set '", name,
               "'; this machine runs ", listed(machine_isas()));
}

Result<Isa> find_machine_isa(std::string_view name) {
  ARMQ_LET(isa, find_isa(name));
  if (detail::find_kernels(isa) != nullptr) return isa;
  return Error(Errc::unsupported, "this machine cannot run ", isa, ", only ",
               listed(machine_isas()));
}

Result<Plan> plan_model(Graph graph, Isa isa, const PlanOptions& options) {
  return make_plan(std::move(graph), isa, options);
}

PlanOptions for_drawn_inputs(const Graph& graph, PlanOptions options) {
  const auto stake = detail::planner::Stake::of(graph);
  options.max_arena_bytes = stake.allows(options, detail::memory_for_runs() / 3).arena_bytes;
  options.max_work = stake.without_inputs().allows(options).work;
  return options;
}

std::vector<std::string_view> planner_pass_names() { return planner_passes.names(); }

void show_planner_passes(Graph graph, bool is_firmware, const PassObserver& observer) {
  // Planning meets any error again, and reports it.
  if (!is_firmware)
    static_cast<void>(planner_passes(graph, observer));
  else if (DetachEnds{}(graph))
    static_cast<void>(detail::planner::compact_passes(graph, observer));
}

Status write_firmware(const std::string& header, Model lowered, const EmitOptions& options,
                      const WriteOptions& writing) {
  return armq::write_firmware(header, std::move(lowered), options, writing);
}

Result<detail::planner::Program> outline_plan(Graph& graph, Isa isa, const PlanOptions& options) {
  return detail::planner::make_program(graph, isa, options);
}

std::optional<Isa> firmware_isa(std::string_view name) {
  const std::optional<Isa> isa = detail::isa_named(name);
  return isa && detail::compact::has_kernels(*isa) ? isa : std::nullopt;
}

Result<detail::planner::Program> outline_firmware(Graph& graph, Isa isa,
                                                  const PlanOptions& options) {
  return detail::firmware::plan(graph, isa, options);
}

}  // namespace armq::cli
