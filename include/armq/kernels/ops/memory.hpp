#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "armq/kernels/isa/simd.hpp"

namespace armq::detail {
inline namespace ARMQ_ISA_NAMESPACE {
namespace simd::ops {

template <class T>
ARMQ_INLINE const T* elements(const std::byte* bytes) {
  return reinterpret_cast<const T*>(bytes);
}

template <class T>
ARMQ_INLINE T* elements(std::byte* bytes) {
  return reinterpret_cast<T*>(bytes);
}

/// The vector in which elements of `T` are computed.
template <class T>
using WideOf = std::conditional_t<std::is_same_v<T, float>, Floats,
                                  std::conditional_t<sizeof(T) == 8, Longs, Ints>>;

template <class Vector>
inline constexpr Index width_of = Vector::size;

template <>
inline constexpr Index width_of<Longs> = lanes;

/// Loads into lanes of the elements' own width or a greater one.
template <class Vector, class T>
ARMQ_INLINE Vector load_as(const T* from) {
  if constexpr (std::is_same_v<Vector, WideOf<T>>)
    return load(from);
  else if constexpr (std::is_same_v<Vector, Shorts>)
    return load_shorts(from);
  else
    return load_bits<Vector>(from);
}

template <class T, class Vector>
ARMQ_INLINE void store_as(T* to, Vector values) {
  if constexpr (std::is_same_v<Vector, WideOf<T>>)
    store(to, values);
  else
    store_bits(to, values);
}

// A row's last vector may run on into the next row, which is cheap. Only the last vector of a
// buffer has to stop short.

/// Lanes from `end` on are zero.
template <class Vector, class T>
ARMQ_INLINE Vector load_before(const T* from, const T* end) {
  if (end - from >= width_of<Vector>) [[likely]]
    return load_as<Vector>(from);
  T items[width_of<Vector>] = {};
  copy_few<sizeof items, sizeof(T)>(items, from, (end - from) * Index{sizeof(T)});
  return load_as<Vector, T>(items);
}

template <class T, class Vector>
ARMQ_INLINE void store_before(T* to, const T* end, Vector values) {
  if (end - to >= width_of<Vector>) [[likely]]
    return store_as(to, values);
  T items[width_of<Vector>];
  store_as(items, values);
  copy_few<sizeof items, sizeof(T)>(to, items, (end - to) * Index{sizeof(T)});
}

/// `memcpy` without the cost of a call for a short run.
ARMQ_INLINE void copy_run(std::byte* to, const std::byte* from, Index bytes) {
  if (bytes <= 64)
    copy_few<64>(to, from, bytes);
  else
    std::memcpy(to, from, static_cast<std::size_t>(bytes));
}

/// Calls `use` with a function that copies a run of `bytes`, having chosen how once for all runs.
template <Index Piece = 32, class Use>
ARMQ_INLINE void with_run_copier(Index bytes, Use use) {
  if constexpr (Piece == 32) {
    if (bytes > 2 * Piece)
      return use([bytes](std::byte* to, const std::byte* from) { copy_run(to, from, bytes); });
  }
  if constexpr (Piece > 1) {
    if (bytes <= Piece) return with_run_copier<Piece / 2>(bytes, use);
  }
  use([rest = bytes - Piece](std::byte* to, const std::byte* from) {
    std::memcpy(to, from, Piece);
    std::memcpy(to + rest, from + rest, Piece);
  });
}

/// Copies `count` runs of `bytes`, with a stride at each end.
template <class = void>
ARMQ_KERNEL void copy_runs(std::byte* to, Index to_stride, const std::byte* from, Index from_stride,
                           Index count, Index bytes) {
  const auto copy_all = [&](auto copy_one) {
    _Pragma("GCC unroll 4") for (Index at = 0; at < count; ++at)
        copy_one(to + at * to_stride, from + at * from_stride);
  };
  if (bytes == 8) return copy_all([](std::byte* a, const std::byte* b) { std::memcpy(a, b, 8); });
  if (bytes == 16) return copy_all([](std::byte* a, const std::byte* b) { std::memcpy(a, b, 16); });
  with_run_copier(bytes, copy_all);
}

/// `pattern` repeats an element, of which the run has a whole number.
ARMQ_INLINE void fill_run(std::byte* to, std::uint64_t pattern, Index bytes) {
  using Words = Packed<std::uint64_t, lanes / 2>;
  constexpr Index size = sizeof(Words);
  const Words words{typename Words::Items{} + pattern};
  if (bytes < size) return copy_few<size>(to, &words, bytes);
  for (Index at = 0; at < bytes - size; at += size) std::memcpy(to + at, &words, size);
  std::memcpy(to + bytes - size, &words, size);
}

}  // namespace simd::ops
}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail
