#pragma once

#include "armq/core/inline_vector.hpp"

namespace armq {

/// How a convolution or a pool slides along one spatial axis.
struct WindowAxis {
  Index size = 1;
  Index stride = 1;
  Index dilation = 1;
  Index before = 0;  ///< Padding. A transposed convolution adds it to its output, so there
  Index after = 0;   ///< it may be negative.

  /// The input positions from the first tap to the last.
  constexpr Index reach() const { return (size - 1) * dilation + 1; }

  /// The windows that fit. Inputs after the last whole window are not read.
  constexpr Index outputs(Index inputs) const {
    const Index room = inputs + before + after - reach();
    return room < 0 ? 0 : room / stride + 1;
  }

  constexpr Index transposed_outputs(Index inputs) const {
    return (inputs - 1) * stride + before + after + reach();
  }

  constexpr bool operator==(const WindowAxis&) const = default;
};

/// One to three spatial axes, outermost first.
using Window = InlineVector<WindowAxis, 3>;

}  // namespace armq
