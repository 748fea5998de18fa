#pragma once

#include "armq/planner/conv_task.hpp"

namespace armq::detail::planner {

/// Winograd and widened weights take two to eight times the room. Once a large model has had its
/// share of that, its integer layers keep their weights as bytes. Floats would change their
/// results.
template <class Kernels>
constexpr Result<ConvPlan> plan_within_means(const Schedule& schedule, const ConvLayer& layer) {
  constexpr Index few_bytes = 64 << 10;
  ARMQ_LET(fastest, plan_conv<Kernels>(layer, schedule.isa()));
  const Index weight_bytes = std::ssize(layer.weights);
  if (layer.input_type == DType::float32 || layer.geometry.groups != 1 ||
      weight_bytes < few_bytes || fastest.packed_bytes / 5 < weight_bytes / 4 ||
      schedule.affords_packing(fastest.packed_bytes))
    return fastest;

  LeanVector<ConvKernelId> on_bytes;
  for (const ConvKernelId& kernel : KernelIds<Kernels>::all)
    if (winograd_side(kernel.algorithm) == 0 &&
        (kernel.dot == DotKind::byte_pairs || kernel.dot == DotKind::quads))
      on_bytes.push_back(kernel);
  const Result<ConvPlan> small = plan_conv<Kernels>(layer, schedule.isa(), on_bytes.span());
  return small && small->packed_bytes < fastest.packed_bytes ? *small : fastest;
}

template <class Kernels>
constexpr Status add_fast_conv(Schedule& schedule, const ConvTask& task) {
  ARMQ_LET(plan, plan_within_means<Kernels>(schedule, task.layer));
  if (!task.layer.weights.empty())
    schedule.count_packing(plan.packed_bytes, std::ssize(task.layer.weights));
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
