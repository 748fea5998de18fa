#pragma once

// Lays out and packs what a tile reads as it sums: the weights, and the tables that lead it through
// the input. An algorithm gives the order of its weights as `order(filter, row)`, a function from
// the number of a product in that row of the sum to its weight.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "armq/kernels/conv/blocking.hpp"
#include "armq/kernels/conv/output_planning.hpp"

namespace armq::detail::conv_planning {

using reference::write;

/// The type in which weights are worked on, and that in which they are packed.
template <DotKind Dot>
using WeightValue = std::conditional_t<Dot == DotKind::floats, double, std::int32_t>;
template <DotKind Dot>
using PackedWeight =
    std::conditional_t<Dot == DotKind::floats, float,
                       std::conditional_t<Dot == DotKind::pairs, std::int16_t, std::int8_t>>;

/// Calls `visit(channel, first, lane, width)` for each output channel. Its panel starts at `first`
/// of the padded channels and is `width` wide. Those of a folded layer come several times.
template <class Visitor>
constexpr void for_each_channel(const ConvPlan& plan, Visitor visit) {
  const ConvPanels& panels = plan.panels;
  const Index padded = padded_channels(plan) / panels.groups;
  for (Index group = 0; group < panels.groups; ++group) {
    for (Index at = 0; at < panels.group_channels; ++at) {
      const Index lane = at % panels.width, start = at - lane;
      visit((group * panels.group_channels + at) % plan.layer.output_channels,
            group * padded + start, lane, std::min(panels.width, padded - start));
    }
  }
}

/// The weights as they lie, in rows of equal length. Products that only fill up a step get zero.
struct PlainOrder {
  Index rows;

  template <class Value>
  constexpr auto operator()(const ConvFilter<Value>& filter, Index row) const {
    const Index length = filter.size() / rows, first = row * length;
    return [&filter, length, first](Index at) { return at < length ? filter[first + at] : 0; };
  }
};

/// The layout is `[panel][step][lane][depth]`, where a step is a whole `unit`.
template <DotKind Dot, class Order>
constexpr void pack_steps(const ConvLayer& layer, const ConvPlan& plan, const ConvSum& sum,
                          Order order, std::byte* to) {
  const Index rows = sum.rows, row_products = sum.row_steps * depth_of(Dot);
  const Index depth = depth_of(Dot) * (Dot == DotKind::quads ? sum.unit : 1);
  for_each_channel(plan, [&](Index channel, Index first, Index lane, Index width) {
    const ConvFilter<WeightValue<Dot>> filter(layer, channel);
    Index place = first * rows * row_products + lane * depth;
    for (Index row = 0; row < rows; ++row) {
      const auto weight = order(filter, row);
      for (Index product = 0; product < row_products; product += depth, place += width * depth)
        for (Index i = 0; i < depth; ++i)
          write(to, place + i, static_cast<PackedWeight<Dot>>(weight(product + i)));
    }
  });
}

/// With int16 inputs, a sum cannot overflow while its weights' magnitudes add up to this.
inline constexpr std::int64_t int32_safe_magnitudes = 65535;

template <class Order>
constexpr bool segments_fit_int32(const ConvLayer& layer, const ConvPlan& plan, Order order) {
  const ConvSum& sum = plan.sum;
  const Index depth = depth_of(plan.kernel.dot);
  if (sum.segment_runs * sum.run_steps * depth * 255 <= int32_safe_magnitudes) return true;
  if (layer.weights.empty()) return false;
  for (Index channel = 0; channel < layer.geometry.output_channels; ++channel) {
    const ConvFilter<std::int32_t> filter(layer, channel);
    std::int64_t magnitudes = 0;
    for (Index run = 0; run < sum.rows * sum.cuts; ++run) {
      if (run % sum.segment_runs == 0) magnitudes = 0;
      const auto weight = order(filter, run / sum.cuts);
      const Index begin = run % sum.cuts * sum.run_steps;
      const Index end = std::min(begin + sum.run_steps, sum.row_steps);
      for (Index at = begin * depth; at < end * depth; ++at)
        magnitudes += std::max(weight(at), -weight(at));
      if (magnitudes > int32_safe_magnitudes) return false;
    }
  }
  return true;
}

/// Shortens the segments of a wide sum until none can overflow.
template <class Order>
constexpr void limit_segments(ConvPlan& plan, const ConvLayer& layer, const WeightBounds& bounds,
                              Order order) {
  if (!plan.output.epilogue.wide || bounds.magnitudes <= int32_safe_magnitudes) return;
  while (!segments_fit_int32(layer, plan, order))
    set_segments(plan.sum, plan.sum.segment_runs * plan.sum.run_steps * 3 / 4);
}

/// Gives the weights, the tables, the staged input and the sums their places.
constexpr void place_sum(ConvPlan& plan, Index bytes_of_weights, Index bytes_staged) {
  plan.packed.weights = reserve(plan.packed_bytes, bytes_of_weights);
  plan.packed.runs =
      reserve(plan.packed_bytes, plan.sum.rows * plan.sum.cuts * Index{sizeof(ConvRun)});
  plan.packed.stops = reserve(plan.packed_bytes, block_stops(plan) * 4);
  reserve(plan.scratch_bytes, bytes_staged);
  place_sums(plan.output, plan.chunk, plan.panels.width, plan.scratch_bytes);
}

/// Places in memory, in row-major order. After the last come the first again.
struct Lattice {
  Index extents[conv_axes] = {}, bytes[conv_axes] = {};

