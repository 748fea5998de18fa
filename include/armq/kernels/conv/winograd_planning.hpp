#pragma once

// Fits winograd.hpp to a layer. Its sum, one for each position of a tile, runs over the taps of the
// depth axis, the patches and the channels.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "armq/kernels/conv/cost.hpp"
#include "armq/kernels/conv/sum_planning.hpp"
#include "armq/kernels/conv/winograd_form.hpp"

namespace armq::detail::conv_planning {

constexpr Index patch_count(const WinogradPlan& winograd) {
  return winograd.patches[0] * winograd.patches[1];
}

/// Lays out the transformed input of a block, and returns the bytes of one position.
constexpr Index lay_out_transformed(ConvPlan& plan) {
  WinogradPlan& winograd = plan.winograd;
  Index bytes = winograd.patch_bytes * patch_count(winograd);
  for (Index at = conv_axes - 1; at >= 0; --at) {
    winograd.axis_bytes[at] = bytes;
    bytes *= at >= 2 ? plan.axes[at].block : slots_of(plan.axes[at]);
  }
  return bytes;
}

/// The taps of the layer's window that make up one row of the sum. Negative ones lie outside it.
constexpr std::array<Index, 9> patch_taps(const ConvPlan& plan, Index row) {
  const Index height = plan.layer.axes[2].size, width = plan.layer.axes[3].size;
  const Index plane = row / patch_count(plan.winograd), patch = row % patch_count(plan.winograd);
  const Index across = plan.winograd.patches[1];
  std::array<Index, 9> taps{};
  for (Index at = 0; at < 9; ++at) {
    const Index y = patch / across * 3 + at / 3, x = patch % across * 3 + at % 3;
    taps.data()[at] = y < height && x < width ? (plane * height + y) * width + x : -1;
  }
  return taps;
}

/// The sum of a direct convolution on the staged tiles, with a run for each row of the window.
constexpr ConvSum plain_sum(const ConvShape& layer) {
  const Index rows = layer.axes[1].size * layer.axes[2].size;
  const Index steps = layer.axes[3].size * layer.input_channels;
  return {.rows = rows, .row_steps = steps, .run_steps = steps, .segment_runs = rows};
}

constexpr void place_guard(ConvPlan& plan) {
  const ConvSum sum = plain_sum(plan.layer);
  auto& packed = plan.winograd.packed;
  packed.gains = reserve(plan.packed_bytes, plan.layer.input_channels * 4);
  packed.plain_runs = reserve(plan.packed_bytes, sum.rows * Index{sizeof(ConvRun)});
  packed.plain_weights =
      reserve(plan.packed_bytes, padded_channels(plan) * sum.rows * sum.row_steps * 4);
  plan.winograd.scratch.verdicts =
      reserve(plan.scratch_bytes, block_stops(plan) * Index{sizeof(TileVerdict)});
}

/// For each input channel, the sum of its weights' magnitudes over the largest such sum. `gains`
/// starts as zeros.
constexpr void pack_gains(const ConvLayer& layer, Index channels, std::byte* gains) {
  // Even without weights, an input near overflow would spread. This gain leaves it in sight.
  constexpr float least_gain = 0x1p-50F;
  const auto gain = [&](Index channel) { return reference::read<float>(gains, channel); };
  for (Index first = 0; first < std::ssize(layer.weights) / 4; first += channels) {
    for (Index channel = 0; channel < channels; ++channel) {
      const auto weight = reference::read<float>(layer.weights.data(), first + channel);
      write(gains, channel, gain(channel) + std::max(weight, -weight));
    }
  }
  float largest = 0;
  for (Index channel = 0; channel < channels; ++channel)
    if (gain(channel) <= std::numeric_limits<float>::max())
      largest = std::max(largest, gain(channel));
  for (Index channel = 0; channel < channels; ++channel)
    write(gains, channel,
          gain(channel) < largest ? std::max(gain(channel) / largest, least_gain) : 1.0F);
}

constexpr void pack_guard(const ConvLayer& layer, const ConvPlan& plan, std::byte* packed) {
  const ConvSum sum = plain_sum(plan.layer);
  Lattice rows = row_lattice(plan);
  rows.extents[2] = plan.layer.axes[2].size;
  pack_gains(layer, plan.layer.input_channels, packed + plan.winograd.packed.gains);
  pack_runs(sum, rows, 4, packed + plan.winograd.packed.plain_runs);
  pack_steps<DotKind::floats>(layer, plan, sum, PlainOrder{sum.rows},
                              packed + plan.winograd.packed.plain_weights);
}

/// For tiles of `M` by `M` outputs.
template <Index M>
struct WinogradPlanner {
  static constexpr bool applies(const ConvPlan& plan, const WeightBounds& bounds) {
    const auto suits = [](const ConvAxis& axis) {
      return axis.size >= 3 && axis.size <= largest_winograd_window && axis.stride == 1 &&
             axis.dilation == 1;
    };
    return plan.layer.groups == 1 && suits(plan.layer.axes[2]) && suits(plan.layer.axes[3]) &&
           !plan.reproducible && !plan.local_bound && bounds.known && bounds.fit_int8 &&
           bounds.magnitudes < WinogradForm<M, std::int32_t>::magnitude_limit;
  }

