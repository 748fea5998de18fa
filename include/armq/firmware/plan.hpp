#pragma once

#include <utility>

#include "armq/firmware/compact_family.hpp"
#include "armq/firmware/rows/channels_last.hpp"
#include "armq/firmware/rows/save_memory.hpp"
#include "armq/passes/export/detach_ends.hpp"
#include "armq/planner/planner.hpp"

namespace armq::detail::firmware {

/// Plans a lowered graph for firmware. It edits the graph, whose quantized ends then hold codes.
constexpr Result<planner::Program> plan(Graph& graph, Isa isa, PlanOptions options) {
  if (!compact::has_kernels(isa))
    return Error(Errc::unsupported, "firmware is for portable or helium, not for ", isa);
  ARMQ_TRY(DetachEnds{}(graph));
  for (const NodeId node : graph.nodes())
    if (graph.op(node) == Op::custom)
      return at_node(graph, node,
                     Error(Errc::unsupported, "firmware cannot call a backend's code"));
  if (options.external_ends)
    return Error(Errc::unsupported, "firmware keeps its inputs and outputs in its arena");
  if (options.input_rows &&
      (graph.inputs().empty() || planner::bytes_of(graph, graph.inputs()[0]) == 0))
    return Error(Errc::invalid, "the model has no input to take by rows");
  options.threads = 1;
  planner::Family family = compact_family;
  if (options.save_memory || options.input_rows) family.lay_out = rows::save_memory;
  family.takes_rows = options.input_rows;
  const bool channels_moved =
      options.input_rows && rows::take_channels_last(graph, graph.inputs()[0]);
  ARMQ_LET(program, (planner::make_program<void, ConvKernelList, planner::compact_passes>(
                        graph, isa, options, family)));
  ARMQ_TRY(program.demand.check_setup(graph, options));
  program.channels_moved = channels_moved;
  return std::move(program);
}

}  // namespace armq::detail::firmware
