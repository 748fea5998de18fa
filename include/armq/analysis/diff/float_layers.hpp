#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>

#include "armq/analysis/diff/float_products.hpp"
#include "armq/analysis/diff/float_rows.hpp"
#include "armq/graph/evaluate.hpp"
#include "armq/passes/kit/resize_grid.hpp"

namespace armq::detail {

/// The definitions of the float layers that are not element-wise, one output element at a time.
class FloatLayer {
 public:
  FloatLayer(const Graph& graph, NodeId node, const Operands& inputs)
      : graph_(&graph), node_(node), inputs_(&inputs), shape_(inputs[0]->shape()) {}

  std::optional<Tensor> evaluate() const {
    switch (graph_->op(node_)) {
      case Op::conv:
      case Op::conv_transpose: return analysis::float_conv(*graph_, node_, *inputs_);
      case Op::avg_pool:
      case Op::max_pool: return each(&FloatLayer::pool);
      case Op::linear:
      case Op::matmul: return analysis::float_product(*graph_, node_, *inputs_);
      case Op::sum:
      case Op::mean:
      case Op::reduce_sum:
      case Op::reduce_max:
      case Op::reduce_min: return each(&FloatLayer::reduce);
      case Op::argmax: return each(&FloatLayer::argmax);
      case Op::softmax: return analysis::float_softmax(input(0), graph_->get<attr::Softmax>(node_));
      case Op::batch_norm:
        return analysis::float_batch_norm(*inputs_, graph_->get<attr::Norm>(node_));
      case Op::layer_norm:
        return analysis::float_layer_norm(*inputs_, graph_->get<attr::Norm>(node_));
      case Op::interpolate: return each(&FloatLayer::interpolate);
      case Op::take: return each(&FloatLayer::take);
      case Op::dequantize_blocks: return each(&FloatLayer::real_of_code);
      case Op::guard: return input(0);
      case Op::routine: return routine();
      default: return {};
    }
  }

 private:
  Tensor each(double (FloatLayer::*element)(const Shape&) const) const {
    const Type type = graph_->type(graph_->output(node_));
    return generate(type.dtype, type.shape, [&](const Shape& at) { return (this->*element)(at); });
  }

  /// A routine is not lowered, so its kernel is its meaning.
  Tensor routine() const {
    const auto call = graph_->get<attr::Routine>(node_);
    std::vector<const std::byte*> inputs;
    for (const Tensor* operand : *inputs_) inputs.push_back(operand->bytes().data());
    std::vector<std::byte> scratch(static_cast<std::size_t>(call.scratch_bytes));
    Tensor result(call.dtype, call.shape);
    call.definition->run(call.arguments, inputs.data(), result.bytes().data(), scratch.data(), 0,
                         call.items);
    return result;
  }

  const Tensor& input(std::size_t position) const { return *(*inputs_)[position]; }
  double data(const Shape& at) const { return element_at(input(0), at); }

  /// Calls `visit(value)` for the data along `axes` through `at`.
  template <class Visitor>
  void along(const Shape& axes, Shape at, const Visitor& visit) const {
    const Shape extents = permuted(shape_, axes);
    Shape inner = Shape::filled(axes.size(), 0);
    do {
      for (Index i = 0; i < axes.size(); ++i) at[axes[i]] = inner[i];
      visit(data(at));
    } while (advance(inner, extents));
  }

  /// Calls `visit(source)` for each tap that meets the data.
  template <class Visitor>
  void in_window(const Window& window, bool channels_first, const Shape& at,
                 const Visitor& visit) const {
    const Index first = channels_first ? 2 : 1;
    Shape sizes;
    for (const WindowAxis& axis : window) sizes.push_back(axis.size);
    Shape tap = Shape::filled(sizes.size(), 0);
    do {
      Shape source = at;
      bool inside = true;
      for (Index i = 0; i < window.size(); ++i) {
        source[first + i] = reference::tap_source(window[i], false, at[first + i], tap[i]);
        inside = inside && source[first + i] >= 0 && source[first + i] < shape_[first + i];
      }
      if (inside) visit(source);
    } while (advance(tap, sizes));
  }

  double real_of_code(const Shape& at) const {
    Shape block = graph_->get<attr::Extents>(node_).extents;
    for (Index axis = 0; axis < at.size(); ++axis) block[axis] = at[axis] / block[axis];
    const double zero_point = inputs_->size() == 3 ? element_at(input(2), block) : 0;
    return math::to_float(data(at) - zero_point) * element_at(input(1), block);
  }

  double pool(const Shape& at) const {
    const auto pool = graph_->get<attr::Pool>(node_);
    double sum = 0;
    double largest = -math::infinity;
    Index count = 0;
    in_window(pool.window, pool.channels_first, at, [&](const Shape& source) {
      sum += data(source);
      largest = extreme(largest, data(source), 1, pool.ignore_nan);
      ++count;
    });
    return graph_->op(node_) == Op::max_pool
               ? largest
               : sum / static_cast<double>(pool.divisor != 0 ? pool.divisor : count);
  }

  double reduce(const Shape& at) const {
    const Op op = graph_->op(node_);
    const bool has_axes = op == Op::sum || op == Op::mean;
    const Shape axes =
        has_axes ? graph_->get<attr::Axes>(node_).axes : Shape{graph_->get<attr::Axis>(node_).axis};
    const double sign = op == Op::reduce_min ? -1 : 1;
    double sum = 0;
    double outermost = data(at);
    along(axes, at, [&](double value) {
      sum += value;
      outermost = extreme(outermost, value, sign, false);
    });
    if (op == Op::reduce_max || op == Op::reduce_min) return outermost;
    return op == Op::mean ? sum / static_cast<double>(element_count(permuted(shape_, axes))) : sum;
  }

  double argmax(const Shape& rest) const {
    const Index axis = graph_->get<attr::Axis>(node_).axis;
    Shape best = rest;
    best.insert(axis, 0);
    for (Index i = 1; i < shape_[axis]; ++i)
      if (data(best.with(axis, i)) > data(best)) best[axis] = i;
    return static_cast<double>(best[axis]);
  }

  double interpolate(const Shape& at) const { return sample(at, 0); }

  double sample(const Shape& at, Index spatial) const {
    const auto resize = graph_->get<attr::Interpolate>(node_);
    if (spatial == resize.sizes.size()) return data(at);
    const Index axis = spatial + (resize.channels_first ? 2 : 1);
    const ResizeGrid grid(*graph_, node_, spatial);
    const auto from = [&](Index source) { return sample(at.with(axis, source), spatial + 1); };
    if (resize.sample != attr::Interpolate::Sample::linear) return from(grid.nearest(at[axis]));
    const double position =
        std::clamp(grid.position(at[axis]), 0.0, static_cast<double>(shape_[axis] - 1));
    const double fraction = position - math::floor(position);
    return from(static_cast<Index>(position)) * (1 - fraction) +
           from(static_cast<Index>(math::ceil(position))) * fraction;
  }

  double take(const Shape& at) const {
    const Index axis = graph_->get<attr::Axis>(node_).axis;
    Shape source = at;
    Shape place;
    while (place.size() < input(1).shape().size()) {
      place.push_back(source[axis]);
      source.erase(axis);
    }
    source.insert(axis, std::clamp<Index>(static_cast<Index>(element_at(input(1), place)), 0,
                                          shape_[axis] - 1));
    return data(source);
  }

  const Graph* graph_;
  NodeId node_;
  const Operands* inputs_;
  Shape shape_;
};

}  // namespace armq::detail