  [[gnu::cold]] static constexpr double fit(ConvPlan& plan, const WeightBounds&) {
    WinogradPlan& winograd = plan.winograd;
    for (const Index at : {0, 1}) {
      BlockedAxis& axis = plan.axes[2 + at];
      winograd.patches[at] = ceil_div(axis.size, 3);
      axis.stops = ceil_div(axis.stops, M);
      axis.size = M + 3 * winograd.patches[at] - 1;
      axis.stride = M;
    }
    const Index channels = plan.layer.input_channels, depth = depth_of(plan.kernel.dot);
    const Index slot_bytes = channels * 4 / depth;
    winograd.patch_bytes = round_up(slot_bytes, slot_bytes > 16 ? 32 : 16);
    fit_blocks(plan);
    set_slot_bytes(plan, slot_bytes);
    // An odd number of cache lines keeps the positions in different sets, and leaves room to
    // overrun.
    winograd.position_bytes = round_up(lay_out_transformed(plan), 128) + 64;
    set_panels(plan, 1, panel_vectors(describe(plan.isa), false));
    plan.sum.rows = plan.axes[1].size * patch_count(winograd);
    plan.sum.row_steps = ceil_div(channels, depth);
    set_segments(plan.sum, plan.sum.rows * plan.sum.row_steps);
    plan.chunk = M * M * plan.axes[3].block;
    if (parts(plan) == 2) plan.seen_zero -= 128;  // The low part is made signed.
    return cycles(plan);
  }

  static constexpr void place(ConvPlan& plan, const ConvLayer&, const WeightBounds&) {
    WinogradPlan& winograd = plan.winograd;
    const Index products = positions * parts(plan);
    place_sum(plan, positions * weight_bytes(plan), staged_bytes(plan));
    winograd.scratch.transformed = reserve(plan.scratch_bytes, products * winograd.position_bytes);
    winograd.scratch.products =
        reserve(plan.scratch_bytes, products * block_stops(plan) * plan.panels.width * 4);
    if (plan.kernel.dot == DotKind::floats) place_guard(plan);
  }

  template <DotKind Dot>
  static constexpr void pack(const ConvLayer& layer, const ConvPlan& plan, std::byte* packed) {
    const WinogradPlan& winograd = plan.winograd;
    Lattice tiles = stop_lattice(plan);
    for (Index at = 0; at < conv_axes; ++at)
      tiles.bytes[at] = winograd.axis_bytes[at] * (at < 2 ? plan.axes[at].step : 1);
    const Lattice rows{
        {1, plan.axes[1].size, 1, patch_count(winograd)},
        {0, winograd.axis_bytes[1] * plan.axes[1].tap_step, 0, winograd.patch_bytes}};
    pack_tables(plan, tiles, rows, 4, packed);
    pack_transformed<Dot>(layer, plan, packed + plan.packed.weights);
    if constexpr (Dot == DotKind::floats) pack_guard(layer, plan, packed);
  }

 private:
  static constexpr Index points = M + 2, positions = points * points;

