#pragma once

// Random lowered graphs that are deep and tall, as those are that run in bands.

#include "tests/fuzz/random_graph.hpp"

namespace armq::fuzz {

/// Two paths from one tensor, with any windows on the one, and at times a projection on the other.
inline ValueId residual_block(RandomBlock& r, ValueId x) {
  if (r.graph.rank(x) < 3 || r.graph.rank(x) > 5) return x;
  x = r.codes(x);
  const DType dtype = r.graph.dtype(x);
  const auto conv = [&](ValueId from, Index size, Index stride, Index channels) {
    attr::Conv with{.input_zero_point = r.zero_point(dtype)};
    Shape filter{channels};
    for (Index axis = 2; axis < r.graph.rank(from); ++axis) {
      const Index dilation = r.dice.among<Index>({1, 1, 2, 5}), padding = (size - 1) * dilation;
      const Index before = r.dice.below(padding + 1);
      with.window.push_back({size, stride, dilation, before, padding - before});
      filter.push_back(size);
    }
    filter.push_back(r.graph.shape(from).back());
    const ValueId bias = r.b.constant(Tensor(detail::rules::accumulator(dtype), {channels}));
    return r.rescale(r.b.conv(from, r.constant(DType::int8, filter), bias, with), dtype, 0.002);
  };
  const Index stride = r.dice.among<Index>({1, 1, 2}), channels = r.graph.shape(x).back();
  if (channels > 8 || element_count(r.graph.shape(x)) > r.most_elements / 2) return x;
  const ValueId y = conv(conv(x, 3, stride, 2 * channels), 2, 1, channels);
  if (stride != 1) x = conv(x, 1, stride, channels);
  if (r.dice.one_in(4)) return r.b.concat({x, y}, r.graph.rank(x) - 1);
  const auto widen = [&](ValueId codes) { return r.rescale(codes, DType::int32, 256); };
  return r.rescale(r.b.op(Op::add, {widen(x), widen(y)}), dtype, 0.002);
}

/// Of floats, whose sums show any change of order.
inline ValueId float_summary(RandomBlock& r, ValueId x) {
  x = r.convert(r.with_rank(x, 4), DType::float32);
  x = r.b.op(Op::mul, {x, r.b.scalar(DType::float32, 0.1, 4)});
  const Shape shape = r.graph.shape(x);
  if (r.dice.one_in(2))
    return r.b.op(r.dice.among({Op::reduce_sum, Op::reduce_max}), {x}, attr::Axis{1});
  const Window window{{shape[1]}, {r.dice.one_in(2) ? shape[2] : 1}};
  return r.b.op(r.dice.among({Op::avg_pool, Op::max_pool}), {x}, attr::Pool{.window = window});
}

inline Graph random_chain(Dice& dice) {
  static constexpr ValueId (*layers[])(RandomBlock&, ValueId) = {
      residual_block, residual_block, convolution, convolution, pool,     pool,
      resize,         activation,     arithmetic,  movement,    movement, reduction};
  Graph graph;
  Builder b(graph);
  const Shape shape =
      dice.among<Shape>({{1, dice.between(8, 300), 2},
                         {dice.among<Index>({1, 1, 1, 3}), dice.between(6, 30), 5, 4},
                         {1, dice.between(4, 12), 4, 3, 2}});
  RandomBlock r(b, dice, {b.input("x", dice.among({DType::int8, DType::int16}), shape)});
  ValueId x = r.any();
  for (Index count = dice.between(2, 6); count > 0; --count)
    if (element_count(graph.shape(x)) <= r.most_elements)
      r.keep(x = layers[dice.below(std::ssize(layers))](r, x));
  if (dice.one_in(3)) x = float_summary(r, x);
  b.set_outputs({x});
  return graph;
}

}  // namespace armq::fuzz
