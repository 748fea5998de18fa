#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "armq/core/lean/vector.hpp"
#include "armq/graph/ids.hpp"
#include "armq/planner/live_bytes.hpp"
#include "armq/planner/placement.hpp"
#include "armq/planner/program.hpp"

namespace armq::detail::planner {

enum class BufferId : std::uint32_t { none };

/// Where a value lies while a plan is made.
struct Place {
  BufferId buffer = BufferId::none;
  Index offset = 0;
  bool slides = false;  ///< It is in the window of a ring, and as far on as the cursor says.

  constexpr Place operator+(Index bytes) const { return {buffer, offset + bytes, slides}; }
  constexpr bool operator==(const Place&) const = default;
};

using Places = LeanVector<Place>;

/// All the memory of a plan. Buffers are added and used step by step, and then given addresses.
class Buffers {
 public:
  struct Buffer {
    Index bytes = 0;
    bool constant = false;
    bool is_state = false;
    ValueId source{};
    BufferId host{};     ///< An older buffer whose memory this one takes over.
    BufferId follows{};  ///< An older buffer that it may run into, from `lead` bytes before it.
    Index lead = 0;
    Index first = PTRDIFF_MAX;
    Index last = -1;
    Index offset = 0;
    std::int32_t end = Address::no_end;

    constexpr bool is_in_arena() const { return !constant && !is_state && end == Address::no_end; }
  };

  constexpr Buffers() { buffers_.add({}); }

  constexpr Place add(Index bytes) { return {buffers_.add({.bytes = bytes})}; }

  /// `source` is the constant of the graph that it holds, if any. Unused, it takes no room.
  constexpr Place add_constant(Index bytes, ValueId source = ValueId::none) {
    return {buffers_.add({.bytes = bytes, .constant = true, .source = source})};
  }

  /// It lasts from run to run, and shares its memory with nothing.
  constexpr Place add_state(Index bytes) {
    return {buffers_.add({.bytes = bytes, .is_state = true, .first = 0, .last = 0})};
  }

  constexpr const Buffer& operator[](BufferId id) const { return buffers_[id]; }
  constexpr BufferId next_id() const { return buffers_.next_id(); }
  constexpr bool is_state(Place place) const { return buffers_[place.buffer].is_state; }
  constexpr bool is_constant(Place place) const { return buffers_[place.buffer].constant; }
  constexpr bool is_used(Place place) const { return buffers_[place.buffer].last >= 0; }
  constexpr ValueId source(Place place) const { return buffers_[place.buffer].source; }

  constexpr bool is_written_by(Place place, Index time) const {
    return !is_constant(place) && buffers_[place.buffer].first <= time;
  }

  /// Makes a tensor of the caller's hold what lies at `place`, if that is all of a buffer which
  /// would otherwise be in the arena.
  constexpr bool make_external(Place place, Index bytes, std::size_t end) {
    Buffer& buffer = buffers_[place.buffer];
    if (!buffer.is_in_arena() || buffer.bytes != bytes) return false;
    buffer.end = static_cast<std::int32_t>(end);
    return true;
  }

  /// The buffer holds its contents from its earliest use to its latest.
  constexpr void use(Place place, Index time) {
    Buffer& buffer = buffers_[place.buffer];
    buffer.first = std::min(buffer.first, time);
    buffer.last = std::max(buffer.last, time);
  }

  /// Makes `output` the same memory as `input`, if they are whole buffers of one size and at `time`
  /// the one ends and the other starts. Call it in order of time, once all uses are known.
  constexpr bool overwrite(Place input, Place output, Index time) {
    const Buffer& later = buffers_[output.buffer];
    const Buffer& earlier = buffers_[input.buffer];
    if (!earlier.is_in_arena() || !later.is_in_arena()) return false;
    if (earlier.last != time || later.first != time) return false;
    if (earlier.bytes != later.bytes || input.offset != 0 || output.offset != 0) return false;
    const BufferId host = earlier.host == BufferId::none ? input.buffer : earlier.host;
    buffers_[output.buffer].host = host;
    return true;
  }

