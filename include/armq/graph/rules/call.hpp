#pragma once

#include "armq/graph/graph.hpp"

namespace armq::detail {

/// Parts are taken by value, so that literals of any length share one instantiation.
template <class... Parts>
constexpr Error invalid(Parts... parts) {
  return Error(Errc::invalid, parts...);
}

namespace rules {

/// An operator applied to operands, whether or not the graph has such a node yet.
struct Call {
  const Graph& graph;
  Op op;
  AttributesId attributes;
  ValueSpan inputs;

  constexpr Shape shape(Index input) const { return graph.shape(inputs[input]); }
  constexpr DType dtype(Index input) const { return graph.dtype(inputs[input]); }

  template <class Attributes>
  constexpr Attributes get() const {
    return graph.get<Attributes>(attributes);
  }
};

constexpr bool within(std::int64_t value, std::int64_t low, std::int64_t high) {
  return value >= low && value <= high;
}

constexpr bool has_axis(const Shape& shape, Index axis) { return axis >= 0 && axis < shape.size(); }

constexpr Error no_axis(const Shape& shape, Index axis) {
  return invalid("a tensor of shape ", shape, " has no axis ", axis);
}

constexpr Error wrong_rank(const char* operand, const Shape& shape, Index rank) {
  return invalid(operand, " must have rank ", rank, ", but the shape is ", shape);
}

constexpr Error wrong_shape(const char* operand, const Shape& shape, const Shape& wanted) {
  return invalid(operand, " must have shape ", wanted, ", not ", shape);
}

/// Why `has_at_most(shape, limits::tensor_elements)` is false.
constexpr Error bad_extents(const char* operand, const Shape& shape) {
  for (const Index extent : shape)
    if (extent < 1)
      return invalid(operand, " has shape ", shape, "; every extent must be positive");
  return Error(Errc::limit, operand, " has shape ", shape, ", beyond the limit of ",
               limits::tensor_elements, " elements");
}

}  // namespace rules
}  // namespace armq::detail
