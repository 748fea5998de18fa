#pragma once

// What `std::ranges` has, as plain loops.

#include <cstddef>

namespace armq::detail {

template <class Range, class Test>
constexpr bool holds_for_any(const Range& range, const Test& test) {
  for (const auto& item : range)
    if (test(item)) return true;
  return false;
}

template <class Range, class Test>
constexpr bool holds_for_all(const Range& range, const Test& test) {
  for (const auto& item : range)
    if (!test(item)) return false;
  return true;
}

/// The size of the range, if it lacks the item.
template <class Range, class Item>
constexpr auto position_of(const Range& range, const Item& item) {
  decltype(range.size()) at = 0;
  while (at < range.size() && !(range[at] == item)) ++at;
  return at;
}

template <class Range, class Item>
constexpr bool contains(const Range& range, const Item& item) {
  return position_of(range, item) != range.size();
}

/// The position of the first item that has the greatest `key(item)`. The range is not empty.
template <class Range, class Key>
constexpr std::size_t position_of_greatest(const Range& range, const Key& key) {
  std::size_t best = 0;
  for (std::size_t at = 1; at < range.size(); ++at)
    if (key(range[best]) < key(range[at])) best = at;
  return best;
}

template <class Range>
constexpr Range reversed(const Range& range) {
  Range result;
  for (auto at = range.size(); at-- > 0;) result.push_back(range[at]);
  return result;
}

/// Erases the items that pass the test, and counts them.
template <class Range, class Test>
constexpr std::ptrdiff_t erase_where(Range& range, const Test& test) {
  std::size_t kept = 0;
  for (const auto& item : range)
    if (!test(item)) range[kept++] = item;
  std::ptrdiff_t erased = 0;
  for (; range.size() > kept; ++erased) range.pop_back();
  return erased;
}

}  // namespace armq::detail
