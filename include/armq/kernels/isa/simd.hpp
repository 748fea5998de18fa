#pragma once

// What kernels include: the vectors of batch.hpp, the hooks of the native instruction set (each
// is explained in portable.hpp), and what is built on them. An instruction set may overload any
// template here.

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "armq/kernels/isa/batch.hpp"
#include "armq/kernels/isa/shuffle.hpp"
#include ARMQ_ISA_HEADER

namespace armq::detail {
inline namespace ARMQ_ISA_NAMESPACE {
namespace simd {

inline constexpr Index vector_bytes = 4 * lanes;

ARMQ_INLINE Ints load(const std::int32_t* from) { return load_bits<Ints>(from); }
ARMQ_INLINE Floats load(const float* from) { return load_bits<Floats>(from); }
ARMQ_INLINE Shorts load_shorts(const std::int16_t* from) { return load_bits<Shorts>(from); }

ARMQ_INLINE void store(std::int32_t* to, Ints values) { store_bits(to, values); }
ARMQ_INLINE void store(float* to, Floats values) { store_bits(to, values); }

/// Unsigned stores keep the low bits, where signed ones saturate.
ARMQ_INLINE void store(std::uint8_t* to, Ints values) {
  store(reinterpret_cast<std::int8_t*>(to), (values << 24) >> 24);
}

ARMQ_INLINE void store(std::uint16_t* to, Ints values) {
  store(reinterpret_cast<std::int16_t*>(to), (values << 16) >> 16);
}

/// Four bytes, in every lane.
template <class Vector>
ARMQ_INLINE Vector broadcast_bits(const void* from) {
  typename Vector::value_type word;
  std::memcpy(&word, from, sizeof word);
  return Vector(word);
}

// GCC 12 for AArch64 forgets that `bytes` is at least a piece.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Warray-bounds"
/// Copies at most `Limit` bytes, in whole `Unit`s, as two overlapping pieces and without a call.
template <Index Limit, Index Unit = 1>
ARMQ_INLINE void copy_few(void* to, const void* from, Index bytes) {
  constexpr Index piece = (Limit + 1) / 2;
  if (bytes >= piece) {
    std::memcpy(to, from, piece);
    std::memcpy(static_cast<char*>(to) + bytes - piece,
                static_cast<const char*>(from) + bytes - piece, piece);
  } else if constexpr (Limit > 2 * Unit) {
    copy_few<piece, Unit>(to, from, bytes);
  }
}
#pragma GCC diagnostic pop

/// Reads only the first `count` elements, at most `lanes`. The other lanes are zero.
template <class T>
ARMQ_INLINE auto load_first(const T* from, Index count) {
  T items[lanes] = {};
  copy_few<sizeof items, sizeof(T)>(items, from, count * Index{sizeof(T)});
  return load(static_cast<const T*>(items));
}

/// Writes only the first `count` elements, at most `lanes`.
template <class T, class Vector>
ARMQ_INLINE void store_first(T* to, Vector values, Index count) {
  T items[lanes];
  store(items, values);
  copy_few<sizeof items, sizeof(T)>(to, items, count * Index{sizeof(T)});
}

/// Saturates two vectors to one of int16, or four to one of int8.
template <std::size_t Count>
ARMQ_INLINE auto narrow(const Ints (&vectors)[Count]) {
  using Code = std::conditional_t<Count == 4, std::int8_t, std::int16_t>;
  Code codes[Count * lanes];
  ARMQ_UNROLL
  for (std::size_t i = 0; i < Count; i += 2) store(codes + i * lanes, vectors[i], vectors[i + 1]);
  return Batch<Code>::load_unaligned(codes);
}

/// Cuts a vector into parts of `Size` elements, and writes the first `count` of one of them.
template <Index Size, class T>
ARMQ_INLINE void store_part(T* to, Batch<T> vector, Index part, Index count) {
  constexpr Index bytes = Size * sizeof(T);
  if constexpr (has_masks) {
    store_bytes<bytes>(to, vector, part, count * Index{sizeof(T)});
  } else {
    struct Parts {
      using Part [[gnu::vector_size(bytes)]] = std::int32_t;
      Part at[sizeof vector / bytes];
    };
    const auto chosen = __builtin_bit_cast(Parts, vector).at[part];
    if (count == Size)
      std::memcpy(to, &chosen, bytes);
    else
      copy_few<bytes>(to, &chosen, count * Index{sizeof(T)});
  }
}

ARMQ_INLINE Ints clamp(Ints values, Ints low, Ints high) { return min(max(values, low), high); }

// These give `x` if either operand is NaN, and if the two are equal.

template <class = void>
ARMQ_INLINE Floats at_least(Floats x, Floats low) {
  return select(x < low, low, x);
}

template <class = void>
ARMQ_INLINE Floats at_most(Floats x, Floats high) {
  return select(x > high, high, x);
}

/// Keeps NaN. Where a zero meets a bound of zero, the result may have the sign of either.
template <class = void>
ARMQ_INLINE Floats clamp(Floats values, Floats low, Floats high) {
  return at_most(at_least(values, low), high);
}

/// `a * b + c`. It rounds once if it is `Emulated` or the processor `has_fma`.
template <bool Emulated, class Vector>
ARMQ_INLINE Vector multiply_add(Vector a, Vector b, Vector c) {
  if constexpr (Emulated)
    return emulated_fma(a, b, c);
  else
    return fma(a, b, c);
}

/// Calls `visit` with `Emulated` as a template argument: true only where `reproducible` needs it.
template <class Visitor>
ARMQ_INLINE auto with_multiply_add([[maybe_unused]] bool reproducible, Visitor visit) {
  if constexpr (!has_fma)
    if (reproducible) return visit.template operator()<true>();
  return visit.template operator()<false>();
}

/// Rounds correctly, as `sqrt` does.
template <class Vector>
ARMQ_INLINE Vector divide(Vector a, Vector b) {
  return a / b;
}

/// For each lane, the entry at its index and the next one.
template <class = void>
ARMQ_INLINE Ints gather_pairs(const std::int16_t* entries, Ints at) {
  std::int32_t words[lanes];
  store(words, at);
  ARMQ_UNROLL
  for (std::int32_t& word : words) std::memcpy(&word, entries + word, sizeof word);
  return load(words);
}

/// 128 times the point at each position's fraction between the two halves of its lane.
ARMQ_INLINE Ints between_pairs(Ints pairs, Ints positions) {
  const Ints fraction = positions & Ints(127), weights = (Ints(128) - fraction) | (fraction << 16);
  return dot_pairs(Ints(0), pairs, weights);
}

/// A TABLE of 513 entries at int16 positions.
ARMQ_INLINE Ints interpolate(const std::int16_t* entries, Ints positions) {
  return between_pairs(gather_pairs(entries + 256, positions >> 7), positions);
}

/// Quicker for positions in memory, from where each index goes straight into an address.
template <std::size_t... Lane>
ARMQ_INLINE Ints interpolate(const std::int16_t* entries, const std::int16_t* positions,
                             std::index_sequence<Lane...>) {
  const auto pair = [middle = entries + 256](Index position) {
    std::int32_t word;
    std::memcpy(&word, middle + (position >> 7), sizeof word);
    return word;
  };
  const Packed<std::int32_t, lanes> pairs{{pair(positions[Lane])...}};
  return between_pairs(__builtin_bit_cast(Ints, pairs), load(positions));
}

ARMQ_INLINE Ints interpolate(const std::int16_t* entries, const std::int16_t* positions) {
  if constexpr (has_masks)  // Gathering is an instruction, and a quick one.
    return interpolate(entries, load(positions));
  else
    return interpolate(entries, positions, std::make_index_sequence<lanes>{});
}

/// `a * b / 2^31`, with ties upwards. Not both are -2^31.
template <class = void>
ARMQ_INLINE Ints multiply_fraction(Ints a, Ints b) {
  const Longs rounded = multiply_long(a, b) + widen(Ints(1 << 30));
  return high_words(rounded + rounded);
}

/// The form in which `add_upper_word` takes a number, of which twice must fit a lane.
template <class = void>
ARMQ_INLINE Ints as_addend(Ints c) {
  return c;
}

/// `(a * b >> 32) + c`, where `b` is not negative.
template <class = void>
ARMQ_INLINE Ints add_upper_word(Ints a, Ints b, Ints addend) {
  return high_words(multiply_long(a, b)) + addend;
}

/// `a >> counts`, in whatever form `narrow` makes `Code`s of most quickly.
template <class Code>
ARMQ_INLINE Ints shift_to_codes(Ints a, Ints counts) {
  return shift_right(a, counts);
}

/// The sum of all lanes, which wraps.
template <class = void>
ARMQ_INLINE std::int32_t sum_lanes(Ints values) {
  ARMQ_UNROLL
  for (Index left = lanes; left > 1; left /= 2) values = add_neighbours(values, values);
  std::int32_t sums[lanes];
  store(sums, values);
  return sums[0];
}

/// The nearest int32 to each lane.
ARMQ_INLINE Ints saturate(Longs values) {
  const Ints low = low_words(values), high = high_words(values);
  return select(high == (low >> 31), low, (high >> 31) ^ Ints(INT32_MAX));
}

}  // namespace simd
}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail
