#pragma once

#include <algorithm>
#include <utility>

#include "armq/formats/pt2/call.hpp"

namespace armq::detail::pt2 {

/// An argument in the type that the result is computed in.
inline ValueId wide_operand(const Call& c, Key key) {
  return c.operand(key, Emitter::wide(c.dtype()), c.shape().size());
}

inline std::pair<ValueId, ValueId> wide_operands(const Call& c) {
  return {wide_operand(c, 0), wide_operand(c, 1)};
}

// Functions of one argument

template <Function F>
Results function(Emitter& b, const Call& c) {
  return b.convert(b.apply(F, c.data()), c.dtype());
}

template <Op Kind>
Results unary(Emitter& b, const Call& c) {
  return b.convert(b.op(Kind, {wide_operand(c, 0)}), c.dtype());
}

template <Function F>
Results rounding(Emitter& b, const Call& c) {
  if (c.integer("decimals", 0) != 0)
    return b.unsupported("armq rounds to whole numbers only; scale the tensor first");
  return c.is_float(0) ? b.apply(F, c.data()) : c.data();
}

inline Results trunc(Emitter& b, const Call& c) {
  return c.is_float(0) ? b.truncate(c.data()) : c.data();
}

inline Results gelu(Emitter& b, const Call& c) {
  return b.apply(c.text("approximate") == "tanh" ? Function::gelu_tanh : Function::gelu, c.data());
}

inline Results elu(Emitter& b, const Call& c) {
  const double alpha = c.real("alpha", 1);
  const double scale = c.real("scale", 1);
  const double input_scale = c.real("input_scale", 1);
  if (input_scale == 1) return b.apply(Function::elu, c.data(), alpha, scale);
  if (!(input_scale > 0))
    return b.unsupported("input_scale is ", input_scale, " and should be positive");
  return b.apply(Function::elu, b.scaled(c.data(), input_scale), alpha * input_scale,
                 scale / input_scale);
}

inline Results selu(Emitter& b, const Call& c) {
  return b.apply(Function::elu, c.data(), 1.6732632423543772, 1.0507009873554805);
}
inline Results celu(Emitter& b, const Call& c) {
  return b.apply(Function::celu, c.data(), c.real("alpha", 1));
}
inline Results hardsigmoid(Emitter& b, const Call& c) {
  return b.apply(Function::hardsigmoid, c.data(), 1.0 / 6, 0.5);
}
inline Results leaky_relu(Emitter& b, const Call& c) {
  return b.apply(Function::leaky_relu, c.data(), c.real("negative_slope", 0.01));
}
inline Results softplus(Emitter& b, const Call& c) {
  return b.apply(Function::softplus, c.data(), c.real("beta", 1), c.real("threshold", 20));
}

/// log(sigmoid(x)) is a softplus with a slope of -1.
inline Results log_sigmoid(Emitter& b, const Call& c) {
  return b.apply(Function::softplus, c.data(), -1, 20);
}

inline Results prelu(Emitter& b, const Call& c) {
  const ValueId data = c.data();
  const ValueId slopes = c.tensor("weight");
  Shape shape = Shape::filled(b.rank(data), 1);
  if (shape.size() > 1) shape[1] = element_count(b.shape(slopes));
  return b.op(Op::prelu, {data, b.reshape(slopes, shape)});
}

inline Results glu(Emitter& b, const Call& c) {
  const ValueId data = c.data();
  const Index axis = c.axis("dim", b.rank(data), -1);
  const Index half = b.shape(data)[axis] / 2;
  return b.op(Op::mul, {b.slice(data, axis, 0, half),
                        b.apply(Function::sigmoid, b.slice(data, axis, half, half))});
}

inline Results threshold(Emitter& b, const Call& c) {
  const ValueId data = c.data();
  const ValueId is_low = b.op(Op::greater_equal, {b.like(data, c.real("threshold")), data});
  return b.op(Op::select, {is_low, b.like(data, c.real("value")), data});
}

// Clamps

/// With `low` above `high` everything becomes `high`, as in PyTorch.
inline ValueId clamp_to(Emitter& b, const Call& c, double low, double high) {
  ValueId data = wide_operand(c, 0);
  if (c.dtype() == DType::float32)
    return b.clamp(data, math::to_float(std::min(low, high)), math::to_float(high));
  if (low > INT32_MIN) data = b.with_number(Op::maximum, data, low);
  if (high < INT32_MAX) data = b.with_number(Op::minimum, data, high);
  return b.convert(data, c.dtype());
}

inline Results relu(Emitter& b, const Call& c) { return clamp_to(b, c, 0, math::infinity); }
inline Results relu6(Emitter& b, const Call& c) { return clamp_to(b, c, 0, 6); }
inline Results hardtanh(Emitter& b, const Call& c) {
  return clamp_to(b, c, c.real("min_val", -1), c.real("max_val", 1));
}

inline Results clamp(Emitter& b, const Call& c) {
  if (!c.is_tensor("min") && !c.is_tensor("max"))
    return clamp_to(b, c, c.real("min", -math::infinity), c.real("max", math::infinity));
  ValueId data = wide_operand(c, 0);
  if (c.has("min")) data = b.op(Op::maximum, {data, wide_operand(c, "min")});
  if (c.has("max")) data = b.op(Op::minimum, {data, wide_operand(c, "max")});
  return b.convert(data, c.dtype());
}

// Arithmetic

/// `first Kind alpha * second`, with the arguments at these positions.
template <Op Kind, int First = 0, int Second = 1>
Results binary(Emitter& b, const Call& c) {
  const ValueId first = wide_operand(c, First);
  const double alpha = c.real("alpha", 1);
  const ValueId second = alpha == 1 || c.is_tensor(Second)
                             ? b.scaled(wide_operand(c, Second), alpha)
                             : b.like(first, alpha * c.real(Second));
  return b.convert(b.op(Kind, {first, second}), c.dtype());
}

inline Results square(Emitter& b, const Call& c) {
  const ValueId data = wide_operand(c, 0);
  return b.convert(b.op(Op::mul, {data, data}), c.dtype());
}

inline Results power(Emitter& b, const Call& c) {
  if (c.dtype() == DType::float32 && !c.is_tensor(1))
    return b.apply(Function::power, c.data(), c.real(1));
  if (c.dtype() != DType::float32) {
    if (!c.is_tensor(1) && c.real(1) == 2) return square(b, c);
    return b.unsupported("armq has no powers of integers but the square; convert to float first");
  }
  const auto [base, exponent] = wide_operands(c);
  return b.op(Op::pow, {base, exponent});
}

/// The quotient as a whole number, rounded down or towards zero.
inline ValueId whole_quotient(Emitter& b, ValueId x, ValueId y, bool down) {
  if (b.dtype(x) == DType::float32) {
    const ValueId ratio = b.op(Op::divide, {x, y});
    return down ? b.apply(Function::floor, ratio) : b.truncate(ratio);
  }
  const ValueId quotient = b.op(Op::intdiv, {x, y});
  if (!down) return quotient;
  const ValueId product = b.op(Op::mul, {quotient, y});
  const ValueId is_high =
      b.op(Op::select, {b.with_number(Op::greater, y, 0), b.op(Op::greater, {product, x}),
                        b.op(Op::greater, {x, product})});
  return b.op(Op::sub, {quotient, b.convert(is_high, DType::int32)});
}

inline Results divide(Emitter& b, const Call& c) {
  const auto [x, y] = wide_operands(c);
  if (!c.has("rounding_mode")) return b.op(Op::divide, {x, y});
  return b.convert(whole_quotient(b, x, y, c.text("rounding_mode") == "floor"), c.dtype());
}

inline Results floor_divide(Emitter& b, const Call& c) {
  const auto [x, y] = wide_operands(c);
  return b.convert(whole_quotient(b, x, y, true), c.dtype());
}

/// `remainder` has the divisor's sign, and `fmod` the dividend's.
template <bool Down>
Results remainder(Emitter& b, const Call& c) {
  if (Down && c.dtype() == DType::float32 && !c.is_tensor(1))
    return b.apply(Function::remainder, c.data(), c.real(1));
  const auto [x, y] = wide_operands(c);
  return b.convert(b.op(Op::sub, {x, b.op(Op::mul, {whole_quotient(b, x, y, Down), y})}),
                   c.dtype());
}

/// `addcmul` and `addcdiv`.
template <Op Kind>
Results add_combined(Emitter& b, const Call& c) {
  const ValueId term = b.op(Kind, {wide_operand(c, 1), wide_operand(c, 2)});
  return b.convert(b.op(Op::add, {wide_operand(c, 0), b.scaled(term, c.real("value", 1))}),
                   c.dtype());
}

inline Results lerp(Emitter& b, const Call& c) {
  const auto [start, end] = wide_operands(c);
  return b.op(Op::add, {start, b.op(Op::mul, {b.op(Op::sub, {end, start}), wide_operand(c, 2)})});
}

// Comparisons and logic

template <Op Kind, int First = 0, int Second = 1>
Results compare(Emitter& b, const Call& c) {
  const DType type = c.is_float(0) || c.is_float(1) ? DType::float32 : DType::int32;
  const Index rank = c.shape().size();
  return b.convert(b.op(Kind, {c.operand(First, type, rank), c.operand(Second, type, rank)}),
                   c.dtype());
}

inline Results not_equal(Emitter& b, const Call& c) {
  const ValueId equal = b.convert(compare<Op::equal>(b, c).values[0], DType::boolean);
  return b.convert(b.op(Op::logical_not, {equal}), c.dtype());
}

inline Results is_nan(Emitter& b, const Call& c) {
  const ValueId data = b.widen(c.data());
  return b.op(Op::logical_not, {b.op(Op::equal, {data, data})});
}

inline Results is_infinite(Emitter& b, const Call& c) {
  return b.with_number(Op::equal, b.op(Op::abs, {c.operand(0, DType::float32)}), math::infinity);
}

template <Op Kind>
Results logical(Emitter& b, const Call& c) {
  Values operands{c.operand(0, DType::boolean)};
  if (Kind != Op::logical_not) operands.push_back(c.operand(1, DType::boolean));
  return b.convert(b.op(Kind, operands), c.dtype());
}

template <Op OnIntegers, Op OnBooleans>
Results bitwise(Emitter& b, const Call& c) {
  if (c.dtype() == DType::boolean) return logical<OnBooleans>(b, c);
  return OnIntegers == Op::bitwise_not ? unary<OnIntegers>(b, c) : binary<OnIntegers>(b, c);
}

/// `where` and `masked_fill`, whose arguments differ in order.
template <int Condition, int Then, int Otherwise>
Results choose(Emitter& b, const Call& c) {
  const Index rank = c.shape().size();
  return b.op(Op::select, {c.operand(Condition, DType::boolean), c.operand(Then, c.dtype(), rank),
                           c.operand(Otherwise, c.dtype(), rank)});
}

}  // namespace armq::detail::pt2
