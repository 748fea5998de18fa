#pragma once

#include <algorithm>

#include "armq/formats/pt2/call.hpp"

/// Operators that make tensors from numbers. A filled tensor stays a scalar and a tile.
namespace armq::detail::pt2 {

template <int Number>
Results all_equal_to(Emitter& b, const Call& c) {
  return b.filled(c.dtype(), c.shape(), Number);
}

/// The argument at `Position`, a number or a tensor, in the type and shape of the result.
template <int Position>
Results fill(Emitter& b, const Call& c) {
  return compose::broadcast(b, c.operand(Position, c.dtype(), c.shape().size()), c.shape());
}

inline ValueId ramp(Emitter& b, const Call& c, double start, double step) {
  return b.tabulate(c.dtype(), c.shape(),
                    [&](Index i) { return start + math::unfused(step * static_cast<double>(i)); });
}

inline Results arange(Emitter& b, const Call& c) {
  const double start = c.element("start", c.dtype(), 0);
  const double step = c.real("step", 1);
  const double last =
      start + math::unfused(step * static_cast<double>(element_count(c.shape()) - 1));
  if (c.dtype() != DType::float32 && math::abs(last) > INT32_MAX)
    return b.unsupported("it counts to ", last, ", beyond int32");
  return ramp(b, c, c.real("start", 0), step);
}

inline Results linspace(Emitter& b, const Call& c) {
  const auto gaps = static_cast<double>(std::max<Index>(element_count(c.shape()) - 1, 1));
  return ramp(b, c, c.real("start"), (c.real("end") - c.real("start")) / gaps);
}

/// `kind(row + shift, column)` for each element of a matrix.
inline ValueId diagonal_mask(Emitter& b, Op kind, Index rows, Index columns, Index shift = 0) {
  shift = std::clamp(shift, -rows, columns);
  const ValueId row = b.tabulate(DType::int32, {rows, 1}, [&](Index i) { return i + shift; });
  return b.op(kind, {row, b.iota(2, 1, columns)});
}

inline Results eye(Emitter& b, const Call& c) {
  return b.convert(diagonal_mask(b, Op::equal, c.shape()[0], c.shape()[1]), c.dtype());
}

template <bool Lower>
Results triangle(Emitter& b, const Call& c) {
  const ValueId data = c.data();
  if (!b.has_rank(data, 2)) return {};
  const Shape shape = b.shape(data);
  const ValueId below =
      diagonal_mask(b, Lower ? Op::greater_equal : Op::greater, shape[shape.size() - 2],
                    shape.back(), c.integer("diagonal", 0));
  const ValueId zero = b.like(data, 0);
  return b.op(Op::select, {below, Lower ? data : zero, Lower ? zero : data});
}

}  // namespace armq::detail::pt2
