#pragma once

// Turns the numbers of work items into blocks of stops and panels of channels.

#include <cstdint>

#include "armq/kernels/conv/dot.hpp"
#include "armq/kernels/conv/job.hpp"
#include "armq/kernels/conv/plan.hpp"

namespace armq::detail {
inline namespace ARMQ_ISA_NAMESPACE {
namespace convolution {

using Job = JobOf<ConvPlan>;

/// Whether a layer with `rank` spatial axes has the axis `at`. No code is compiled for the others.
constexpr bool has_axis(Index rank, Index at) { return at == 0 || at >= conv_axes - rank; }

/// A box of stops that are adjacent in row-major order.
struct ConvBlock {
  Index origin[conv_axes], extent[conv_axes];
  Index first, count;
};

template <Index Rank>
ConvBlock locate_block(const ConvPlan& plan, Index number) {
  ConvBlock block{{}, {1, 1, 1, 1}, 0, 1};
  Index stride = 1;
  for (Index at = conv_axes - 1; at >= 0; --at) {
    if (!has_axis(Rank, at)) continue;
    const BlockedAxis& axis = plan.axes[at];
    block.extent[at] = axis.stops;
    if (axis.block < axis.stops) {
      const Index pieces = pieces_of(axis.stops, axis.block), piece = number % pieces;
      number /= pieces;
      // Threads get equal numbers of items. Only along the width do whole tiles matter more.
      const auto start = [&](Index i) {
        if (at == conv_axes - 1) return simd::min(i * axis.block, axis.stops);
        return static_cast<Index>(std::int64_t{i} * axis.stops / pieces);
      };
      block.origin[at] = start(piece);
      block.extent[at] = start(piece + 1) - block.origin[at];
    }
    block.first += block.origin[at] * stride;
    block.count *= block.extent[at];
    stride *= axis.stops;
  }
  return block;
}

struct NothingToConclude {
  void operator()(const ConvBlock&, ChannelRange) const {}
};

/// Calls `prepare(block)` once for each block that the items touch, then `compute(block, panel)`
/// for each of its items, and last `conclude(block, channels)` with all the channels of those.
template <Index Rank, class Prepare, class Compute, class Conclude = NothingToConclude>
void for_each_item(const ConvPlan& plan, Index first, Index last, Prepare prepare, Compute compute,
                   Conclude conclude = {}) {
  const ConvPanels& panels = plan.panels;
  const Index per_group = pieces_of(panels.group_channels, panels.width);
  const Index per_block = panels.groups * per_group;
  const Index padded_channels = pieces_of(panels.group_channels, lanes) * lanes;
  for (Index item = first; item < last;) {
    const ConvBlock block = locate_block<Rank>(plan, item / per_block);
    prepare(block);
    Index group = item % per_block / per_group, start = item % per_group * panels.width;
    const Index first_channel = group * panels.group_channels + start;
    for (; item < last && group < panels.groups; ++item) {
      const Index channels = simd::min(panels.width, panels.group_channels - start);
      compute(block, Panel{group, group * panels.group_channels + start,
                           group * padded_channels + start, channels, pieces_of(channels, lanes)});
      start += panels.width;
      if (start < panels.group_channels) continue;
      start = 0;
      ++group;
    }
    conclude(block, ChannelRange{first_channel, group * panels.group_channels + start});
  }
}

}  // namespace convolution
}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail
