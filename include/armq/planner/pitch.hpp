#pragma once

#include "armq/core/lean/algorithm.hpp"
#include "armq/core/shape.hpp"

namespace armq::detail::planner {

/// How a tensor lies within a larger one: as runs of adjacent elements, a stride apart. A reshape
/// does not change it. The default is for a dense tensor.
struct Pitch {
  Index run = 0, stride = 0;

  /// Of a tensor of the shape `part` in one of the shape `whole`, which differ in just one axis.
  static constexpr Pitch within(const Shape& part, const Shape& whole, Index axis) {
    if (element_count(part, 0, axis) == 1 || part == whole) return {};
    return {element_count(part, axis, part.size()), element_count(whole, axis, whole.size())};
  }

  constexpr explicit operator bool() const { return run != 0; }

  /// None if it is dense, or if the last axes of `shape` are no run.
  constexpr Shape strides(const Shape& shape) const {
    Shape found = dense_strides(shape);
    if (run < 2 || !contains(found, run)) return {};
    for (Index& own : found) own = own < run ? own : own / run * stride;
    return found;
  }
};

}  // namespace armq::detail::planner