  constexpr Index offset(Index place) const {
    Index sum = 0;
    for (Index axis = conv_axes - 1; axis >= 0; place /= extents[axis--])
      sum += place % extents[axis] * bytes[axis];
    return sum;
  }
};

/// The first slot of each stop of a block.
constexpr Lattice stop_lattice(const ConvPlan& plan) {
  Lattice stops;
  for (Index at = 0; at < conv_axes; ++at) {
    stops.extents[at] = plan.axes[at].block;
    stops.bytes[at] = plan.axes[at].slot_bytes * plan.axes[at].step;
  }
  return stops;
}

/// A row of the sum is a row of the window if its taps are adjacent, or else one tap.
constexpr Index taps_in_row(const ConvPlan& plan) {
  return plan.panels.groups == 1 && plan.axes[3].tap_step == 1 ? plan.axes[3].size : 1;
}

constexpr void set_rows(ConvPlan& plan, Index products_per_tap) {
  const Index taps = plan.axes[1].size * plan.axes[2].size * plan.axes[3].size;
  plan.sum.rows = taps / taps_in_row(plan);
  const Index steps = ceil_div(taps_in_row(plan) * products_per_tap, depth_of(plan.kernel.dot));
  plan.sum.row_steps = round_up(steps, plan.sum.unit);
}

/// The first slot of each of those rows, from that of their stop.
constexpr Lattice row_lattice(const ConvPlan& plan) {
  Lattice rows;
  for (Index at = 0; at < conv_axes; ++at) {
    rows.extents[at] = plan.axes[at].size;
    rows.bytes[at] = plan.axes[at].slot_bytes * plan.axes[at].tap_step;
  }
  rows.extents[3] /= taps_in_row(plan);
  return rows;
}

constexpr void pack_runs(const ConvSum& sum, const Lattice& rows, Index step_bytes, std::byte* to) {
  for (Index at = 0; at < sum.rows * sum.cuts; ++at) {
    const Index row = at / sum.cuts, skipped = at % sum.cuts * sum.run_steps;
    const Index begin = rows.offset(row) + skipped * step_bytes;
    const Index end = begin + std::min(sum.run_steps, sum.row_steps - skipped) * step_bytes;
    write(to, at,
          ConvRun{static_cast<std::int32_t>(begin), static_cast<std::int32_t>(end),
                  static_cast<std::int32_t>(row * sum.row_steps + skipped)});
  }
}

/// Where each stop of a block starts to read, and where it goes on from there.
constexpr void pack_tables(const ConvPlan& plan, const Lattice& stops, const Lattice& rows,
                           Index step_bytes, std::byte* packed) {
  for (Index at = 0; at < block_stops(plan); ++at)
    write(packed + plan.packed.stops, at, static_cast<std::int32_t>(stops.offset(at)));
  pack_runs(plan.sum, rows, step_bytes, packed + plan.packed.runs);
}

/// What `Dot` gets as the input's zero point: quads may take their inputs unsigned.
constexpr std::int32_t staged_zero(const ConvPlan& plan) {
  const bool raised = depth_of(plan.kernel.dot) == 4 && !describe(plan.isa).signed_quads;
  return plan.layer.input_zero_point + (raised ? 128 : 0);
}

/// An algorithm's part in planning, which it specializes. It has these functions:
///
///     applies(plan, bounds)          Whether it runs the layer, and exactly.
///     fit(plan, bounds)              Sets its window, blocks, panels and sum. Returns the cycles.
///     place(plan, layer, bounds)     Once it is chosen, lays out its arrays and scratch memory.
///     pack<Dot>(layer, plan, bytes)  Fills those arrays.
template <ConvAlgorithm Algorithm>
struct AlgorithmPlanner;

}  // namespace armq::detail::conv_planning
