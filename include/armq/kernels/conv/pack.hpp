#pragma once

// Writes a layer's constants in the order in which its planned kernel reads them.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "armq/kernels/conv/choose.hpp"

namespace armq::detail {
namespace conv_packing {

using reference::write;

/// Calls `visit(channel, first, lane, width)` for each output channel. Its panel starts at `first`
/// of the padded channels and is `width` wide.
template <class Visitor>
constexpr void for_each_channel(const ConvPlan& plan, Visitor visit) {
  const Index padded = padded_channels(plan) / plan.groups;
  for (Index group = 0; group < plan.groups; ++group) {
    for (Index at = 0; at < plan.group_outputs; ++at) {
      const Index lane = at % plan.panel, start = at - lane;
      visit(group * plan.group_outputs + at, group * padded + start, lane,
            std::min(plan.panel, padded - start));
    }
  }
}

/// The layout is `[panel][step][lane][depth]`.
template <class Packed, class Value, Index Depth>
constexpr void pack_steps(const ConvLayer& layer, const ConvPlan& plan, std::byte* to) {
  const Index rows = plan.sum.rows, row_products = plan.sum.row_steps * Depth;
  for_each_channel(plan, [&](Index channel, Index first, Index lane, Index width) {
    const ConvFilter<Value> filter(layer, channel);
    const WeightOrder order(plan, filter.size());
    Index place = first * rows * row_products + lane * Depth;
    for (Index row = 0; row < rows; ++row)
      for (Index step = 0; step < row_products; step += Depth, place += width * Depth)
        for (Index i = 0; i < Depth; ++i)
          if (const Index source = order(row, step + i); source >= 0)
            write(to, place + i, static_cast<Packed>(filter[source]));
  });
}

/// The taps of the window that make up one row of Winograd's sum. Negative ones lie outside it.
constexpr std::array<Index, 9> patch_taps(const ConvPlan& plan, Index row) {
  const auto [height, width] = plan.window;
  const Index plane = row / patch_count(plan), patch = row % patch_count(plan);
  std::array<Index, 9> taps{};
  for (Index at = 0; at < 9; ++at) {
    const Index y = patch / plan.patches[1] * 3 + at / 3, x = patch % plan.patches[1] * 3 + at % 3;
    taps.data()[at] = y < height && x < width ? (plane * height + y) * width + x : -1;
  }
  return taps;
}

/// The layout is `[panel][position][step][lane][depth]`.
template <class Packed, class Value, Index Depth, Index M>
constexpr void pack_winograd(const ConvLayer& layer, const ConvPlan& plan, std::byte* to) {
  using Form = WinogradForm<M, Value>;
  constexpr Index points = Form::points;
  const Index inputs = plan.input_channels, rows = plan.sum.rows;
  const Index row_products = plan.sum.row_steps * Depth, products = rows * row_products;
  for_each_channel(plan, [&](Index channel, Index first, Index lane, Index width) {
    const ConvFilter<Value> filter(layer, channel);
    for (Index row = 0; row < rows; ++row) {
      const std::array<Index, 9> taps = patch_taps(plan, row);
      for (Index input = 0; input < inputs; ++input) {
        const auto tap = [&](Index at) {
          return taps.data()[at] < 0 ? 0 : filter[taps.data()[at] * inputs + input];
        };
        const Index start = first * points * points * products + lane * Depth + input % Depth +
                            (row * row_products + input - input % Depth) * width;
        Value columns[3][points], values[points];
        for (Index x = 0; x < 3; ++x)
          Form::transform_filter(tap(x), tap(3 + x), tap(6 + x), columns[x]);
        for (Index y = 0; y < points; ++y) {
          Form::transform_filter(columns[0][y], columns[1][y], columns[2][y], values);
          for (Index x = 0; x < points; ++x)
            write(to, start + (y * points + x) * products * width, static_cast<Packed>(values[x]));
        }
      }
    }
  });
}

template <class Packed, class Value, Index Depth>
constexpr void pack_by_algorithm(const ConvLayer& layer, const ConvPlan& plan, std::byte* to) {
  switch (winograd_side(plan.kernel.algorithm)) {
    case 2: return pack_winograd<Packed, Value, Depth, 2>(layer, plan, to);
    case 4: return pack_winograd<Packed, Value, Depth, 4>(layer, plan, to);
    default: return pack_steps<Packed, Value, Depth>(layer, plan, to);
  }
}

constexpr void pack_weights(const ConvLayer& layer, const ConvPlan& plan, std::byte* to) {
  switch (plan.kernel.dot) {
    case DotKind::floats: return pack_by_algorithm<float, double, 1>(layer, plan, to);
    case DotKind::pairs: return pack_by_algorithm<std::int16_t, std::int32_t, 2>(layer, plan, to);
    case DotKind::byte_pairs: return pack_steps<std::int8_t, std::int32_t, 2>(layer, plan, to);
    case DotKind::quads: return pack_steps<std::int8_t, std::int32_t, 4>(layer, plan, to);
  }
}

/// What a kernel's dot sees in place of a real zero. The bias takes its products away again.
constexpr std::int64_t seen_zero(const ConvPlan& plan) {
  if (plan.isa == Isa::reference) return 0;
  if (plan.kernel.dot == DotKind::quads)
    return plan.input_zero_point + (describe(plan.isa).signed_quads ? 0 : 128);
  const bool in_parts = weight_positions(plan) > 1 && winograd_parts(plan) == 2;
  return plan.input_zero_point - (in_parts ? 128 : 0);
}

/// Returns what the factor needs added to the bias.
constexpr std::int32_t pack_factor(const ConvPlan& plan, FixedPoint factor, SumRange sums,
                                   std::byte* to) {
  const ConvEpilogue& epilogue = plan.epilogue;
  const auto put = [&](FactorArray array, std::int32_t value) {
    write(to, static_cast<Index>(array) * plan.packed.factor_stride, value);
  };
  const QuickFactor quick = epilogue.form == ScaleForm::full
                                ? QuickFactor{factor.multiplier, factor.shift}
                                : *quick_factor(factor, epilogue.rounding, epilogue.range, sums);
  put(FactorArray::multipliers, quick.multiplier);
  put(FactorArray::shifts, quick.shift);
  if (epilogue.form != ScaleForm::full) put(FactorArray::offsets, quick.offset);
  if (epilogue.form == ScaleForm::raised) {
    put(FactorArray::negative_offsets, quick.negative_offset);
    put(FactorArray::raises, quick.raise);
  }
  return quick.nudge;
}

constexpr void pack_bias_and_factors(const ConvLayer& layer, const ConvPlan& plan,
                                     std::byte* packed) {
  std::byte *biases = packed + plan.packed.bias, *factors = packed + plan.packed.factors;
  if (plan.epilogue.rescales && plan.epilogue.form == ScaleForm::full)  // Unused lanes shift too.
    for (Index at = 0; at < padded_channels(plan); ++at)
      pack_factor(plan, {}, {}, factors + 4 * at);
  for_each_channel(plan, [&](Index channel, Index first, Index lane, Index) {
    const Index at = first + lane;
    if (layer.input_type == DType::float32)
      return write(biases, at, bias_of<float>(layer, channel));
    const FilterTotals totals = total_filter(layer, channel);
    std::int64_t bias = integer_bias(layer, channel) - seen_zero(plan) * totals.sum;
    if (plan.epilogue.rescales)
      bias += pack_factor(plan, factor_of(layer, channel), totals.sums, factors + 4 * at);
    if (plan.epilogue.wide) return write(biases, at, bias);
    write(biases, at, static_cast<std::int32_t>(bias));
  });
}

/// The byte offset of the `at`th place in a box with these extents and strides.
constexpr std::int32_t offset_in(Index at, const Shape& extents, const Shape& strides) {
  Index offset = 0;
  for (Index axis = conv_axes - 1; axis >= 0; at /= extents[axis--])
    offset += at % extents[axis] * strides[axis];
  return static_cast<std::int32_t>(offset);
}

/// Where each output of a block starts to read, and where it goes on from there.
constexpr void pack_offsets(const ConvPlan& plan, std::byte* packed) {
  Shape outputs, output_bytes, rows, row_bytes;
  for (const ConvAxis& axis : plan.axes) {
    const bool winograd = weight_positions(plan) > 1, tiled = winograd && outputs.size() >= 2;
    const Index slot = winograd ? axis.transformed_bytes : axis.staged_bytes;
    outputs.push_back(axis.block);
    output_bytes.push_back(tiled ? slot : slot * axis.step);
    rows.push_back(tiled ? 1 : axis.size);
    row_bytes.push_back(slot * axis.tap_step);
  }
  if (blocking::taps_in_row(plan) > 1) rows.back() = 1;
  if (weight_positions(plan) > 1) {
    rows.back() = patch_count(plan);
    row_bytes.back() = plan.patch_bytes;
  }
  for (Index at = 0; at < element_count(outputs); ++at)
    write(packed + plan.packed.pixels, at, offset_in(at, outputs, output_bytes));

  const ConvSum& sum = plan.sum;
  for (Index at = 0; at < sum.rows * sum.cuts; ++at) {
    const Index skipped = at % sum.cuts * sum.run_steps;
    const Index begin = offset_in(at / sum.cuts, rows, row_bytes) + skipped * step_bytes(plan);
    const Index end = begin + std::min(sum.run_steps, sum.row_steps - skipped) * step_bytes(plan);
    write(packed + plan.packed.runs, at,
          ConvRun{static_cast<std::int32_t>(begin), static_cast<std::int32_t>(end),
                  static_cast<std::int32_t>(first_step(sum, at))});
  }
}

}  // namespace conv_packing

/// Fills `packed`, which has `plan.packed_bytes` bytes. It allocates nothing.
constexpr void pack_conv(const ConvLayer& layer, const ConvPlan& plan,
                         std::span<std::byte> packed) {
  using namespace conv_packing;
  ARMQ_ASSERT(std::ssize(packed) == plan.packed_bytes && !layer.weights.empty());
  std::fill(packed.data(), packed.data() + packed.size(), std::byte{});
  std::byte* to = packed.data();
  pack_bias_and_factors(layer, plan, to);
  for (Index at = 0; at < std::ssize(layer.stage.table); ++at)
    write(to + plan.packed.table, at, layer.stage.table.data()[at]);
  if (plan.isa == Isa::reference) {
    std::copy(layer.weights.begin(), layer.weights.end(), to + plan.packed.weights);
    return;
  }
  if (conv_planning::has_offsets(plan)) pack_offsets(plan, to);
  pack_weights(layer, plan, to + plan.packed.weights);
}

}  // namespace armq::detail
