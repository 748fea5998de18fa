#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>

#include "armq/core/dtype.hpp"
#include "armq/core/fixed_point.hpp"
#include "armq/core/shape.hpp"
#include "armq/core/window.hpp"

namespace armq {

/// The precisions of a convolution.
struct Fp32 {
  using Input = float;
  using Weight = float;
  using Accumulator = float;
};

struct Int8 {
  using Input = std::int8_t;
  using Weight = std::int8_t;
  using Accumulator = std::int32_t;  ///< Sums wrap.
};

struct A16W8 {
  using Input = std::int16_t;
  using Weight = std::int8_t;
  using Accumulator = std::int64_t;  ///< Holds an int48.
};

enum class ConvAlgorithm : std::uint8_t {
  direct,     ///< Dense and grouped layers, matrix products among them.
  depthwise,  ///< Each output channel reads one input channel.
  sliding,    ///< Depthwise, for the common windows and output stages.
  winograd2,  ///< F(2x2, 3x3): 4 products an output in place of 9.
  winograd4,  ///< F(4x4, 3x3): 2.25 products.
  picked,     ///< As `direct`, for int8 on AVX2, in an order that lets it multiply bytes.
  outer,      ///< Dense and grouped layers on SME2, as sums of outer products.
};

/// Input `[N, X..., I]` and weights `[O, K..., I / groups]` give the output `[N, Y..., O]`.
/// A depthwise convolution has as many groups as input channels.
struct ConvGeometry {
  Shape input;
  Window window;  ///< One axis for each `X`. Negative padding leaves inputs out.
  Index output_channels = 1;
  Index groups = 1;
  std::int32_t input_zero_point = 0;
  std::int32_t weight_zero_point = 0;

  constexpr Shape output() const {
    Shape shape{input[0]};
    for (Index axis = 0; axis < window.size(); ++axis)
      shape.push_back(window[axis].outputs(input[axis + 1]));
    shape.push_back(output_channels);
    return shape;
  }

  constexpr Shape weights() const {
    Shape shape{output_channels};
    for (const WindowAxis& axis : window) shape.push_back(axis.size);
    shape.push_back(input.back() / groups);
    return shape;
  }
};

/// The range of a result. Integers get the zero point added first, and also saturate to their type.
struct OutputRange {
  std::int32_t zero_point = 0;
  std::int32_t min = INT32_MIN;
  std::int32_t max = INT32_MAX;
  float low = -std::numeric_limits<float>::infinity();  ///< For floats. NaN passes through.
  float high = std::numeric_limits<float>::infinity();
};

/// Adds a second tensor, of the output's type and layout, to a convolution's finished result.
/// Every rounding of the separate operators is kept. Floats use only `range`.
struct ResidualAdd {
  /// `((code - zero_point) << left_shift) * factor`, saturated to int32.
  struct Operand {
    std::int32_t zero_point = 0;
    std::int32_t left_shift = 0;
    FixedPoint factor = {};
    Rounding rounding = Rounding::single;
  };

  Operand result = {};
  Operand residual = {};
  FixedPoint factor = {};  ///< Scales the sum of the operands, which wraps.
  Rounding rounding = Rounding::single;
  OutputRange range = {};
};

/// What becomes of the accumulators, in this order. The default stores them as they are.
struct OutputStage {
  /// One factor, or one for each output channel. None: integer accumulators are stored raw.
  std::span<const FixedPoint> factors = {};
  Rounding rounding = Rounding::single;
  DType dtype = DType::int8;  ///< What the factors rescale to: int8, int16 or int32.
  OutputRange range = {};
  std::optional<ResidualAdd> residual = {};  ///< For float32, int8 and int16 results.
  std::span<const std::int8_t> table = {};   ///< For int8 results: 256 entries, from code -128.
};

namespace detail {

/// A convolution of any precision. The spans need to live only until it is packed.
struct ConvLayer {
  DType input_type = DType::int8;  ///< float32, int8 or int16, for `Fp32`, `Int8` or `A16W8`.
  ConvGeometry geometry;
  /// None, when planning: the plan then holds for any weights and bias, and is quick to pack.
  std::span<const std::byte> weights;
  std::span<const std::byte> bias = {};  ///< Accumulators: one a channel, one for all, or none.
  OutputStage stage = {};
  /// In elements, for `N` and each `Y`; channels are always adjacent. None: the output is dense.
  Shape output_strides = {};
  /// Float results have the same bits on every instruction set: each sum starts with its bias, and
  /// takes its products in the order of the weights.
  bool reproducible = false;
  /// As TOSA's attribute: even the rounding error of a float result depends on its window alone.
  bool local_bound = false;
  Index threads = 1;  ///< Those that will share out the items. It changes no result.
};

}  // namespace detail
}  // namespace armq
