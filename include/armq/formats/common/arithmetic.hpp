#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "armq/formats/common/layer.hpp"

/// Arithmetic that .tflite and ONNX describe alike. The generic lambdas serve as rows of either
/// format's table of operators.
namespace armq::detail::reading {

inline bool is_float(const Layer& l, ValueId value) {
  return l.graph.dtype(value) == DType::float32;
}

inline ValueId apply(Layer& l, ValueId data, Function function, double alpha = 0, double beta = 0) {
  return l.b.op(Op::function, {data}, attr::Apply{function, alpha, beta});
}

inline ValueId negated(Layer& l, ValueId truth) { return l.b.op(Op::logical_not, {truth}); }

template <Function function>
inline constexpr auto real_function =
    [](auto& l) -> Results { return apply(l, l.input(0), function); };

template <Op op>
inline constexpr auto unary = [](auto& l) -> Results { return l.b.op(op, {l.input(0)}); };

template <Op op>
inline constexpr auto binary = [](auto& l) -> Results {
  return l.b.op(op, {l.input(0), l.input(1)});
};

/// For "less" and its kin.
template <Op op>
inline constexpr auto swapped = [](auto& l) -> Results {
  return l.b.op(op, {l.input(1), l.input(0)});
};

/// Over all inputs, from the left.
template <Op op>
inline constexpr auto variadic = [](auto& l) -> Results {
  ValueId total = l.input(0);
  for (Index i = 1; i < l.input_count(); ++i) total = l.b.op(op, {total, l.input(i)});
  return total;
};

inline constexpr auto identity = [](auto& l) -> Results { return l.input(0); };

inline constexpr auto where = [](auto& l) -> Results {
  return l.b.op(Op::select, {l.input(0), l.input(1), l.input(2)});
};

/// Integers round towards zero.
inline constexpr auto divide = [](auto& l) -> Results {
  const ValueId dividend = l.input(0);
  return l.b.op(is_float(l, dividend) ? Op::divide : Op::intdiv, {dividend, l.input(1)});
};

inline constexpr auto power = [](auto& l) -> Results {
  const ValueId base = l.input(0);
  const ValueId exponent = l.input(1);
  const std::optional<double> number = l.scalar(exponent);
  if (number && l.rank(1) <= l.rank(0)) return apply(l, base, Function::power, *number);
  return l.b.op(Op::pow, {base, l.b.cast(exponent, DType::float32)});
};

inline ValueId floor_divide(Layer& l, ValueId x, ValueId y) {
  Builder& b = l.b;
  if (is_float(l, x)) return apply(l, b.op(Op::divide, {x, y}), Function::floor);
  const ValueId quotient = b.op(Op::intdiv, {x, y});
  const ValueId product = b.op(Op::mul, {quotient, y});
  // Truncating rounded up if the product lies beyond x in the direction of y.
  const ValueId too_high =
      b.op(Op::select, {b.op(Op::greater, {y, l.like(y, 0)}), b.op(Op::greater, {product, x}),
                        b.op(Op::greater, {x, product})});
  return b.op(Op::sub, {quotient, b.cast(too_high, DType::int32)});
}

/// `x - quotient * y`
inline ValueId remainder(Layer& l, ValueId x, ValueId y, ValueId quotient) {
  return l.b.op(Op::sub, {x, l.b.op(Op::mul, {quotient, y})});
}

inline ValueId truncate(Layer& l, ValueId real) {
  return l.b.op(Op::select, {l.b.op(Op::greater, {real, l.like(real, 0)}),
                             apply(l, real, Function::floor), apply(l, real, Function::ceil)});
}

/// A cast as in C, where TOSA's rounds to the nearest and knows no unsigned types.
inline ValueId convert(Layer& l, ValueId data, DType to) {
  Builder& b = l.b;
  const DType from = l.graph.dtype(data);
  if (to == DType::int64) to = DType::int32;
  if (from == to || !l.ok()) return data;  // What has failed stays float, and would never end.
  if (is_unsigned(from))
    return convert(l,
                   b.cast(b.dequantize(data, Quantization::of(from, 1)),
                          to == DType::float32 ? to : DType::int32),
                   to);
  if (from == DType::boolean) return convert(l, b.cast(data, DType::int32), to);
  if (from == DType::float32) {
    if (to == DType::boolean) return negated(l, b.op(Op::equal, {data, l.like(data, 0)}));
    return convert(l, b.cast(truncate(l, data), DType::int32), to);
  }
  if (!is_unsigned(to)) return b.cast(data, to);
  data = b.cast(data, DType::int32);
  data = b.op(Op::bitwise_and, {data, l.like(data, static_cast<double>(max_of(to)))});
  return b.quantize(b.cast(data, DType::float32), to, Quantization::of(to, 1));
}

/// The index of the first largest or smallest element.
inline ValueId arg_extreme(Layer& l, ValueId data, Index axis, bool smallest) {
  if (l.graph.dtype(data) == DType::int32 || is_unsigned(l.graph.dtype(data)) || smallest)
    data = convert(l, data, DType::float32);
  return l.b.op(Op::argmax, {smallest ? l.b.op(Op::negate, {data}) : data}, attr::Axis{axis});
}

/// The quantization of a tensor of `shape`. Lists of one item serve all channels.
inline Quantization make_codes(Layer& l, DType dtype, const Shape& shape, Index axis,
                               std::span<const double> scales, std::span<const Index> zero_points) {
  const Quantization range = Quantization::of(dtype, 1);
  if (!is_integer(dtype)) l.invalid("a tensor of ", dtype, " cannot hold codes");
  if (scales.empty() || (zero_points.size() > 1 && zero_points.size() != scales.size()))
    l.invalid(scales.size(), " scales come with ", zero_points.size(), " zero points");
  for (const double scale : scales)
    if (!math::is_finite(scale) || scale < 0 || (scale == 0 && scales.size() == 1))
      l.invalid("the scale ", scale, " is not positive");
  for (const Index zero_point : zero_points)
    if (zero_point < range.min || zero_point > range.max)
      l.invalid("the zero point ", zero_point, " is outside ", dtype);
  if (!l.translation.spend(l.b, 16 * std::ssize(scales))) return range;

  std::vector<std::int32_t> offsets(scales.size(), 0);
  for (std::size_t c = 0; c < offsets.size() && !zero_points.empty(); ++c)
    offsets[c] = static_cast<std::int32_t>(zero_points[c % zero_points.size()]);
  if (scales.size() == 1) return Quantization::of(dtype, scales[0], offsets[0]);
  axis = l.axis(axis, shape.size());
  if (shape[axis] != std::ssize(scales))
    l.invalid(scales.size(), " scales for axis ", axis, " of ", shape);
  return l.graph.by_channel(range, axis, scales, offsets);
}

/// An integer bias, which counts in steps of the product of the data's and the weights' scales.
inline ValueId dequantize_bias(Layer& l, ValueId bias, const Quantization& data,
                               const Quantization& weights) {
  std::vector<double> scales;
  for (Index c = 0; c < l.graph.channel_count(weights); ++c)
    scales.push_back(data.scale * l.graph.channel(weights, c).scale);
  bias = l.b.reshape(bias, {element_count(l.graph.shape(bias))});
  return l.b.dequantize(bias,
                        make_codes(l, l.graph.dtype(bias), l.graph.shape(bias), 0, scales, {}));
}

/// Whether the window is within limits, so that computing with it cannot overflow.
inline bool check_window(Layer& l, const WindowAxis& axis) {
  const auto [least, most] = std::minmax({axis.size, axis.stride, axis.dilation});
  if (least < 1 || most > limits::window)
    l.invalid("a window's size, stride and dilation must be from 1 to ", limits::window, ", found ",
              Shape{axis.size, axis.stride, axis.dilation});
  return l.ok();
}

/// Divides padding between the two sides.
inline void share_padding(WindowAxis& axis, Index total, bool odd_one_last = true) {
  axis.before = odd_one_last ? total / 2 : total - total / 2;
  axis.after = total - axis.before;
}

/// The padding with which `inputs` positions give `ceil(inputs / stride)` windows.
inline Index same_padding(const WindowAxis& axis, Index inputs) {
  const Index last_start = (ceil_div(inputs, axis.stride) - 1) * axis.stride;
  return std::max<Index>(last_start + axis.reach() - inputs, 0);
}

}  // namespace armq::detail::reading
