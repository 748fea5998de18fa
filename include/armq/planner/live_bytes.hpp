#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "armq/core/lean/vector.hpp"
#include "armq/planner/placement.hpp"

namespace armq::detail::planner {

/// How many bytes of the arena are in use at each time. The gaps between buffers do not count.
class LiveBytes {
 public:
  constexpr LiveBytes() = default;

  constexpr LiveBytes(const LeanVector<Lifetime>& lifetimes, const Placement& placement) {
    for (std::size_t i = 0; i < lifetimes.size(); ++i) {
      const Lifetime& life = lifetimes[i];
      add_between(life.first, life.last, life.bytes);
      if (life.follows < 0) continue;
      const auto other = static_cast<std::size_t>(life.follows);
      const Index start = placement.offsets[i], other_start = placement.offsets[other];
      const Index shared = std::min(start + life.bytes, other_start + lifetimes[other].bytes) -
                           std::max(start, other_start);
      add_between(life.first, life.first, -std::max<Index>(shared, 0));
    }
    for (std::size_t time = 1; time < bytes_.size(); ++time) bytes_[time] += bytes_[time - 1];
  }

  constexpr Index at(Index time) const {
    return time < std::ssize(bytes_) ? bytes_[static_cast<std::size_t>(time)]
           : bytes_.empty()          ? 0
                                     : bytes_.back();
  }

 private:
  /// Notes only the changes, which are summed in the end.
  constexpr void add_between(Index first, Index last, Index bytes) {
    constexpr Index never = PTRDIFF_MAX - 1;
    if (first < never) change_at(first) += bytes;
    if (last < never) change_at(last + 1) -= bytes;
  }

  constexpr Index& change_at(Index time) {
    while (std::ssize(bytes_) <= time) bytes_.push_back(0);
    return bytes_[static_cast<std::size_t>(time)];
  }

  LeanVector<Index> bytes_;
};

}  // namespace armq::detail::planner
