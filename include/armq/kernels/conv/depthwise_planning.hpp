#pragma once

// Fits depthwise.hpp and sliding.hpp to a layer. Both join as many rows of the input in a lane as
// the dot is deep.

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <utility>

#include "armq/kernels/conv/cost.hpp"
#include "armq/kernels/conv/sum_planning.hpp"

namespace armq::detail::conv_planning {

/// The weights as `[depth][joined rows][width][row in the join]`. Rows below the window get zero.
struct JoinedOrder {
  const ConvPlan& plan;

  template <class Value>
  constexpr auto operator()(const ConvFilter<Value>& filter, Index row) const {
    const Index depth = depth_of(plan.kernel.dot), first = row * plan.sum.row_steps;
    const bool upright = plan.depthwise.layout == DepthwiseLayout::column;
    const Index width = upright ? 1 : plan.layer.axes[3].size;
    const Index height = plan.layer.axes[2].size * plan.layer.axes[3].size / width;
    const Index joins = ceil_div(height, depth);
    return [=, &filter](Index at) {
      const Index step = first + at / depth, plane = step / width / joins;
      const Index y = step / width % joins * depth + at % depth;
      return y < height ? filter[(plane * height + y) * width + step % width] : 0;
    };
  }
};

constexpr bool is_single(const ConvAxis& axis) { return axis.inputs == 1 && is_pointwise(axis); }

constexpr StripShape strip_shape(const ConvPlan& plan) {
  return detail::strip_shape(describe(plan.isa), plan.kernel.dot);
}

constexpr Index strip_channels(const ConvPlan& plan) {
  return strip_shape(plan).vectors * describe(plan.isa).lanes;
}

constexpr bool takes_depthwise(const ConvPlan& plan, const WeightBounds& bounds) {
  return plan.layer.groups == plan.layer.input_channels &&
         (plan.kernel.dot != DotKind::quads || bounds.fit_int8);
}

template <>
struct AlgorithmPlanner<ConvAlgorithm::depthwise> {
  static constexpr auto applies = takes_depthwise;

  [[gnu::cold]] static constexpr double fit(ConvPlan& plan, const WeightBounds&) {
    const IsaDescription& isa = describe(plan.isa);
    const Index depth = depth_of(plan.kernel.dot);
    const Index pixels = pixels_to_fold(plan);
    if (pixels > 1) fold(plan, pixels);
    BlockedAxis &height = plan.axes[2], &width = plan.axes[3];
    if (pixels == 1 && is_single(plan.axes[1])) {
      // An image of one row has nothing to join, so it is stood upright.
      if (depth > 1 && is_single(height)) std::swap(height, width);
      if (is_single(width)) plan.depthwise.layout = DepthwiseLayout::column;
    }
    height.size = ceil_div(height.size, depth);
    height.dilation *= depth;
    const Index slot_bytes = pixels > 1 ? 4 * plan.layer.input_channels : step_bytes(plan);
    choose_block(plan, 1024, [&] { return block_slots(plan) <= staged_budget / slot_bytes; });
    set_slot_bytes(plan, slot_bytes);
    set_panels(plan, 1, panel_vectors(isa, true), pixels);
    set_rows(plan, depth);
    if (pixels > 1) plan.sum = {.rows = plan.axes[1].size * height.size * plan.layer.axes[3].size};
    fit_caches(plan);

    // Inputs that serve several channels are staged lane by lane.
    const bool gathers = plan.layer.output_channels > plan.layer.input_channels;
    const Index loads = padded_channels(plan) / isa.lanes * depth * (gathers ? isa.lanes : 1);
    return total_cycles(plan, product_cycles(plan, steps_to_spill),
                        staging_operations(plan, real(loads) / real(pixels)), weight_bytes(plan));
  }

  static constexpr void place(ConvPlan& plan, const ConvLayer& layer, const WeightBounds& bounds) {
    limit_segments(plan, layer, bounds, JoinedOrder{plan});
    place_sum(plan, weight_bytes(plan), staged_bytes(plan));
  }

  template <DotKind Dot>
  static constexpr void pack(const ConvLayer& layer, const ConvPlan& plan, std::byte* packed) {
    Lattice rows = row_lattice(plan);
    if (plan.depthwise.layout == DepthwiseLayout::folded) {  // Each tap is a row of the sum.
      rows.extents[3] = plan.layer.axes[3].size;
      rows.bytes[3] = plan.layer.axes[3].dilation * plan.axes[3].slot_bytes;
    }
    pack_tables(plan, stop_lattice(plan), rows, step_bytes(plan), packed);
    pack_steps<Dot>(layer, plan, plan.sum, JoinedOrder{plan}, packed + plan.packed.weights);
  }

 private:
  /// One panel's inputs for one step of the sum.
  static constexpr Index step_bytes(const ConvPlan& plan) {
    return 4 * describe(plan.isa).lanes * panel_vectors(describe(plan.isa), true);
  }

  /// The number that divides a row and leaves the fewest lanes empty. Folding needs the channels of
  /// neighbouring pixels to be adjacent, in the input and in the output.
  static constexpr Index pixels_to_fold(const ConvPlan& plan) {
    constexpr Index most_channels = 256, widest_window = 64;
    const ConvAxis& width = plan.axes[3];
    const Index channels = plan.layer.input_channels, lanes = describe(plan.isa).lanes;
    if (channels >= strip_channels(plan) || plan.layer.output_channels != channels ||
        plan.output.strides[3] != channels || width.stride != 1 ||
        (width.size - 1) * width.dilation >= widest_window)
      return 1;
    // A lone vector in the last panel takes nearly as long as two.
    const auto padded = [&](Index pixels) { return round_up(pixels * channels, 2 * lanes); };
    Index best = 1;
    for (Index pixels = 2; pixels * channels <= most_channels; ++pixels)
      if (width.stops % pixels == 0 && padded(pixels) * best < padded(best) * pixels) best = pixels;
    return best;
  }

