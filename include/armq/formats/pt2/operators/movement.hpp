#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <vector>

#include "armq/formats/pt2/call.hpp"

/// Operators that rearrange elements. Where an argument only says what shape the result has, they
/// take that shape from the file.
namespace armq::detail::pt2 {

inline Results identity(Emitter&, const Call& c) { return c.data(); }
inline Results convert(Emitter& b, const Call& c) { return b.convert(c.data(), c.dtype()); }
inline Results reshape(Emitter& b, const Call& c) { return b.reshape(c.data(), c.shape()); }
inline Results expand(Emitter& b, const Call& c) {
  return compose::broadcast(b, c.data(), c.shape());
}

inline Results dropout(Emitter& b, const Call& c) {
  if (c.flag("train", true) && c.real("p") > 0)
    return b.unsupported("this dropout is in training mode; call model.eval() before the export, ",
                         "or move_exported_model_to_eval after training with quantization");
  return c.data();
}

/// Decompositions use it to restate the strides of axes of 1.
inline Results as_strided(Emitter& b, const Call& c) {
  const Scope::Binding* input = c.binding(0);
  const Meta& result = c.results().front();
  if (input != nullptr && (!input->meta.lies_like(result) || input->meta.offset != result.offset))
    return b.unsupported("as_strided moves elements here; use slices, permute or unfold");
  return c.data();
}

// Transposes

inline Results permute(Emitter& b, const Call& c) {
  const ValueId data = c.data();
  return b.transpose(data, c.axes("dims", b.rank(data)));
}

inline Results transpose(Emitter& b, const Call& c) {
  const ValueId data = c.data();
  const Index rank = b.rank(data);
  return rank < 2 ? data : compose::swap_axes(b, data, c.axis(1, rank, -2), c.axis(2, rank, -1));
}

inline Results reverse_axes(Emitter& b, const Call& c) {
  Shape order = identity_permutation(c.shape().size());
  std::ranges::reverse(order);
  return b.transpose(c.data(), order);
}

/// Puts each axis of `from` at its place in `to`. The others keep their order.
inline ValueId move_axes(Emitter& b, ValueId data, const Shape& from, const Shape& to) {
  if (from.size() != to.size()) return b.invalid("cannot move the axes ", from, " to ", to);
  Shape order = Shape::filled(b.rank(data), -1);
  for (Index i = 0; i < from.size(); ++i) order[to[i]] = from[i];
  Index next = 0;
  for (Index& axis : order) {
    while (std::ranges::count(from, next) != 0) ++next;
    if (axis < 0) axis = next++;
  }
  return b.transpose(data, order);
}

inline Results movedim(Emitter& b, const Call& c) {
  const ValueId data = c.data();
  return move_axes(b, data, c.axes("source", b.rank(data)), c.axes("destination", b.rank(data)));
}

/// Both shuffles, which go between [..., C * r * r, H, W] and [..., C, H * r, W * r].
template <bool ToSpace>
Results pixel_shuffle(Emitter& b, const Call& c) {
  const ValueId data = c.data();
  const Shape deep = ToSpace ? b.shape(data) : c.shape();
  const Index r = c.integer(1);
  if (deep.size() < 3 || r < 1) return b.invalid("cannot shuffle the pixels of ", deep, " by ", r);
  const Index height = deep.size() - 2;
  const Shape parts{element_count(deep, 0, height) / (r * r), r, r, deep[height], deep.back()};
  const Shape order{0, 3, 1, 4, 2};
  const ValueId split = b.reshape(data, ToSpace ? parts : permuted(parts, order));
  return b.reshape(b.transpose(split, ToSpace ? order : inverse(order)), c.shape());
}

inline Results channel_shuffle(Emitter& b, const Call& c) {
  const ValueId data = c.data();
  if (!b.has_rank(data, 2, max_rank - 1)) return {};
  Shape parts = b.shape(data);
  parts.insert(1, std::max<Index>(c.integer("groups"), 1));
  parts[2] /= parts[1];
  return b.reshape(compose::swap_axes(b, b.reshape(data, parts), 1, 2), b.shape(data));
}

inline Results flip(Emitter& b, const Call& c) {
  ValueId data = c.data();
  for (const Index axis : c.axes("dims", b.rank(data)))
    data = b.op(Op::reverse, {data}, attr::Axis{axis});
  return data;
}

// Slices

/// A position that counts from the end if it is negative.
inline Index position(Index given, Index extent) { return given < 0 ? given + extent : given; }

inline Index slice_bound(const Call& c, Key key, Index extent, Index fallback) {
  return std::clamp<Index>(position(c.integer(key, fallback), extent), 0, extent);
}

inline Results slice(Emitter& b, const Call& c) {
  const ValueId data = c.data();
  const Index axis = c.axis("dim", b.rank(data), 0);
  const Index extent = b.shape(data)[axis];
  const Index start = slice_bound(c, "start", extent, 0);
  const Index step = c.integer("step", 1);
  if (step < 1) return b.invalid("the step is ", step);
  return b.slice(data, axis, start, ceil_div(slice_bound(c, "end", extent, extent) - start, step),
                 step);
}

inline Results narrow(Emitter& b, const Call& c) {
  const ValueId data = c.data();
  const Index axis = c.axis("dim", b.rank(data));
  return b.slice(data, axis, position(c.integer("start"), b.shape(data)[axis]),
                 c.integer("length"));
}

/// One position of an axis, without that axis.
inline ValueId select_at(Emitter& b, ValueId data, Index axis, Index at) {
  if (!b.has_axis(data, axis)) return ValueId::none;
  Shape shape = b.shape(data);
  const ValueId part = b.slice(data, axis, position(at, shape[axis]), 1);
  shape.erase(axis);
  return b.reshape(part, shape);
}

inline Results select(Emitter& b, const Call& c) {
  const ValueId data = c.data();
  return select_at(b, data, c.axis("dim", b.rank(data)), c.integer("index"));
}

inline Results unbind(Emitter& b, const Call& c) {
  const ValueId data = c.data();
  const Index axis = c.axis("dim", b.rank(data), 0);
  if (b.shape(data)[axis] != std::ssize(c.results()))
    return b.invalid("cannot unbind ", b.shape(data), " into ", c.results().size());
  Values parts;
  for (Index at = 0; at < b.shape(data)[axis]; ++at) parts.push_back(select_at(b, data, axis, at));
  return parts;
}

inline Results split(Emitter& b, const Call& c) {
  const ValueId data = c.data();
  const Index axis = c.axis("dim", b.rank(data), 0);
  Values parts;
  Index start = 0;
  for (const Meta& part : c.results()) {
    parts.push_back(part.is_empty() ? ValueId::none : b.slice(data, axis, start, part.shape[axis]));
    start += part.shape[axis];
  }
  if (start != b.shape(data)[axis])
    return b.invalid("the parts take ", start, " of axis ", axis, " of ", b.shape(data));
  return parts;
}

inline Results slice_scatter(Emitter& b, const Call& c) {
  const ValueId data = c.data();
  const Index axis = c.axis("dim", b.rank(data), 0);
  const Index start = slice_bound(c, "start", b.shape(data)[axis], 0);
  return b.overwrite(data, c.operand("src", c.dtype()), axis, start, c.integer("step", 1));
}

inline Results select_scatter(Emitter& b, const Call& c) {
  const ValueId data = c.data();
  const Index axis = c.axis("dim", b.rank(data));
  const ValueId part = b.reshape(c.operand("src", c.dtype()), b.shape(data).with(axis, 1));
  return b.overwrite(data, part, axis, position(c.integer("index"), b.shape(data)[axis]));
}

// Joining and repeating

template <bool NewAxis>
Results join(Emitter& b, const Call& c) {
  const Index axis = c.axis("dim", c.shape().size(), 0);
  Values parts = c.tensors(0, true);
  std::erase(parts, ValueId::none);
  for (ValueId& part : parts) {
    part = b.convert(part, c.dtype());
    if (NewAxis) part = b.reshape(part, c.shape().with(axis, 1));
  }
  return b.concat(parts, axis);
}

inline Results repeat(Emitter& b, const Call& c) {
  const ValueId data = c.data();
  Shape shape = b.shape(data);
  Shape multiples = c.shape();
  if (!b.has_rank(data, 0, multiples.size())) return {};
  while (shape.size() < multiples.size()) shape.insert(0, 1);
  for (Index axis = 0; axis < shape.size(); ++axis) multiples[axis] /= shape[axis];
  const ValueId raised = b.reshape(data, shape);
  return shape == c.shape() ? raised : b.op(Op::tile, {raised}, attr::Extents{multiples});
}

/// Each position of an axis, `count` times in a row.
inline ValueId repeat_each(Emitter& b, ValueId data, Index axis, Index count) {
  if (!b.has_axis(data, axis)) return ValueId::none;
  const Shape shape = b.shape(data);
  const Shape parts{element_count(shape, 0, axis + 1), 1,
                    element_count(shape, axis + 1, shape.size())};
  return b.reshape(compose::broadcast(b, b.reshape(data, parts), parts.with(1, count)),
                   shape.with(axis, shape[axis] * count));
}

inline ValueId flat(Emitter& b, ValueId data) {
  return b.reshape(data, {element_count(b.shape(data))});
}

inline Results repeat_interleave(Emitter& b, const Call& c) {
  const ValueId data = c.has("dim") ? c.data() : flat(b, c.data());
  return repeat_each(b, data, c.axis("dim", b.rank(data), 0), c.integer("repeats"));
}

inline Results roll(Emitter& b, const Call& c) {
  Shape axes = c.axes("dims", c.shape().size());
  ValueId data = axes.empty() ? flat(b, c.data()) : c.data();
  if (axes.empty()) axes.push_back(0);
  const Shape shifts = c.per_axis("shifts", axes.size(), 0);
  for (Index i = 0; i < axes.size() && b.has_axis(data, axes[i]); ++i) {
    const Index extent = b.shape(data)[axes[i]];
    const Index shift = position(shifts[i] % extent, extent);
    if (shift == 0) continue;
    data = b.concat(
        {b.slice(data, axes[i], extent - shift, shift), b.slice(data, axes[i], 0, extent - shift)},
        axes[i]);
  }
  return b.reshape(data, c.shape());
}

/// `meshgrid` and `broadcast_tensors` have a result for each tensor of a list.
template <bool IsGrid>
Results broadcast_each(Emitter& b, const Call& c) {
  Values parts = c.tensors(0);
  const Shape shape = c.shape();
  if (IsGrid && std::ssize(parts) != shape.size())
    return b.invalid(parts.size(), " tensors make no grid of shape ", shape);
  Index axis = 0;
  for (ValueId& part : parts) {
    if (IsGrid) {
      const Index own =
          c.text("indexing") == "xy" && axis < 2 && shape.size() > 1 ? 1 - axis : axis;
      part = b.reshape(part, Shape::filled(shape.size(), 1).with(own, shape[own]));
    }
    part = compose::broadcast(b, part, shape);
    ++axis;
  }
  return parts;
}

// Padding

/// The amounts come in pairs, last axis first. Negative ones crop.
inline ValueId pad_with(Emitter& b, const Call& c, std::optional<compose::Border> border) {
  ValueId data = c.data();
  const std::vector<Index> amounts = c.integers(1);
  const Shape none = Shape::filled(b.rank(data), 0);
  if (amounts.size() % 2 != 0 || std::ssize(amounts) > 2 * none.size())
    return b.invalid("cannot pad ", b.shape(data), " by ", amounts.size(), " amounts");
  attr::Pad grow{none, none, c.element("value", c.dtype(), 0)};
  attr::Pad crop{none, none};
  for (std::size_t i = 0; i < amounts.size(); ++i) {
    attr::Pad& change = amounts[i] < 0 ? crop : grow;
    (i % 2 == 0 ? change.before : change.after)[none.size() - 1 - static_cast<Index>(i / 2)] =
        std::max(amounts[i], -amounts[i]);
  }
  const auto apply_crop = [&] {
    for (Index axis = 0; axis < none.size(); ++axis)
      data = b.slice(data, axis, crop.before[axis],
                     b.shape(data)[axis] - crop.before[axis] - crop.after[axis]);
  };
  if (border == compose::Border::wrap) apply_crop();  // Only this mode wraps what is left.
  if (!border && (grow.before != none || grow.after != none)) data = b.op(Op::pad, {data}, grow);
  for (Index axis = 0; border && axis < none.size(); ++axis)
    data = compose::pad_with_data(b, data, axis, grow.before[axis], grow.after[axis], *border);
  if (border != compose::Border::wrap) apply_crop();
  return data;
}

template <compose::Border Kind>
Results pad_border(Emitter& b, const Call& c) {
  return pad_with(b, c, Kind);
}

inline Results pad(Emitter& b, const Call& c) {
  const std::string_view mode = c.text("mode", "constant");
  if (mode == "constant") return pad_with(b, c, {});
  if (mode == "reflect") return pad_with(b, c, compose::Border::reflect);
  if (mode == "replicate") return pad_with(b, c, compose::Border::replicate);
  if (mode == "circular") return pad_with(b, c, compose::Border::wrap);
  return b.invalid("the mode is '", mode, "'");
}

}  // namespace armq::detail::pt2
