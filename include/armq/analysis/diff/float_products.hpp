#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "armq/analysis/diff/layouts.hpp"
#include "armq/kernels/conv/reference_sums.hpp"

/// The float layers that hold nearly all of a network's work. Each first arranges its operands so
/// that every sum runs over adjacent elements. Sums are in double.
namespace armq::detail::analysis {

inline double dot(const double* a, const double* b, Index size) {
  double sums[8] = {};  // One sum would wait for each addition.
  Index i = 0;
  for (; i + 8 <= size; i += 8) {
#pragma GCC unroll 8
    for (Index lane = 0; lane < 8; ++lane) sums[lane] += a[i + lane] * b[i + lane];
  }
  double rest = 0;
  for (; i < size; ++i) rest += a[i] * b[i];
  return ((sums[0] + sums[2]) + (sums[4] + sums[6])) + ((sums[1] + sums[3]) + (sums[5] + sums[7])) +
         rest;
}

inline double bias_of(const Operands& inputs, Index channel) {
  return inputs.size() == 3 ? inputs[2]->real(channel % inputs[2]->size()) : 0;
}

/// A convolution's weights as [O, K..., I / groups].
inline Tensor filters_of(const Tensor& weights, const attr::Conv& conv, bool is_transposed) {
  const Shape shape = weights.shape();
  if (!conv.channels_first) return weights;
  if (!is_transposed) return transposed(weights, channels_to_last(shape.size()));
  Tensor grouped = weights;
  grouped.reshape(
      {conv.groups, shape[0] / conv.groups, shape[1], element_count(shape, 2, shape.size())});
  return transposed(grouped, {0, 2, 3, 1});
}

inline Tensor float_conv(const Graph& graph, NodeId node, const Operands& inputs) {
  const auto conv = graph.get<attr::Conv>(node);
  const bool is_transposed = graph.op(node) == Op::conv_transpose;
  const Type type = graph.type(graph.output(node));
  const Index last = type.shape.size() - 1;
  const Shape order =
      conv.channels_first ? channels_to_last(last + 1) : identity_permutation(last + 1);
  const Shape from = permuted(inputs[0]->shape(), order), to = permuted(type.shape, order);
  // Floats hold all codes of up to 16 bits.
  std::vector<float> data = numbers_of<float>(transposed(*inputs[0], order));
  std::vector<double> filters = numbers_of(filters_of(*inputs[1], conv, is_transposed));
  for (float& code : data) code -= static_cast<float>(conv.input_zero_point);
  for (double& code : filters) code -= conv.weight_zero_point;
  const Index depth = from[last] / conv.groups, width = to[last] / conv.groups;
  const Index filter_size = std::ssize(filters) / to[last];

  std::vector<double> biases;
  biases.reserve(static_cast<std::size_t>(to[last]));
  for (Index channel = 0; channel < to[last]; ++channel) biases.push_back(bias_of(inputs, channel));

  Tensor result(type.dtype, to);
  std::vector<std::pair<Index, Index>> taps;  // Offsets into a filter and into the data.
  std::vector<double> patch(static_cast<std::size_t>(filter_size));
  Shape position = Shape::filled(last + 1, 0);
  Index at = 0;
  do {
    taps.clear();
    reference::for_each_tap(
        conv.window, is_transposed, from, position,
        [&](Index tap, Index pixel) { taps.emplace_back(tap * depth, pixel * from[last]); });
    const double *filter = filters.data(), *bias = biases.data();
    const bool is_whole = std::ssize(taps) * depth == filter_size;
    for (const float* group = data.data(); group != data.data() + from[last]; group += depth) {
      for (const auto& [tap, pixel] : taps) std::copy_n(group + pixel, depth, patch.data() + tap);
      for (Index channel = 0; channel < width; ++channel, filter += filter_size) {
        double sum = *bias++;
        if (is_whole)
          sum += dot(patch.data(), filter, filter_size);
        else
          for (const auto& [tap, pixel] : taps) sum += dot(patch.data() + tap, filter + tap, depth);
        result.set(at++, sum);
      }
    }
  } while (advance(position, to.with(last, 1)));
  if (conv.channels_first) return transposed(result, inverse(order));
  return result;
}

/// `linear` or `matmul`.
inline Tensor float_product(const Graph& graph, NodeId node, const Operands& inputs) {
  const Type type = graph.type(graph.output(node));
  const bool is_batched = graph.op(node) == Op::matmul;
  const std::vector<double> rows = numbers_of(*inputs[0]);
  const std::vector<double> columns =
      is_batched ? numbers_of(transposed(*inputs[1], {0, 2, 1})) : numbers_of(*inputs[1]);
  const Index depth = inputs[0]->shape().back(), width = type.shape.back();

  Tensor result(type.dtype, type.shape);
  for (Index row = 0; row < std::ssize(rows) / depth; ++row) {
    const double* matrix = columns.data() + (is_batched ? row / type.shape[1] * width * depth : 0);
    for (Index column = 0; column < width; ++column)
      result.set(
          row * width + column,
          bias_of(inputs, column) + dot(rows.data() + row * depth, matrix + column * depth, depth));
  }
  return result;
}

}  // namespace armq::detail::analysis
