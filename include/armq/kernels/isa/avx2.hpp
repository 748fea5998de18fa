#pragma once

// The hooks of AVX2, and of AVX-VNNI, which differs only in its dots. See portable.hpp.

#include <cstdint>
#include <cstring>

#include "armq/kernels/isa/batch.hpp"
#include "armq/kernels/isa/shuffled_table.hpp"

#if defined(ARMQ_HAS_AVX2)

namespace armq::detail {
inline namespace ARMQ_ISA_NAMESPACE {
namespace simd {

ARMQ_INLINE __m128i load_64(const void* from) { return _mm_loadu_si64(from); }
ARMQ_INLINE __m128i load_128(const void* from) {
  return _mm_loadu_si128(static_cast<const __m128i*>(from));
}
ARMQ_INLINE __m256i load_256(const void* from) {
  return _mm256_loadu_si256(static_cast<const __m256i*>(from));
}
ARMQ_INLINE void store_128(void* to, __m128i a) { _mm_storeu_si128(static_cast<__m128i*>(to), a); }
ARMQ_INLINE void store_256(void* to, __m256i a) {
  _mm256_storeu_si256(static_cast<__m256i*>(to), a);
}

ARMQ_INLINE Ints load(const std::int8_t* from) { return _mm256_cvtepi8_epi32(load_64(from)); }
ARMQ_INLINE Ints load(const std::uint8_t* from) { return _mm256_cvtepu8_epi32(load_64(from)); }
ARMQ_INLINE Ints load(const std::int16_t* from) { return _mm256_cvtepi16_epi32(load_128(from)); }
ARMQ_INLINE Ints load(const std::uint16_t* from) { return _mm256_cvtepu16_epi32(load_128(from)); }
ARMQ_INLINE Shorts load_shorts(const std::int8_t* from) {
  return _mm256_cvtepi8_epi16(load_128(from));
}

ARMQ_INLINE Ints interleave(const std::int8_t* first, const std::int8_t* second) {
  return _mm256_cvtepi8_epi16(_mm_unpacklo_epi8(load_64(first), load_64(second)));
}

ARMQ_INLINE Ints interleave(const std::int16_t* first, const std::int16_t* second) {
  return _mm256_blend_epi16(load(first), _mm256_slli_epi32(load(second), 16), 0xAA);
}

ARMQ_INLINE Ints interleave(const std::int8_t* const (&rows)[4], Index at) {
  const __m128i low = _mm_unpacklo_epi8(load_64(rows[0] + at), load_64(rows[1] + at));
  const __m128i high = _mm_unpacklo_epi8(load_64(rows[2] + at), load_64(rows[3] + at));
  return _mm256_set_m128i(_mm_unpackhi_epi16(low, high), _mm_unpacklo_epi16(low, high));
}

ARMQ_INLINE __m128i pack_shorts(Ints values) {
  return _mm_packs_epi32(_mm256_castsi256_si128(values), _mm256_extracti128_si256(values, 1));
}

ARMQ_INLINE void store(std::int8_t* to, Ints values) {
  const __m128i shorts = pack_shorts(values);
  _mm_storeu_si64(to, _mm_packs_epi16(shorts, shorts));
}

ARMQ_INLINE void store(std::int16_t* to, Ints values) { store_128(to, pack_shorts(values)); }

// Packing works within each half of a vector, so the quarters need sorting afterwards.
ARMQ_INLINE void store(std::int8_t* to, Ints first, Ints second) {
  const __m256i shorts = _mm256_packs_epi32(first, second);
  const __m128i bytes =
      _mm_packs_epi16(_mm256_castsi256_si128(shorts), _mm256_extracti128_si256(shorts, 1));
  store_128(to, _mm_shuffle_epi32(bytes, 0b11'01'10'00));
}

ARMQ_INLINE Shorts narrow(const Ints (&from)[2]) {
  return _mm256_permute4x64_epi64(_mm256_packs_epi32(from[0], from[1]), 0b11'01'10'00);
}

ARMQ_INLINE Batch<std::int8_t> narrow(const Ints (&from)[4]) {
  const __m256i bytes = _mm256_packs_epi16(_mm256_packs_epi32(from[0], from[1]),
                                           _mm256_packs_epi32(from[2], from[3]));
  return _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

ARMQ_INLINE void store(std::int16_t* to, Ints first, Ints second) {
  const Ints both[] = {first, second};
  store_256(to, narrow(both));
}

ARMQ_INLINE Ints multiply(Ints a, Ints b) { return _mm256_mullo_epi32(a, b); }
ARMQ_INLINE Ints shift_left(Ints a, Ints counts) { return _mm256_sllv_epi32(a, counts); }
ARMQ_INLINE Ints shift_right(Ints a, Ints counts) { return _mm256_srav_epi32(a, counts); }

// The sums are updated in assembly: with intrinsics, GCC copies each to another register and back.
#if defined(__AVXVNNI__)
ARMQ_INLINE Ints dot_pairs(Ints sums, Ints a, Ints b) {
  asm("%{vex%} vpdpwssd {%2, %1, %0|%0, %1, %2}" : "+x"(sums.data) : "x"(a.data), "x"(b.data));
  return sums;
}

ARMQ_INLINE Ints dot_quads(Ints sums, Ints a, Ints b) {
  asm("%{vex%} vpdpbusd {%2, %1, %0|%0, %1, %2}" : "+x"(sums.data) : "x"(a.data), "x"(b.data));
  return sums;
}
#else
ARMQ_INLINE Ints dot_pairs(Ints sums, Ints a, Ints b) {
  asm("vpaddd {%1, %0, %0|%0, %0, %1}" : "+x"(sums.data) : "x"(_mm256_madd_epi16(a, b)));
  return sums;
}

Ints dot_quads(Ints sums, Ints a, Ints b);
#endif

ARMQ_INLINE std::int32_t sum_lanes(Ints a) {
  __m128i sums = _mm_add_epi32(_mm256_castsi256_si128(a), _mm256_extracti128_si256(a, 1));
  sums = _mm_add_epi32(sums, _mm_shuffle_epi32(sums, 0b01'00'11'10));
  return _mm_cvtsi128_si32(_mm_add_epi32(sums, _mm_shuffle_epi32(sums, 1)));
}

// Both instructions give their second operand if either is NaN.
ARMQ_INLINE Floats at_least(Floats x, Floats low) { return _mm256_max_ps(low, x); }
ARMQ_INLINE Floats at_most(Floats x, Floats high) { return _mm256_min_ps(high, x); }

ARMQ_INLINE Ints gather_pairs(const std::int16_t* entries, Ints at) {
  // The gather instruction is slower than this on AMD's processors.
  std::int32_t index[lanes];
  store(index, at);
  const auto pair = [&](Index lane) {
    std::int32_t word = 0;
    std::memcpy(&word, entries + index[lane], sizeof word);
    return word;
  };
  return _mm256_setr_epi32(pair(0), pair(1), pair(2), pair(3), pair(4), pair(5), pair(6), pair(7));
}

/// A TABLE at 16 `codes`, rounded to its entries' scale. `rows` has the position of each one's
/// lower entry. Loads limit this, so one brings two positions. No other instruction set has it.
ARMQ_INLINE Shorts interpolate_rows(const std::int16_t* entries, const std::uint16_t* rows,
                                    Shorts codes) {
  const auto pair = [entries](std::uint32_t row) {
    return _mm256_broadcastd_epi32(_mm_loadu_si32(entries + row));
  };
  const auto two = [=](Index first) {
    std::uint32_t both = 0;
    std::memcpy(&both, rows + first, sizeof both);
    hide(both);
    return _mm256_blend_epi32(pair(both & 0xFFFF), pair(both >> 16), 0xAA);
  };
  // Unpacking takes four lanes from each half of a vector.
  const auto weighed = [=](Index first, __m256i weights) {
    const __m256i low = _mm256_blend_epi32(two(first), two(first + 2), 0xCC);
    const __m256i high = _mm256_blend_epi32(two(first + 8), two(first + 10), 0xCC);
    return (Ints(_mm256_madd_epi16(_mm256_blend_epi32(low, high, 0xF0), weights)) + Ints(64)) >> 7;
  };
  const Shorts upper = codes & Shorts(std::int16_t{127}), lower = Shorts(std::int16_t{128}) - upper;
  return _mm256_packs_epi32(weighed(0, _mm256_unpacklo_epi16(lower, upper)),
                            weighed(4, _mm256_unpackhi_epi16(lower, upper)));
}

struct ByteShuffles {
  ARMQ_INLINE static Bytes repeat(const void* at) {
    return _mm256_broadcastsi128_si256(load_128(at));
  }
  ARMQ_INLINE static Bytes pick(Bytes part, Bytes at) { return _mm256_shuffle_epi8(part, at); }
  ARMQ_INLINE static Bytes by_sign(Bytes of, Bytes negative, Bytes positive) {
    return _mm256_blendv_epi8(positive, negative, of);
  }
};

using ByteTable = ShuffledTable<ByteShuffles>;
using NibbleTable = OneShuffle<ByteShuffles>;

ARMQ_INLINE Shorts multiply_fraction(Shorts a, Shorts b) { return _mm256_mulhrs_epi16(a, b); }
ARMQ_INLINE Shorts multiply_high(Shorts a, Shorts b) { return _mm256_mulhi_epi16(a, b); }

ARMQ_INLINE ShortPair join_bytes(Bytes low, Bytes high) {
  return {{_mm256_unpacklo_epi8(low, high), _mm256_unpackhi_epi8(low, high)}};
}

ARMQ_INLINE Bytes pack_joined(ShortPair all) { return _mm256_packs_epi16(all.at[0], all.at[1]); }

/// The long multiplication reads even lanes, so even and odd lanes are kept apart.
struct Longs {
  __m256i even, odd;
};

ARMQ_INLINE __m256i odd_to_even(__m256i a) { return _mm256_shuffle_epi32(a, 0b11'11'01'01); }
ARMQ_INLINE __m256i even_to_odd(__m256i a) { return _mm256_shuffle_epi32(a, 0b10'10'00'00); }

ARMQ_INLINE Longs load(const std::int64_t* from) {
  const __m256i low = load_256(from), high = load_256(from + 4);
  const __m256i a = _mm256_permute2x128_si256(low, high, 0x20);
  const __m256i b = _mm256_permute2x128_si256(low, high, 0x31);
  return {_mm256_unpacklo_epi64(a, b), _mm256_unpackhi_epi64(a, b)};
}

ARMQ_INLINE void store(std::int64_t* to, Longs values) {
  const __m256i a = _mm256_unpacklo_epi64(values.even, values.odd);
  const __m256i b = _mm256_unpackhi_epi64(values.even, values.odd);
  store_256(to, _mm256_permute2x128_si256(a, b, 0x20));
  store_256(to + 4, _mm256_permute2x128_si256(a, b, 0x31));
}

ARMQ_INLINE Ints low_words(Longs a) { return _mm256_blend_epi32(a.even, even_to_odd(a.odd), 0xAA); }
ARMQ_INLINE Ints high_words(Longs a) {
  return _mm256_blend_epi32(odd_to_even(a.even), a.odd, 0xAA);
}

ARMQ_INLINE Longs operator+(Longs a, Longs b) {
  return {_mm256_add_epi64(a.even, b.even), _mm256_add_epi64(a.odd, b.odd)};
}

ARMQ_INLINE Longs multiply_long(Ints a, Ints b) {
  return {_mm256_mul_epi32(a, b), _mm256_mul_epi32(odd_to_even(a), odd_to_even(b))};
}

ARMQ_INLINE Longs widen(Ints a) { return multiply_long(a, Ints(1)); }

ARMQ_INLINE Longs multiply_long(Longs a, Ints b) {
  const auto half = [](__m256i x, __m256i y) {
    const __m256i upper = _mm256_slli_epi64(_mm256_mul_epu32(odd_to_even(x), y), 32);
    return _mm256_add_epi64(_mm256_mul_epu32(x, y), upper);
  };
  return {half(a.even, b), half(a.odd, odd_to_even(b))};
}

ARMQ_INLINE Longs shift_left(Longs a, Ints counts) {
  const Longs by = widen(counts);
  return {_mm256_sllv_epi64(a.even, by.even), _mm256_sllv_epi64(a.odd, by.odd)};
}

// AVX2 shifts longs only as unsigned numbers, so negative ones are inverted before and after.
ARMQ_INLINE Longs shift_right(Longs a, Ints counts) {
  const auto half = [](__m256i x, __m256i by) {
    const __m256i sign = _mm256_cmpgt_epi64(_mm256_setzero_si256(), x);
    return _mm256_xor_si256(_mm256_srlv_epi64(_mm256_xor_si256(x, sign), by), sign);
  };
  const Longs by = widen(counts);
  return {half(a.even, by.even), half(a.odd, by.odd)};
}

}  // namespace simd
}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail

#endif
