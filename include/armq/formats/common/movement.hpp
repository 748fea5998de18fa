#pragma once

#include <algorithm>

#include "armq/core/lean/algorithm.hpp"
#include "armq/formats/common/layer.hpp"
#include "armq/graph/compose.hpp"

/// Data movement that .tflite and ONNX describe alike.
namespace armq::detail::reading {

/// One extent may be -1, for all that is left.
inline ValueId reshape(Layer& l, ValueId data, Shape shape) {
  const Index count = element_count(l.graph.shape(data));
  const Index open = std::find(shape.begin(), shape.end(), -1) - shape.begin();
  if (open < shape.size() && has_at_most(shape.with(open, 1), count))
    shape[open] = count / element_count(shape.with(open, 1));
  if (!has_at_most(shape, count) || element_count(shape) != count)
    return l.invalid("cannot reshape ", l.graph.shape(data), " to ", shape);
  return l.b.reshape(data, shape);
}

/// No axes stand for all that have extent 1.
inline ValueId squeeze(Layer& l, ValueId data, const Integers& given) {
  const Shape shape = l.graph.shape(data);
  const Shape axes = l.axes(given, shape.size());
  Shape kept;
  for (Index axis = 0; axis < shape.size(); ++axis)
    if (axes.empty() ? shape[axis] != 1 : !contains(axes, axis)) kept.push_back(shape[axis]);
  return reshape(l, data, kept);
}

/// The axes are those of the result.
inline ValueId unsqueeze(Layer& l, ValueId data, const Integers& given) {
  const Shape shape = l.graph.shape(data);
  const Index rank = shape.size() + std::ssize(given);
  const Shape axes = l.axes(given, rank);
  if (axes.size() != std::ssize(given)) return l.invalid("an axis is given twice");
  Shape raised;
  for (Index axis = 0, from = 0; axis < rank && l.ok(); ++axis)
    l.append(raised, contains(axes, axis) ? 1 : shape[from++]);
  return l.b.reshape(data, raised);
}

inline ValueId transpose(Layer& l, ValueId data, const Integers& given) {
  Shape permutation;
  for (const Index axis : given) l.append(permutation, l.axis(axis, l.graph.rank(data)));
  return l.b.transpose(data, permutation);
}

/// The inputs that have elements, joined.
inline ValueId concatenate(Layer& l, Index axis) {
  Values parts;
  for (Index i = 0; i < l.input_count(); ++i)
    if (!l.has(i) || l.has_elements(i)) parts.push_back(l.input(i));
  if (parts.empty()) return l.operand(0).value;
  return l.b.concat(parts, l.axis(axis, l.graph.rank(parts[0])));
}

inline Values split(Layer& l, ValueId data, Index axis, const Integers& sizes) {
  const Index extent = l.graph.shape(data)[axis];
  Values parts;
  Index start = 0;
  if (std::ssize(sizes) != l.output_count)
    return {l.invalid(sizes.size(), " parts for ", l.output_count, " outputs")};
  for (const Index size : sizes) {
    parts.push_back(l.b.slice(data, axis, start, size));
    start += size;
  }
  if (start != extent) l.invalid("the parts add up to ", start, ", but the axis has ", extent);
  return parts;
}

/// Positions along one axis.
struct Progression {
  Index start = 0;
  Index size = 0;
  Index step = 1;

