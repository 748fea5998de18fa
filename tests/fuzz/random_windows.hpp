#pragma once

// Random layers with windows or sums of products. Each takes a value and gives one.

#include <algorithm>
#include <cmath>

#include "tests/fuzz/random_block.hpp"

namespace armq::fuzz {

inline constexpr Index most_macs = 400'000;

inline Index any_channels(Dice& dice) {
  return dice.among<Index>({dice.between(1, 5), dice.between(1, 40), 8, 16, 32});
}

/// A sum of two tensors of codes, as ExecuTorch and as LiteRT lower it.
inline ValueId residual_add(RandomBlock& r, ValueId x) {
  x = r.codes(x);
  const DType dtype = r.graph.dtype(x);
  const double lift = dtype == DType::int8 ? 0x1p20 : 0x1p12;
  const auto widen = [&](ValueId codes) {
    if (!r.dice.one_in(3)) return r.rescale(codes, DType::int32, lift);
    const FixedPoint power = FixedPoint::nearest(lift);
    const ValueId lifted =
        r.b.op(Op::rescale,
               {codes, r.b.scalar(DType::int32, power.multiplier, 1),
                r.b.scalar(DType::int8, power.shift, 1)},
               attr::Rescale{.to = DType::int32, .input_zero_point = r.zero_point(dtype)});
    return r.rescale(lifted, DType::int32, 0.5);
  };
  ValueId ours = widen(x), theirs = widen(r.like(dtype, r.graph.shape(x)));
  if (r.dice.one_in(2)) std::swap(ours, theirs);
  return r.rescale(r.share(r.b.op(Op::add, {ours, theirs})), dtype, 0.5 / lift);
}

/// What a convolution's kernel may do in registers. Floats stay whole numbers, and so exact.
inline ValueId conv_tail(RandomBlock& r, ValueId sums, DType dtype, Index terms) {
  ValueId x = sums;
  if (dtype == DType::float32) {
    if (r.dice.one_in(2)) x = r.clamp(x);
    if (r.dice.one_in(2)) x = r.b.op(Op::add, {x, r.like(dtype, r.graph.shape(x))});
    return r.b.cast(r.dice.one_in(2) ? r.clamp(x) : x, DType::int32);
  }
  if (dtype == DType::int8 && r.dice.one_in(10)) return x;
  if (r.dice.one_in(6)) dtype = r.dice.among({DType::int8, DType::int16, DType::int32});
  x = r.rescale(r.share(x), dtype, 1 / (100 * std::sqrt(static_cast<double>(terms))));
  if (dtype == DType::int32) return x;
  while (r.dice.one_in(3)) x = r.clamp(x);
  if (r.dice.one_in(3)) x = residual_add(r, x);
  if (r.dice.one_in(3)) x = r.clamp(x);
  return r.dice.one_in(4) ? r.table(x) : x;
}

inline WindowAxis any_axis(Dice& dice, Index inputs, bool transposed) {
  WindowAxis axis{dice.among<Index>({1, 2, 3, 3, 4, 5, 7}), dice.among<Index>({1, 1, 1, 2, 2, 3}),
                  dice.among<Index>({1, 1, 1, 1, 2, 3})};
  for (Index* side : {&axis.before, &axis.after})
    *side = transposed ? dice.between(-axis.reach(), 2) : dice.below(axis.reach() + 1);
  if (!transposed && dice.one_in(12)) {  // Nearly all of what the windows span is padding.
    const auto factor = dice.among<Index>({10, 1000, 70'000, 1 << 19});
    for (Index* span : {&axis.stride, &axis.before, &axis.after}) *span *= factor;
    if (dice.one_in(2)) axis.dilation *= factor;
  }
  const Index room = transposed ? axis.transposed_outputs(inputs) - 1
                                : inputs + axis.before + axis.after - axis.reach();
  axis.after += std::max<Index>(-room, 0);
  return axis;
}

/// Half of all windows are those that have kernels of their own.
inline Window any_window(Dice& dice, const Shape& data, bool transposed) {
  const Index style = transposed ? 5 : dice.below(6);
  Window window;
  for (Index axis = 1; axis < data.size() - 1; ++axis) {
    if (style < 2)
      window.push_back({3, style == 0 ? 1 : dice.between(1, 2), 1, 1, 1});
    else
      window.push_back(style == 2 ? WindowAxis{} : any_axis(dice, data[axis], transposed));
  }
  return window;
}

/// Pads or cuts an axis, which the planner takes into the window.
inline ValueId with_margin(RandomBlock& r, ValueId x, std::int32_t zero_point) {
  const Index axis = r.dice.between(1, r.graph.rank(x) - 2), extent = r.graph.shape(x)[axis];
  if (r.dice.one_in(2)) return r.b.pad(x, axis, r.dice.below(3), r.dice.below(3), zero_point);
  const Index start = r.dice.below(extent);
  return r.b.slice(x, axis, start, r.dice.between(1, extent - start));
}

inline ValueId convolution(RandomBlock& r, ValueId x) {
  x = r.with_rank(x, r.dice.among<Index>({3, 4, 4, 4, 4, 5}));
  x = r.dice.one_in(6) ? r.convert(x, DType::float32) : r.codes(x);
  const DType dtype = r.graph.dtype(x);
  const std::int32_t zero_point = r.zero_point(dtype);
  while (r.dice.one_in(5)) x = with_margin(r, x, zero_point);

  const Shape data = r.graph.shape(x);
  const bool transposed = r.dice.one_in(5);
  Index groups = r.dice.among<Index>({1, 1, data.back(), r.dice.between(1, data.back())});
  while (data.back() % groups != 0) --groups;
  const Index each = groups == 1 ? r.dice.among({data.back(), any_channels(r.dice)})
                                 : r.dice.among<Index>({1, 1, 1, 2, 3, 8});
  attr::Conv conv{any_window(r.dice, data, transposed), groups, false, zero_point};
  Shape filter{groups * each};
  Index pixels = data[0];
  for (const WindowAxis& axis : conv.window) {
    const Index inputs = data[filter.size()];
    pixels *= transposed ? axis.transposed_outputs(inputs) : axis.outputs(inputs);
    filter.push_back(axis.size);
  }
  filter.push_back(data.back() / groups);
  if (pixels * filter[0] > r.most_elements || pixels * element_count(filter) > most_macs ||
      element_count(filter) > 4 * r.most_elements)
    return dtype == DType::float32 ? r.b.cast(x, DType::int8) : x;

  DType kind = dtype == DType::float32 ? dtype : DType::int8;
  if (dtype == DType::int8 && r.dice.one_in(8)) kind = DType::int4;
  if (r.dice.one_in(5)) conv.weight_zero_point = r.zero_point(kind);
  const ValueId weights = r.dice.one_in(6) ? r.fresh(kind, filter) : r.constant(kind, filter);
  const DType sums = detail::rules::accumulator(dtype);
  const ValueId bias = r.dice.one_in(8) ? r.fresh(sums, {filter[0]})
                                        : r.b.constant(r.dice.tensor(sums, {filter[0]}, -999, 999));
  const Op op = transposed ? Op::conv_transpose : Op::conv;
  return conv_tail(r, r.b.conv(x, weights, bias, conv, op), dtype,
                   element_count(filter) / filter[0]);
}

inline ValueId pool(RandomBlock& r, ValueId x) {
  x = r.codes(r.with_rank(x, r.dice.among<Index>({4, 4, 5})));
  const Shape data = r.graph.shape(x);
  const bool averages = r.dice.one_in(2), is_global = r.dice.one_in(4);
  attr::Pool with;
  for (Index i = 1; i < data.size() - 1; ++i) {
    WindowAxis axis{is_global ? data[i] : r.dice.between(1, 4), r.dice.between(1, 3)};
    if (!averages && !is_global && data[i] > 1 && r.dice.one_in(4)) axis.dilation = 2;
    if (!is_global) axis.before = r.dice.below(axis.reach());
    const Index lacking = axis.reach() - data[i] - axis.before;
    if (!is_global) axis.after = std::max(r.dice.below(axis.reach()), lacking);
    with.window.push_back(axis);
  }
  if (averages) {
    with.input_zero_point = r.zero_point(r.graph.dtype(x));
    with.output_zero_point = r.zero_point(r.graph.dtype(x));
  }
  return r.b.op(averages ? Op::avg_pool : Op::max_pool, {x}, with);
}

inline ValueId matrix_product(RandomBlock& r, ValueId x) {
  x = r.codes(r.with_rank(x, 3));
  const auto [dtype, left, codes] = r.graph.type(x);
  const Index columns = any_channels(r.dice);
  if (left[0] * std::max(left[1], left[2]) * columns > r.most_elements) return x;
  const ValueId sums = r.b.op(Op::matmul, {x, r.like(dtype, {left[0], left[2], columns})},
                              attr::ZeroPoints{r.zero_point(dtype), r.zero_point(dtype)});
  return conv_tail(r, sums, dtype, left[2]);
}

inline ValueId resize(RandomBlock& r, ValueId x) {
  x = r.codes(r.with_rank(x, 4));
  const auto [dtype, data, codes] = r.graph.type(x);
  if (element_count(data) > r.most_elements / 6) return x;
  const auto along = [&](Index inputs) {
    const Index n = r.dice.among<Index>({1, 2, 4, 6, 2048, r.dice.between(1, 2048)});
    attr::ResizeAxis axis{n, r.dice.between(n / 3 + 1, 2 * n), r.dice.between(-n, 0)};
    axis.border = -(((inputs - 1) * n - axis.offset) % axis.denominator);
    return axis;
  };
  const attr::Resize with{r.dice.one_in(2), along(data[1]), along(data[2])};
  const ValueId y = r.b.op(Op::resize, {x}, with);
  if (!with.bilinear) return y;
  return r.rescale(y, dtype, 1 / static_cast<double>(with.y.numerator * with.x.numerator));
}

}  // namespace armq::fuzz
