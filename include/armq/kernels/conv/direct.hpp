#pragma once

// The direct convolution: each output is one strided dot product over the staged input.

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "armq/kernels/conv/epilogue.hpp"
#include "armq/kernels/conv/fused.hpp"
#include "armq/kernels/conv/stage.hpp"
#include "armq/kernels/conv/thin_panel.hpp"
#include "armq/kernels/conv/tile.hpp"

namespace armq::detail {
inline namespace ARMQ_ISA_NAMESPACE {
namespace convolution {

/// The product over one segment of a panel's sum, for the pixels of a block from its `first`.
template <class Dot, class Sum = typename Dot::Sum>
ARMQ_INLINE Product<Sum> segment_product(const Job& job, const Panel& panel,
                                         const std::byte* inputs, Index first, Index run,
                                         Rows<const Sum> start) {
  const ConvPlan& plan = job.plan;
  const std::int32_t* pixels = job.packed<std::int32_t>(plan.packed.stops) + first;
  if constexpr (Dot::kind == DotKind::picks) {
    const PickedPanel& steps = job.packed<PickedPanel>(plan.picked.panels)[panel.padded / lanes];
    return {.inputs = inputs,
            .pixels = pixels,
            .runs = nullptr,
            .runs_end = nullptr,
            .weights = job.packed(steps.weights),
            .weight_bytes = steps.weight_bytes,
            .start = start,
            .windows = job.packed<std::int32_t>(steps.windows)};
  }
  const ConvRun* runs = job.packed<ConvRun>(plan.packed.runs);
  const Index steps = plan.sum.rows * plan.sum.row_steps, run_count = plan.sum.rows * plan.sum.cuts;
  const Index end = simd::min(run + plan.sum.segment_runs, run_count);
  const Index first_step = runs[run].first_step;
  const Index step_bytes = panel.vectors * lanes * Dot::weight_bytes;
  return {inputs,
          pixels,
          runs + run,
          runs + end,
          job.packed(plan.packed.weights + panel.padded * steps * Dot::weight_bytes +
                     first_step * step_bytes),
          ((end == run_count ? steps : runs[end].first_step) - first_step) * step_bytes,
          start,
          plan.reproducible,
          nullptr,
          nullptr,
          plan.direct.shares_inputs ? plan.axes[3].slot_bytes : 0};
}

/// Sums `count` pixels of a block, from its `first`, segment by segment.
template <class Precision, class Dot, class Scope, bool Depthwise>
void sum_chunk(const Job& job, const ConvBlock& block, const Panel& panel, const std::byte* inputs,
               Index first, Index count) {
  using Sum = typename Dot::Sum;
  const ConvSum& sum = job.plan.sum;
  const Index run_count = sum.rows * sum.cuts;
  const Finisher<Sum, Scope> finisher(job.output(), panel, block.first + first, count, count);
  const Rows<Sum> buffer = finisher.buffer();
  const auto multiply_segment = [&](Index run, Rows<const Sum> start) {
    multiply_panel<Dot, Depthwise, Scope::all_tiles>(
        segment_product<Dot>(job, panel, inputs, first, run, start),
        run + sum.segment_runs < run_count ? Sink<Sum>{buffer} : finisher.sink(), count, panel);
  };

  if constexpr (std::is_same_v<Precision, A16W8>) {
    if (job.plan.output.epilogue.wide) {
      for (Index run = 0; run < run_count; run += sum.segment_runs) {
        multiply_segment(run, {zero_sums<Sum>, 0});
        finisher.add_to_total(run == 0);
      }
      return finisher.finish_total();
    }
  }
  multiply_segment(0, bias_rows<Sum>(job.output(), panel));
  for (Index run = sum.segment_runs; run < run_count; run += sum.segment_runs)
    multiply_segment(run, {buffer.data, buffer.stride});
  finisher.finish();
}

template <class Precision, class Dot, class Scope, bool Depthwise>
void sum_panel(const Job& job, const ConvBlock& block, const Panel& panel,
               const std::byte* inputs) {
  Index first = 0;
  if constexpr (!Depthwise && can_fuse<Precision, Dot> &&
                Scope::template writes<typename Precision::Input>) {
    if (job.plan.direct.fused && (simd::has_masks || panel.channels % lanes == 0)) {
      const auto bias = bias_rows<std::int32_t>(job.output(), panel);
      const Line line{job.output(), panel, block.first * job.plan.output.strides[3] + panel.channel,
                      block.count};
      first =
          multiply_fused<Dot, typename Precision::Input, std::type_identity_t, Scope::all_tiles>(
              line, segment_product<Dot>(job, panel, inputs, 0, 0, bias));
    }
  }
  while (first < block.count) {
    const Index count = chunk_pixels(block.count - first, job.plan.chunk);
    sum_chunk<Precision, Dot, Scope, Depthwise>(job, block, panel, inputs, first, count);
    first += count;
  }
}

template <class Input, Index Rank>
const std::byte* input_in_place(const Job& job, const ConvBlock& block) {
  const Input* input = static_cast<const Input*>(job.buffers.input);
  for (Index at = 0; at < conv_axes; ++at) {
    if (!has_axis(Rank, at)) continue;
    const BlockedAxis& axis = job.plan.axes[at];
    input += (block.origin[at] * axis.stride - axis.before) * axis.input_stride;
  }
  return reinterpret_cast<const std::byte*>(input);
}

/// A small product of a matrix and a vector takes less time than finding a block's place would.
template <class Input, class Dot, class Scope, class Sum = typename Dot::Sum>
void run_one_pixel(const Job& job, Index first, Index last) {
  const ConvPlan& plan = job.plan;
  const auto* input = static_cast<const Input*>(job.buffers.input);
  if (!plan.direct.in_place)
    stage_span<Dot>(job.buffers.scratch, input, plan.layer.input_channels,
                    input + plan.layer.input_channels);
  const std::byte* inputs =
      plan.direct.in_place ? reinterpret_cast<const std::byte*>(input) : job.buffers.scratch;
  const Rows<Sum> sums{job.scratch<Sum>(plan.output.scratch.sums), plan.panels.width};
  for (Index start = first * plan.panels.width; start < last * plan.panels.width;
       start += plan.panels.width) {
    const Index channels = simd::min(plan.panels.width, plan.layer.output_channels - start);
    const Panel panel{0, start, start, channels, pieces_of(channels, lanes)};
    const Line line{job.output(), panel, start, 1};
    const Product<Sum> product =
        segment_product<Dot>(job, panel, inputs, 0, 0, bias_rows<Sum>(job.output(), panel));
    if constexpr (std::is_integral_v<Sum> && Scope::template writes<Input> && Scope::all_tiles) {
      if (plan.direct.fused && channels == single_row_vectors * lanes) {
        rescale_tiles<RegisterTile<Dot, false, 1, single_row_vectors>, Input, 1,
                      single_row_vectors>(line, product);
        continue;
      }
    }
    multiply<Dot, false, Scope::all_tiles>(product, {sums, FloatRange(plan.output.epilogue.range)},
                                           1, panel.vectors);
    finish_line<Scope>(line, sums);
  }
}

template <class Precision, class Dot, Index Rank, class Scope>
void run_direct(const Job& job, Index first, Index last) {
  using Input = typename Precision::Input;
  const ConvPlan& plan = job.plan;
  if constexpr (Dot::kind != DotKind::picks)
    if (plan.direct.one_pixel) return run_one_pixel<Input, Dot, Scope>(job, first, last);
  const Index group_bytes = plan.layer.input_channels / plan.layer.groups * (4 / Dot::depth);
  const std::byte* inputs = job.buffers.scratch;
  for_each_item<Rank>(
      plan, first, last,
      [&](const ConvBlock& block) {
        if (!plan.direct.in_place) return stage_block<Dot, Input, Rank>(job, block);
        inputs = input_in_place<Input, Rank>(job, block);
      },
      [&](const ConvBlock& block, const Panel& panel) {
        sum_panel<Precision, Dot, Scope, false>(job, block, panel,
                                                inputs + panel.group * group_bytes);
      },
      [&](const ConvBlock& block, ChannelRange channels) {
        if constexpr (std::is_same_v<Input, std::int8_t> && Scope::template writes<Input>)
          if (plan.output.table_waits)
            look_up_in_place(job.output(), block.first, block.count, channels);
      });
}

}  // namespace convolution
}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail
