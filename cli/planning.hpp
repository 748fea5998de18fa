#pragma once

// The library's calls that hold the planner, compiled once.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "armq/passes/lowering.hpp"
#include "armq/planner/program.hpp"
#include "armq/runtime/run_samples.hpp"

namespace armq {
struct EmitOptions;
struct WriteOptions;
}  // namespace armq

namespace armq::cli {

/// Those that this processor runs, the fastest last.
std::vector<Isa> machine_isas();

/// Any instruction set that armq has kernels for. No name means the fastest here.
Result<Isa> find_isa(std::string_view name);

/// The same, but only one that this processor runs.
Result<Isa> find_machine_isa(std::string_view name);

Result<Plan> plan_model(Graph graph, Isa isa, const PlanOptions& options);

/// Nobody has brought such inputs, so they earn no work, and only a third of the usual memory.
PlanOptions for_drawn_inputs(const Graph& graph, PlanOptions options);

std::vector<std::string_view> planner_pass_names();

/// Applies the passes with which planning starts, only for the observer to see.
void show_planner_passes(Graph graph, bool is_firmware, const PassObserver& observer);

Status write_firmware(const std::string& header, Model lowered, const EmitOptions& options,
                      const WriteOptions& writing);

/// All of a plan but its constants, so also for other processors. It edits the graph.
Result<detail::planner::Program> outline_plan(Graph& graph, Isa isa, const PlanOptions& options);

/// The same for firmware.
Result<detail::planner::Program> outline_firmware(Graph& graph, Isa isa,
                                                  const PlanOptions& options);

/// The instruction set of this name, if firmware can be planned for it.
std::optional<Isa> firmware_isa(std::string_view name);

}  // namespace armq::cli
