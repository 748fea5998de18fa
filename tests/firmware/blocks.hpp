#pragma once

#include "tests/passes/models.hpp"

namespace armq::test {

/// Residual blocks of a depthwise and a pointwise convolution, with 12 nodes each.
constexpr Graph residual_blocks(Index count) {
  QdqModel m;
  ValueId x = m.input({1, 4, 6, 6}, 0.05, 3);
  for (Index block = 0; block < count; ++block) {
    const WindowAxis same{3, 1, 1, 1, 1};
    const attr::Conv depthwise{.window = {same, same}, .groups = 4, .channels_first = true};
    ValueId y = m.b.layer("depthwise").conv(x, m.weights({4, 1, 3, 3}), ValueId::none, depthwise);
    y = m.stored(m.b.relu(y), 0.04, -128);
    y = m.b.layer("pointwise")
            .conv(y, m.weights({4, 4, 1, 1}), ValueId::none, {.channels_first = true});
    x = m.stored(m.b.layer("add").op(Op::add, {x, m.stored(y, 0.03, 5)}), 0.07, -2);
  }
  return m.finish({x});
}

}  // namespace armq::test
