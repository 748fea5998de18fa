#pragma once

#include <cstddef>
#include <cstdint>

#include "armq/kernels/compact/jobs.hpp"
#include "armq/kernels/isa/scale_form.hpp"
#include "armq/kernels/ops/elements.hpp"

namespace armq::detail::compact {

/// Packs one channel's weights into its `slot` of the padded channels, and gives their sum.
constexpr std::int64_t pack_filter(const PackJob& job, const std::byte* weights, Index channel,
                                   Index slot, std::byte* to) {
  using reference::read, reference::write;
  const ConvJob& conv = job.conv;
  const bool in_nibbles = conv.form.weights == WeightForm::nibbles;
  const Index depth = job.block.depth, width = job.block.channels / (in_nibbles ? 2 : 1);
  const int shift = slot % 2 == 0 ? 0 : 4;
  if (in_nibbles) slot /= 2;
  const Index* strides = job.weight_strides;
  const Index rows = conv.sweep.y.size, columns = conv.sweep.x.size;
  Index place = (slot / width * conv.depth_blocks * width + slot % width) * depth, left = depth;
  std::int64_t sum = 0;
  for (Index tap = 0; tap < conv.sweep.taps(); ++tap) {
    Index from = job.first_weight + channel * strides[0] + tap / columns / rows * strides[1] +
                 tap / columns % rows * strides[2] + tap % columns * strides[3];
    for (Index input = 0; input < conv.inputs; ++input, from += strides[4], ++place, --left) {
      if (left == 0) place += (width - 1) * (left = depth);
      if (conv.form.input == DType::float32) {
        write(to, place, read<std::uint32_t>(weights, from));
        continue;
      }
      const std::int32_t weight = static_cast<std::int8_t>(weights[from]) - conv.weight_zero_point;
      sum += weight;
      if (conv.form.algorithm == Algorithm::depthwise)
        write(to, place, static_cast<std::int16_t>(weight));
      else if (in_nibbles)
        to[place] |= static_cast<std::byte>((weight & 15) << shift);
      else
        to[place] = weights[from];
    }
  }
  return sum;
}

constexpr void pack(const PackJob& job, const std::byte* const* inputs, std::byte* packed) {
  using reference::read, reference::write;
  const ConvJob& conv = job.conv;
  const ConvForm& form = conv.form;
  for (Index at = 0; at < job.bytes; ++at) packed[at] = std::byte{};
  for (Index at = 0; form.has_table && at < 256; ++at)
    packed[conv.table + at] = inputs[PackJob::table][at];

  for (Index channel = 0; channel < conv.groups * conv.outputs; ++channel) {
    const Index slot = channel / conv.outputs * conv.padded + channel % conv.outputs;
    const std::int64_t sum =
        pack_filter(job, inputs[PackJob::weights], channel, slot, packed + conv.weights);

    // The bias takes away the products of the input's zero point. A float's bits pass through.
    const Index which = job.bias_by_channel ? channel : 0;
    const std::uint64_t given = form.input == DType::int16
                                    ? read<std::uint64_t>(inputs[PackJob::bias], which)
                                    : read<std::uint32_t>(inputs[PackJob::bias], which);
    const std::uint64_t bias = given - static_cast<std::uint64_t>(conv.input_zero_point * sum);
    if (form.wide)
      write(packed, slot, bias);
    else
      write(packed, slot, static_cast<std::uint32_t>(bias));

    if (!form.rescales) continue;
    auto factor = read<FixedPoint>(inputs[PackJob::factors], job.factors_by_channel ? channel : 0);
    if (form.in_lanes)
      factor = normalized(factor, form.factors.twice ? Rounding::twice : Rounding::single);
    write(packed + conv.multipliers, slot, factor.multiplier);
    write(packed + conv.exponents, slot, static_cast<std::int8_t>(31 - factor.shift));
  }
}

}  // namespace armq::detail::compact
