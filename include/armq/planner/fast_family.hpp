#pragma once

#include "armq/planner/conv_task.hpp"

namespace armq::detail::planner {

template <class Kernels>
constexpr Status add_fast_conv(Schedule& schedule, const ConvTask& task) {
  ARMQ_LET(plan, plan_conv<Kernels>(task.layer, schedule.isa()));
  Packing packing = task.packing;
  packing.plan = plan;
  Launch pack = task.packing_launch(schedule, plan.packed_bytes);
  pack.scratch_bytes = packing.scratch_bytes();
  schedule.add(packing, pack);

  const Index outputs = element_count(task.layer.geometry.output());
  Launch launch{.kernel = kernel_name(plan),
                .inputs = {pack.output, schedule.place(task.data)},
                .output = task.output,
                .work = plan.macs / 32 + outputs / 2 + plan.packed_bytes / 32,
                .items = plan.items,
                .scratch_bytes = plan.scratch_bytes,
                .macs = plan.macs,
                .input_type = task.layer.input_type};
  task.add_addend(schedule, launch);
  schedule.add(plan, launch);
  return {};
}

/// Threads do the parts of a pool in any order, so its output cannot follow its input.
constexpr LeanOptional<Index> no_lead(const PoolJob&) { return std::nullopt; }

/// The kernels of a `Plan`.
template <class Kernels>
constexpr Family fast_family{.alignment = kernel_alignment,
                             .add_conv = add_fast_conv<Kernels>,
                             .pool_lead = no_lead,
                             .tiles_matmul = true,
                             .fast_ops = true};

}  // namespace armq::detail::planner
