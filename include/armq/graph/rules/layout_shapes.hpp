#pragma once

#include <algorithm>

#include "armq/graph/rules/call.hpp"

/// Operators that move data or resample it.
namespace armq::detail::rules {

/// Whether `items` has a number from `least` to the largest extent for each axis of `data`.
constexpr bool is_per_axis(const Shape& items, const Shape& data, Index least) {
  for (const Index item : items)
    if (item < least || item > limits::tensor_elements) return false;
  return items.size() == data.size();
}

constexpr Error not_per_axis(const char* what, const Shape& items, const Shape& data, Index least) {
  return invalid(what, " must be a number from ", least, " to ", limits::tensor_elements,
                 " for each axis of ", data, ", not ", items);
}

constexpr Error needs_an_axis() { return invalid("the input must have rank 1 or more, not 0"); }

constexpr Result<Shape> concat_shape(const Call& call) {
  const Index axis = call.get<attr::Axis>().axis;
  const Shape first = call.shape(0);
  if (!has_axis(first, axis)) return no_axis(first, axis);
  Shape result = first;
  for (Index i = 1; i < call.inputs.size(); ++i) {
    const Shape part = call.shape(i);
    if (part.size() != first.size() || part.with(axis, first[axis]) != first)
      return invalid("the inputs ", first, " and ", part, " may differ only on axis ", axis);
    result[axis] += part[axis];
  }
  return result;
}

constexpr Result<Shape> pad_shape(const Call& call) {
  const auto pad = call.get<attr::Pad>();
  Shape shape = call.shape(0);
  if (shape.empty()) return needs_an_axis();
  if (!is_per_axis(pad.before, shape, 0)) return not_per_axis("padding", pad.before, shape, 0);
  if (!is_per_axis(pad.after, shape, 0)) return not_per_axis("padding", pad.after, shape, 0);
  for (Index axis = 0; axis < shape.size(); ++axis)
    shape[axis] += pad.before[axis] + pad.after[axis];
  return shape;
}

constexpr Result<Shape> reshape_shape(const Call& call) {
  const Shape from = call.shape(0), to = call.get<attr::Extents>().extents;
  if (!has_at_most(to, limits::tensor_elements) || element_count(to) != element_count(from))
    return invalid("the new shape ", to, " must have the ", element_count(from), " elements of ",
                   from);
  return to;
}

constexpr Result<Shape> tile_shape(const Call& call) {
  const Shape multiples = call.get<attr::Extents>().extents;
  Shape shape = call.shape(0);
  if (shape.empty()) return needs_an_axis();
  if (!is_per_axis(multiples, shape, 1)) return not_per_axis("the multiples", multiples, shape, 1);
  for (Index axis = 0; axis < shape.size(); ++axis) shape[axis] *= multiples[axis];
  return shape;
}

constexpr Result<Shape> slice_shape(const Call& call) {
  const auto slice = call.get<attr::Slice>();
  const Shape data = call.shape(0);
  const bool steps = !slice.step.empty();
  if (data.empty()) return needs_an_axis();
  if (!is_per_axis(slice.start, data, 0)) return not_per_axis("the start", slice.start, data, 0);
  if (!is_per_axis(slice.size, data, 1)) return not_per_axis("the size", slice.size, data, 1);
  if (steps && !is_per_axis(slice.step, data, 1))
    return not_per_axis("the step", slice.step, data, 1);
  for (Index axis = 0; axis < data.size(); ++axis) {
    const Index last = slice.start[axis] + (slice.size[axis] - 1) * (steps ? slice.step[axis] : 1);
    if (last >= data[axis])
      return invalid("a slice of size ", slice.size, " from ", slice.start, " leaves the input ",
                     data, " on axis ", axis);
  }
  return slice.size;
}

constexpr Result<Shape> transpose_shape(const Call& call) {
  const Shape data = call.shape(0), permutation = call.get<attr::Axes>().axes;
  if (data.empty()) return needs_an_axis();
  unsigned seen = 0;
  for (const Index axis : permutation)
    if (has_axis(data, axis)) seen |= 1U << axis;
  if (permutation.size() != data.size() || seen + 1 != 1U << data.size())
    return invalid(permutation, " is no permutation of the axes of ", data);
  return permuted(data, permutation);
}

/// Of `gather`, and of `scatter`, whose updates have the shape that `gather` would give.
constexpr Result<Shape> gather_shape(const Call& call) {
  const Shape values = call.shape(0), indices = call.shape(1);
  if (values.size() != 3) return wrong_rank("the values", values, 3);
  if (indices.size() != 2) return wrong_rank("the indices", indices, 2);
  if (indices[0] != values[0])
    return wrong_shape("the indices", indices, indices.with(0, values[0]));
  const Shape rows = values.with(1, indices[1]);
  if (call.op == Op::gather) return rows;
  if (call.shape(2) != rows) return wrong_shape("the updates", call.shape(2), rows);
  return values;
}

constexpr Result<Shape> take_shape(const Call& call) {
  Index axis = call.get<attr::Axis>().axis;
  Shape shape = call.shape(0);
  const Shape indices = call.shape(1);
  if (!has_axis(shape, axis)) return no_axis(shape, axis);
  if (shape.size() - 1 + indices.size() > max_rank)
    return Error(Errc::limit, "indices of shape ", indices, " into ", shape, " give a rank above ",
                 max_rank);
  shape.erase(axis);
  for (const Index extent : indices) shape.insert(axis++, extent);
  return shape;
}

constexpr Result<Index> resized_extent(const attr::ResizeAxis& axis, Index inputs) {
  constexpr Index largest = 16383;
  const auto [n, d, offset, border] = axis;
  if (!within(n, 1, 2048)) return invalid("the scale's numerator must be 1 to 2048, not ", n);
  if (!within(d, 1, 16 * n - 1))
    return invalid("the scale's denominator must be 1 to ", 16 * n - 1, ", not ", d);
  if (!within(offset, -n, 16 * n - 1))
    return invalid("the offset must be ", -n, " to ", 16 * n - 1, ", not ", offset);
  if (!within(border, -16 * n, n - 1))
    return invalid("the border must be ", -16 * n, " to ", n - 1, ", not ", border);
  const Index span = (inputs - 1) * n - offset + border;
  if (span < 0 || span % d != 0)
    return invalid("(input - 1) * numerator - offset + border is ", span,
                   ", which must be a whole number of times the denominator ", d);
  const Index outputs = span / d + 1;
  if (std::max(inputs, outputs) > largest)
    return invalid("image sizes must be at most ", largest, ", not ", inputs, " and ", outputs);
  return outputs;
}

constexpr Result<Shape> resize_shape(const Call& call) {
  const auto resize = call.get<attr::Resize>();
  const Shape data = call.shape(0);
  if (data.size() != 4) return wrong_rank("the input", data, 4);
  ARMQ_LET(height, resized_extent(resize.y, data[1]));
  ARMQ_LET(width, resized_extent(resize.x, data[2]));
  return Shape{data[0], height, width, data[3]};
}

constexpr Result<Shape> interpolate_shape(const Call& call) {
  const auto interpolate = call.get<attr::Interpolate>();
  const Shape& sizes = interpolate.sizes;
  Shape shape = call.shape(0);
  if (!within(sizes.size(), 1, 3) || shape.size() != sizes.size() + 2)
    return invalid("the sizes ", sizes, " do not name the one to three spatial axes of ", shape);
  if (!interpolate.scales.empty() && interpolate.scales.size() != sizes.size())
    return invalid(interpolate.scales.size(), " scales do not suit the sizes ", sizes);
  for (const double scale : interpolate.scales)
    if (!math::is_finite(scale) || scale <= 0)
      return invalid("a scale must be positive and finite, not ", scale);
  Index axis = interpolate.channels_first ? 2 : 1;
  for (const Index size : sizes) shape[axis++] = size;
  return shape;
}

}  // namespace armq::detail::rules
