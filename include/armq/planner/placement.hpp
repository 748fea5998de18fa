#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "armq/core/lean/algorithm.hpp"
#include "armq/core/lean/vector.hpp"
#include "armq/core/shape.hpp"

namespace armq::detail::planner {

/// Memory that is in use from step `first` to step `last`, both included.
struct Lifetime {
  Index bytes = 0;
  Index first = 0;
  Index last = 0;
  /// It may run into this lifetime, which ends as it begins, if it starts `lead` bytes earlier.
  Index follows = -1;
  Index lead = 0;

  /// How far below a contemporary, whose position is `id`, it must start if it is the lower.
  constexpr Index clearance(const Lifetime& /*above*/, Index id) const {
    return follows == id ? std::min(lead, bytes) : bytes;
  }
};

struct Placement {
  LeanVector<Index> offsets;  ///< One for each lifetime.
  Index bytes = 0;
};

/// Gives each lifetime an offset, so that no two overlap in both time and space. They take
/// turns, and each goes into the lowest gap that its contemporaries leave.
template <class Lazy = void, class Life = Lifetime>
class Placer {
 public:
  using Id = std::uint32_t;

  /// `crowd` bounds the rivals that are tracked at one time, which keeps the whole linear. Beyond
  /// it, the longest lifetimes are set apart and share with no other.
  constexpr Placer(const LeanVector<Life>& lifetimes, Index alignment, std::size_t crowd = 128)
      : lifetimes_(lifetimes),
        alignment_(alignment),
        crowd_(crowd),
        items_(LeanVector<Item>::filled(lifetimes.size(), {})) {}

  constexpr Placement place() {
    Placement best = place_in_order(sorted([](const Lifetime& life) { return -life.bytes; }));
    const auto overlaps = [](const Lifetime& life) { return life.follows >= 0; };
    if (!holds_for_any(lifetimes_, overlaps)) return best;

    // Each of a run of layers starts below the one before, so the later ones do well to go first.
    for (const LeanVector<Id>& order : {sorted([](const Lifetime& life) { return life.bytes; }),
                                        sorted([](const Lifetime& life) { return life.first; })}) {
      if (Placement other = place_in_order(reversed(order)); other.bytes < best.bytes)
        best = std::move(other);
    }
    return best;
  }

  constexpr Placement place_in_order(const LeanVector<Id>& order) {
    links_ = {};
    for (Id turn = 0; turn < order.size(); ++turn) items_[order[turn]] = {turn};
    find_rivals();

    Placement placement{LeanVector<Index>::filled(items_.size(), 0)};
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

 private:
  static constexpr Id no_link = UINT32_MAX;

  struct Item {
    Id turn = 0;
    Id rivals = no_link;  ///< A list of the contemporaries whose turn comes earlier.
    bool apart = false;
  };

  struct Link {
    Id rival;
    Id next;
  };

  struct Pair {
    Index first, second;
    constexpr auto operator<=>(const Pair&) const = default;
  };

  constexpr LeanVector<Id> sorted(Index (*key)(const Lifetime&)) const {
    LeanVector<Pair> keyed;
    for (Id id = 0; id < items_.size(); ++id)
      keyed.push_back({key(lifetimes_[id]), static_cast<Index>(id)});
    std::sort(keyed.begin(), keyed.end());
    LeanVector<Id> ids;
    ids.reserve(keyed.size());
    for (const Pair& entry : keyed) ids.push_back(static_cast<Id>(entry.second));
    return ids;
  }

  constexpr void find_rivals() {
    const auto last_step = [&](Id id) { return lifetimes_[id].last; };
    LeanVector<Id> live;
    for (const Id id : sorted([](const Lifetime& life) { return life.first; })) {
      erase_where(live, [&](Id other) { return last_step(other) < lifetimes_[id].first; });
      if (live.size() == crowd_) {
        const Id longest = live[position_of_greatest(live, last_step)];
        items_[longest].apart = true;
        erase_where(live, [&](Id other) { return other == longest; });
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

  constexpr Index clearance(Id below, Id above) const {
    return lifetimes_[below].clearance(lifetimes_[above], static_cast<Index>(above));
  }

  constexpr Index lowest_gap(Id id, const LeanVector<Index>& offsets) const {
    LeanVector<Pair> taken;  // It cannot start strictly between these.
    for (Id at = items_[id].rivals; at != no_link; at = links_[at].next) {
      const Id rival = links_[at].rival;
      if (!items_[rival].apart)
        taken.push_back(
            {offsets[rival] - clearance(id, rival), offsets[rival] + clearance(rival, id)});
    }
    std::sort(taken.begin(), taken.end());
    Index offset = 0;
    for (const auto& [start, end] : taken) {
      if (offset <= start) break;
      offset = std::max(offset, round_up(end, alignment_));
    }
    return offset;
  }

  const LeanVector<Life>& lifetimes_;
  Index alignment_;
  std::size_t crowd_;
  LeanVector<Item> items_;
  LeanVector<Link> links_;
};

}  // namespace armq::detail::planner
