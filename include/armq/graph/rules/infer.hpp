#pragma once

#include "armq/graph/graph.hpp"

namespace armq::detail {

/// The shape of the one output of `operation`, or the rule that its inputs or attributes break.
constexpr Result<Shape> infer_shape(const Graph& graph, const Operation& operation, ValueSpan inputs);

/// The element type of that output, once `infer_shape` has succeeded.
constexpr DType infer_dtype(const Graph& graph, const Operation& operation, ValueSpan inputs);

}  // namespace armq::detail