  /// Lets `output` run into `input` from `lead` bytes before it, if at `time` the one ends and the
  /// other starts. Call it once all uses are known, for an output that overwrites nothing.
  constexpr void overlap(Place input, Place output, Index lead, Index time) {
    Buffer& later = buffers_[output.buffer];
    const Buffer& earlier = buffers_[input.buffer];
    if (!earlier.is_in_arena() || !later.is_in_arena()) return;
    if (earlier.last != time || later.first != time) return;
    later.follows = input.buffer;
    later.lead = output.offset + lead;
  }

  /// The buffers in use that hold a constant of the graph.
  constexpr Places used_sources() const {
    Places found;
    for (const BufferId id : used())
      if (source({id}) != ValueId::none) found.push_back({id});
    return found;
  }

  /// Has `place` take these offsets in the arena, which are by id.
  constexpr void impose(Placement placement) { imposed_ = std::move(placement); }
  constexpr bool is_imposed() const { return !imposed_.offsets.empty(); }

  /// Gives every buffer in use its address.
  template <class Lazy>
  constexpr void place(Index alignment) {
    LeanVector<Lifetime> lifetimes;
    IdMap<BufferId, std::size_t> lifetime_of;
    for (const BufferId id : used()) {
      Buffer& buffer = buffers_[id];
      if (buffer.end != Address::no_end || buffer.is_state) continue;
      if (buffer.constant) {
        buffer.offset = round_up(constant_bytes_, alignment);
        constant_bytes_ = buffer.offset + buffer.bytes;
        constant_starts_.push_back(buffer.offset);
      } else if (buffer.host == BufferId::none) {
        lifetime_of[id] = lifetimes.size();
        lifetimes.push_back({buffer.bytes, buffer.first, buffer.last});
      } else {
        const std::size_t shared = lifetime_of.get(buffer.host);
        lifetime_of[id] = shared;
        lifetimes[shared].last = std::max(lifetimes[shared].last, buffer.last);
      }
    }
    for (const BufferId id : used()) {
      if (buffers_[id].follows == BufferId::none) continue;
      Lifetime& life = lifetimes[lifetime_of.get(id)];
      life.follows = static_cast<Index>(lifetime_of.get(buffers_[id].follows));
      life.lead = buffers_[id].lead;
    }
    const Placement placement = Placer<Lazy>(lifetimes, alignment).place();
    arena_bytes_ = is_imposed() ? imposed_.bytes : placement.bytes;
    live_ = LiveBytes(lifetimes, placement);
    for (const BufferId id : used())
      if (buffers_[id].is_in_arena())
        buffers_[id].offset = is_imposed() ? imposed_.offsets[static_cast<std::size_t>(id)]
                                           : placement.offsets[lifetime_of.get(id)];
    place_state(alignment);
  }

  constexpr Index state_bytes() const { return state_bytes_; }
  constexpr Index arena_bytes() const { return arena_bytes_; }
  constexpr Index constant_bytes() const { return constant_bytes_; }
  constexpr const LeanVector<Index>& constant_starts() const { return constant_starts_; }
  constexpr Index live_bytes(Index time) const { return live_.at(time); }

  constexpr Address address(Place place) const {
    const Buffer& buffer = buffers_[place.buffer];
    return {.offset = buffer.offset + place.offset,
            .constant = buffer.constant,
            .end = buffer.end,
            .ring = place.slides ? buffer.offset : Address::no_ring};
  }

 private:
  constexpr void place_state(Index alignment) {
    for (const BufferId id : used()) {
      if (!buffers_[id].is_state) continue;
      const Index room = round_up(buffers_[id].bytes, alignment);
      buffers_[id].offset = round_up(arena_bytes_, alignment);
      arena_bytes_ = buffers_[id].offset + room;
      state_bytes_ += room;
    }
  }

  constexpr LeanVector<BufferId> used() const {
    LeanVector<BufferId> found;
    for (BufferId id{1}; id != buffers_.next_id(); id = offset(id, 1))
      if (is_used({id})) found.push_back(id);
    return found;
  }

  Pool<BufferId, Buffer> buffers_;
  Index arena_bytes_ = 0;
  Index state_bytes_ = 0;
  Index constant_bytes_ = 0;
  LeanVector<Index> constant_starts_;
  LiveBytes live_;
  Placement imposed_;
};

}  // namespace armq::detail::planner
