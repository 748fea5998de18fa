#pragma once

#include <limits>

#include "armq/formats/pt2/operators/elementwise.hpp"
#include "armq/formats/pt2/operators/movement.hpp"

namespace armq::detail::pt2 {

/// No axes given means all of them.
inline Shape reduced_axes(const Call& c, Index rank) {
  const Shape axes = c.axes("dim", rank);
  return axes.empty() ? identity_permutation(rank) : axes;
}

inline ValueId reduced(Emitter& b, const Call& c, Op kind, ValueId data) {
  return compose::reduce(b, kind, data, reduced_axes(c, b.rank(data)), c.flag("keepdim"));
}

template <Op Kind>
Results reduce(Emitter& b, const Call& c) {
  const bool is_logical = Kind == Op::reduce_any || Kind == Op::reduce_all;
  const ValueId data = c.operand(0, is_logical ? DType::boolean : Emitter::wide(c.dtype()));
  const Op kind = Kind == Op::sum && b.dtype(data) == DType::int32 ? Op::reduce_sum : Kind;
  return b.convert(reduced(b, c, kind, data), c.dtype());
}

/// The first position of the maximum, or of the minimum.
inline ValueId arg_extreme(Emitter& b, const Call& c, Op kind, const Shape& shape) {
  ValueId data = b.widen(c.has("dim") ? c.data() : flat(b, c.data()));
  const attr::Axis axis{c.axis("dim", b.rank(data), 0)};
  if (b.dtype(data) == DType::int32)  // TOSA's argmax takes no int32.
    data = b.cast(b.op(Op::equal, {data, b.op(kind, {data}, axis)}), DType::int8);
  else if (kind == Op::reduce_min)
    data = b.op(Op::negate, {data});
  return b.reshape(b.op(Op::argmax, {data}, axis), shape);
}

template <Op Kind>
Results arg_reduce(Emitter& b, const Call& c) {
  return arg_extreme(b, c, Kind, c.shape());
}

/// `max` and `min`: of two tensors, of all elements, or along an axis and with the positions.
template <Op Kind, Op OfTwo>
Results extreme(Emitter& b, const Call& c) {
  if (c.has("other")) return binary<OfTwo>(b, c);
  Results results = reduce<Kind>(b, c);
  if (c.has("dim")) results.values.push_back(arg_extreme(b, c, Kind, c.shape()));
  return results;
}

inline ValueId squared(Emitter& b, ValueId data) { return b.op(Op::mul, {data, data}); }

inline ValueId centred(Emitter& b, ValueId data, const Shape& axes) {
  return b.op(Op::sub, {data, compose::reduce(b, Op::mean, data, axes, true)});
}

/// `var` and `std`, and with the mean as a second result `var_mean` and `std_mean`.
template <bool Root>
Results variance(Emitter& b, const Call& c) {
  const ValueId data = c.data();
  const Shape axes = reduced_axes(c, b.rank(data));
  const auto count = static_cast<double>(element_count(permuted(b.shape(data), axes)));
  const double freedom = count - c.real("correction", c.flag("unbiased", true) ? 1 : 0);
  const ValueId sum = reduced(b, c, Op::sum, squared(b, centred(b, data, axes)));
  const ValueId spread = b.scaled(sum, freedom > 0 ? 1 / freedom : math::infinity);
  Results results = Root ? b.apply(Function::sqrt, spread) : spread;
  if (c.results().size() > 1) results.values.push_back(reduced(b, c, Op::mean, data));
  return results;
}

inline Results vector_norm(Emitter& b, const Call& c) {
  const ValueId data = c.operand(0, DType::float32);
  const double order = c.real(c.has("p") ? "p" : "ord", 2);
  if (order == 2) return b.apply(Function::sqrt, reduced(b, c, Op::sum, squared(b, data)));
  if (order == 0)
    return reduced(b, c, Op::sum, b.convert(b.convert(data, DType::boolean), DType::float32));
  const ValueId size = b.op(Op::abs, {data});
  if (order == 1) return reduced(b, c, Op::sum, size);
  if (!math::is_finite(order))
    return reduced(b, c, order > 0 ? Op::reduce_max : Op::reduce_min, size);
  return b.apply(Function::power, reduced(b, c, Op::sum, b.apply(Function::power, size, order)),
                 1 / order);
}

inline Results logsumexp(Emitter& b, const Call& c) {
  constexpr double largest = std::numeric_limits<float>::max();
  const ValueId data = c.operand(0, DType::float32);
  const ValueId top =
      b.clamp(compose::reduce(b, Op::reduce_max, data, reduced_axes(c, b.rank(data)), true),
              -largest, largest);
  const ValueId sum = reduced(b, c, Op::sum, b.apply(Function::exp, b.op(Op::sub, {data, top})));
  return b.op(Op::add, {b.apply(Function::log, sum), b.reshape(top, b.shape(sum))});
}

/// Each step adds the sums so far, shifted by twice the distance of the step before.
inline Results cumsum(Emitter& b, const Call& c) {
  ValueId data = wide_operand(c, 0);
  const Index axis = c.axis("dim", b.rank(data));
  const Index extent = b.shape(data)[axis];
  for (Index shift = 1; shift < extent; shift *= 2)
    data = b.op(Op::add, {data, b.pad(b.slice(data, axis, 0, extent - shift), axis, shift, 0)});
  return b.convert(data, c.dtype());
}

template <bool Log>
Results softmax(Emitter& b, const Call& c) {
  const ValueId data = c.operand(0, DType::float32);
  return b.op(Op::softmax, {data}, attr::Softmax{.axis = c.axis("dim", b.rank(data)), .log = Log});
}

/// A softmax that gives zeros where a mask has left nothing but -infinity.
inline ValueId masked_softmax(Emitter& b, ValueId data, Index axis) {
  const ValueId shares = b.op(Op::softmax, {data}, attr::Softmax{axis});
  if (b.graph().is_made_by(data, Op::dequantize)) return shares;  // Codes are finite.
  const ValueId top = b.op(Op::reduce_max, {data}, attr::Axis{axis});
  return b.op(Op::select,
              {b.with_number(Op::equal, top, -math::infinity), b.like(data, 0), shares});
}

inline Results safe_softmax(Emitter& b, const Call& c) {
  const ValueId data = c.data();
  return masked_softmax(b, data, c.axis("dim", b.rank(data)));
}

}  // namespace armq::detail::pt2
