#pragma once

#include <cmath>

#include "armq/formats/pt2/operators/creation.hpp"
#include "armq/formats/pt2/operators/reductions.hpp"

namespace armq::detail::pt2 {

/// The transpose of a matrix. It undoes the one that decomposing a linear layer puts in.
inline ValueId transposed(Emitter& b, ValueId matrix) {
  const Graph& graph = b.graph();
  const NodeId node = graph.producer(matrix);
  if (graph.op(node) == Op::transpose && graph.get<attr::Axes>(node).axes == Shape{1, 0})
    return graph.input(node);
  return b.transpose(matrix, {1, 0});
}

inline Results matmul(Emitter& b, const Call& c) {
  const ValueId left = c.tensor(0);
  return compose::matmul(b, left, c.tensor(1));
}

inline Results outer(Emitter& b, const Call& c) {
  return b.op(Op::mul, {b.reshape(wide_operand(c, 0), {c.shape()[0], 1}), wide_operand(c, 1)});
}

inline Results linear(Emitter& b, const Call& c) {
  const ValueId data = c.data();
  const ValueId weights = c.tensor("weight");
  const ValueId bias = c.optional_tensor("bias");
  const bool is_matrix = b.rank(weights) == 2;
  if (is_matrix && b.shape(bias) == Shape{b.shape(weights)[0]})
    return b.linear(data, weights, bias);
  const ValueId sums = is_matrix ? b.linear(data, weights) : compose::matmul(b, data, weights);
  return bias == ValueId::none ? sums : b.op(Op::add, {sums, bias});
}

/// `beta * self + alpha * left @ right`
inline Results add_product(Emitter& b, const Call& c) {
  const ValueId bias = c.tensor(0);
  const ValueId left = c.tensor(1);
  const ValueId right = c.tensor(2);
  const double alpha = c.real("alpha", 1);
  const double beta = c.real("beta", 1);
  if (alpha == 1 && beta == 1 && b.rank(right) == 2 && b.shape(bias) == Shape{b.shape(right)[1]})
    return b.linear(left, transposed(b, right), bias);
  const ValueId sums = b.scaled(compose::matmul(b, left, right), alpha);
  return beta == 0 ? sums : b.op(Op::add, {sums, b.scaled(bias, beta)});
}

/// Keys or values, with each head repeated for the query heads that share it.
inline ValueId shared_heads(Emitter& b, const Call& c, Key key, const Shape& queries) {
  const ValueId data = c.tensor(key);
  if (!c.flag("enable_gqa") || queries.size() < 3 || !b.has_rank(data, 3)) return data;
  const Index axis = b.rank(data) - 3;
  return repeat_each(b, data, axis, queries[queries.size() - 3] / b.shape(data)[axis]);
}

inline ValueId with_mask(Emitter& b, ValueId scores, ValueId mask) {
  if (b.dtype(mask) != DType::boolean) return b.op(Op::add, {scores, mask});
  return b.op(Op::select, {mask, scores, b.like(scores, -math::infinity)});
}

inline Results attention(Emitter& b, const Call& c) {
  if (c.real("dropout_p", 0) > 0)
    return b.unsupported("this attention has dropout; call model.eval() before the export");
  const ValueId query = c.tensor("query");
  if (!b.has_rank(query, 2)) return {};
  const Shape queries = b.shape(query);
  const ValueId keys = shared_heads(b, c, "key", queries);
  ValueId scores =
      compose::matmul(b, query, compose::swap_axes(b, keys, b.rank(keys) - 2, b.rank(keys) - 1));
  scores = b.scaled(scores, c.real("scale", 1 / std::sqrt(static_cast<double>(queries.back()))));
  if (!b.ok()) return {};
  const Shape shape = b.shape(scores);
  const Index last = shape.size() - 1;
  if (c.flag("is_causal"))
    scores =
        with_mask(b, scores, diagonal_mask(b, Op::greater_equal, shape[last - 1], shape[last]));
  const ValueId shares = c.has("attn_mask")
                             ? masked_softmax(b, with_mask(b, scores, c.tensor("attn_mask")), last)
                             : b.op(Op::softmax, {scores}, attr::Softmax{last});
  return compose::matmul(b, shares, shared_heads(b, c, "value", queries));
}

}  // namespace armq::detail::pt2
