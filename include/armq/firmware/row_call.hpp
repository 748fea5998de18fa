#pragma once

#include <cstddef>
#include <span>

#include "armq/core/inline_vector.hpp"

namespace armq {

/// What a `StaticModel` hands to the function that gives its first input a row at a time. It asks
/// for each row once, in order.
struct RowCall {
  Index row = 0;
  /// In the arena, and aligned for the input's elements. They are the function's only until it
  /// returns.
  std::span<std::byte> bytes;
};

}  // namespace armq
