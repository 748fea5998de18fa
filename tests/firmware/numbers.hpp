#pragma once

// Random data for the programs that run on a board.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "armq/kernels/compact/jobs.hpp"

namespace armq::detail::compact {

[[gnu::noinline]] inline std::uint32_t draw() {
  static std::uint64_t state = 1;
  state = state * 6364136223846793005U + 1442695040888963407U;
  return static_cast<std::uint32_t>(state >> 32);
}

inline Index between(Index low, Index high) {
  return low + static_cast<Index>(draw() >> 1) % (high - low + 1);
}

/// Some are the least or the largest, and many are small.
template <class T>
[[gnu::noinline]] T number() {
  const std::uint32_t style = draw() % 8;
  if (style < 2) return style == 0 ? std::numeric_limits<T>::min() : std::numeric_limits<T>::max();
  return static_cast<T>(static_cast<T>(draw()) >> (style < 5 ? 0 : draw() % (8 * sizeof(T))));
}

template <class T, std::size_t Size>
struct Numbers {
  alignas(alignment) T at[Size];

  Numbers() { std::generate_n(at, Size, number<T>); }
  bool operator==(const Numbers&) const = default;
};

}  // namespace armq::detail::compact
