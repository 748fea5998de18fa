#pragma once

#include "armq/firmware/plan.hpp"
#include "armq/firmware/program_costs.hpp"

namespace armq {

/// Plans a lowered graph as `emit` does, for `portable` or `helium`.
inline Result<FirmwareCosts> firmware_costs(Graph graph, Isa isa = Isa::portable,
                                            const PlanOptions& options = {}) {
  ARMQ_LET(program, detail::firmware::plan(graph, isa, options));
  return detail::firmware::costs_of(program, graph, isa);
}

}  // namespace armq
