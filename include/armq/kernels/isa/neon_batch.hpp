#pragma once

// The part of xsimd's interface that kernels use, on the compiler's own vectors. On NEON, xsimd 8.1
// goes through tables of function pointers, which GCC leaves as calls in the inner loops.

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "armq/kernels/isa/native.hpp"

#if defined(ARMQ_HAS_NEON)

#include <arm_neon.h>

namespace armq::detail {
inline namespace ARMQ_ISA_NAMESPACE {
namespace simd {

/// For each type of lane: its register, and the one in which its arithmetic wraps.
template <class T>
struct Registers;

#define ARMQ_REGISTERS(T, Given, Unsigned) \
  template <>                              \
  struct Registers<T> {                    \
    using Own = Given;                     \
    using Wrapping = Unsigned;             \
  };
ARMQ_REGISTERS(std::int8_t, int8x16_t, uint8x16_t)
ARMQ_REGISTERS(std::int16_t, int16x8_t, uint16x8_t)
ARMQ_REGISTERS(std::int32_t, int32x4_t, uint32x4_t)
ARMQ_REGISTERS(float, float32x4_t, float32x4_t)
#undef ARMQ_REGISTERS

template <class T>
struct Batch {
  using value_type = T;
  using Register = typename Registers<T>::Own;
  using Wrapping = typename Registers<T>::Wrapping;
  static constexpr std::size_t size = 16 / sizeof(T);

  Batch() = default;
  ARMQ_INLINE Batch(T value) : data(value - Register{}) {}  // A sum would lose the sign of -0.
  ARMQ_INLINE Batch(Register vector) : data(vector) {}
  ARMQ_INLINE operator Register() const { return data; }

  ARMQ_INLINE static Batch load_unaligned(const T* from) {
    Register vector;
    std::memcpy(&vector, from, sizeof vector);
    return vector;
  }

  ARMQ_INLINE void store_unaligned(T* to) const {
    const Register vector = data;
    std::memcpy(to, &vector, sizeof vector);
  }

  ARMQ_INLINE static Batch of_bits(auto vector) { return reinterpret_cast<Register>(vector); }
  ARMQ_INLINE Wrapping wrapping() const { return reinterpret_cast<Wrapping>(data); }

  Register data;
};

/// The outcome of a comparison: all ones where it holds.
template <class T>
struct Mask {
  uint8x16_t bits;
};

#define ARMQ_NEON_OPERATOR(op)                               \
  template <class T>                                         \
  ARMQ_INLINE Batch<T> operator op(Batch<T> a, Batch<T> b) { \
    return Batch<T>::of_bits(a.wrapping() op b.wrapping());  \
  }
#define ARMQ_NEON_COMPARISON(op)                             \
  template <class T>                                         \
  ARMQ_INLINE Mask<T> operator op(Batch<T> a, Batch<T> b) {  \
    return {reinterpret_cast<uint8x16_t>(a.data op b.data)}; \
  }
ARMQ_NEON_OPERATOR(+)
ARMQ_NEON_OPERATOR(-)
ARMQ_NEON_OPERATOR(*)
ARMQ_NEON_OPERATOR(&)
ARMQ_NEON_OPERATOR(|)
ARMQ_NEON_OPERATOR(^)
ARMQ_NEON_COMPARISON(==)
ARMQ_NEON_COMPARISON(!=)
ARMQ_NEON_COMPARISON(<)
ARMQ_NEON_COMPARISON(<=)
ARMQ_NEON_COMPARISON(>)
ARMQ_NEON_COMPARISON(>=)
#undef ARMQ_NEON_OPERATOR
#undef ARMQ_NEON_COMPARISON

template <class T>
ARMQ_INLINE Batch<T> operator<<(Batch<T> a, int count) {
  return Batch<T>::of_bits(a.wrapping() << Batch<T>(static_cast<T>(count)).wrapping());
}

template <class T>
ARMQ_INLINE Batch<T> operator>>(Batch<T> a, int count) {
  return a.data >> Batch<T>(static_cast<T>(count)).data;
}

template <class To, class From>
ARMQ_INLINE Batch<To> bits_as(Batch<From> from) {
  return Batch<To>::of_bits(from.data);
}

template <class T>
ARMQ_INLINE Batch<T> select(Mask<T> mask, Batch<T> a, Batch<T> b) {
  return Batch<T>::of_bits(vbslq_s8(mask.bits, bits_as<std::int8_t>(a), bits_as<std::int8_t>(b)));
}

template <class T>
ARMQ_INLINE bool any(Mask<T> mask) {
  return vmaxvq_u32(vreinterpretq_u32_u8(mask.bits)) != 0;
}

#define ARMQ_NEON_ORDER(T, suffix)                                                            \
  ARMQ_INLINE Batch<T> min(Batch<T> a, Batch<T> b) { return vminq_##suffix(a.data, b.data); } \
  ARMQ_INLINE Batch<T> max(Batch<T> a, Batch<T> b) { return vmaxq_##suffix(a.data, b.data); } \
  ARMQ_INLINE Batch<T> abs(Batch<T> a) { return vabsq_##suffix(a.data); }
ARMQ_NEON_ORDER(std::int8_t, s8)
ARMQ_NEON_ORDER(std::int16_t, s16)
ARMQ_NEON_ORDER(std::int32_t, s32)
ARMQ_NEON_ORDER(float, f32)
#undef ARMQ_NEON_ORDER

ARMQ_INLINE Batch<float> fma(Batch<float> a, Batch<float> b, Batch<float> c) {
  return vfmaq_f32(c.data, a.data, b.data);
}

ARMQ_INLINE Batch<float> to_float(Batch<std::int32_t> a) { return vcvtq_f32_s32(a.data); }

}  // namespace simd
}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail

#endif
