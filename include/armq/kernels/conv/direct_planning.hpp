#pragma once

// Fits direct.hpp to a layer.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "armq/core/lean/algorithm.hpp"
#include "armq/kernels/conv/cost.hpp"
#include "armq/kernels/conv/sum_planning.hpp"

namespace armq::detail::conv_planning {

/// Two bytes add up to any weight less its zero point, but for 127 less -128.
constexpr std::int32_t most_passes(std::int32_t zero_point) {
  return zero_point == INT8_MIN ? 3 : 2;
}

/// Each pass takes as much of a weight as a byte holds of what the others left.
constexpr std::int32_t piece_of(std::int32_t weight, std::int32_t pass) {
  const std::int32_t left = weight - std::clamp(weight, INT8_MIN * pass, INT8_MAX * pass);
  return std::clamp<std::int32_t>(left, INT8_MIN, INT8_MAX);
}

/// The plain order, several times over.
struct OrderInPasses {
  Index rows;  ///< In one pass.

  constexpr auto operator()(const ConvFilter<std::int32_t>& filter, Index row) const {
    const auto pass = static_cast<std::int32_t>(row / rows);
    return [pass, whole = PlainOrder{rows}(filter, row % rows)](Index at) {
      return piece_of(whole(at), pass);
    };
  }
};

constexpr bool is_padded(const ConvAxis& axis) {
  const Index last = (axis.stops - 1) * axis.stride + (axis.size - 1) * axis.dilation - axis.before;
  return axis.before > 0 || last >= axis.inputs;
}

/// Makes one long axis of a matrix product's pixels.
constexpr void merge_pointwise_axes(ConvPlan& plan) {
  BlockedAxis& inner = plan.axes[conv_axes - 1];
  if (!is_pointwise(inner)) return;
  inner.stride = 1;
  for (Index at = conv_axes - 2; at >= 0 && is_pointwise(plan.axes[at]); --at) {
    inner.stops = inner.inputs *= plan.axes[at].inputs;
    plan.axes[at] = {};
  }
}

constexpr Index staged_slot_bytes(const ConvPlan& plan) {
  return plan.layer.input_channels * 4 / depth_of(plan.kernel.dot);
}

/// Finds the slots of the chosen block in the input itself, or else in scratch memory.
constexpr void place_slots(ConvPlan& plan) {
  const ConvShape& layer = plan.layer;
  const Index depth = depth_of(plan.kernel.dot);
  const bool converts = plan.kernel.input_type == DType::int8 &&
                        !(plan.kernel.dot == DotKind::quads && describe(plan.isa).signed_quads);
  plan.direct.in_place =
      !converts && layer.input_channels / layer.groups % (depth * plan.sum.unit) == 0 &&
      !holds_for_any(plan.axes, is_padded) && layer.input_elements <= INT32_MAX / 4;
  if (!plan.direct.in_place) return set_slot_bytes(plan, staged_slot_bytes(plan));
  for (BlockedAxis& axis : plan.axes) {
    axis.step = axis.stride;
    axis.tap_step = axis.dilation;
    axis.slot_bytes = axis.input_stride * size_of(plan.kernel.input_type);
  }
}

[[gnu::cold]] constexpr void fit_direct_blocks(ConvPlan& plan) {
  merge_pointwise_axes(plan);
  choose_block(plan, 10 * whole_tiles, [&] {
    return block_stops(plan) <= 4 * whole_tiles ||
           block_slots(plan) <= staged_budget / staged_slot_bytes(plan);
  });
  place_slots(plan);
}

/// Has whole tiles rescaled in registers, if the kernel and the output stage allow. A table then
/// waits for all the panels of a block, whose codes make whole vectors.
[[gnu::cold]] constexpr void fuse_if_simple(ConvPlan& plan) {
  const IsaDescription& isa = describe(plan.isa);
  if (block_stops(plan) == 1 || !has_fused_form(isa, plan.kernel.input_type, plan.kernel.dot) ||
      !rescales_quickly(plan) || plan.sum.segment_runs != plan.sum.rows * plan.sum.cuts)
    return;
  const Index channels = plan.layer.output_channels;
  const bool long_rows = channels == plan.output.strides[3] || channels >= 4 * isa.lanes;
  plan.output.table_waits = plan.output.epilogue.has_table && long_rows;
  plan.direct.fused = !plan.output.epilogue.has_table || long_rows;
}

/// Whether each run is the slots of a window's row, and the next pixel's starts one slot on.
constexpr bool suits_row_tile(const ConvPlan& plan) {
  const BlockedAxis& row = plan.axes[3];
  return taps_in_row(plan) == row_tile_taps && row.step == 1 && row.slot_bytes % 4 == 0 &&
         plan.sum.cuts == 1 && (row.block % row_tile_pixels == 0 || row.block == block_stops(plan));
}

template <>
struct AlgorithmPlanner<ConvAlgorithm::direct> {
  static constexpr bool applies(const ConvPlan& plan, const WeightBounds& bounds) {
    return plan.kernel.dot != DotKind::byte_pairs || bounds.fit_int8;
  }

  [[gnu::cold]] static constexpr double fit(ConvPlan& plan, const WeightBounds& bounds) {
    const IsaDescription& isa = describe(plan.isa);
    const ConvShape& layer = plan.layer;
    const Index group_inputs = layer.input_channels / layer.groups;
    DirectPlan& direct = plan.direct;
    plan.sum.unit = matrix_side(isa, plan.kernel.dot);
    fit_direct_blocks(plan);
    set_panels(plan, layer.groups, vectors_in_panel(plan));
    set_rows(plan, group_inputs);
    if (plan.kernel.dot == DotKind::quads && !bounds.fit_int8)
      direct.passes = most_passes(layer.weight_zero_point);
    plan.sum.rows *= direct.passes;
    fit_caches(plan);

    direct.one_pixel = layer.input_elements == group_inputs && !plan.output.epilogue.wide &&
                       holds_for_all(plan.axes, is_pointwise);
    if (direct.one_pixel) {
      // It reads each weight once, so it gains nothing by keeping them in cache.
      set_segments(plan.sum, plan.sum.rows * plan.sum.row_steps);
      direct.fused = has_simple_stage(plan);
    }
    fuse_if_simple(plan);
    return cycles(plan);
  }

  static constexpr void place(ConvPlan& plan, const ConvLayer& layer, const WeightBounds& bounds) {
    limit_segments(plan, layer, bounds, PlainOrder{plan.sum.rows});
    plan.direct.shares_inputs = suits_row_tile(plan);
    place_sum(plan, weight_bytes(plan), plan.direct.in_place ? 0 : staged_bytes(plan));
  }

  template <DotKind Dot>
  static constexpr void pack(const ConvLayer& layer, const ConvPlan& plan, std::byte* packed) {
    pack_tables(plan, stop_lattice(plan), row_lattice(plan), 4, packed);
    std::byte* to = packed + plan.packed.weights;
    const Index rows = plan.sum.rows / plan.direct.passes;
    if constexpr (Dot == DotKind::quads)
      if (plan.direct.passes > 1)
        return pack_steps<Dot>(layer, plan, plan.sum, OrderInPasses{rows}, to);
    pack_steps<Dot>(layer, plan, plan.sum, PlainOrder{rows}, to);
  }

 private:
  /// A panel of one vector is bound by its loads, so an odd number goes in threes if that avoids
  /// it.
  static constexpr Index vectors_in_panel(const ConvPlan& plan) {
    const IsaDescription& isa = describe(plan.isa);
    if (block_stops(plan) == 1) return single_row_vectors;
    const Index vectors = ceil_div(plan.layer.output_channels / plan.layer.groups, isa.lanes);
    const bool threes =
        has_triple_tile(isa, plan.kernel.dot) && vectors % 2 == 1 && vectors % 3 != 1;
    return threes ? 3 : panel_vectors(isa, false);
  }

  /// The share of the multiply-adds that is left if narrow tiles take the layer.
  static constexpr double narrow_share(const ConvPlan& plan) {
    const IsaDescription& isa = describe(plan.isa);
    const Index channels = plan.panels.group_channels;
    if (!has_thin_tiles(isa, plan.kernel.dot) || plan.reproducible ||
        block_stops(plan) < whole_tiles ||
        !suits_narrow_tile(isa.lanes, channels, plan.sum.rows, plan.sum.row_steps))
      return 1;
    // Half a vector in place of one, or one and a half in place of two, and the sum of the lanes.
    return channels > isa.lanes ? 0.8 : 0.55;
  }

  static constexpr double cycles(const ConvPlan& plan) {
    double products = product_cycles(plan, steps_to_spill) * narrow_share(plan);
    if (plan.kernel.dot == DotKind::byte_pairs)  // Its weights are widened as they are loaded.
      products = products * 1.02 + sum_vectors(plan);
    const double staging = plan.direct.in_place ? 0 : staging_operations(plan, pixel_vectors(plan));
    return total_cycles(plan, products, staging, weight_bytes(plan));
  }
};

}  // namespace armq::detail::conv_planning
