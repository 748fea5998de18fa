#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "armq/analysis/diff/layouts.hpp"

/// Plain loops for the nodes that surround every layer. `evaluate` gives the same values, but finds
/// each element's operands, attributes and part of a concat anew.
namespace armq::detail::analysis {

/// A tensor of the node's type whose elements are `element(index)`.
template <class Element>
Tensor by_index(const Type& type, Element element) {
  Tensor result(type.dtype, type.shape);
  with_storage(type.dtype, [&]<class T>(T) {
    Index at = 0;
    for (T& place : result.view<T>()) place = static_cast<T>(element(at++));
  });
  return result;
}

/// All rules agree but near a tie, so only there does it ask `quantize`.
inline std::int64_t quantize_quickly(float real, const Quantization& codes, QuantizeRule rule) {
  constexpr double far = 1 << 16, near_tie = 0.02;  // Within `far`, a float errs by under 0.012.
  const double lifted = real / codes.scale + (far + 0.5);
  if (!(lifted > 0 && lifted < 2 * far && codes.scale > 1e-30 && codes.scale < 1e30))
    return quantize(real, codes, rule);
  const auto whole = static_cast<std::int64_t>(lifted);
  if (std::abs(lifted - static_cast<double>(whole) - 0.5) > 0.5 - near_tie)
    return quantize(real, codes, rule);
  return std::clamp<std::int64_t>(whole - static_cast<std::int64_t>(far) + codes.zero_point,
                                  codes.min, codes.max);
}

/// Gives the quantization of each element of a quantize or a dequantize in turn.
class CodesInTurn {
 public:
  CodesInTurn(const Graph& graph, NodeId node) {
    const Quantization codes = graph.get<attr::Codes>(node).quantization;
    const Shape shape = graph.shape(graph.output(node));
    for (Index c = 0; c < (codes.by_channel() ? shape[codes.axis] : 1); ++c)
      channels_.push_back(graph.channel(codes, c));
    left_ = run_ = element_count(shape, codes.by_channel() ? codes.axis + 1 : 0, shape.size());
  }

  const Quantization& operator()() {
    if (left_-- == 0) {
      left_ = run_ - 1;
      if (++channel_ == channels_.size()) channel_ = 0;
    }
    return channels_[channel_];
  }

 private:
  std::vector<Quantization> channels_;
  std::size_t channel_ = 0;
  Index run_, left_;
};

inline Tensor joined(const Operands& parts, const Shape& shape, Index axis) {
  Tensor result(parts[0]->dtype(), shape);
  std::byte* to = result.bytes().data();
  const Index rows = element_count(shape, 0, axis);
  for (Index row = 0; row < rows; ++row)
    for (const Tensor* part : parts) {
      const Index run = std::ssize(part->bytes()) / rows;
      to = std::copy_n(part->bytes().data() + row * run, run, to);
    }
  return result;
}

/// Of a node that `can_evaluate`.
inline Tensor evaluate_quickly(const Graph& graph, NodeId node, const Operands& inputs) {
  const Op op = graph.op(node);
  const Type type = graph.type(graph.output(node));
  if (op == Op::concat) return joined(inputs, type.shape, graph.get<attr::Axis>(node).axis);
  if (op == Op::dequantize)
    return with_storage(inputs[0]->dtype(), [&]<class T>(T) {
      const T* codes = inputs[0]->view<T>().begin();
      return by_index(type, [&, next = CodesInTurn(graph, node)](Index at) mutable {
        return dequantize(static_cast<std::int64_t>(codes[at]), next());
      });
    });
  const auto is_plain = [&](const Tensor* input) {
    return input->dtype() == DType::float32 && input->shape() == type.shape;
  };
  if (!std::all_of(inputs.begin(), inputs.end(), is_plain)) return evaluate(graph, node, inputs);
  const float *a = inputs[0]->view<float>().begin(), *b = inputs.back()->view<float>().begin();
  if (op == Op::quantize)
    return by_index(type, [&, next = CodesInTurn(graph, node)](Index at) mutable {
      return quantize_quickly(a[at], next(), graph.recipe().quantize);
    });
  if (op == Op::add) return by_index(type, [&](Index at) { return a[at] + b[at]; });
  if (op == Op::mul) return by_index(type, [&](Index at) { return a[at] * b[at]; });
  if (op != Op::clamp) return evaluate(graph, node, inputs);
  return by_index(type, [&, clamp = graph.get<attr::Clamp>(node)](Index at) {
    return math::to_float(
        extreme(extreme(a[at], clamp.low, 1, clamp.ignore_nan), clamp.high, -1, false));
  });
}

}  // namespace armq::detail::analysis