  /// As `[start:stop:step]` in Python. The step is not zero.
  static Progression within(Index extent, Index start, Index stop, Index step) {
    const Index least = step > 0 ? 0 : -1;
    const auto place = [&](Index at) {
      return std::clamp(at < 0 ? at + extent : at, least, extent + least);
    };
    const Index distance = (place(stop) - place(start)) * (step > 0 ? 1 : -1);
    return {place(start), ceil_div(std::max<Index>(distance, 0), std::abs(step)), step};
  }
};

using Progressions = InlineVector<Progression, max_rank>;

inline Progressions whole(const Shape& shape) {
  Progressions all;
  for (const Index extent : shape) all.push_back({0, extent, 1});
  return all;
}

inline ValueId slice(Layer& l, ValueId data, const Progressions& along) {
  attr::Slice forward;
  for (const auto& [start, size, step] : along) {
    forward.start.push_back(step > 0 ? start : start + (size - 1) * step);
    forward.size.push_back(size);
    forward.step.push_back(size > 1 ? std::abs(step) : 1);
  }
  if (!l.ok()) return ValueId::none;
  if (contains(forward.size, 0)) return l.b.constant(Tensor(l.graph.dtype(data), forward.size));
  if (forward.step == Shape::filled(along.size(), 1)) forward.step = {};
  if (forward != attr::Slice{Shape::filled(along.size(), 0), l.graph.shape(data)})
    data = l.b.op(Op::slice, {data}, forward);
  for (Index axis = 0; axis < along.size(); ++axis)
    if (along[axis].step < 0 && along[axis].size > 1)
      data = l.b.op(Op::reverse, {data}, attr::Axis{axis});
  return data;
}

/// Cuts off what negative amounts stand for, and sets those to zero.
inline ValueId crop(Layer& l, ValueId data, attr::Pad& amounts) {
  Progressions kept = whole(l.graph.shape(data));
  for (Index axis = 0; axis < kept.size(); ++axis) {
    kept[axis].start = std::max<Index>(-amounts.before[axis], 0);
    kept[axis].size -= kept[axis].start + std::max<Index>(-amounts.after[axis], 0);
    if (kept[axis].size < 1) return l.invalid("nothing is left of axis ", axis);
    amounts.before[axis] = std::max<Index>(amounts.before[axis], 0);
    amounts.after[axis] = std::max<Index>(amounts.after[axis], 0);
  }
  return slice(l, data, kept);
}

inline ValueId pad(Layer& l, ValueId data, attr::Pad amounts) {
  data = crop(l, data, amounts);
  const Shape none = Shape::filled(amounts.before.size(), 0);
  return amounts.before == none && amounts.after == none ? data : l.b.op(Op::pad, {data}, amounts);
}

inline ValueId pad(Layer& l, ValueId data, attr::Pad amounts, compose::Border border) {
  data = crop(l, data, amounts);
  for (Index axis = 0; axis < amounts.before.size(); ++axis)
    data =
        compose::pad_with_data(l.b, data, axis, amounts.before[axis], amounts.after[axis], border);
  return data;
}

/// A negative index counts from the end.
inline ValueId take(Layer& l, ValueId data, ValueId indices, Index given_axis) {
  const Shape shape = l.graph.shape(data);
  const Index axis = l.axis(given_axis, shape.size());
  const Index extent = shape[axis];
  if (!is_integer(l.graph.dtype(indices))) return l.invalid("the indices must be integers");
  if (!l.graph.is_constant(indices)) {
    indices = l.b.cast(indices, DType::int32);
    const ValueId negative = l.b.op(Op::greater, {l.like(indices, 0), indices});
    const ValueId wrapped =
        l.b.op(Op::add, {indices, l.like(indices, static_cast<double>(extent))});
    return l.b.op(Op::take, {data, l.b.op(Op::select, {negative, wrapped, indices})},
                  attr::Axis{axis});
  }
  Tensor positions(DType::int32, l.graph.shape(indices));
  if (!l.translation.spend(l.b, std::ssize(positions.bytes()))) return ValueId::none;
  for (Index at = 0; at < positions.size(); ++at) {
    const Index index = l.graph.constant(indices).integer(at);
    if (index < -extent || index >= extent)
      return l.invalid("the index ", index, " is outside an axis of ", extent);
    positions.set(at, index < 0 ? index + extent : index);
  }
  if (!positions.shape().empty())
    return l.b.op(Op::take, {data, l.b.constant(std::move(positions))}, attr::Axis{axis});
  return squeeze(l, l.b.slice(data, axis, positions.integer(0), 1), {axis});
}

/// Views `data` as `parts`, permutes those, and views the result as `shape`.
inline ValueId shuffle(Layer& l, ValueId data, const Shape& parts, const Shape& permutation,
                       const Shape& shape) {
  return l.b.reshape(l.b.transpose(l.b.reshape(data, parts), permutation), shape);
}

/// The side of the squares that move between space and depth.
inline Index block_size(Layer& l, Index given) {
  if (l.rank(0) != 4) l.invalid("the input must have rank 4, found ", l.shape(0));
  if (given >= 1 && given <= limits::window) return given;
  l.invalid("the block size is ", given);
  return 1;
}

/// `data` repeated, or given leading axes, until it and `shape` agree as in NumPy.
inline ValueId expand(Layer& l, ValueId data, Shape shape) {
  const Shape from = l.graph.shape(data);
  while (shape.size() < from.size()) shape.insert(0, 1);
  for (Index axis = 0, lead = shape.size() - from.size(); axis < from.size(); ++axis)
    if (shape[lead + axis] == 1) shape[lead + axis] = from[axis];
  return compose::broadcast(l.b, data, shape);
}

/// The numbers from input 0 up to input 1, in steps of input 2.
inline ValueId range(Layer& l) {
  const double start = l.scalar_input(0);
  const double step = l.scalar_input(2);
  const double count = math::ceil(math::over(l.scalar_input(1) - start, step));
  if (!math::is_finite(count)) return l.invalid("the range does not end");
  const Index size = math::saturate(count, 0, limits::tensor_elements);
  if (!l.translation.spend(l.b, 4 * size)) return ValueId::none;
  Tensor numbers(l.graph.dtype(l.operand(0).value), {size});
  for (Index at = 0; at < size; ++at)
    numbers.set(at, start + math::unfused(static_cast<double>(at) * step));
  return l.b.constant(std::move(numbers));
}

}  // namespace armq::detail::reading
