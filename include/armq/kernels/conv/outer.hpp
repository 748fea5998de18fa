#pragma once

// A dense convolution as outer products, on `sme2`. Its blocks, tables and weights are those of the
// direct one. Each block is transposed once for each group, and then serves all that group's
// panels.

#include <cstddef>
#include <cstdint>

#include "armq/kernels/conv/direct.hpp"
#include "armq/kernels/conv/outer_tile.hpp"

#if defined(ARMQ_HAS_SME2)

namespace armq::detail {
inline namespace ARMQ_ISA_NAMESPACE {
namespace convolution {

template <class Input, class Dot, class Scope>
void multiply_transposed(const Job& job, const ConvBlock& block, const Panel& panel) {
  using Sum = typename Dot::Sum;
  const ConvPlan& plan = job.plan;
  const Index steps = plan.sum.rows * plan.sum.row_steps;
  const auto multiply = [&](Index first, Index last, const Sum* start,
                            const OuterStage<Input>& stage) {
    sme::stream(multiply_strips<Dot::depth, Input>,
                {job.scratch(plan.outer.transposed), block.count, panel.channels, steps, first,
                 last - first, job.packed(plan.packed.weights + 4 * panel.padded * steps),
                 panel.vectors * vector_bytes, start, nullptr, stage});
  };
  const Sum* bias = bias_rows<Sum>(job.output(), panel).data;
  if (plan.outer.streams) {
    const Index offset = block.first * plan.output.strides[3] + panel.channel;
    return multiply(0, steps, bias, OuterStage<Input>({job.output(), panel, offset, block.count}));
  }

  const Finisher<Sum, Scope> finisher(job.output(), panel, block.first, block.count, block.count);
  const OuterStage<Input> to_buffer(job.output(), panel, finisher.buffer().data,
                                    finisher.buffer().stride);
  if constexpr (sizeof(Input) == 2) {
    if (plan.output.epilogue.wide) {
      const ConvRun* runs = job.packed<ConvRun>(plan.packed.runs);
      const Index run_count = plan.sum.rows * plan.sum.cuts;
      for (Index run = 0, end = 0; run < run_count; run = end) {
        end += plan.sum.segment_runs;
        multiply(runs[run].first_step, end < run_count ? runs[end].first_step : steps, nullptr,
                 to_buffer);
        finisher.add_to_total(run == 0);
      }
      return finisher.finish_total();
    }
  }
  multiply(0, steps, bias, to_buffer);
  finisher.finish();
}

template <class Precision, class Dot, Index Rank, class Scope>
void run_outer(const Job& job, Index first, Index last) {
  using Input = typename Precision::Input;
  const ConvPlan& plan = job.plan;
  const Index group_bytes = plan.layer.input_channels / plan.layer.groups * (4 / Dot::depth);
  const ConvRun* runs = job.packed<ConvRun>(plan.packed.runs);
  const std::byte* inputs = job.buffers.scratch;
  Index transposed_group = -1;
  for_each_item<Rank>(
      plan, first, last,
      [&](const ConvBlock& block) {
        transposed_group = -1;
        if (!plan.direct.in_place) return stage_block<Dot, Input, Rank>(job, block);
        inputs = input_in_place<Input, Rank>(job, block);
      },
      [&](const ConvBlock& block, const Panel& panel) {
        if (panel.group != transposed_group)
          sme::stream(transpose_runs,
                      {inputs + panel.group * group_bytes,
                       job.packed<std::int32_t>(plan.packed.stops), block.count, runs,
                       runs + plan.sum.rows * plan.sum.cuts, job.scratch(plan.outer.transposed)});
        transposed_group = panel.group;
        multiply_transposed<Input, Dot, Scope>(job, block, panel);
      });
}

}  // namespace convolution
}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail

#endif
