#pragma once

// Fits outer.hpp to a layer.

#include <algorithm>
#include <cstddef>

#include "armq/kernels/conv/direct_planning.hpp"

namespace armq::detail::conv_planning {

template <>
struct AlgorithmPlanner<ConvAlgorithm::outer> {
  static constexpr bool applies(const ConvPlan& plan, const WeightBounds& bounds) {
    return (plan.kernel.dot != DotKind::quads || bounds.fit_int8) &&
           most_steps(plan) <= most_outer_steps;
  }

  [[gnu::cold]] static constexpr double fit(ConvPlan& plan, const WeightBounds&) {
    const ConvShape& layer = plan.layer;
    merge_pointwise_axes(plan);
    choose_block(plan, outer_block(most_steps(plan), 8 * outer_side), [&] {
      return block_stops(plan) <= outer_side ||
             block_slots(plan) <= 4 * staged_budget / staged_slot_bytes(plan);
    });
    BlockedAxis& inner = plan.axes[conv_axes - 1];
    if (inner.block < inner.stops)
      set_block(inner, std::min(round_up(inner.block, usual_outer_side), inner.stops));
    place_slots(plan);
    set_panels(plan, layer.groups, outer_side / describe(plan.isa).lanes);
    set_rows(plan, layer.input_channels / layer.groups);
    set_segments(plan.sum, steps(plan));
    plan.chunk = block_stops(plan);
    plan.outer.streams = streams_stage(plan.output, plan.kernel.input_type);
    return cycles(plan);
  }

  static constexpr void place(ConvPlan& plan, const ConvLayer& layer, const WeightBounds& bounds) {
    if (plan.outer.streams) plan.chunk = 0;
    AlgorithmPlanner<ConvAlgorithm::direct>::place(plan, layer, bounds);
    plan.outer.transposed =
        reserve(plan.scratch_bytes, transposed_bytes(block_stops(plan), steps(plan)));
  }

  template <DotKind Dot>
  static constexpr void pack(const ConvLayer& layer, const ConvPlan& plan, std::byte* packed) {
    AlgorithmPlanner<ConvAlgorithm::direct>::pack<Dot>(layer, plan, packed);
  }

 private:
  static constexpr Index steps(const ConvPlan& plan) { return plan.sum.rows * plan.sum.row_steps; }

  static constexpr Index most_steps(const ConvPlan& plan) {
    const Index inputs = plan.layer.input_channels / plan.layer.groups;
    return plan.axes[1].size * plan.axes[2].size * plan.axes[3].size *
           ceil_div(inputs, depth_of(plan.kernel.dot));
  }

  /// Rough guesses. A step waits for the one before, however few tiles it has. Finishing a row
  /// takes as long for one channel as for all, and each item changes the mode at least twice.
  static constexpr double cycles(const ConvPlan& plan) {
    constexpr double tile_step = 1.5, least_step = 4, transposed_row = 6, modes = 200;
    const double row =
        std::max(12 - real(plan.panels.width) / 2, 0.0);  // Less what NEON takes for it.
    const double strips = real(block_count(plan) * ceil_div(block_stops(plan), usual_outer_side));
    const double pixels = real(block_count(plan) * block_stops(plan));
    const double panels = real(plan.items / block_count(plan));
    const double step =
        std::max(least_step, tile_step * real(ceil_div(plan.panels.width, usual_outer_side)));
    const double rows_read = real(plan.sum.rows * ceil_div(plan.sum.row_steps, outer_side));
    const double transposing = real(plan.panels.groups) *
                               (pixels * rows_read * transposed_row + strips * real(steps(plan)));
    const double products = panels * (strips * real(steps(plan)) * step + pixels * row);
    const double staging = plan.direct.in_place ? 0 : staging_operations(plan, pixel_vectors(plan));
    return total_cycles(plan, products + transposing + modes * real(plan.items), staging,
                        weight_bytes(plan));
  }
};

}  // namespace armq::detail::conv_planning
