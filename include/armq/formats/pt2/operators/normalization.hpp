#pragma once

#include <limits>

#include "armq/formats/pt2/operators/reductions.hpp"

namespace armq::detail::pt2 {

inline Shape axes_from(Index first, Index rank) {
  Shape axes;
  for (Index axis = first; axis < rank; ++axis) axes.push_back(axis);
  return axes;
}

/// `data` over the root of its mean square.
inline ValueId unit_power(Emitter& b, ValueId data, const Shape& axes, double epsilon) {
  const ValueId power = compose::reduce(b, Op::mean, squared(b, data), axes, true);
  return b.op(Op::mul, {data, b.apply(Function::rsqrt, b.with_number(Op::add, power, epsilon))});
}

inline ValueId standardized(Emitter& b, const Call& c, ValueId data, const Shape& axes) {
  return unit_power(b, centred(b, data, axes), axes, c.real("eps", 1e-5));
}

/// Applies the arguments `weight` and `bias`, where given, along axis 1.
inline ValueId channel_affine(Emitter& b, const Call& c, ValueId data) {
  const Shape shape = Shape::filled(b.rank(data), 1).with(1, b.shape(data)[1]);
  if (c.has("weight")) data = b.op(Op::mul, {data, b.reshape(c.tensor("weight"), shape)});
  if (c.has("bias")) data = b.op(Op::add, {data, b.reshape(c.tensor("bias"), shape)});
  return data;
}

inline ValueId tensor_or(Emitter& b, const Call& c, Key key, const Shape& shape, double fallback) {
  return c.has(key) ? c.tensor(key)
                    : b.tabulate(DType::float32, shape, [&](Index) { return fallback; });
}

/// `batch_norm`, and `instance_norm`, which takes its statistics from each sample alone.
template <bool AcrossBatch>
Results channel_norm(Emitter& b, const Call& c) {
  const ValueId data = c.data();
  if (!b.has_rank(data, 2)) return {};
  const Shape channels{b.shape(data)[1]};
  if (!c.flag(AcrossBatch ? "training" : "use_input_stats"))
    return b.op(Op::batch_norm,
                {data, tensor_or(b, c, "weight", channels, 1), tensor_or(b, c, "bias", channels, 0),
                 c.tensor("running_mean"), c.tensor("running_var")},
                attr::Norm{1, c.real("eps")});
  Shape axes = axes_from(2, b.rank(data));
  if (AcrossBatch) axes.insert(0, 0);
  const ValueId result = channel_affine(b, c, standardized(b, c, data, axes));
  if (c.has("running_mean"))
    b.graph().warn(concat(b.graph().name(result), ": it is in training mode and ignores its ",
                          "running statistics; call model.eval() before the export"));
  return result;
}

inline Results group_norm(Emitter& b, const Call& c) {
  const ValueId data = c.data();
  if (!b.has_rank(data, 2)) return {};
  const Shape shape = b.shape(data);
  const Index groups = c.integer(c.has("group") ? "group" : "num_groups");
  if (groups < 1 || shape[1] % groups != 0)
    return b.invalid(shape[1], " channels do not make ", groups, " groups");
  const ValueId rows =
      b.reshape(data, {shape[0], groups, element_count(shape, 1, shape.size()) / groups});
  return channel_affine(b, c, b.reshape(standardized(b, c, rows, {2}), shape));
}

inline Shape normalized_axes(Emitter& b, const Call& c, ValueId data) {
  const Index count = std::ssize(c.integers("normalized_shape"));
  return b.has_rank(data, count) ? axes_from(b.rank(data) - count, b.rank(data)) : Shape{};
}

inline Results layer_norm(Emitter& b, const Call& c) {
  const ValueId data = c.data();
  const Shape axes = normalized_axes(b, c, data);
  const Shape shape = permuted(b.shape(data), axes);
  return b.op(Op::layer_norm,
              {data, tensor_or(b, c, "weight", shape, 1), tensor_or(b, c, "bias", shape, 0)},
              attr::Norm{b.rank(data) - axes.size(), c.real("eps", 1e-5)});
}

inline Results rms_norm(Emitter& b, const Call& c) {
  const ValueId data = c.data();
  const ValueId unit = unit_power(b, data, normalized_axes(b, c, data),
                                  c.real("eps", std::numeric_limits<float>::epsilon()));
  return c.has("weight") ? b.op(Op::mul, {unit, c.tensor("weight")}) : unit;
}

/// `v` with the length `g` at each position of one axis, or as a whole if that axis is -1.
inline Results weight_norm(Emitter& b, const Call& c) {
  const ValueId direction = c.tensor("v");
  if (!b.has_rank(direction, 1)) return {};
  Shape axes = identity_permutation(b.rank(direction));
  if (c.integer("dim", 0) != -1) axes.erase(c.axis("dim", axes.size(), 0));
  const ValueId length =
      b.apply(Function::sqrt, compose::reduce(b, Op::sum, squared(b, direction), axes, true));
  return b.op(Op::mul, {direction, b.op(Op::divide, {c.tensor("g"), length})});
}

}  // namespace armq::detail::pt2
