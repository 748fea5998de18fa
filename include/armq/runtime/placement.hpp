#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "armq/core/shape.hpp"

namespace armq::detail::runtime {

/// Memory that is in use from step `first` to step `last`, both included.
struct Lifetime {
  Index bytes = 0;
  Index first = 0;
  Index last = 0;
};

struct Placement {
  std::vector<Index> offsets;  ///< One for each lifetime.
  Index bytes = 0;
};

/// Gives each lifetime an offset, so that no two overlap in both time and space. The largest goes
/// first, each into the lowest gap that its contemporaries leave.
class Placer {
 public:
  constexpr Placer(std::span<const Lifetime> lifetimes, Index alignment)
      : lifetimes_(lifetimes), alignment_(alignment), items_(lifetimes.size(), Item{}) {}

  constexpr Placement place() {
    const std::vector<Id> by_size = sorted([](const Lifetime& life) { return -life.bytes; });
    for (Id turn = 0; turn < by_size.size(); ++turn) items_[by_size[turn]].turn = turn;
    find_rivals();

    Placement placement{std::vector<Index>(items_.size(), 0)};
    for (const bool apart : {false, true}) {
      for (const Id id : by_size) {
        if (items_[id].apart != apart) continue;
        placement.offsets[id] =
            apart ? round_up(placement.bytes, alignment_) : lowest_gap(id, placement.offsets);
        placement.bytes = std::max(placement.bytes, placement.offsets[id] + lifetimes_[id].bytes);
      }
    }
    return placement;
  }

 private:
  using Id = std::uint32_t;
  static constexpr Id no_link = UINT32_MAX;

  /// Bounds the rivals that are tracked at one time, which keeps the whole linear. Beyond it, the
  /// longest lifetimes are set apart and share with no other.
  static constexpr std::size_t crowd = 128;

  struct Item {
    Id turn = 0;
    Id rivals = no_link;  ///< A list of the contemporaries whose turn comes earlier.
    bool apart = false;
  };

  struct Link {
    Id rival;
    Id next;
  };

  constexpr std::vector<Id> sorted(Index (*key)(const Lifetime&)) const {
    std::vector<std::pair<Index, Id>> keyed;
    for (Id id = 0; id < items_.size(); ++id) keyed.emplace_back(key(lifetimes_[id]), id);
    std::sort(keyed.begin(), keyed.end());
    std::vector<Id> ids;
    for (const auto& entry : keyed) ids.push_back(entry.second);
    return ids;
  }

  constexpr void find_rivals() {
    const auto ends_sooner = [&](Id a, Id b) { return lifetimes_[a].last < lifetimes_[b].last; };
    std::vector<Id> live;
    for (const Id id : sorted([](const Lifetime& life) { return life.first; })) {
      std::erase_if(live, [&](Id other) { return lifetimes_[other].last < lifetimes_[id].first; });
      if (live.size() == crowd) {
        const auto longest = std::max_element(live.begin(), live.end(), ends_sooner);
        items_[*longest].apart = true;
        live.erase(longest);
      }
      for (const Id other : live) link(id, other);
      live.push_back(id);
    }
  }

  constexpr void link(Id later, Id earlier) {
    if (items_[later].turn < items_[earlier].turn) std::swap(later, earlier);
    links_.push_back({earlier, items_[later].rivals});
    items_[later].rivals = static_cast<Id>(links_.size() - 1);
  }

  constexpr Index lowest_gap(Id id, const std::vector<Index>& offsets) const {
    std::vector<std::pair<Index, Index>> taken;
    for (Id at = items_[id].rivals; at != no_link; at = links_[at].next) {
      const Id rival = links_[at].rival;
      if (!items_[rival].apart)
        taken.emplace_back(offsets[rival], offsets[rival] + lifetimes_[rival].bytes);
    }
    std::sort(taken.begin(), taken.end());
    Index offset = 0;
    for (const auto& [start, end] : taken) {
      if (offset + lifetimes_[id].bytes <= start) break;
      offset = std::max(offset, round_up(end, alignment_));
    }
    return offset;
  }

  std::span<const Lifetime> lifetimes_;
  Index alignment_;
  std::vector<Item> items_;
  std::vector<Link> links_;
};

}  // namespace armq::detail::runtime
