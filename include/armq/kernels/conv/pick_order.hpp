#pragma once

// Orders the products of one lane so that AVX2 can multiply bytes exactly. Its instruction adds
// two products of an unsigned input and a signed weight in 16 bits, and saturates. Call the
// products that meet in 16 bits a *cell*. It is *safe* if its positive weights add up to at most
// 128, and its negative ones to at least -128: then no input takes it past 255 * 128.
//
// Neighbouring weights are often not safe together. But a lane may pick any inputs of a window, so
// long as it picks the same for all its channels, and some order nearly always is. Where none is
// found, the lane takes more picks and leaves slots empty. A weight alone is always safe.

#include <algorithm>
#include <cstdint>

#include "armq/core/inline_vector.hpp"

namespace armq::detail::conv_planning {

/// The inputs that a lane can pick from.
inline constexpr Index pick_window = 16;

/// A row of slots, four for each pick, for a lane with two channels. It starts with two cells of
/// four slots for each double step, and goes on with cells of two.
class PickOrder {
 public:
  constexpr Index picks() const { return ceil_div(size_, 4); }
  constexpr Index input(Index at) const { return static_cast<Index>(slots_[at] >> input_shift); }

  constexpr std::int32_t weight(Index at, Index channel) const {
    const auto sides = static_cast<std::int32_t>(slots_[at] >> (2 * field_bits * channel));
    return (sides & field_mask) - (sides >> field_bits & field_mask);
  }

  constexpr void clear() { size_ = 0; }

  /// Adds so many `inputs`, for which `weight(channel, input)` fits a byte. Zeros take no slot.
  template <class Weight>
  constexpr void add(Index inputs, Weight weight) {
    Index size = size_;
    for (Index input = 0; input < inputs; ++input) {
      const Load load = sides(weight(0, input)) | sides(weight(1, input)) << (2 * field_bits);
      slots_[size] = load | static_cast<Load>(input) << input_shift;
      size += load != 0 ? 1 : 0;
    }
    size_ = size;
  }

  constexpr void fill_up(Index picks) {
    while (size_ < 4 * picks) slots_[size_++] = 0;
  }

  /// Makes every cell of two safe, with as few picks as it can. One more pick brings two empty
  /// cells, and each of those can mend another for good.
  constexpr void make_safe() {
    fill_up(picks());
    while (!mend(0)) fill_up(picks() + 1);
  }

  /// Moves to the front such cells of two as are safe together, and counts the cells of four.
  constexpr Index gather() {
    Index front = 0;
    for (Index cell = 0; cell < size_; cell = std::max(cell + 2, front)) {
      const Load load = two_at(cell);
      Index other = cell + 2;
      while (other < size_ && !is_safe(load + two_at(other))) other += 2;
      if (other == size_) continue;
      exchange_two(front, cell);
      exchange_two(front + 2, other);
      front += 4;
    }
    return front / 4;
  }

  /// Tries for so many cells of four. It changes nothing if it fails.
  constexpr bool make_safe_with(Index fours) {
    const PickOrder before = *this;
    if (mend(4 * fours)) return true;
    *this = before;
    return false;
  }

 private:
  /// The positive and the negative weights of each channel, in fields that four slots cannot fill.
  /// Above those, a slot has its input.
  using Load = std::uint64_t;
  static constexpr int field_bits = 12, field_mask = (1 << field_bits) - 1, input_shift = 60;
  static constexpr Load in_each_field = 0x001'001'001'001;
  /// Added to a load, it sets bit 9 of each field that is over 128.
  static constexpr Load headroom = (511 - 128) * in_each_field;

  /// A weight less its zero point may come as three pieces, and each may need a cell to itself.
  static constexpr Index most_slots = 2 * 3 * pick_window;

  static constexpr Load sides(std::int32_t weight) {
    const std::int32_t negative = weight >> 31;
    return static_cast<Load>((weight ^ negative) - negative) << (negative & field_bits);
  }

  static constexpr bool is_safe(Load load) {
    return ((load + headroom) & 512 * in_each_field) == 0;
  }

  /// By how much all the fields are over. Each that is counts a little more, so that a swap that
  /// mends a cell is preferred.
  static constexpr Index excess(Load load) {
    const Load raised = load + headroom, over = raised >> 9 & in_each_field;
    const Load fields = (raised & over * 511) + over * 8;
    return static_cast<Index>(fields * in_each_field >> (3 * field_bits) & field_mask);
  }

  constexpr void exchange_two(Index a, Index b) {
    std::swap(slots_[a], slots_[b]);
    std::swap(slots_[a + 1], slots_[b + 1]);
  }

  constexpr Load two_at(Index at) const { return slots_[at] + slots_[at + 1]; }
  constexpr Index cell_size(Index cell) const { return cell < in_fours_ ? 4 : 2; }

  constexpr Load cell_load(Index cell) const {
    return cell < in_fours_ ? two_at(cell) + two_at(cell + 2) : two_at(cell);
  }

  /// Swaps slots until all the cells are safe, of which those in the first slots have four. Each
  /// swap lessens the excess, so that comes to an end.
  constexpr bool mend(Index in_fours) {
    in_fours_ = in_fours;
    for (Index cell = 0; cell < size_;) {
      if (is_safe(cell_load(cell))) {
        cell += cell_size(cell);
        continue;
      }
      const Index other = relieve(cell);
      if (other == cell) return false;
      if (other < cell && !is_safe(cell_load(other))) cell = other;
    }
    return true;
  }

  /// Makes a swap that leaves less excess in the cell and another, and returns that one. It
  /// returns the cell itself if there is none.
  constexpr Index relieve(Index cell) {
    const Load load = cell_load(cell);
    const Index own = excess(load);
    // Between two cells of two, half the swaps would only mirror the others.
    const Index last = cell + (in_fours_ == 0 ? 0 : cell_size(cell) - 1);
    for (Index other = cell;;) {
      other += cell_size(other);
      if (other == size_) other = 0;
      if (other == cell) return cell;
      const Load others = cell_load(other);
      // The excess, above the slots of its swap. Making none is the best of equals.
      Index best = (own + excess(others)) << 16;
      for (Index a = cell; a <= last; ++a) {
        for (Index b = other; b < other + cell_size(other); ++b) {
          const Load moved = slots_[a] - slots_[b];
          best = std::min(best, (excess(load - moved) + excess(others + moved)) << 16 | a << 8 | b);
        }
      }
      if ((best & 0xFFFF) == 0) continue;
      std::swap(slots_[best >> 8 & 0xFF], slots_[best & 0xFF]);
      return other;
    }
  }

  Load slots_[most_slots] = {};
  Index size_ = 0, in_fours_ = 0;
};

}  // namespace armq::detail::conv_planning