  /// The int8 parts that each input is cut into.
  static constexpr Index parts(const ConvPlan& plan) {
    return plan.kernel.input_type == DType::int16 ? 2 : 1;
  }

  /// A block transforms every plane that it reads, so in 3D it grows in depth before height. Its
  /// stops are then not adjacent, which no other algorithm allows.
  static constexpr void fit_blocks(ConvPlan& plan) {
    constexpr Index transformed_budget = 256 << 10;
    const bool deep = plan.axes[1].size > 1;
    if (deep) std::swap(plan.axes[1], plan.axes[2]);
    const BlockedAxis& planes = plan.axes[deep ? 2 : 1];
    const Index tile_bytes =
        plan.winograd.patch_bytes * patch_count(plan.winograd) * positions * parts(plan);
    choose_block(plan, deep ? 8 * whole_tiles : 2 * whole_tiles + 8, [&] {
      const Index stops = block_stops(plan);
      return stops <= (deep ? 2 * whole_tiles : 32) ||
             stops / planes.block * slots_of(planes) <= transformed_budget / tile_bytes;
    });
    if (!deep) return;
    std::swap(plan.axes[1], plan.axes[2]);
    // Tiles are numbered plane by plane, so only the depth may fall short of a whole block.
    BlockedAxis& height = plan.axes[2];
    while (height.stops % height.block != 0) set_block(height, height.block - 1);
  }

  static constexpr double cycles(const ConvPlan& plan) {
    constexpr double operations_per_value = 10;  // Of a transform, with its load and its store.
    const double values = real(positions * parts(plan));
    const double planes = real(slots_of(plan.axes[1])) / real(plan.axes[1].block);
    double tiles = 1;
    for (const BlockedAxis& axis : plan.axes) tiles *= real(axis.stops);
    const double inputs = planes * real(patch_count(plan.winograd)) * pixel_vectors(plan);
    const double outputs = real(padded_channels(plan) / describe(plan.isa).lanes);
    const double transforms = tiles * values * operations_per_value * (inputs + outputs);
    return total_cycles(plan, values * product_cycles(plan, steps_to_spill),
                        staging_operations(plan, pixel_vectors(plan)) + transforms,
                        positions * weight_bytes(plan));
  }

  /// The layout is `[panel][position][step][lane][depth]`.
  template <DotKind Dot>
  static constexpr void pack_transformed(const ConvLayer& layer, const ConvPlan& plan,
                                         std::byte* to) {
    using Value = WeightValue<Dot>;
    using Form = WinogradForm<M, Value>;
    constexpr Index depth = depth_of(Dot);
    const Index inputs = plan.layer.input_channels, rows = plan.sum.rows;
    const Index row_products = plan.sum.row_steps * depth, products = rows * row_products;
    for_each_channel(plan, [&](Index channel, Index first, Index lane, Index width) {
      const ConvFilter<Value> filter(layer, channel);
      for (Index row = 0; row < rows; ++row) {
        const std::array<Index, 9> taps = patch_taps(plan, row);
        for (Index input = 0; input < inputs; ++input) {
          const auto tap = [&](Index at) {
            return taps.data()[at] < 0 ? 0 : filter[taps.data()[at] * inputs + input];
          };
          const Index start = first * positions * products + lane * depth + input % depth +
                              (row * row_products + input - input % depth) * width;
          Value columns[3][points], values[points];
          for (Index x = 0; x < 3; ++x)
            Form::transform_filter(tap(x), tap(3 + x), tap(6 + x), columns[x]);
          for (Index y = 0; y < points; ++y) {
            Form::transform_filter(columns[0][y], columns[1][y], columns[2][y], values);
            for (Index x = 0; x < points; ++x)
              write(to, start + (y * points + x) * products * width,
                    static_cast<PackedWeight<Dot>>(values[x]));
          }
        }
      }
    });
  }
};

template <>
struct AlgorithmPlanner<ConvAlgorithm::winograd2> : WinogradPlanner<2> {};
template <>
struct AlgorithmPlanner<ConvAlgorithm::winograd4> : WinogradPlanner<4> {};

}  // namespace armq::detail::conv_planning