  /// The window becomes all that its pixels read.
  static constexpr void fold(ConvPlan& plan, Index pixels) {
    BlockedAxis& width = plan.axes[3];
    plan.depthwise.layout = DepthwiseLayout::folded;
    plan.output.extents[3] = width.stops /= pixels;
    plan.output.strides[3] *= pixels;
    width.size = (width.size - 1) * width.dilation + pixels;
    width.stride = pixels;
    width.dilation = 1;
  }
};

template <>
struct AlgorithmPlanner<ConvAlgorithm::sliding> {
  static constexpr bool applies(const ConvPlan& plan, const WeightBounds& bounds) {
    const ConvShape& layer = plan.layer;
    const ConvAxis &depth = layer.axes[1], &height = layer.axes[2], &width = layer.axes[3];
    const auto suits = [](const ConvAxis& axis) {
      return (axis.size == 3 || axis.size == 5) && axis.stride <= 2 && axis.dilation <= axis.inputs;
    };
    // Left padding must end before the first output is finished.
    const bool window = is_single(depth) && suits(height) && suits(width) &&
                        height.size == width.size &&
                        width.before <= (width.size - 1) * width.dilation;
    // It sums column by column, where the others go row by row. Floats show that in their last
    // bits, so they slide only in the commonest layers.
    const bool common = height.stride == width.stride && height.dilation * width.dilation == 1;
    if (plan.kernel.dot == DotKind::floats && (plan.reproducible || !common)) return false;
    return window && takes_depthwise(plan, bounds) && rescales_quickly(plan) &&
           layer.output_channels == layer.groups && layer.groups >= strip_channels(plan);
  }

  /// A block stays within one image, and within the cache sets that its pixels' stride can reach.
  /// The first level matters only where strips share a line, and use it up as quickly as floats do,
  /// or wide vectors with a stride.
  [[gnu::cold]] static constexpr double fit(ConvPlan& plan, const WeightBounds&) {
    constexpr Index first_level_budget = 24 << 10, bytes_in_a_way = 4096, cache_line = 64;
    constexpr Index shortest_slide = 32;
    const Index lanes = describe(plan.isa).lanes, pixel = pixel_bytes(plan);
    const bool quick =
        plan.kernel.dot == DotKind::floats || (lanes >= 8 && plan.axes[3].stride > 1);
    const bool shares_lines = quick && lanes * size_of(plan.kernel.input_type) < cache_line;
    const Index reachable = (shares_lines ? first_level_budget : staged_budget) /
                            std::max(std::gcd(pixel, bytes_in_a_way), std::min(pixel, cache_line));
    // With a dilation, only every other row of a block or fewer are in use at a time.
    const Index stops = reachable * std::min<Index>(plan.axes[2].dilation, 2) /
                        (plan.axes[2].stride * plan.axes[3].stride + 1);
    choose_block(plan, std::max(stops, 2 * whole_tiles), [&] {
      const bool cached = !shares_lines || lanes < 8 || block_stops(plan) <= shortest_slide ||
                          block_slots(plan) + block_stops(plan) <= reachable;
      return plan.axes[0].block == 1 && cached;
    });
    set_panels(plan, 1, ceil_div(plan.layer.output_channels, lanes));
    // Small images have few blocks, so threads share out the channels too. A share has at least two
    // cache lines, and so holds the strip that a partial last one overlaps.
    plan.depthwise.shares = std::max<Index>(pixel / (2 * cache_line), 1);
    plan.items *= plan.depthwise.shares;
    plan.sum.row_steps = ceil_div(plan.axes[2].size, depth_of(plan.kernel.dot)) * plan.axes[3].size;
    return product_cycles(plan, 0);
  }

  /// Scratch memory holds one row of padding.
  static constexpr void place(ConvPlan& plan, const ConvLayer&, const WeightBounds&) {
    const Index channels = round_up(plan.layer.groups, strip_channels(plan));
    const Index weight_size = weight_bytes_of(plan.kernel.dot) / depth_of(plan.kernel.dot);
    const Index taps = round_up(plan.axes[2].size, strip_shape(plan).depth) * plan.axes[3].size;
    plan.packed.weights = reserve(plan.packed_bytes, channels * taps * weight_size);
    reserve(plan.scratch_bytes, plan.axes[3].inputs * pixel_bytes(plan));
  }

  /// The layout is `[strip][joined rows][column][channel][row in the join]`.
  template <DotKind Dot>
  static constexpr void pack(const ConvLayer& layer, const ConvPlan& plan, std::byte* packed) {
    const Index width = strip_channels(plan), depth = strip_shape(plan).depth;
    const Index size = plan.axes[3].size, channels = plan.layer.groups;
    for (Index at = 0; at < round_up(channels, width); ++at) {
      const Index lane = at % width, start = at - lane;
      const ConvFilter<WeightValue<Dot>> filter(layer, std::min(start, channels - width) + lane);
      const Index first = start * round_up(size, depth) * size + lane * depth;
      for (Index y = 0; y < size; ++y)
        for (Index x = 0; x < size; ++x)
          write(packed + plan.packed.weights,
                first + (y / depth * size + x) * width * depth + y % depth,
                static_cast<PackedWeight<Dot>>(filter[y * size + x]));
    }
  }

 private:
  static constexpr Index pixel_bytes(const ConvPlan& plan) {
    return plan.layer.input_channels * size_of(plan.kernel.input_type);
  }
};

}  // namespace armq::detail::conv_planning
