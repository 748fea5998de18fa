#pragma once

#include "armq/graph/builder.hpp"

/// Small Q/DQ models, for tests at run time and in the compiler alike.
namespace armq::test {

constexpr Quantization int8_codes(double scale, std::int32_t zero_point = 0) {
  return Quantization::of(DType::int8, scale, zero_point);
}

/// A tensor of varied small numbers of both signs.
constexpr Tensor ramp(DType dtype, const Shape& shape, Index limit = 100) {
  Tensor tensor(dtype, shape);
  for (Index i = 0; i < tensor.size(); ++i) tensor.set(i, (i * 37 + 11) % (2 * limit + 1) - limit);
  return tensor;
}

/// Builds a model whose activations are all of one type, float32 included.
struct QdqModel {
  DType dtype = DType::int8;
  Graph graph{};
  Builder b{graph};

  /// `real`, stored as codes. For int16, `scale` and `zero_point` are still those of int8.
  constexpr ValueId stored(Builder& in, ValueId real, double scale,
                           std::int32_t zero_point = 0) const {
    if (dtype == DType::float32) return real;
    return in.quantized(real, dtype,
                        dtype == DType::int8 ? int8_codes(scale, zero_point)
                                             : Quantization::of(dtype, scale / 256));
  }

  constexpr ValueId stored(ValueId real, double scale, std::int32_t zero_point = 0) {
    return stored(b, real, scale, zero_point);
  }

  constexpr ValueId input(const Shape& shape, double scale, std::int32_t zero_point = 0) {
    return stored(b.input("x", DType::float32, shape), scale, zero_point);
  }

  constexpr ValueId weights(const Shape& shape) {
    return b.weights(ramp(DType::int8, shape), int8_codes(0.004));
  }

  constexpr Graph finish(ValueSpan outputs) {
    b.set_outputs(outputs);
    return graph;
  }
};

/// cat(relu(conv(x)), x) with no bias and no quantize before the concat, over `spatial` axes.
constexpr Graph conv_relu_cat(std::int32_t zero_point, Index spatial = 2, DType dtype = DType::int8,
                              Op op = Op::conv) {
  QdqModel m{dtype};
  const ValueId x = m.input(Shape::filled(spatial + 2, 2).with(0, 1), 0.05, 3);
  const ValueId weights = m.weights(Shape::filled(spatial + 2, 1).with(0, 2).with(1, 2));
  const ValueId conv =
      m.b.layer("conv").conv(x, weights, ValueId::none, {.channels_first = true}, op);
  const ValueId relu = m.b.layer("relu").relu(conv);
  return m.finish({m.stored(m.b.layer("cat").concat({relu, x}, 1), 0.06, zero_point)});
}

/// Two convolutions, with a pad and a ReLU between them.
constexpr Graph conv_stack(Index spatial, DType dtype = DType::int8, Index groups = 1) {
  QdqModel m{dtype};
  const Shape filter = Shape::filled(spatial + 2, 1).with(0, 4).with(1, 4 / groups).with(2, 2);
  const attr::Conv conv{.groups = groups, .channels_first = true};
  ValueId x = m.input(Shape::filled(spatial + 2, 3).with(0, 1).with(1, 4), 0.05, 3);
  x = m.stored(m.b.conv(x, m.weights(filter), ValueId::none, conv), 0.04, -7);
  x = m.stored(m.b.relu(m.b.pad(x, 2, 1, 0)), 0.04, -7);
  return m.finish({m.stored(m.b.conv(x, m.weights(filter), ValueId::none, conv), 0.03)});
}

/// abs(maximum(x * y, y)) > x
constexpr Graph mul_maximum_abs_greater(DType dtype = DType::int8) {
  QdqModel m{dtype};
  const ValueId x = m.input({64}, 0.047, -82);
  const ValueId y = m.input({64}, 0.064, -19);
  ValueId z = m.stored(m.b.op(Op::mul, {x, y}), 0.051);
  z = m.stored(m.b.op(Op::maximum, {z, y}), 0.059, -37);
  z = m.stored(m.b.op(Op::abs, {z}), 0.043, -82);
  return m.finish({m.b.op(Op::greater, {z, x})});
}

/// while (sum(x) < limit) x += step, with a scale of its own at every place. The limit lies far
/// outside the range of x. It and the step are captured, or else handed back by the body.
constexpr Graph loop_to_limit(DType dtype = DType::int8, bool captures = true) {
  QdqModel m{dtype};
  const Values operands{m.input({4}, 0.01, -128), m.input({1}, 0.4, -128),
                        m.input({4}, 0.006, -128)};
  const BlockId condition = m.b.block(operands, [&](Builder& in, const Values& given) {
    const ValueId sum = in.op(Op::sum, {m.stored(in, given[0], 0.097, -128)}, attr::Axes{{0}});
    const ValueId total = m.stored(in, sum, 0.41, -128);
    return Values{in.op(Op::greater, {m.stored(in, given[1], 0.43, -128), total})};
  });
  const BlockId body = m.b.block(operands, [&](Builder& in, const Values& given) {
    const ValueId x = m.stored(in, given[0], 0.101, -128);
    const ValueId step = m.stored(in, given[2], 0.0071, -128);
    const ValueId sum = m.stored(in, in.op(Op::add, {x, step}), 0.103, -128);
    if (captures) return Values{sum};
    return Values{sum, m.stored(in, given[1], 0.39, -128), step};
  });
  return m.finish({m.stored(m.b.while_loop(operands, condition, body)[0], 0.107, -128)});
}

}  // namespace armq::test
