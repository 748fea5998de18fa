#pragma once

// Fits one kernel to a layer: its axes, its blocks, and the order of its sums.

#include <algorithm>
#include <numeric>
#include <utility>

#include "armq/core/lean/algorithm.hpp"
#include "armq/kernels/conv/plan.hpp"

namespace armq::detail {

constexpr Index staged_slots(const ConvAxis& axis) {
  return (axis.block - 1) * axis.step + (axis.size - 1) * axis.tap_step + 1;
}

constexpr Index block_outputs(const ConvPlan& plan) {
  return plan.axes[0].block * plan.axes[1].block * plan.axes[2].block * plan.axes[3].block;
}

constexpr Index block_count(const ConvPlan& plan) {
  Index count = 1;
  for (const ConvAxis& axis : plan.axes) count *= ceil_div(axis.outputs, axis.block);
  return count;
}

/// The int8 parts that Winograd's transform cuts each input into.
constexpr Index winograd_parts(const ConvPlan& plan) {
  return plan.kernel.input_type == DType::int16 ? 2 : 1;
}

/// The products of a Winograd tile, or 1 for the other algorithms.
constexpr Index weight_positions(const ConvPlan& plan) {
  const Index side = winograd_side(plan.kernel.algorithm);
  return side == 0 ? 1 : (side + 2) * (side + 2);
}

constexpr Index patch_count(const ConvPlan& plan) { return plan.patches[0] * plan.patches[1]; }

/// Whether the output stage is at most a quick rescale to the input's type, with one stride.
constexpr bool has_simple_stage(const ConvPlan& plan) {
  const ConvEpilogue& epilogue = plan.epilogue;
  return epilogue.output_type == plan.kernel.input_type && plan.even_output &&
         !epilogue.adds_residual && !epilogue.has_table &&
         (!epilogue.rescales || epilogue.form != ScaleForm::full);
}

/// The staged bytes from one step of a sum to the next.
constexpr Index step_bytes(const ConvPlan& plan) {
  if (plan.kernel.algorithm != ConvAlgorithm::depthwise) return 4;
  return 4 * describe(plan.isa).lanes * panel_vectors(describe(plan.isa), true);
}

namespace blocking {

/// Budgets that suit 32 KB of first-level and 512 KB of second-level cache, or more.
inline constexpr Index staged_budget = 96 << 10;

inline constexpr Index first_level_budget = 24 << 10;
inline constexpr Index transformed_budget = 256 << 10;
inline constexpr Index segment_budget = 128 << 10;
inline constexpr Index sums_budget = 6 << 10;

/// Stages every `pitch`th input, unless windows lie so far apart that most would go unread.
constexpr void set_block(ConvAxis& axis, Index block) {
  axis.block = block;
  axis.pitch = std::gcd(block > 1 ? axis.stride : 0, axis.size > 1 ? axis.dilation : 0);
  axis.pitch = std::max<Index>(axis.pitch, 1);
  axis.step = axis.stride / axis.pitch;
  axis.tap_step = axis.size > 1 ? axis.dilation / axis.pitch : 1;
  if (staged_slots(axis) <= block * axis.size) return;
  axis.pitch = 0;
  axis.step = axis.size;
  axis.tap_step = 1;
}

constexpr Index block_slots(const ConvPlan& plan) {
  Index slots = 1;
  for (const ConvAxis& axis : plan.axes) slots *= staged_slots(axis);
  return slots;
}

/// Grows the block from the innermost axis while it `fits`, then evens the blocks out.
template <class Fits>
constexpr void choose_block(ConvPlan& plan, Index most_outputs, Fits fits) {
  for (ConvAxis& axis : plan.axes) set_block(axis, 1);
  for (plan.split = conv_axes - 1;; --plan.split) {
    ConvAxis& axis = plan.axes[plan.split];
    set_block(axis, std::clamp<Index>(most_outputs / block_outputs(plan), 1, axis.outputs));
    while (axis.block > 1 && !fits()) set_block(axis, axis.block * 7 / 8);
    if (axis.block == axis.outputs && plan.split > 0) continue;
    const Index even = ceil_div(axis.outputs, ceil_div(axis.outputs, axis.block));
    const Index unit = plan.split == conv_axes - 1 ? whole_tiles : 1;
    return set_block(axis, std::min(round_up(even, unit), axis.block));
  }
}

constexpr void set_staged_strides(ConvPlan& plan, Index slot_bytes) {
  for (Index at = conv_axes - 1; at >= 0; --at) {
    plan.axes[at].staged_bytes = slot_bytes;
    slot_bytes *= staged_slots(plan.axes[at]);
  }
}

constexpr bool is_pointwise(const ConvAxis& axis) {
  return axis.size == 1 && axis.before == 0 && axis.outputs == axis.inputs &&
         (axis.stride == 1 || axis.inputs == 1);
}

constexpr bool is_padded(const ConvAxis& axis) {
  return axis.before > 0 ||
         (axis.outputs - 1) * axis.stride + (axis.size - 1) * axis.dilation - axis.before >=
             axis.inputs;
}

/// Makes one long axis of a matrix product's pixels.
constexpr void merge_pointwise_axes(ConvPlan& plan) {
  ConvAxis& inner = plan.axes[conv_axes - 1];
  if (!is_pointwise(inner)) return;
  inner.stride = 1;
  for (Index at = conv_axes - 2; at >= 0 && is_pointwise(plan.axes[at]); --at) {
    inner.outputs = inner.inputs *= plan.axes[at].inputs;
    plan.axes[at] = {};
  }
}

/// A row of the sum is a row of the window if its taps are adjacent, or else one tap.
constexpr Index taps_in_row(const ConvPlan& plan) {
  return plan.groups == 1 && plan.axes[3].tap_step == 1 ? plan.axes[3].size : 1;
}

constexpr void set_rows(ConvPlan& plan, Index products_per_tap) {
  const Index taps = plan.axes[1].size * plan.axes[2].size * plan.axes[3].size;
  plan.sum.rows = taps / taps_in_row(plan);
  plan.sum.row_steps = ceil_div(taps_in_row(plan) * products_per_tap, depth_of(plan.kernel.dot));
}

constexpr void fit_direct(ConvPlan& plan) {
  merge_pointwise_axes(plan);
  const Index depth = depth_of(plan.kernel.dot), width = size_of(plan.kernel.input_type);
  const Index group_inputs = plan.input_channels / plan.groups;
  const Index slot_bytes = plan.input_channels * 4 / depth;
  choose_block(plan, 10 * whole_tiles, [&] {
    return block_outputs(plan) <= 4 * whole_tiles ||
           block_slots(plan) <= staged_budget / slot_bytes;
  });
  set_staged_strides(plan, slot_bytes);

  // An input that is already as the dot takes it is read in place.
  plan.staged = plan.kernel.input_type == DType::int8 || group_inputs % depth != 0 ||
                holds_for_any(plan.axes, is_padded) || plan.input_elements > INT32_MAX / 4;
  if (!plan.staged) {
    for (ConvAxis& axis : plan.axes) {
      axis.step = axis.stride;
      axis.tap_step = axis.dilation;
      axis.staged_bytes = axis.input_stride * width;
    }
  }
  set_rows(plan, group_inputs);
  plan.one_pixel = plan.input_elements == group_inputs && !plan.epilogue.wide &&
                   holds_for_all(plan.axes, is_pointwise);
}

/// A staged lane holds as many rows as the dot is deep, which shortens the window's height.
constexpr void fit_depthwise(ConvPlan& plan) {
  const Index depth = depth_of(plan.kernel.dot);
  ConvAxis& height = plan.axes[2];
  plan.row_dilation = height.dilation;
  height.size = ceil_div(height.size, depth);
  height.dilation *= depth;
  plan.group_outputs *= plan.groups;
  plan.groups = 1;
  choose_block(plan, 1024, [&] { return block_slots(plan) <= staged_budget / step_bytes(plan); });
  set_staged_strides(plan, step_bytes(plan));
  set_rows(plan, depth);
}

/// A block stays within one image, and within the cache sets that its pixels' stride can reach.
/// Only floats come fast enough to need the first level, and only where vectors share a line.
constexpr void fit_sliding(ConvPlan& plan) {
  const bool shares_lines = plan.kernel.dot == DotKind::floats && describe(plan.isa).lanes < 16;
  const Index pixel_bytes = plan.input_channels * size_of(plan.kernel.input_type);
  const Index reachable =
      (shares_lines ? first_level_budget : staged_budget) /
      std::max<Index>(std::gcd(pixel_bytes, 4096), std::min<Index>(pixel_bytes, 64));
  const Index outputs = reachable / (plan.axes[2].stride * plan.axes[3].stride + 1);
  choose_block(plan, std::max(outputs, 2 * whole_tiles), [&] { return plan.axes[0].block == 1; });
  plan.staged = false;
  plan.group_outputs = std::exchange(plan.groups, 1);
  plan.panel = round_up(plan.group_outputs, describe(plan.isa).lanes);
  plan.axes[2].size = ceil_div(plan.axes[2].size, depth_of(plan.kernel.dot));
  plan.sum.row_steps = plan.axes[2].size * plan.axes[3].size;
  plan.scratch_bytes = round_up(plan.axes[3].inputs * pixel_bytes, kernel_alignment);
}

/// Returns the bytes of one position's transformed inputs.
constexpr Index set_transformed_strides(ConvPlan& plan) {
  Index bytes = round_up(plan.input_channels * 4 / depth_of(plan.kernel.dot), 32);
  plan.patch_bytes = bytes;
  bytes *= patch_count(plan);
  for (Index at = conv_axes - 1; at >= 0; --at) {
    plan.axes[at].transformed_bytes = bytes;
    bytes *= at >= 2 ? plan.axes[at].block : staged_slots(plan.axes[at]);
  }
  return bytes;
}

/// Height and width count tiles. The sum runs over the taps of the depth axis and the patches.
constexpr void fit_winograd(ConvPlan& plan) {
  const Index side = winograd_side(plan.kernel.algorithm), depth = depth_of(plan.kernel.dot);
  for (const Index at : {0, 1}) {
    ConvAxis& axis = plan.axes[2 + at];
    plan.patches[at] = ceil_div(axis.size, 3);
    axis.outputs = ceil_div(axis.outputs, side);
    axis.size = side + 3 * plan.patches[at] - 1;
    axis.stride = side;
  }
  const Index positions = weight_positions(plan) * winograd_parts(plan);
  choose_block(plan, 2 * whole_tiles + 8, [&] {
    return block_outputs(plan) <= 32 ||
           set_transformed_strides(plan) <= transformed_budget / positions;
  });
  set_staged_strides(plan, plan.input_channels * 4 / depth);
  // An odd number of cache lines keeps the positions in different sets, and leaves room to overrun.
  plan.position_bytes = round_up(set_transformed_strides(plan), 128) + 64;
  plan.sum.rows = plan.axes[1].size * patch_count(plan);
  plan.sum.row_steps = ceil_div(plan.input_channels, depth);
}

/// Cuts the sum into even segments of at most `steps` steps.
constexpr void set_segments(ConvSum& sum, Index steps) {
  sum.run_steps = ceil_div(sum.row_steps, ceil_div(sum.row_steps, steps));
  sum.cuts = ceil_div(sum.row_steps, sum.run_steps);
  const Index runs = sum.rows * sum.cuts;
  sum.segment_runs = ceil_div(runs, ceil_div(runs, steps / sum.run_steps));
}

}  // namespace blocking

/// Completes a plan that has its layer's plain axes, an instruction set and a kernel.
constexpr void fit_kernel(ConvPlan& plan) {
  const IsaDescription& isa = describe(plan.isa);
  const ConvAlgorithm algorithm = plan.kernel.algorithm;
  plan.panel = isa.lanes * panel_vectors(isa, algorithm == ConvAlgorithm::depthwise);
  switch (algorithm) {
    case ConvAlgorithm::direct: blocking::fit_direct(plan); break;
    case ConvAlgorithm::depthwise: blocking::fit_depthwise(plan); break;
    case ConvAlgorithm::sliding: blocking::fit_sliding(plan); break;
    default: blocking::fit_winograd(plan);
  }
  if (algorithm == ConvAlgorithm::direct && block_outputs(plan) == 1)
    plan.panel = isa.lanes * single_row_vectors;
  plan.panel = std::min(plan.panel, round_up(plan.group_outputs, isa.lanes));
  plan.items = block_count(plan) * plan.groups * ceil_div(plan.group_outputs, plan.panel);

  if (algorithm == ConvAlgorithm::sliding) return;
  ConvSum& sum = plan.sum;
  if (const Index side = winograd_side(algorithm); side != 0) {
    plan.chunk = side * side * plan.axes[3].block;
    return blocking::set_segments(sum, sum.rows * sum.row_steps);
  }
  const Index chunk = std::max(blocking::sums_budget / (4 * plan.panel), 2 * whole_tiles);
  plan.chunk = std::min(round_up(chunk, whole_tiles) + whole_tiles, block_outputs(plan));
  // A single pixel reads each weight once, so it gains nothing by keeping them in cache.
  const Index cached = blocking::segment_budget / (plan.panel * weight_bytes_of(plan.kernel.dot));
  blocking::set_segments(sum, plan.one_pixel ? sum.row_steps : cached);
  const bool has_form =
      plan.one_pixel ||
      (block_outputs(plan) > 1 && has_fused_form(isa, plan.kernel.input_type, plan.kernel.dot));
  plan.fused = algorithm == ConvAlgorithm::direct && has_form && has_simple_stage(plan) &&
               sum.segment_runs == sum.rows * sum.cuts;
}

}  // namespace armq::detail
