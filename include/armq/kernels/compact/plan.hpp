#pragma once

// Plans a convolution for the compact kernels.

#include <algorithm>
#include <cstdint>

#include "armq/kernels/compact/jobs.hpp"
#include "armq/kernels/conv/choose.hpp"

namespace armq::detail::compact {

struct ConvChoice {
  PackJob packing;
  Index scratch_bytes = 0;
};

constexpr Sweep sweep_of(const ConvLayer& layer) {
  const ConvGeometry& geometry = layer.geometry;
  const Shape output = geometry.output(), from = dense_strides(geometry.input);
  const Shape to = layer.output_strides.empty() ? dense_strides(output) : layer.output_strides;
  const auto axis = [&](Index at, const WindowAxis& window) {
    return Axis{geometry.input[at], output[at],    window.size, window.stride,
                window.dilation,    window.before, from[at],    to[at]};
  };
  Axis axes[3];
  for (Index i = 0; i < geometry.window.size(); ++i)
    axes[3 - geometry.window.size() + i] = axis(i + 1, geometry.window[i]);
  return {axis(0, {}), axes[0], axes[1], axes[2]};
}

constexpr Algorithm choose_algorithm(const ConvLayer& layer, const Sweep& sweep, Isa isa) {
  const ConvGeometry& geometry = layer.geometry;
  const Index channels = geometry.input.back();
  // More taps could overflow a 32-bit sum of int16 inputs.
  if (geometry.groups == channels && geometry.output_channels == channels &&
      (layer.input_type != DType::int16 || sweep.taps() < 256))
    return Algorithm::depthwise;
  const auto reads_one = [](const Axis& axis) {
    return axis.size == 1 && axis.before == 0 && (axis.outputs - 1) * axis.stride < axis.inputs;
  };
  const Index depth = blocking(isa, layer.input_type, false).depth;
  const bool whole_blocks = channels / geometry.groups % depth == 0;
  return whole_blocks && reads_one(sweep.z) && reads_one(sweep.y) && reads_one(sweep.x)
             ? Algorithm::pointwise
             : Algorithm::patches;
}

/// Nibbles halve the flash, and take a third more instructions. So few weights are not worth that.
constexpr WeightForm choose_weight_form(const ConvLayer& layer) {
  constexpr Index fewest_nibbles = 256;
  if (layer.input_type == DType::float32) return WeightForm::plain;
  const std::int32_t zero_point = layer.geometry.weight_zero_point;
  const auto is_nibble = [&](std::byte code) {
    const std::int32_t weight = static_cast<std::int8_t>(code) - zero_point;
    return weight >= -8 && weight <= 7;
  };
  if (std::ssize(layer.weights) >= fewest_nibbles &&
      std::all_of(layer.weights.begin(), layer.weights.end(), is_nibble))
    return WeightForm::nibbles;
  return zero_point == 0 ? WeightForm::plain : WeightForm::offset_bytes;
}

/// Moves what it can of each operand's factor into its left shift, as lanes then need not raise.
constexpr void choose_add(ConvForm& form, ResidualAdd& add) {
  if (conv_planning::residual_form(add, form.output) == ScaleForm::full) return;
  bool once = false, twice = false;  // Below a shift of 32, both roundings are the same.
  const auto note = [&](FixedPoint factor, Rounding rounding) {
    if (factor.shift > 31) (rounding == Rounding::twice ? twice : once) = true;
  };
  note(add.result.factor, add.result.rounding);
  note(add.residual.factor, add.residual.rounding);
  note(add.factor, add.rounding);
  if (once && twice) return;

  for (ResidualAdd::Operand* operand : {&add.result, &add.residual}) {
    auto& [multiplier, shift] = operand->factor;
    const bool is_whole =
        (std::int64_t{multiplier} << operand->left_shift) % (std::int64_t{1} << shift) == 0;
    if (shift > 31 || (twice && !is_whole)) continue;
    operand->left_shift += 32 - shift;
    shift = 32;
  }
  form.adds_in_lanes = true;
  form.add_factors = {
      twice, std::min({add.result.factor.shift, add.residual.factor.shift, add.factor.shift}) < 32};
}

/// Takes the cheapest output stage that is exact.
constexpr void choose_stage(ConvJob& job, const ConvLayer& layer) {
  const OutputStage& stage = layer.stage;
  ConvForm& form = job.form;
  job.range = conv_planning::within_type(stage.range, form.output);
  form.rescales = !stage.factors.empty();
  form.wide = form.input == DType::int16 &&
              (!form.rescales || !bound_weights(layer, job.range).sums_fit_int32);
  form.has_table = !stage.table.empty();

  form.factors.twice = stage.rounding == Rounding::twice;
  form.factors.rectified = form.factors.twice && job.range.min >= job.range.zero_point;
  for (const FixedPoint factor : stage.factors)
    form.factors.raises |= normalized(factor, stage.rounding).shift < 32;
  // A raised sum may saturate, which only a narrow result hides.
  form.in_lanes =
      form.rescales && !form.wide && (form.output != DType::int32 || !form.factors.raises);
  form.clamps = form.factors.raises || job.range.min != min_of(form.output) ||
                job.range.max != max_of(form.output);

  if (!stage.residual) return;
  job.residual = *stage.residual;
  job.residual.range = conv_planning::within_type(job.residual.range, form.output);
  form.adds_residual = true;
  if (form.output != DType::float32) choose_add(form, job.residual);
}

/// The packing's weights are dense, until the caller says otherwise.
constexpr Result<ConvChoice> plan_conv(const ConvLayer& layer, Isa isa) {
  ARMQ_TRY(check_conv(layer));
  const ConvGeometry& geometry = layer.geometry;
  ConvJob job{.form = {layer.input_type, output_type(layer)},
              .sweep = sweep_of(layer),
              .input_zero_point = geometry.input_zero_point,
              .weight_zero_point = geometry.weight_zero_point};
  ConvForm& form = job.form;
  form.algorithm = choose_algorithm(layer, job.sweep, isa);
  choose_stage(job, layer);

  const bool depthwise = form.algorithm == Algorithm::depthwise;
  const Blocking block = blocking(isa, form.input, depthwise);
  const Index taps = job.sweep.taps(), width = size_of(form.input);
  job.groups = depthwise ? 1 : geometry.groups;
  job.inputs = geometry.input.back() / geometry.groups;
  job.outputs = geometry.output_channels / job.groups;
  job.padded = round_up(job.outputs, block.channels);
  job.depth_blocks = ceil_div(taps * job.inputs, block.depth);
  form.grouped = job.groups > 1;
  form.scattered = !depthwise && (form.grouped || job.sweep.x.dilation > 1);
  form.ragged = job.padded != job.outputs;
  if (!depthwise) form.weights = choose_weight_form(layer);

  const Index channels = job.groups * job.padded;
  const Index weight_width = form.input == DType::float32 ? 4 : depthwise ? 2 : 1;
  const Index rows = form.weights == WeightForm::nibbles ? channels / 2 : channels;
  job.multipliers = channels * (form.wide ? 8 : 4);
  job.exponents = job.multipliers + (form.rescales ? channels * 4 : 0);
  job.table = job.exponents + (form.rescales ? channels : 0);
  job.weights = round_up(job.table + (form.has_table ? 256 : 0), alignment);

  PackJob packing{.conv = job,
                  .block = block,
                  .bytes = job.weights + rows * job.depth_blocks * block.depth * weight_width,
                  .bias_by_channel = std::ssize(layer.bias) > size_of(accumulator_type(layer)),
                  .factors_by_channel = layer.stage.factors.size() > 1};
  packing.select(0, dense_strides(geometry.weights()));
  if (depthwise) return ConvChoice{packing, taps * 4 + job.outputs * width};
  return ConvChoice{
      packing, form.algorithm == Algorithm::patches ? job.depth_blocks * block.depth * width : 0};
}

}  // namespace armq::detail::compact
