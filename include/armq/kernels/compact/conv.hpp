#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "armq/kernels/compact/finish.hpp"
#include "armq/kernels/compact/sweep.hpp"

namespace armq::detail::compact {

/// Any convolution. With a constant `form`, only the code for that form is left.
template <class Hooks, class Input, class Output>
class Convolution {
 public:
  ARMQ_FOLDED Convolution(ConvForm form, const ConvJob& job, const std::byte* const* inputs,
                          std::byte* output, std::byte* scratch)
      : form_(form),
        job_(job),
        input_(reinterpret_cast<const Input*>(inputs[0])),
        packed_(inputs[1]),
        scratch_(scratch),
        finish_(form, job, packed_, form.adds_residual ? inputs[2] : nullptr, output) {}

  ARMQ_FOLDED void run() const {
    switch (form_.algorithm) {
      case Algorithm::pointwise: return pointwise();
      case Algorithm::patches: return patches();
      case Algorithm::depthwise: return depthwise();
    }
  }

 private:
  using Sum = SumOf<Input>;
  static constexpr bool is_real = std::is_floating_point_v<Input>;
  using Weight = std::conditional_t<is_real, float, std::int8_t>;
  using TapWeight = std::conditional_t<is_real, float, std::int16_t>;

  static constexpr Blocking block = blocking(Hooks::layout, dtype_of<Input>, false);
  static constexpr Index tap_block = blocking(Hooks::layout, dtype_of<Input>, true).channels;
  static constexpr Sum zeros[8] = {};

  template <class T>
  ARMQ_FOLDED const T* packed(Index offset = 0) const {
    return reinterpret_cast<const T*>(packed_ + offset);
  }

  ARMQ_FOLDED Input padding() const { return static_cast<Input>(job_.input_zero_point); }

  ARMQ_FOLDED bool has_offset() const { return form_.weights == WeightForm::offset_bytes; }
  ARMQ_FOLDED bool in_nibbles() const { return form_.weights == WeightForm::nibbles; }

  ARMQ_FOLDED void multiply_blocks(Sum* sums, const Sum* start, const Input* patch,
                                   const Weight*& weights, Index depth_blocks, Index count) const {
    if constexpr (!is_real)
      if (in_nibbles())
        return Hooks::multiply_nibbles(sums, start, patch, weights, depth_blocks, count);
    Hooks::multiply(sums, start, patch, weights, depth_blocks, count);
  }

  /// What the weights' zero point adds to each sum of a patch.
  ARMQ_FOLDED std::int64_t weight_offset(const Input* patch) const {
    std::int64_t sum = 0;
    for (Index at = 0; has_offset() && at < job_.sweep.taps() * job_.inputs; ++at)
      sum += static_cast<std::int32_t>(patch[at]);
    return sum * job_.weight_zero_point;
  }

  /// The sums of one block, in parts that cannot overflow 32 bits.
  ARMQ_FOLDED void multiply_wide(std::int64_t* sums, const Input* patch,
                                 const Weight*& weights) const {
    constexpr Index part_blocks = 496 / block.depth;
    for (Index done = 0; done < job_.depth_blocks; done += part_blocks) {
      Sum part[block.channels];
      multiply_blocks(part, zeros, patch + done * block.depth, weights,
                      std::min(job_.depth_blocks - done, part_blocks), block.channels);
      for (Index c = 0; c < block.channels; ++c) sums[c] += part[c];
    }
  }

  /// Makes the outputs of one group, from element `first` on.
  ARMQ_FOLDED void multiply(const Input* patch, Index group, Index first) const {
    const Index depth_blocks = job_.depth_blocks, outputs = job_.outputs;
    Index slot = group * job_.padded;
    const Weight* weights =
        packed<Weight>(job_.weights) + slot / (in_nibbles() ? 2 : 1) * depth_blocks * block.depth;
    const std::int64_t offset = weight_offset(patch);
    for (Index done = 0; done < outputs; done += chunk, slot += chunk) {
      const Index count = std::min(outputs - done, chunk);
      if constexpr (sizeof(Input) == 2) {
        if (form_.wide) {
          std::int64_t sums[chunk];
          for (Index at = 0; at < count; at += block.channels) {
            for (Index c = at; c < at + block.channels; ++c)
              sums[c] = packed<std::int64_t>()[slot + c] - offset;
            multiply_wide(sums + at, patch, weights);
          }
          finish_(sums, slot, first + done, count);
          continue;
        }
      }
      alignas(8) Sum sums[chunk];
      multiply_blocks(sums, packed<Sum>() + slot, patch, weights, depth_blocks, count);
      if constexpr (!is_real)
        for (Index at = 0; has_offset() && at < count; ++at)
          sums[at] = static_cast<Sum>(sums[at] - offset);
      finish_(sums, slot, first + done, count);
    }
  }

  ARMQ_FOLDED Index groups() const { return form_.grouped ? job_.groups : 1; }

