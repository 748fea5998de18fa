#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "armq/planner/planner.hpp"
#include "armq/runtime/interpreter.hpp"
#include "armq/runtime/machine_memory.hpp"

namespace armq::detail {

/// What a caller may hold of a run, as far as that counts: its outputs, or all of its layers, with
/// codes as floats.
inline std::int64_t result_bytes(const planner::Program& program, const Graph& graph,
                                 bool with_layers) {
  std::int64_t bytes = 0;
  const auto add = [&](ValueId value) {
    bytes += std::int64_t{element_count(graph.shape(value))} *
             std::max<Index>(size_of(graph.dtype(value)), 4);
  };
  for (const ValueId output : graph.outputs()) add(output);
  for (const planner::StepNote& note : program.notes)
    if (with_layers && note.result != ValueId::none) add(note.result);
  return std::max<std::int64_t>(bytes - limits::free_result_bytes, 0);
}

template <class Lazy = void>
Result<Plan> make_plan(Graph graph, const KernelTable& kernels, PlanOptions options) {
  ARMQ_LET(program, planner::make_program<Lazy>(graph, kernels.isa, options));
  planner::Demand& demand = program.demand;
  demand.result_bytes = result_bytes(program, graph, !options.optimize);
  ARMQ_TRY(demand.check(graph, options, memory_for_runs()));
  const planner::Limits allowed = demand.stake.allows(options, memory_for_runs());
  options.max_arena_bytes = allowed.arena_bytes;
  options.max_work = allowed.work;
  return Plan(new runtime::Interpreter<Lazy>(graph, std::move(program), kernels, options));
}

}  // namespace armq::detail
