#pragma once

#include <algorithm>
#include <cmath>

#include "armq/analysis/diff/layouts.hpp"

/// The float layers whose elements share the work on a row, which is done once.
namespace armq::detail::analysis {

inline Tensor float_softmax(const Tensor& input, const attr::Softmax& softmax) {
  const Shape& shape = input.shape();
  const Index length = shape[softmax.axis];
  const Index stride = element_count(shape, softmax.axis + 1, shape.size());
  Tensor result(DType::float32, shape);
  for (Index row = 0, rows = input.size() / length; row < rows; ++row) {
    const Index first = row / stride * stride * length + row % stride;
    const auto scaled = [&](Index i) { return softmax.beta * input.real(first + i * stride); };
    double largest = -math::infinity, sum = 0;
    for (Index i = 0; i < length; ++i) largest = std::max(largest, scaled(i));
    if (softmax.zeros_if_masked && largest == -math::infinity) continue;
    for (Index i = 0; i < length; ++i) sum += std::exp(scaled(i) - largest);
    const double log_of_sum = std::log(sum);
    for (Index i = 0; i < length; ++i) {
      const double logarithm = scaled(i) - largest - log_of_sum;
      result.set(first + i * stride, softmax.log ? logarithm : std::exp(logarithm));
    }
  }
  return result;
}

inline Tensor float_layer_norm(const Operands& inputs, const attr::Norm& norm) {
  const Tensor &data = *inputs[0], &gain = *inputs[1], &bias = *inputs[2];
  const Index length = element_count(data.shape(), norm.axis, data.shape().size());
  const auto count = static_cast<double>(length);
  Tensor result(DType::float32, data.shape());
  for (Index first = 0, end = data.size(); first < end; first += length) {
    double mean = 0, variance = 0;
    for (Index at = first; at < first + length; ++at) mean += data.real(at) / count;
    for (Index at = first; at < first + length; ++at)
      variance += (data.real(at) - mean) * (data.real(at) - mean) / count;
    const double deviation = math::sqrt(variance + norm.epsilon);
    for (Index i = 0; i < length; ++i)
      result.set(first + i,
                 (data.real(first + i) - mean) / deviation * gain.real(i) + bias.real(i));
  }
  return result;
}

inline Tensor float_batch_norm(const Operands& inputs, const attr::Norm& norm) {
  const Shape& shape = inputs[0]->shape();
  const Index run = element_count(shape, norm.axis + 1, shape.size());
  Tensor result = *inputs[0];
  const View<float> reals = result.view<float>();
  for (Index first = 0, end = result.size(); first < end; first += run) {
    const Index c = first / run % shape[norm.axis];
    const double gain = inputs[1]->real(c), bias = inputs[2]->real(c), mean = inputs[3]->real(c);
    const double deviation = std::sqrt(inputs[4]->real(c) + norm.epsilon);
    for (Index at = first; at < first + run; ++at)
      reals[at] = math::to_float((reals[at] - mean) / deviation * gain + bias);
  }
  return result;
}

}  // namespace armq::detail::analysis
