#pragma once

// What the kit takes from the rooms below it. These names are public here, and not there.

#include "armq/core/dtype.hpp"
#include "armq/core/elementary.hpp"
#include "armq/core/fixed_point.hpp"
#include "armq/core/lean/algorithm.hpp"
#include "armq/core/lean/optional.hpp"
#include "armq/core/lean/vector.hpp"
#include "armq/core/limits.hpp"
#include "armq/core/norm.hpp"
#include "armq/core/rounding.hpp"
#include "armq/core/shape.hpp"
#include "armq/graph/compose.hpp"
#include "armq/graph/dead_code.hpp"
#include "armq/graph/evaluate.hpp"
#include "armq/graph/ids.hpp"
#include "armq/graph/operands.hpp"
#include "armq/graph/validate.hpp"
#include "armq/passes/kit/operators.hpp"

namespace armq::kit {

// Element types and shapes.
using detail::advance;
using detail::ceil_div;
using detail::dense_strides;
using detail::has_at_most;
using detail::identity_permutation;
using detail::inverse;
using detail::is_integer;
using detail::is_unsigned;
using detail::max_of;
using detail::min_of;
using detail::permuted;

// The bounds on sizes that all of armq keeps to.
namespace limits = detail::limits;

// Arithmetic that gives the same bits in the compiler and on every processor.
namespace math = detail::math;
using detail::apply_scale;
using detail::reciprocal_scale;

// What a norm of codes does once for each row.
using detail::IntegerNorm;
using detail::RowDivisor;
using detail::RowMoments;
using detail::RowSpread;
using detail::spread_of;

// Containers and algorithms that cost the compiler little. The standard ones work too.
using detail::contains;
using detail::erase_where;
using detail::holds_for_all;
using detail::holds_for_any;
using detail::IdMap;
using detail::LeanOptional;
using detail::LeanVector;
using detail::position_of;
using detail::position_of_greatest;
using detail::reversed;

// Constant evaluation.
using detail::can_evaluate;
using detail::dequantized;
using detail::element_at;
using detail::evaluate;
using detail::evaluate_elementwise;
using detail::generate;
using detail::Operands;
using detail::strided_copy;

// Graphs, and messages about them.
using detail::abridged;
using detail::at_node;
using detail::erase_if_dead;
using detail::is_dead;
using detail::validate_tosa;
using detail::compose::Border;
using detail::compose::broadcast;
using detail::compose::matmul;
using detail::compose::pad_with_data;

}  // namespace armq::kit

// The rest of armq names the kit without its prefix.
namespace armq::detail {
using namespace kit;
}  // namespace armq::detail
