#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <type_traits>

#include "armq/core/elementary.hpp"
#include "armq/kernels/isa/scale_form.hpp"
#include "armq/kernels/ops/approximations.hpp"
#include "armq/kernels/ops/chain/job.hpp"
#include "armq/kernels/ops/elements.hpp"
#include "armq/kernels/ops/scalar_real.hpp"

/// What each instruction of a chain does to an element. Integers of up to 32 bits and booleans are
/// all computed as int32. To add an operation, define it here and list it in `Kinds` (kinds.hpp);
/// an overload of `vector_form` in vector_forms.hpp makes it fast.
namespace armq::detail::chain {

using Arguments = const Immediates&;
using Int = std::int32_t;
using Long = std::int64_t;

/// An operand that is the same table for every element.
template <class T>
struct Entries {
  const std::byte* bytes;
  constexpr T operator[](Index at) const { return reference::read<T>(bytes, at); }
};

constexpr Int wrap(Long value) { return static_cast<Int>(value); }

/// `apply_scale`, but for a product beyond 64 bits, which wraps. Then the zero point and bounds.
constexpr Int rescale(Arguments with, Long value, FixedPoint factor) {
  const bool twice = with.rounding == Rounding::twice && factor.shift > 31;
  const Long nudge = value < 0 ? -(1 << 30) : 1 << 30;
  const Long half = (Long{1} << (factor.shift - 1)) + (twice ? nudge : 0);
  const std::uint64_t sum =
      static_cast<std::uint64_t>(value) * static_cast<std::uint64_t>(factor.multiplier) +
      static_cast<std::uint64_t>(half);
  const Long scaled = static_cast<Long>(sum) >> factor.shift;
  return wrap(std::clamp(scaled + with.output_zero_point, with.min, with.max));
}

/// The nearest factor that TOSA allows.
constexpr FixedPoint legal(FixedPoint factor) {
  return {std::max<Int>(factor.multiplier, 0), std::clamp<Int>(factor.shift, 2, 62)};
}

/// Correctly rounded. The compiler never learns the divisor, as `-freciprocal-math`, of which
/// Clang gives no sign, would let it multiply by the reciprocal.
constexpr float quotient(float x, float divisor) {
  if (std::is_constant_evaluated()) return math::to_float(math::over(x, divisor));
  return x / math::through_memory(divisor);
}

/// In double precision, or as the vector kernels approximate it.
constexpr float function_at(Arguments with, float x) {
  const auto use = [&x](auto form) { x = form(x).value; };
  if (with.reproducible &&
      Approximations<reference::ScalarReal>::with(with.function, with.alpha, with.beta, use))
    return x;
  return math::to_float(evaluate(with.function, x, with.alpha, with.beta));
}

/// Defines the operation `Name`, whose constants are called `with`.
#define ARMQ_OPERATION(Name, Result, operands, ...)                                          \
  struct Name {                                                                              \
    static constexpr Result apply ARMQ_OPERATION_PARAMETERS operands { return __VA_ARGS__; } \
  }
#define ARMQ_OPERATION_PARAMETERS(...) ([[maybe_unused]] Arguments with __VA_OPT__(, ) __VA_ARGS__)

// clang-format off
// Any 32 bits.
ARMQ_OPERATION(Constant, Int, (), wrap(with.min));
ARMQ_OPERATION(Move, Int, (Int x), x);
ARMQ_OPERATION(Select, Int, (Int condition, Int a, Int b), condition != 0 ? a : b);

// Integers. `Wrap` keeps the low bits, for a type from `min` to `max`. The largest count of a
// shift is `max`, one less than the width of the type.
ARMQ_OPERATION(Wrap, Int, (Int x), wrap(((x - with.min) & (with.max - with.min)) + with.min));
ARMQ_OPERATION(Add, Int, (Int a, Int b), wrap(Long{a} + b));
ARMQ_OPERATION(Subtract, Int, (Int a, Int b), wrap(Long{a} - b));
ARMQ_OPERATION(Multiply, Int, (Int a, Int b), wrap(Long{a} * b));
ARMQ_OPERATION(MultiplyShift, Int, (Int a, Int b),
          wrap(((Long{a} * b >> (with.factor.shift - 1)) + 1) >> 1));
ARMQ_OPERATION(Divide, Int, (Int a, Int b), b == 0 ? 0 : wrap(Long{a} / b));
ARMQ_OPERATION(Abs, Int, (Int x), wrap(x < 0 ? -Long{x} : x));
ARMQ_OPERATION(LeadingZeros, Int, (Int x), std::countl_zero(static_cast<std::uint32_t>(x)));
ARMQ_OPERATION(And, Int, (Int a, Int b), a & b);
ARMQ_OPERATION(Or, Int, (Int a, Int b), a | b);
ARMQ_OPERATION(Xor, Int, (Int a, Int b), a ^ b);
ARMQ_OPERATION(ShiftLeft, Int, (Int x, Int count), x << (count & with.max));
ARMQ_OPERATION(ShiftRight, Int, (Int x, Int count), x >> (count & with.max));
ARMQ_OPERATION(ShiftRightRounding, Int, (Int x, Int count),
          wrap(((Long{x} * 2 >> (count & with.max)) + 1) >> 1));
ARMQ_OPERATION(ShiftRightLogical, Int, (Int x, Int count),
          wrap((x & ((Long{2} << with.max) - 1)) >> (count & with.max)));

// Floats.
ARMQ_OPERATION(AddReal, float, (float a, float b), a + b);
ARMQ_OPERATION(SubtractReal, float, (float a, float b), a - b);
ARMQ_OPERATION(MultiplyReal, float, (float a, float b), a * b);
ARMQ_OPERATION(DivideReal, float, (float a, float b), quotient(a, b));
ARMQ_OPERATION(Fmod, float, (float a, float b), math::to_float(math::fmod(a, b)));
ARMQ_OPERATION(Power, float, (float x, float y), math::to_float(math::pow(x, y)));
ARMQ_OPERATION(Apply, float, (float x), function_at(with, x));
ARMQ_OPERATION(ClampReal, float, (float x),
          reference::smaller(with.beta, reference::larger(x, with.alpha, with.ignore_nan), false));

// Several types.
template <class T> ARMQ_OPERATION(Equal, Int, (T a, T b), a == b);
template <class T> ARMQ_OPERATION(Greater, Int, (T a, T b), a > b);
template <class T> ARMQ_OPERATION(GreaterEqual, Int, (T a, T b), a >= b);
template <class T> ARMQ_OPERATION(NotZero, Int, (T x), x != 0);
template <class T> ARMQ_OPERATION(Maximum, T, (T a, T b), reference::larger(a, b, with.ignore_nan));
template <class T> ARMQ_OPERATION(Minimum, T, (T a, T b), reference::smaller(a, b, with.ignore_nan));
template <class T> ARMQ_OPERATION(Clamp, T, (T x), static_cast<T>(std::clamp<Long>(x, with.min, with.max)));

// Between types. The scale is `alpha`. `Quantize<Int>` is for bounds within 2^22 of the zero point.
ARMQ_OPERATION(Extend, Long, (Int x), x);
ARMQ_OPERATION(Truncate, Int, (Long x), wrap(x));
ARMQ_OPERATION(RoundToInt, Int, (float x), wrap(math::saturate(math::round_even(x), INT32_MIN, INT32_MAX)));
template <class T> ARMQ_OPERATION(Quantize, T, (float x),
    static_cast<T>(quantize(x, {with.alpha, with.output_zero_point, with.min, with.max}, with.rule)));
template <class T> ARMQ_OPERATION(Dequantize, float, (T x),
    dequantize(std::clamp<Long>(x, with.min, with.max), {with.alpha, with.input_zero_point}));

// RESCALE. `Affine` is for a whole factor and `ScaleOnly` for the raised form, where neither
// saturates. `RescaleBy` takes a factor for each element.
ARMQ_OPERATION(Affine, Int, (Int x), wrap((Long{x} - with.input_zero_point) * with.factor.multiplier));
ARMQ_OPERATION(ScaleOnly, Int, (Int x), wrap(apply_scale(x - with.input_zero_point, with.factor, with.rounding)));
template <ScaleForm> ARMQ_OPERATION(Rescale, Int, (Int x),
    rescale(with, wrap(Long{x} - with.input_zero_point), with.factor));
ARMQ_OPERATION(RescaleLong, Int, (Long x), rescale(with, x, with.factor));
template <class T> ARMQ_OPERATION(RescaleBy, Int, (T x, Int multiplier, Int shift),
    rescale(with, static_cast<T>(Long{x} - with.input_zero_point), legal({multiplier, shift})));

// TABLE. `InterpolateShort` takes in the RESCALE by 2^-7 that usually follows.
ARMQ_OPERATION(Look, std::int8_t, (std::int8_t x, Entries<std::int8_t> table), table[x + 128]);
ARMQ_OPERATION(Interpolate, Int, (Int x, Entries<std::int16_t> table),
          table[(x >> 7) + 256] * (128 - (x & 127)) + table[(x >> 7) + 257] * (x & 127));
ARMQ_OPERATION(InterpolateShort, std::int16_t, (std::int16_t x, Entries<std::int16_t> table),
          static_cast<std::int16_t>((Interpolate::apply(with, x, table) + 64) >> 7));
// clang-format on

/// The add of two quantized tensors, with its three rescales. The weights are below 8 and not
/// negative.
struct WeighedSum {
  static constexpr int fraction_bits = 27;

  static constexpr std::int8_t apply(Arguments with, std::int8_t a, std::int8_t b) {
    const Long sum = Long{a} * with.weights[0] + Long{b} * with.weights[1] + with.offset;
    return static_cast<std::int8_t>(std::clamp(sum >> fraction_bits, with.min, with.max));
  }
};

#undef ARMQ_OPERATION
#undef ARMQ_OPERATION_PARAMETERS

}  // namespace armq::detail::chain
