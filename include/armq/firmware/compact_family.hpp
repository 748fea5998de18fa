#pragma once

#include <cstdint>

#include "armq/firmware/finished_steps.hpp"
#include "armq/kernels/compact/plan.hpp"
#include "armq/kernels/compact/sweep.hpp"
#include "armq/planner/conv_task.hpp"

namespace armq::detail::firmware {

constexpr Status add_compact_conv(planner::Schedule& schedule, const planner::ConvTask& task) {
  ARMQ_LET(choice, compact::plan_conv(task.layer, schedule.isa()));
  compact::PackJob& job = choice.packing;
  job.select(task.packing.filter.first, task.packing.filter.strides);
  job.bias_by_channel = element_count(schedule.graph().shape(task.bias)) > 1;
  const planner::Launch pack = task.packing_launch(schedule, job.bytes);
  schedule.add(job, pack);

  const std::int64_t macs = std::int64_t{element_count(task.layer.geometry.output())} *
                            job.conv.sweep.taps() * job.conv.inputs;
  planner::Launch launch{.kernel = name_of(job.conv.form.algorithm),
                         .inputs = {schedule.place(task.data), pack.output},
                         .output = task.output,
                         .work = static_cast<Index>(macs / 32),
                         .scratch_bytes = choice.scratch_bytes,
                         .macs = macs,
                         .input_type = task.layer.input_type,
                         .lead = compact::lead_of(job.conv)};
  task.add_addend(schedule, launch);
  schedule.add(job.conv, launch);
  return {};
}

constexpr LeanOptional<Index> compact_pool_lead(const PoolJob& job) {
  return compact::lead_of(job);
}

/// The kernels of firmware, which need the least memory.
inline constexpr planner::Family compact_family{.alignment = compact::alignment,
                                                .add_conv = add_compact_conv,
                                                .pool_lead = compact_pool_lead,
                                                .aligns_parts = true,
                                                .add_finished = add_finished};

}  // namespace armq::detail::firmware