  ARMQ_FOLDED void pointwise() const {
    const auto& [batch, z, y, x] = job_.sweep;
    const Sweep rows{batch, z, y, {}};
    for_each_field(rows, [&](const Field& row) ARMQ_FOLDED {
      const Input* pixel = input_ + row.input;
      Index first = row.output;
      for (Index left = job_.sweep.x.outputs; left > 0; --left) {
        for (Index group = 0; group < groups(); ++group)
          multiply(pixel + group * job_.inputs, group, first + group * job_.outputs);
        pixel += job_.sweep.x.stride * job_.sweep.x.input_stride;
        first += job_.sweep.x.output_stride;
      }
    });
  }

  /// Copies the inputs under a window, for the channels that start at `from`.
  ARMQ_FOLDED void stage(const Field& field, const Input* from, Input* patch) const {
    const Index channels = job_.inputs, stride = job_.sweep.x.dilation * job_.sweep.x.input_stride;
    if (!field.whole) Hooks::fill(patch, padding(), job_.depth_blocks * block.depth);
    for_each_row(job_.sweep, field, [&](Index tap, Index input) ARMQ_FOLDED {
      if (!form_.scattered)
        return Hooks::copy(patch + tap * channels, from + input, field.columns * channels);
      for (Index x = 0; x < field.columns; ++x)
        Hooks::copy(patch + (tap + x) * channels, from + input + x * stride, channels);
    });
  }

  ARMQ_FOLDED void patches() const {
    auto* const patch = reinterpret_cast<Input*>(scratch_);
    Hooks::fill(patch, padding(),
                job_.depth_blocks * block.depth);  // The last block may read past it.
    for_each_field(job_.sweep, [&](const Field& field) ARMQ_FOLDED {
      for (Index group = 0; group < groups(); ++group) {
        stage(field, input_ + group * job_.inputs, patch);
        multiply(patch, group, field.output + group * job_.outputs);
      }
    });
  }

  /// Makes the outputs of one pixel, from element `first` on.
  ARMQ_FOLDED void multiply_taps(const Input* inputs, const std::int32_t* offsets,
                                 Index first) const {
    const Index taps = job_.depth_blocks, outputs = job_.outputs;
    const auto* weights = packed<TapWeight>(job_.weights);
    for (Index done = 0; done < outputs; done += chunk) {
      const Index count = std::min(outputs - done, chunk);
      alignas(8) Sum sums[chunk];
      for (Index at = 0; at < count; at += tap_block, inputs += tap_block) {
        const Sum* bias = form_.wide ? zeros : packed<Sum>() + done + at;
        if (form_.ragged && count - at < tap_block)
          Hooks::multiply_taps(sums + at, bias, inputs, offsets, weights, taps, count - at);
        else
          Hooks::multiply_taps(sums + at, bias, inputs, offsets, weights, taps);
      }
      if constexpr (sizeof(Input) == 2) {
        if (form_.wide) {
          std::int64_t wide[chunk];
          for (Index c = 0; c < count; ++c) wide[c] = packed<std::int64_t>()[done + c] + sums[c];
          finish_(wide, done, first + done, count);
          continue;
        }
      }
      finish_(sums, done, first + done, count);
    }
  }

  /// The scratch memory has the offset of each tap, and then a pixel of padding for those outside.
  ARMQ_FOLDED void depthwise() const {
    constexpr Index width = sizeof(Input);
    auto* const offsets = reinterpret_cast<std::int32_t*>(scratch_);
    auto* const outside = reinterpret_cast<Input*>(offsets + job_.depth_blocks);
    Hooks::fill(outside, padding(), job_.outputs);

    bool listed_whole = false;  // All whole windows have the same offsets.
    for_each_field(job_.sweep, [&](const Field& field) ARMQ_FOLDED {
      const Input* const inputs = input_ + field.input;
      if (!field.whole || !listed_whole) {
        const auto gap =
            reinterpret_cast<std::intptr_t>(outside) - reinterpret_cast<std::intptr_t>(inputs);
        if (!field.whole) Hooks::fill(offsets, static_cast<std::int32_t>(gap), job_.depth_blocks);
        const Index stride = job_.sweep.x.dilation * job_.sweep.x.input_stride;
        for_each_row(job_.sweep, field, [&](Index tap, Index input) ARMQ_FOLDED {
          for (Index x = 0; x < field.columns; ++x)
            offsets[tap + x] =
                static_cast<std::int32_t>((input - field.input + x * stride) * width);
        });
        listed_whole = field.whole;
      }
      multiply_taps(inputs, offsets, field.output);
    });
  }

  const ConvForm form_;
  const ConvJob& job_;
  const Input* const input_;
  const std::byte* const packed_;
  std::byte* const scratch_;
  const Finisher<typename Hooks::Lanes, Output> finish_;
};

}  // namespace armq::detail::compact
