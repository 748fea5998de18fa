#pragma once

// The compact kernels are those of firmware. They finish one output pixel before they start the
// next, so they need little scratch memory, and their output may run into their input.

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "armq/kernels/conv/layer.hpp"
#include "armq/kernels/isa/isa.hpp"

/// For code that takes a form or a job as an argument, and must see that it is a constant.
#if defined(__OPTIMIZE__)
#define ARMQ_FOLDED __attribute__((always_inline))
#else
#define ARMQ_FOLDED
#endif

namespace armq::detail::compact {

/// Of an arena, of the constants, and of each buffer in them.
inline constexpr Index alignment = 16;

constexpr bool has_kernels(Isa isa) { return isa == Isa::portable || isa == Isa::helium; }

/// Strides count elements.
struct Axis {
  Index inputs = 1, outputs = 1;
  Index size = 1, stride = 1, dilation = 1, before = 0;
  Index input_stride = 0, output_stride = 0;
};

/// How a window slides. A lower rank leaves axes of extent 1.
struct Sweep {
  Axis batch, z, y, x;

  constexpr Index taps() const { return z.size * y.size * x.size; }
};

enum class Algorithm : std::uint8_t {
  pointwise,  ///< Multiplies each input pixel where it lies.
  patches,    ///< First copies the inputs under the window to scratch memory.
  depthwise,  ///< Reads each tap through a list of offsets.
};

/// How the integer weights of a convolution that is not depthwise are packed.
enum class WeightForm : std::uint8_t {
  plain,
  offset_bytes,  ///< Their zero point is still in them.
  nibbles,       ///< Less their zero point. A byte has two channels, the even one in its low half.
};

/// What all the factors of a rescale have in common.
struct FactorTraits {
  bool twice = false;      ///< They round twice.
  bool raises = false;     ///< Some have a shift below 32.
  bool rectified = false;  ///< Negative results are clamped away, so may be rounded either way.
};

/// All that decides a convolution's code. Layers of one form share it.
struct ConvForm {
  DType input = DType::int8, output = DType::int8;
  Algorithm algorithm = Algorithm::patches;
  bool grouped = false;
  bool scattered = false;  ///< The taps in a row of the window are not adjacent.
  bool wide = false;       ///< The sums need 64 bits.
  WeightForm weights = WeightForm::plain;
  bool rescales = false;
  bool in_lanes = false;  ///< The rescale is exact in 32-bit lanes.
  FactorTraits factors = {};
  bool clamps = true;   ///< Otherwise saturation to the type is enough.
  bool ragged = false;  ///< The channels do not fill whole blocks.
  bool adds_residual = false;
  bool adds_in_lanes = false;
  FactorTraits add_factors = {};
  bool has_table = false;
  bool reproducible = false;  ///< Each float product is added by a fused multiply-add.
};

/// Weights are packed as `[channel block][depth block][channel][depth]`: a kernel multiplies
/// `depth` inputs at a time for each of `channels` outputs. They are int8, or int16 less their zero
/// point if depthwise, or floats.
struct Blocking {
  Index channels, depth;
};

constexpr Blocking blocking(Isa isa, DType input, bool depthwise) {
  if (input == DType::float32) return {4, 1};
  if (depthwise) return {isa == Isa::helium ? 8 : 4, 1};
  return {4, isa == Isa::helium ? 16 / size_of(input) : 4};
}

/// Takes the data, its packed constants, and perhaps a residual.
struct ConvJob {
  ConvForm form = {};
  Sweep sweep = {};
  Index groups = 1;               ///< A depthwise job has one.
  Index inputs = 1, outputs = 1;  ///< The channels of a group.
  Index padded = 1;               ///< `outputs`, filled up to whole blocks.
  Index depth_blocks = 1;         ///< In the sum of one output.
  std::int32_t input_zero_point = 0, weight_zero_point = 0;
  OutputRange range = {};
  ResidualAdd residual = {};

  /// Where each packed array starts, after the bias. An exponent is an int8: 31 less the shift.
  Index multipliers = 0, exponents = 0, table = 0, weights = 0;
};

/// Takes weights, bias, factors and table, and packs them for `conv`.
struct PackJob {
  enum Input { weights, bias, factors, table };

  ConvJob conv = {};
  Blocking block = {};
  Index bytes = 0;
  Index first_weight = 0;
  Index weight_strides[5] = {};  ///< For the output channel, z, y, x and the input channel.
  bool bias_by_channel = false, factors_by_channel = false;

  /// The weights `[O, K..., I]` start at element `first`, and have these strides.
  constexpr void select(Index first, const Shape& strides) {
    first_weight = first;
    weight_strides[0] = strides[0];
    for (Index axis = 1; axis < strides.size(); ++axis)
      weight_strides[5 - strides.size() + axis] = strides[axis];
  }
};

/// A product of integers whose right operand is `[batches, columns, depth]`, or a bilinear resize
/// of integers. Each sum goes straight through a chain, which has no other input.
template <class Job, class Chain>
struct Finished {
  Job job = {};
  Chain finish = {};
};

constexpr std::string_view name_of(Algorithm algorithm) {
  constexpr std::string_view names[] = {"pointwise", "patches", "depthwise"};
  return names[static_cast<int>(algorithm)];
}

constexpr void make_reproducible(ConvJob& job) {
  job.form.reproducible = job.form.input == DType::float32;
}

}  // namespace armq::detail::compact
