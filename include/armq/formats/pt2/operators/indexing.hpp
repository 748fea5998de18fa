#pragma once

#include <algorithm>

#include "armq/formats/pt2/operators/movement.hpp"
#include "armq/formats/pt2/operators/spatial.hpp"

/// Operators that pick elements by their indices. Each is one `take`.
namespace armq::detail::pt2 {

inline Results embedding(Emitter& b, const Call& c) {
  const ValueId table = c.tensor("weight");
  return b.take(table, 0, c.tensor("indices"));
}

inline Results index_select(Emitter& b, const Call& c) {
  const ValueId data = c.data();
  return b.take(data, c.axis("dim", b.rank(data)), flat(b, c.tensor("index")));
}

inline Results gather(Emitter& b, const Call& c) {
  const ValueId data = c.data();
  const Index axis = c.axis("dim", b.rank(data));
  const Shape strides = dense_strides(b.shape(data));
  ValueId offsets = b.scaled(c.operand("index", DType::int32), static_cast<double>(strides[axis]));
  if (!b.has_rank(offsets, strides.size(), strides.size())) return {};
  for (Index other = 0; other < strides.size(); ++other) {
    const Index extent = b.shape(offsets)[other];
    if (other != axis && extent > 1)
      offsets = b.op(Op::add, {offsets, b.iota(strides.size(), other, extent, strides[other])});
  }
  return b.take(flat(b, data), 0, offsets);
}

/// Indices that count from the end if they are negative.
inline ValueId positions(Emitter& b, ValueId indices, Index extent) {
  if (!is_integer(b.dtype(indices))) return b.unsupported("it indexes by a mask; use torch.where");
  indices = b.widen(indices);
  const ValueId from_end = b.with_number(Op::add, indices, static_cast<double>(extent));
  return b.op(Op::select, {b.with_number(Op::greater_equal, indices, 0), indices, from_end});
}

/// `x[:, i, j]`. The indexed axes merge into one, which stays in place if they are neighbours and
/// otherwise goes first.
inline Results index(Emitter& b, const Call& c) {
  ValueId data = c.data();
  const Values lists = c.tensors("indices");
  if (!b.has_rank(data, std::ssize(lists))) return {};
  Shape axes;
  ValueId offsets = ValueId::none;
  Index axis = 0;
  for (const ValueId list : lists) {
    if (const Index extent = b.shape(data)[axis++]; list != ValueId::none) {
      const ValueId own = positions(b, list, extent);
      offsets =
          axes.empty() ? own : b.op(Op::add, {b.scaled(offsets, static_cast<double>(extent)), own});
      axes.push_back(axis - 1);
    }
  }
  if (axes.empty()) return data;
  const bool are_neighbours = axes.back() - axes[0] + 1 == axes.size();
  if (!are_neighbours) data = move_axes(b, data, axes, identity_permutation(axes.size()));
  if (!b.ok()) return {};
  const Index first = are_neighbours ? axes[0] : 0;
  Shape merged =
      b.shape(data).with(first, element_count(b.shape(data), first, first + axes.size()));
  for (Index i = 1; i < axes.size(); ++i) merged.erase(first + 1);
  return b.take(b.reshape(data, merged), first, offsets);
}

/// Replaces an axis by two: the windows along it, and the taps of each.
inline ValueId windows(Emitter& b, ValueId data, Index axis, const WindowAxis& window) {
  if (std::min({window.size, window.stride, window.dilation}) < 1)
    return b.invalid("a window's size, stride and dilation should be positive");
  const Shape shape{window.outputs(b.shape(data)[axis]), window.size};
  const ValueId sources = b.tabulate(DType::int32, shape, [&](Index i) {
    return i / window.size * window.stride + i % window.size * window.dilation;
  });
  return b.take(b.pad(data, axis, window.before, window.after), axis, sources);
}

inline Results unfold(Emitter& b, const Call& c) {
  const ValueId data = c.data();
  const Index axis = c.axis("dimension", b.rank(data));
  const ValueId taps = windows(b, data, axis, {c.integer("size"), c.integer("step")});
  return b.ok() ? move_axes(b, taps, {axis + 1}, {b.rank(data)}) : taps;
}

inline Results im2col(Emitter& b, const Call& c) {
  const Shape size = c.per_axis("kernel_size", 2, 0);
  const Window window = conv_window(b, c, {1, 1, size[0], size[1]}, false);
  return batched(b, c, 2, [&](ValueId data) {
    data = windows(b, windows(b, data, 3, window[1]), 2, window[0]);
    data = b.transpose(data, {0, 1, 3, 5, 2, 4});
    const Shape shape = b.shape(data);
    return b.reshape(data, {shape[0], element_count(shape, 1, 4), element_count(shape, 4, 6)});
  });
}

}  // namespace armq::detail::pt2
