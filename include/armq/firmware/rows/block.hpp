#pragma once

#include <algorithm>
#include <cstdint>

#include "armq/planner/buffers.hpp"

namespace armq::detail::rows {

/// Memory for a band, a window or a whole tensor. A tensor that a chain makes grows from its first
/// byte on, and one that it consumes shrinks from there, so other blocks may use the rest.
struct Block : planner::Lifetime {
  struct Mark {
    Index time = 0, offset = 0;
  };

  planner::BufferId buffer{};  ///< Of a whole tensor.
  LeanVector<Mark> tops{};     ///< From each time on, it is in use up to the offset.
  LeanVector<Mark> bottoms{};  ///< Until each time, it is in use from the offset.

  static constexpr Block unused(Index bytes) { return {{bytes, PTRDIFF_MAX, -1}}; }

  constexpr bool is_used() const { return first <= last; }

  constexpr Block delayed(Index time) const {
    Block later = *this;
    later.first += time;
    later.last += time;
    for (Mark& mark : later.tops) mark.time += time;
    for (Mark& mark : later.bottoms) mark.time += time;
    return later;
  }

  constexpr Index bottom_at(Index time) const {
    for (const Mark& mark : bottoms)
      if (mark.time >= time) return mark.offset;
    return 0;
  }

  /// As `Lifetime::clearance`.
  constexpr Index clearance(const Block& above, Index id) const {
    if (follows == id) return Lifetime::clearance(above, id);
    const Index from = std::max(first, above.first), to = std::min(last, above.last);
    Index most = (tops.empty() ? bytes : 0) - above.bottom_at(from);
    for (std::size_t at = 0; at < tops.size() && tops[at].time <= to; ++at)
      if (at + 1 == tops.size() || tops[at + 1].time > from)
        most = std::max(most, tops[at].offset - above.bottom_at(std::max(tops[at].time, from)));
    return most;
  }
};

}  // namespace armq::detail::rows
