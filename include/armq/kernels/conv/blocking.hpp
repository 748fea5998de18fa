#pragma once

// What the algorithms share in fitting themselves to a layer: blocks, panels, and segments of sums.

#include <algorithm>
#include <numeric>

#include "armq/kernels/conv/plan.hpp"

namespace armq::detail::conv_planning {

/// Budgets in bytes that suit 32 KB of first-level and 512 KB of second-level cache, or more.
inline constexpr Index staged_budget = 96 << 10;
inline constexpr Index segment_budget = 128 << 10;
inline constexpr Index sums_budget = 6 << 10;

constexpr Index slots_of(const BlockedAxis& axis) {
  return (axis.block - 1) * axis.step + (axis.size - 1) * axis.tap_step + 1;
}

constexpr Index block_slots(const ConvPlan& plan) {
  Index slots = 1;
  for (const BlockedAxis& axis : plan.axes) slots *= slots_of(axis);
  return slots;
}

constexpr Index block_stops(const ConvPlan& plan) {
  return plan.axes[0].block * plan.axes[1].block * plan.axes[2].block * plan.axes[3].block;
}

constexpr Index block_count(const ConvPlan& plan) {
  Index count = 1;
  for (const BlockedAxis& axis : plan.axes) count *= ceil_div(axis.stops, axis.block);
  return count;
}

constexpr bool is_pointwise(const ConvAxis& axis) {
  return axis.size == 1 && axis.before == 0 && axis.stops == axis.inputs &&
         (axis.stride == 1 || axis.inputs == 1);
}

/// Stages every `pitch`th input, unless windows lie so far apart that most would go unread.
[[gnu::cold]] constexpr void set_block(BlockedAxis& axis, Index block) {
  axis.block = block;
  axis.pitch = std::gcd(block > 1 ? axis.stride : 0, axis.size > 1 ? axis.dilation : 0);
  axis.pitch = std::max<Index>(axis.pitch, 1);
  axis.step = axis.stride / axis.pitch;
  axis.tap_step = axis.size > 1 ? axis.dilation / axis.pitch : 1;
  if (slots_of(axis) <= block * axis.size) return;
  axis.pitch = 0;
  axis.step = axis.size;
  axis.tap_step = 1;
}

/// The block along the axis `at` that gives each thread as many whole blocks, or zero. A thread
/// then keeps its pixels from layer to layer, where sharing out panels would move them between
/// cores.
[[gnu::cold]] constexpr Index block_for_threads(const ConvPlan& plan, Index at) {
  const BlockedAxis& axis = plan.axes[at];
  const Index given = ceil_div(axis.stops, axis.block), others = block_count(plan) / given;
  if (plan.threads == 1 || given * others > 16 * plan.threads) return 0;
  const Index pieces = round_up(given, plan.threads / std::gcd(plan.threads, others));
  const Index block = ceil_div(axis.stops, pieces);
  // Each block reads all the weights, and the threads wait for the largest.
  const bool pays =
      block_stops(plan) / axis.block * block >= whole_tiles && 7 * block * pieces <= 8 * axis.stops;
  return pays ? block : 0;
}

/// Grows the block from the innermost axis while it `fits`, then evens the blocks out. So a block
/// is whole in the axes after some axis and 1 in those before it, and its stops are adjacent.
template <class Fits>
[[gnu::cold]] constexpr void choose_block(ConvPlan& plan, Index most_stops, Fits fits) {
  for (BlockedAxis& axis : plan.axes) set_block(axis, 1);
  for (Index at = conv_axes - 1;; --at) {
    BlockedAxis& axis = plan.axes[at];
    set_block(axis, std::clamp<Index>(most_stops / block_stops(plan), 1, axis.stops));
    while (axis.block > 1 && !fits()) set_block(axis, axis.block * 7 / 8);
    if (axis.block == axis.stops && block_count(plan) > 1 && at > 0) continue;
    if (const Index shared = block_for_threads(plan, at); shared != 0)
      return set_block(axis, shared);
    const Index even = ceil_div(axis.stops, ceil_div(axis.stops, axis.block));
    const Index unit = at == conv_axes - 1 ? whole_tiles : 1;
    return set_block(axis, std::min(round_up(even, unit), axis.block));
  }
}

/// Lays the slots of a block side by side.
constexpr void set_slot_bytes(ConvPlan& plan, Index bytes) {
  for (Index at = conv_axes - 1; at >= 0; --at) {
    plan.axes[at].slot_bytes = bytes;
    bytes *= slots_of(plan.axes[at]);
  }
}

/// Staging may overrun by one vector.
constexpr Index staged_bytes(const ConvPlan& plan) {
  return plan.axes[0].slot_bytes * slots_of(plan.axes[0]) + kernel_alignment;
}

/// Cuts each of the `groups` into panels of at most so many `vectors`, for stops of so many
/// `pixels`. The blocks are chosen.
constexpr void set_panels(ConvPlan& plan, Index groups, Index vectors, Index pixels = 1) {
  const Index lanes = describe(plan.isa).lanes;
  const Index channels = pixels * plan.layer.output_channels / groups;
  plan.panels = {groups, channels, std::min(vectors * lanes, round_up(channels, lanes))};
  plan.items = block_count(plan) * groups * ceil_div(channels, plan.panels.width);
}

/// The output channels, with each group filled up to whole vectors.
constexpr Index padded_channels(const ConvPlan& plan) {
  return plan.panels.groups * round_up(plan.panels.group_channels, describe(plan.isa).lanes);
}

/// The bytes of the weights for one sum in every channel.
constexpr Index weight_bytes(const ConvPlan& plan) {
  return padded_channels(plan) * plan.sum.rows * plan.sum.row_steps *
         weight_bytes_of(plan.kernel.dot);
}

/// Cuts the sum into even segments of at most `steps` steps.
constexpr void set_segments(ConvSum& sum, Index steps) {
  steps = round_up(steps, sum.unit);
  sum.run_steps = round_up(ceil_div(sum.row_steps, ceil_div(sum.row_steps, steps)), sum.unit);
  sum.cuts = ceil_div(sum.row_steps, sum.run_steps);
  const Index runs = sum.rows * sum.cuts;
  sum.segment_runs = ceil_div(runs, ceil_div(runs, steps / sum.run_steps));
}

/// Keeps a chunk's sums in the first-level cache, and a segment's weights in the second.
constexpr void fit_caches(ConvPlan& plan) {
  const Index width = plan.panels.width;
  const Index chunk = std::max(sums_budget / (4 * width), 2 * whole_tiles);
  plan.chunk = std::min(round_up(chunk, whole_tiles) + whole_tiles, block_stops(plan));
  set_segments(plan.sum, segment_budget / (width * weight_bytes_of(plan.kernel.dot)));
}

/// Whether the output stage is at most a quick rescale to the input's type and a table, with one
/// stride.
constexpr bool rescales_quickly(const ConvPlan& plan) {
  const ConvEpilogue& epilogue = plan.output.epilogue;
  return epilogue.output_type == plan.kernel.input_type && plan.output.even &&
         !epilogue.adds_residual && (!epilogue.rescales || epilogue.form != ScaleForm::full);
}

/// The same, without the table.
constexpr bool has_simple_stage(const ConvPlan& plan) {
  return rescales_quickly(plan) && !plan.output.epilogue.has_table;
}

}  // namespace armq::detail::conv_planning
