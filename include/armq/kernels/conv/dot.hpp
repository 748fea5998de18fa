#pragma once

// The step of a sum for each `DotKind`, and the form in which it takes its inputs.

#include <cstddef>
#include <cstdint>

#include "armq/kernels/conv/kernel_list.hpp"
#include "armq/kernels/isa/simd.hpp"

namespace armq::detail {
inline namespace ARMQ_ISA_NAMESPACE {
namespace convolution {

using simd::Floats;
using simd::Ints;
using simd::lanes;
using simd::load_bits;
using simd::Shorts;
using simd::store_bits;
using simd::vector_bytes;

/// `stage` makes a vector of `lanes * depth` adjacent inputs, for a dense sum. `join` makes one of
/// `lanes` inputs from each of `depth` rows, for a depthwise sum, and `lone` from just the first
/// row.
template <DotKind Kind>
struct Dot;

template <>
struct Dot<DotKind::floats> {
  using Vector = Floats;
  using Sum = float;
  static constexpr DotKind kind = DotKind::floats;
  static constexpr Index depth = 1, weight_bytes = 4;

  ARMQ_INLINE static Floats stage(const float* from) { return simd::load(from); }
  ARMQ_INLINE static Floats join(const float* const (&rows)[1], Index at) {
    return simd::load(rows[0] + at);
  }
  ARMQ_INLINE static Floats lone(const float* row) { return simd::load(row); }
  ARMQ_INLINE static Floats weights(const std::byte* from) { return load_bits<Floats>(from); }
  ARMQ_INLINE static Floats add(Floats sums, Floats inputs, Floats weights) {
    return simd::fma(inputs, weights, sums);
  }
};

/// Rounds as the processors do that have a fused multiply-add.
struct EmulatedFmaDot : Dot<DotKind::floats> {
  template <class Vector>
  ARMQ_INLINE static Vector add(Vector sums, Vector inputs, Vector weights) {
    return simd::multiply_add<true>(inputs, weights, sums);
  }
};

template <>
struct Dot<DotKind::pairs> {
  using Vector = Ints;
  using Sum = std::int32_t;
  static constexpr DotKind kind = DotKind::pairs;
  static constexpr Index depth = 2, weight_bytes = 4;

  template <class Input>
  ARMQ_INLINE static Ints stage(const Input* from) {
    return simd::bits_as<std::int32_t>(simd::load_shorts(from));
  }
  template <class Input>
  ARMQ_INLINE static Ints join(const Input* const (&rows)[2], Index at) {
    return simd::interleave(rows[0] + at, rows[1] + at);
  }
  template <class Input>
  ARMQ_INLINE static Ints lone(const Input* row) {
    return simd::load(row);
  }
  ARMQ_INLINE static Ints weights(const std::byte* from) { return load_bits<Ints>(from); }
  ARMQ_INLINE static Ints add(Ints sums, Ints inputs, Ints weights) {
    return simd::dot_pairs(sums, inputs, weights);
  }
};

template <>
struct Dot<DotKind::byte_pairs> : Dot<DotKind::pairs> {
  static constexpr DotKind kind = DotKind::byte_pairs;
  static constexpr Index weight_bytes = 2;

  ARMQ_INLINE static Ints weights(const std::byte* from) {
    return stage(reinterpret_cast<const std::int8_t*>(from));
  }
};

/// Where the dot needs it, inputs become unsigned by adding 128, which the bias takes away again.
template <>
struct Dot<DotKind::quads> {
  using Vector = Ints;
  using Sum = std::int32_t;
  static constexpr DotKind kind = DotKind::quads;
  static constexpr Index depth = 4, weight_bytes = 4;
  static constexpr auto sign_bits =
      static_cast<std::int32_t>(describe(native_isa).signed_quads ? 0 : 0x80808080);

  ARMQ_INLINE static Ints stage(const std::int8_t* from) {
    return load_bits<Ints>(from) ^ Ints(sign_bits);
  }
  ARMQ_INLINE static Ints join(const std::int8_t* const (&rows)[4], Index at) {
    return simd::interleave(rows, at) ^ Ints(sign_bits);
  }
  ARMQ_INLINE static Ints lone(const std::int8_t* row) { return simd::load(row) ^ Ints(sign_bits); }
  ARMQ_INLINE static Ints weights(const std::byte* from) { return load_bits<Ints>(from); }
  ARMQ_INLINE static Ints add(Ints sums, Ints inputs, Ints weights) {
    return simd::dot_quads(sums, inputs, weights);
  }
};

/// Its steps are those of `simd::PickedTile`.
template <>
struct Dot<DotKind::picks> : Dot<DotKind::quads> {
  static constexpr DotKind kind = DotKind::picks;
};

}  // namespace convolution
}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail
