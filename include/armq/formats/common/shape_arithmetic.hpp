#pragma once

#include <algorithm>
#include <optional>

#include "armq/core/elementary.hpp"
#include "armq/graph/graph.hpp"

namespace armq::detail::reading {

/// Evaluates one node on a few constant numbers. Exporters compute the arguments of reshapes,
/// slices and resizes from shapes, and a reader needs them before it can go on.
class ShapeArithmetic {
 public:
  static constexpr Index most_elements = 64;

  ShapeArithmetic(const Graph& graph, NodeId node)
      : graph_(graph), node_(node), output_(graph.type(graph.output(node))) {}

  bool applies() const {
    const auto is_small = [&](ValueId value) {
      return has_at_most(graph_.shape(value), most_elements);
    };
    for (const ValueId input : graph_.inputs(node_))
      if (!graph_.is_constant(input) || !is_small(input)) return false;
    return graph_.output_count(node_) == 1 && is_small(graph_.output(node_));
  }

  /// The output in row-major order. Nothing for other operators, and where a result is undefined.
  std::optional<std::vector<double>> evaluate() const {
    std::vector<double> numbers;
    Shape position = Shape::filled(output_.shape.size(), 0);
    do {
      const std::optional<double> number = element(position, std::ssize(numbers));
      if (!number || math::is_nan(*number)) return std::nullopt;
      numbers.push_back(*number);
    } while (advance(position, output_.shape));
    return numbers;
  }

 private:
  const Tensor& operand(Index input) const { return graph_.constant(graph_.input(node_, input)); }

  /// Positions wrap around, which broadcasts and tiles.
  double read(Index input, const Shape& position) const {
    const Shape& shape = operand(input).shape();
    Index at = 0;
    for (Index axis = 0; axis < shape.size(); ++axis)
      at = at * shape[axis] + position[axis] % shape[axis];
    return operand(input).real(at);
  }

  std::optional<double> element(const Shape& position, Index flat) const {
    switch (graph_.op(node_)) {
      case Op::reshape: return operand(0).real(flat);
      case Op::tile: return read(0, position);
      case Op::transpose:
        return read(0, permuted(position, inverse(graph_.get<attr::Axes>(node_).axes)));
      case Op::reverse: return read(0, position.with(axis(), extent() - 1 - position[axis()]));
      case Op::slice: return sliced(position);
      case Op::concat: return joined(position);
      case Op::take: return taken(flat);
      case Op::reduce_product: return product(position);
      case Op::select: return read(read(0, position) != 0 ? 1 : 2, position);
      default: break;
    }
    if (!detail::info(graph_.op(node_)).has(OpInfo::elementwise)) return std::nullopt;
    if (graph_.input_count(node_) == 1) return unary(read(0, position));
    return binary(read(0, position), read(1, position));
  }

  Index axis() const { return graph_.get<attr::Axis>(node_).axis; }
  Index extent(Index input = 0) const { return operand(input).shape()[axis()]; }

  double sliced(Shape position) const {
    const auto slice = graph_.get<attr::Slice>(node_);
    for (Index i = 0; i < position.size(); ++i)
      position[i] = slice.start[i] + position[i] * (slice.step.empty() ? 1 : slice.step[i]);
    return read(0, position);
  }

  double joined(Shape position) const {
    Index part = 0;
    while (position[axis()] >= extent(part)) position[axis()] -= extent(part++);
    return read(part, position);
  }

  std::optional<double> taken(Index flat) const {
    const Shape& shape = operand(0).shape();
    const Index inner = element_count(shape, axis() + 1, shape.size());
    const Index count = operand(1).size();
    const Index index = operand(1).integer(flat / inner % count);
    if (index < 0 || index >= extent()) return std::nullopt;
    return operand(0).real((flat / inner / count * extent() + index) * inner + flat % inner);
  }

  double product(const Shape& position) const {
    double total = 1;
    for (Index i = 0; i < extent(); ++i) total *= read(0, position.with(axis(), i));
    return total;
  }

  std::optional<double> unary(double x) const {
    switch (graph_.op(node_)) {
      case Op::abs: return math::abs(x);
      case Op::negate: return -x;
      case Op::logical_not: return x == 0;
      case Op::cast:
        if (output_.dtype == DType::boolean) return x != 0;
        return output_.dtype == DType::float32 ? x : math::round_even(x);
      case Op::clamp: {
        const auto bounds = graph_.get<attr::Clamp>(node_);
        return std::min(std::max(x, bounds.low), bounds.high);
      }
      case Op::function: {
        const auto [function, alpha, beta] = graph_.get<attr::Apply>(node_);
        return detail::evaluate(function, x, alpha, beta);
      }
      default: return std::nullopt;
    }
  }

  std::optional<double> binary(double x, double y) const {
    if (math::is_nan(x) || math::is_nan(y)) return std::nullopt;
    switch (graph_.op(node_)) {
      case Op::add: return x + y;
      case Op::sub: return x - y;
      case Op::mul: return x * y;
      case Op::divide: return math::over(x, y);
      case Op::intdiv: return y == 0 ? std::nullopt : std::optional(math::trunc(x / y));
      case Op::maximum:
      case Op::logical_or: return std::max(x, y);
      case Op::minimum:
      case Op::logical_and: return std::min(x, y);
      case Op::logical_xor: return x != y;
      case Op::equal: return x == y;
      case Op::greater: return x > y;
      case Op::greater_equal: return x >= y;
      default: return std::nullopt;
    }
  }

  const Graph& graph_;
  NodeId node_;
  Type output_;
};

}  // namespace armq::detail::reading
