#pragma once

#include "armq/firmware/compact_family.hpp"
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
  options.threads = 1;
  return planner::make_program<void, ConvKernelList, planner::compact_passes>(graph, isa, options,
                                                                              compact_family);
}

}  // namespace armq::detail::firmware
