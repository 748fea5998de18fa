#pragma once

// Loops over lanes, written so that GCC makes short code of them.

#include <utility>

#include "armq/kernels/compact/plain_lanes.hpp"

namespace armq::detail::compact {

/// For at least one trip.
template <class Visitor>
ARMQ_FOLDED inline void for_count(Index trips, Visitor visit) {
  do visit();
  while (--trips != 0);
}

/// Calls `visit(i)` for each `i` below `Count`, with no loop. Arrays that it indexes stay in
/// registers.
template <Index Count, class Visitor>
ARMQ_FOLDED inline void unrolled([[maybe_unused]] Visitor visit) {
  [&]<Index... I>(std::integer_sequence<Index, I...>)
      ARMQ_FOLDED { (visit(I), ...); }(std::make_integer_sequence<Index, Count>{});
}

/// Calls `visit(lanes, at)` for the elements up to `count`: whole vectors, then if `ragged` the
/// rest one by one.
template <class Lanes, class Visitor>
ARMQ_FOLDED inline void for_each_vector(Index count, bool ragged, Visitor visit) {
  Index at = 0;
  if (!ragged || count >= Lanes::count) {
    do visit(Lanes{}, at);
    while ((at += Lanes::count) <= count - Lanes::count);
  }
  if (ragged && Lanes::count > 1)
    for (; at < count; ++at) visit(Scalar{}, at);
}

/// Calls `visit(lanes)` for each whole vector of `Count` elements, and then for the rest.
template <class Lanes, Index Count, class Visitor>
ARMQ_FOLDED inline void for_each_vector(Visitor visit) {
  if constexpr (Count >= Lanes::count)
    for_count(Count / Lanes::count, [&]() ARMQ_FOLDED { visit(Lanes{}); });
  if constexpr (Count % Lanes::count != 0)
    visit(typename Lanes::template First<Count % Lanes::count>{});
}

/// Helium's loads and stores can move their pointer on, but cannot add an index to it. So the
/// compiler must not learn that several pointers move in step.
template <class T>
ARMQ_FOLDED inline void advance(T*& pointer, Index elements) {
  T* moved = pointer + elements;
#if defined(__ARM_FEATURE_MVE)
  asm("" : "+r"(moved));
#endif
  pointer = moved;
}

template <class L, class T>
ARMQ_FOLDED inline auto take(L, const T*& from) {
  const auto values = L::load(from);
  advance(from, L::count);
  return values;
}

template <class L, class T, class Values>
ARMQ_FOLDED inline void put(L, T*& to, Values values) {
  L::store(to, values);
  advance(to, L::count);
}

}  // namespace armq::detail::compact
