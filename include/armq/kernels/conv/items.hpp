#pragma once

// Turns the numbers of work items into blocks of pixels and panels of channels.

#include <cstddef>
#include <cstdint>

#include "armq/kernels/conv/dot.hpp"
#include "armq/kernels/conv/plan.hpp"

namespace armq::detail {
inline namespace ARMQ_ISA_NAMESPACE {
namespace convolution {

/// One call of a kernel.
struct Job {
  const ConvPlan& plan;
  const ConvBuffers& buffers;

  template <class T = std::byte>
  const T* packed(Index offset) const {
    return reinterpret_cast<const T*>(buffers.packed + offset);
  }

  template <class T = std::byte>
  T* scratch(Index offset) const {
    return reinterpret_cast<T*>(buffers.scratch + offset);
  }
};

/// A box of outputs that are adjacent in row-major order.
struct Block {
  Index origin[conv_axes], extent[conv_axes];
  Index first, count;
};

struct Panel {
  Index group;
  Index channel;  ///< Its first, among the output's.
  Index padded;   ///< The same, in the packed arrays.
  Index channels, vectors;
};

inline Index pieces_of(Index extent, Index piece) { return (extent + piece - 1) / piece; }

inline Block locate_block(const ConvPlan& plan, Index number) {
  Block block{{}, {}, 0, 1};
  Index stride = 1;
  for (Index at = conv_axes - 1; at >= 0; --at) {
    const ConvAxis& axis = plan.axes[at];
    block.extent[at] = axis.outputs;
    if (axis.block < axis.outputs) {
      const Index pieces = pieces_of(axis.outputs, axis.block), piece = number % pieces;
      number /= pieces;
      // Threads get equal numbers of items. Only along the width do whole tiles matter more.
      const auto start = [&](Index i) {
        if (at == conv_axes - 1) return simd::min(i * axis.block, axis.outputs);
        return static_cast<Index>(std::int64_t{i} * axis.outputs / pieces);
      };
      block.origin[at] = start(piece);
      block.extent[at] = start(piece + 1) - block.origin[at];
    }
    block.first += block.origin[at] * stride;
    block.count *= block.extent[at];
    stride *= axis.outputs;
  }
  return block;
}

/// Calls `prepare(block)` once for each block that the items touch, and then `compute(block,
/// panel)` for each of its items.
template <class Prepare, class Compute>
void for_each_item(const ConvPlan& plan, Index first, Index last, Prepare prepare,
                   Compute compute) {
  const Index per_group = pieces_of(plan.group_outputs, plan.panel);
  const Index per_block = plan.groups * per_group;
  const Index padded_outputs = pieces_of(plan.group_outputs, lanes) * lanes;
  for (Index item = first; item < last;) {
    const Block block = locate_block(plan, item / per_block);
    prepare(block);
    Index group = item % per_block / per_group, start = item % per_group * plan.panel;
    for (; item < last && group < plan.groups; ++item) {
      const Index channels = simd::min(plan.panel, plan.group_outputs - start);
      compute(block, Panel{group, group * plan.group_outputs + start,
                           group * padded_outputs + start, channels, pieces_of(channels, lanes)});
      start += plan.panel;
      if (start < plan.group_outputs) continue;
      start = 0;
      ++group;
    }
  }
}

}  // namespace convolution
}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail
