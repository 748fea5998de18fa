#pragma once

// Random lowered graphs, valid by construction, whose results are all integers.

#include <algorithm>
#include <iterator>
#include <utility>

#include "tests/fuzz/random_windows.hpp"

namespace armq::fuzz {

inline void add_layers(RandomBlock& r, Index count);

inline ValueId activation(RandomBlock& r, ValueId x) {
  x = r.codes(x);
  const DType dtype = r.graph.dtype(x);
  switch (r.dice.below(5)) {
    case 0: return r.clamp(x);
    case 1: return r.table(x);
    case 2: return r.rescale(x, dtype, 1);
    case 3: return r.convert(x, r.dice.among({DType::int8, DType::int16, DType::int32}));
    default:
      return r.b.op(Op::negate, {x}, attr::ZeroPoints{r.zero_point(dtype), r.zero_point(dtype)});
  }
}

inline ValueId bitwise(RandomBlock& r, ValueId x) {
  if (r.graph.dtype(x) == DType::boolean)
    return r.b.op(r.dice.among({Op::logical_and, Op::logical_or, Op::logical_xor}),
                  {r.b.op(Op::logical_not, {x}), r.partner(x, DType::boolean)});
  const DType dtype = r.graph.dtype(x);
  if (r.dice.one_in(6)) return r.b.op(Op::bitwise_not, {x});
  if (r.dice.one_in(2))
    return r.b.op(r.dice.among({Op::bitwise_and, Op::bitwise_or, Op::bitwise_xor, Op::mul}),
                  {x, r.partner(x, dtype)});
  const Shape shape = r.dice.one_in(2) ? r.graph.shape(x) : Shape::filled(r.graph.rank(x), 1);
  const ValueId count = r.b.constant(r.dice.tensor(dtype, shape, -1, 8 * size_of(dtype)));
  if (r.dice.one_in(2))
    return r.b.op(Op::arithmetic_right_shift, {x, count}, attr::Shift{.round = r.dice.one_in(2)});
  return r.b.op(r.dice.among({Op::logical_left_shift, Op::logical_right_shift}), {x, count});
}

/// Widens, computes in int32, and mostly narrows again.
inline ValueId arithmetic(RandomBlock& r, ValueId x) {
  const auto widen = [&](ValueId value) {
    return r.rescale(value, DType::int32, r.dice.among({1.0, 1.0, 300.0}));
  };
  const ValueId codes = r.codes(x);
  const DType dtype = r.graph.dtype(codes);
  x = widen(codes);
  for (Index steps = r.dice.among<Index>({1, 1, 2, 3, 12}); steps > 0; --steps) {
    ValueId y = r.dice.one_in(4) ? r.partner(x, DType::int32) : widen(r.partner(x, dtype));
    if (r.dice.one_in(2)) std::swap(x, y);
    const Op op = r.dice.among({Op::add, Op::add, Op::sub, Op::mul, Op::mul, Op::maximum,
                                Op::minimum, Op::intdiv, Op::select});
    if (op == Op::mul) {
      const auto bits = static_cast<std::int32_t>(r.dice.among<Index>({0, 7, r.dice.below(64)}));
      x = r.b.op(op, {x, y}, attr::Shift{bits});
    } else if (op == Op::select) {
      const Op comparison = r.dice.among({Op::equal, Op::greater, Op::greater_equal});
      x = r.b.op(op, {r.share(r.b.op(comparison, {x, y})), y, x});
    } else {
      x = r.b.op(op, {x, y});
    }
    if (r.dice.one_in(6)) x = r.b.op(r.dice.among({Op::abs, Op::clz, Op::negate}), {r.share(x)});
  }
  return r.dice.one_in(5) ? x : r.rescale(r.share(x), dtype, r.dice.among({1.0, 0.01, 1e-4}));
}

inline Shape any_permutation(Dice& dice, Index rank) {
  Shape order;
  for (Index axis = 0; axis < rank; ++axis) order.insert(dice.below(axis + 1), axis);
  return order;
}

/// A layer left in float, of operators that round alike everywhere.
inline ValueId float_island(RandomBlock& r, ValueId x) {
  const auto any_steps = [&](DType dtype) {
    Quantization steps = Quantization::of(dtype, static_cast<double>(r.dice.between(1, 99)) / 50);
    steps.zero_point = r.zero_point(DType::int8);
    return steps;
  };
  x = r.codes(x);
  const DType dtype = r.graph.dtype(x);
  x = r.b.dequantize(x, any_steps(dtype));
  while (r.dice.one_in(2))
    x = r.b.op(r.dice.among({Op::add, Op::sub, Op::mul, Op::maximum}),
               {x, r.partner(x, DType::float32)});
  if (r.dice.one_in(2)) x = r.b.transpose(x, any_permutation(r.dice, r.graph.rank(x)));
  return r.b.quantize(x, dtype, any_steps(dtype));
}

inline ValueId movement(RandomBlock& r, ValueId x) {
  x = r.with_rank(x, r.dice.one_in(4) ? r.dice.between(1, 6) : std::max<Index>(r.graph.rank(x), 1));
  const auto [dtype, shape, codes] = r.graph.type(x);
  const Index axis = r.dice.below(shape.size()), extent = shape[axis];
  const bool may_grow = element_count(shape) <= r.most_elements / 3;
  switch (r.dice.below(may_grow ? 8 : 5)) {
    case 0: return r.b.transpose(x, any_permutation(r.dice, shape.size()));
    case 1: return r.b.op(Op::reverse, {x}, attr::Axis{axis});
    case 2: return r.b.op(Op::identity, {x});
    case 3: return r.b.reshape(x, detail::permuted(shape, any_permutation(r.dice, shape.size())));
    case 4: {
      const Index start = r.dice.below(extent), step = r.dice.among<Index>({1, 1, 2, 3});
      return r.b.slice(x, axis, start, r.dice.between(1, (extent - start - 1) / step + 1), step);
    }
    case 5: return r.b.pad(x, axis, r.dice.below(3), r.dice.below(3), r.dice.one_in(2) ? 1 : 0);
    case 6: {
      const Shape multiples = Shape::filled(shape.size(), 1).with(axis, r.dice.between(1, 3));
      return r.b.op(Op::tile, {x}, attr::Extents{multiples});
    }
    default: {
      Values parts{r.like(dtype, shape.with(axis, r.dice.between(1, extent))), x};
      if (r.dice.one_in(2)) parts.push_back(r.like(dtype, shape));
      return r.b.concat(parts, axis);
    }
  }
}

/// Indices may repeat, or lie outside.
inline ValueId indexing(RandomBlock& r, ValueId x) {
  x = r.with_rank(x, 3);
  const auto [dtype, shape, codes] = r.graph.type(x);
  const Index count = r.dice.between(1, shape[1]);
  const ValueId indices =
      r.b.constant(r.dice.tensor(DType::int32, {shape[0], count}, -1, shape[1]));
  if (r.dice.one_in(2)) return r.b.op(Op::gather, {x, indices});
  return r.b.op(Op::scatter, {x, indices, r.like(dtype, shape.with(1, count))});
}

inline ValueId reduction(RandomBlock& r, ValueId x) {
  x = r.with_rank(x, std::max<Index>(r.graph.rank(x), 1));
  const auto along = [&](Op op, ValueId data) {
    return r.share(r.b.op(op, {data}, attr::Axis{r.dice.below(r.graph.rank(data))}));
  };
  if (r.graph.dtype(x) == DType::boolean)
    return along(r.dice.among({Op::reduce_all, Op::reduce_any}), x);
  if (r.dice.one_in(3)) return along(r.dice.among({Op::reduce_max, Op::reduce_min}), x);
  if (r.dice.one_in(4)) return along(Op::argmax, r.codes(x));
  ValueId sums = along(Op::reduce_sum, r.rescale(x, DType::int32, 1));
  while (r.dice.one_in(2)) sums = along(Op::reduce_sum, sums);
  // As a softmax does, it at times goes back to the whole tensor.
  if (r.dice.one_in(2)) sums = r.b.op(Op::sub, {r.convert(x, DType::int32), sums});
  return r.rescale(sums, DType::int8, 0.05);
}

/// Some layers on `inputs`, and then a value of the type of each: perhaps another input.
inline Values inner_layers(Builder& b, Dice& dice, const Values& inputs) {
  RandomBlock r(b, dice, inputs);
  add_layers(r, dice.below(3));
  Values outputs;
  for (const ValueId input : inputs)
    outputs.push_back(r.like(r.graph.dtype(input), r.graph.shape(input)));
  return outputs;
}

inline Values loop(RandomBlock& r, Values operands) {
  const auto trips = static_cast<double>(r.dice.below(4));
  operands.push_back(r.b.scalar(DType::int32, 0));
  const BlockId condition = r.b.block(operands, [&](Builder& b, const Values& inputs) {
    return Values{b.op(Op::greater, {b.scalar(DType::int32, trips), inputs.back()})};
  });
  const BlockId body = r.b.block(operands, [&](Builder& b, const Values& inputs) {
    Values outputs = inner_layers(b, r.dice, {inputs.begin(), inputs.end() - 1});
    outputs.push_back(b.op(Op::add, {inputs.back(), b.scalar(DType::int32, 1)}));
    return outputs;
  });
  return r.b.while_loop(operands, condition, body);
}

inline Values branch(RandomBlock& r, const Values& operands) {
  const auto side = [&](Builder& b, const Values& inputs) {
    return inner_layers(b, r.dice, inputs);
  };
  const BlockId then = r.b.block(operands, side), otherwise = r.b.block(operands, side);
  return r.b.cond_if(r.fresh(DType::boolean, {}), operands, then, otherwise);
}

inline ValueId control_flow(RandomBlock& r, ValueId x) {
  constexpr BlockId last_block{6};
  if (r.b.block() > last_block) return x;
  const Values operands{x, r.dice.one_in(2) ? r.any() : r.like(r.graph.dtype(x), r.graph.shape(x))};
  const Values results = r.dice.one_in(3) ? branch(r, operands) : loop(r, operands);
  r.keep(results[1]);
  return results[0];
}

inline void add_layers(RandomBlock& r, Index count) {
  static constexpr ValueId (*layers[])(RandomBlock&, ValueId) = {
      convolution, convolution, convolution, convolution,  convolution, pool,        matrix_product,
      resize,      activation,  activation,  residual_add, arithmetic,  arithmetic,  bitwise,
      movement,    movement,    indexing,    float_island, reduction,   control_flow};
  for (; count > 0; --count) {
    const ValueId x = r.any();
    if (element_count(r.graph.shape(x)) <= r.most_elements)
      r.keep(layers[r.dice.below(std::ssize(layers))](r, x));
  }
}

inline Graph random_graph(Dice& dice) {
  Graph graph;
  Builder b(graph);
  const Index layers = dice.between(1, 8);
  Shape shape{dice.among<Index>({1, 1, 1, 2}), dice.between(1, 14), dice.between(1, 14),
              any_channels(dice)};
  if (dice.one_in(4)) shape.insert(1, dice.between(1, 5));
  if (dice.one_in(8)) shape.back() = dice.between(1, 300);
  while (element_count(shape) > RandomBlock::most_elements) {
    Index& longest = *std::max_element(shape.begin(), shape.end() - 1);
    longest = (longest + 1) / 2;
  }
  const DType dtype = dice.among({DType::int8, DType::int8, DType::int16});
  RandomBlock r(b, dice, {b.input("x", dtype, shape)});
  add_layers(r, layers);
  b.set_outputs(r.results());
  return graph;
}

}  // namespace armq::fuzz
