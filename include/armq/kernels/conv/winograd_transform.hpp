#pragma once

// Winograd's transforms of inputs and products, for a vector of channels. See winograd_form.hpp.

#include <cstdint>
#include <type_traits>

#include "armq/kernels/conv/dot.hpp"

namespace armq::detail {
inline namespace ARMQ_ISA_NAMESPACE {
namespace convolution {

/// `a + factor * b`, for a constant factor.
ARMQ_INLINE Floats add_times(Floats a, float factor, Floats b) {
  return factor == 1 ? a + b : simd::fma(Floats(factor), b, a);
}

/// For integers the factor is a power of two, or its negative.
template <class Vector>
ARMQ_INLINE Vector add_times(Vector a, std::int32_t factor, Vector b) {
  const Vector scaled = b << __builtin_ctz(static_cast<unsigned>(factor));
  return factor > 0 ? a + scaled : a - scaled;
}

template <class Form, class Vector>
ARMQ_INLINE void transform_inputs(const Vector (&x)[Form::points], Vector (&to)[Form::points]) {
  if constexpr (Form::points == 4) {
    to[0] = x[0] - x[2];
    to[1] = x[1] + x[2];
    to[2] = x[2] - x[1];
    to[3] = x[3] - x[1];
  } else {
    constexpr auto a = Form::a, b = Form::b;
    const Vector even_a = add_times(x[4], -b * b, x[2]), odd_a = add_times(x[3], -b * b, x[1]);
    const Vector even_b = add_times(x[4], -a * a, x[2]), odd_b = add_times(x[3], -a * a, x[1]);
    to[0] = add_times(even_b, -b * b, add_times(x[2], -a * a, x[0]));
    to[1] = add_times(even_a, a, odd_a);
    to[2] = add_times(even_a, -a, odd_a);
    to[3] = add_times(even_b, b, odd_b);
    to[4] = add_times(even_b, -b, odd_b);
    to[5] = add_times(add_times(x[5], -a * a, x[3]), -b * b, odd_b);
  }
}

template <class Form, class Vector>
ARMQ_INLINE void transform_products(const Vector (&m)[Form::points],
                                    Vector (&to)[Form::points - 2]) {
  const Vector even_a = m[1] + m[2], odd_a = m[1] - m[2];
  if constexpr (Form::points == 4) {
    to[0] = m[0] + even_a;
    to[1] = odd_a + m[3];
  } else {
    constexpr auto a = Form::a, b = Form::b;
    const Vector even_b = m[3] + m[4], odd_b = m[3] - m[4], zero(0);
    to[0] = m[0] + even_a + even_b;
    to[1] = add_times(add_times(zero, a, odd_a), b, odd_b);
    to[2] = add_times(add_times(zero, a * a, even_a), b * b, even_b);
    to[3] = add_times(add_times(add_times(zero, Form::late_gain, m[5]), a * a * a, odd_a),
                      b * b * b, odd_b);
  }
}

/// Takes the transforms' gain out of a sum.
template <class Form, class Vector>
ARMQ_INLINE Vector without_gain(Vector sums) {
  if constexpr (!Form::exact)
    return sums;
  else if constexpr (Form::odd_inverse == 1)
    return sums >> Form::even_bits;
  else
    return simd::multiply(sums, Ints(Form::odd_inverse)) >> Form::even_bits;
}

/// Applies a transform from `From` values to `To` along both axes of a tile, whose values come
/// from `get(y, x)` and go to `put(y, x, value)`.
template <class Vector, Index From, Index To, auto Transform, class Get, class Put>
ARMQ_INLINE void transform_tile(Get get, Put put) {
  Vector columns[From][To];
  ARMQ_UNROLL
  for (Index x = 0; x < From; ++x) {
    Vector column[From];
    ARMQ_UNROLL
    for (Index y = 0; y < From; ++y) column[y] = get(y, x);
    Transform(column, columns[x]);
    ARMQ_UNROLL
    for (Vector& value : columns[x]) simd::pin(value);  // Or GCC loads the whole tile first.
  }
  ARMQ_UNROLL
  for (Index y = 0; y < To; ++y) {
    Vector row[From], results[To];
    ARMQ_UNROLL
    for (Index x = 0; x < From; ++x) row[x] = columns[x][y];
    Transform(row, results);
    ARMQ_UNROLL
    for (Index x = 0; x < To; ++x) put(y, x, results[x]);
  }
}

}  // namespace convolution
}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail
