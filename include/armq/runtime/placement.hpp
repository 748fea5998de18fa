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
  /// It may run into this lifetime, which ends as it begins, if it starts `lead` bytes earlier.
  Index follows = -1;
  Index lead = 0;
};

struct Placement {
  std::vector<Index> offsets;  ///< One for each lifetime.
  Index bytes = 0;
};

/// Gives each lifetime an offset, so that no two overlap in both time and space. They take
/// turns, and each goes into the lowest gap that its contemporaries leave.
class Placer {
 public:
  constexpr Placer(std::span<const Lifetime> lifetimes, Index alignment)
      : lifetimes_(lifetimes), alignment_(alignment), items_(lifetimes.size(), Item{}) {}

  constexpr Placement place() {
    Placement best = place_in_order(sorted([](const Lifetime& life) { return -life.bytes; }));
    const auto overlaps = [](const Lifetime& life) { return life.follows >= 0; };
    if (std::none_of(lifetimes_.begin(), lifetimes_.end(), overlaps)) return best;

    // Each of a run of layers starts below the one before, so the later ones do well to go first.
    for (std::vector<Id> order : {sorted([](const Lifetime& life) { return life.bytes; }),
                                  sorted([](const Lifetime& life) { return life.first; })}) {
      std::reverse(order.begin(), order.end());
      if (Placement other = place_in_order(order); other.bytes < best.bytes)
        best = std::move(other);
    }
    return best;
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
    ids.reserve(keyed.size());
    for (const auto& entry : keyed) ids.push_back(entry.second);
    return ids;
  }

  constexpr Placement place_in_order(const std::vector<Id>& order) {
    links_.clear();
    for (Id turn = 0; turn < order.size(); ++turn) items_[order[turn]] = {turn};
    find_rivals();

    Placement placement{std::vector<Index>(items_.size(), 0)};
    for (const bool apart : {false, true}) {
      for (const Id id : order) {
        if (items_[id].apart != apart) continue;
        placement.offsets[id] =
            apart ? round_up(placement.bytes, alignment_) : lowest_gap(id, placement.offsets);
        placement.bytes = std::max(placement.bytes, placement.offsets[id] + lifetimes_[id].bytes);
      }
    }
    return placement;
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

  /// How far below `above` another lifetime must start.
  constexpr Index clearance(Id below, Id above) const {
    const Lifetime& life = lifetimes_[below];
    return life.follows == static_cast<Index>(above) ? std::min(life.lead, life.bytes) : life.bytes;
  }

  constexpr Index lowest_gap(Id id, const std::vector<Index>& offsets) const {
    std::vector<std::pair<Index, Index>> taken;  // It cannot start strictly between these.
    for (Id at = items_[id].rivals; at != no_link; at = links_[at].next) {
      const Id rival = links_[at].rival;
      if (!items_[rival].apart)
        taken.emplace_back(offsets[rival] - clearance(id, rival),
                           offsets[rival] + clearance(rival, id));
    }
    std::sort(taken.begin(), taken.end());
    Index offset = 0;
    for (const auto& [start, end] : taken) {
      if (offset <= start) break;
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
