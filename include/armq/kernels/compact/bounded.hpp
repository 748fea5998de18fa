#pragma once

// Lanes of int32 whose bounds are part of their type. A result has the bounds that follow from its
// operands', so the compiler picks the shortest exact form, and drops a clamp that cannot act.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "armq/kernels/compact/jobs.hpp"
#include "armq/kernels/isa/scale_form.hpp"

namespace armq::detail::compact::bounded {

using Long = std::int64_t;

constexpr bool fits(Long min, Long max) { return min >= INT32_MIN && max <= INT32_MAX; }

/// A shift to the left is put off, as a later one to the right often undoes it: the value is
/// `held << Lift`.
template <class L, Long Min = INT32_MIN, Long Max = INT32_MAX, int Lift = 0>
struct Value {
  using Lanes = L;
  static constexpr Long min = Min, max = Max;
  static constexpr int lift = Lift;
  static constexpr bool is_constant = Min == Max;

  typename L::Ints held;

  ARMQ_FOLDED typename L::Ints ints() const {
    if constexpr (is_constant) return L::all(static_cast<std::int32_t>(Min));
    return Lift == 0 ? held : L::raise(held, Lift);
  }

  /// For the hooks that take a number too, which spares a vector register.
  ARMQ_FOLDED auto operand() const {
    if constexpr (is_constant)
      return static_cast<std::int32_t>(Min);
    else
      return ints();
  }
};

template <class A>
concept Bounded = requires { A::lift; };

/// Any value of the type `T`.
template <class L, class T>
using Any = Value<L, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()>;

/// A result of `A` that wraps if its exact value, from `Min` to `Max`, does not fit.
template <Bounded A, Long Min = INT32_MIN, Long Max = INT32_MAX>
using Made = std::conditional_t<fits(Min, Max), Value<typename A::Lanes, Min, Max>,
                                Value<typename A::Lanes>>;

template <class L, Long C>
ARMQ_FOLDED inline Value<L, C, C> constant() {
  return {L::all(static_cast<std::int32_t>(C))};
}

// Shifts by 0 to 31.

template <int Count, Bounded A>
ARMQ_FOLDED inline auto raised(A a) {
  constexpr Long min = A::min << Count, max = A::max << Count;
  if constexpr (fits(min, max))
    return Value<typename A::Lanes, min, max, std::min(A::lift + Count, 31)>{a.held};
  else
    return Made<A>{A::Lanes::raise(a.ints(), Count)};
}

template <int Count, Bounded A>
ARMQ_FOLDED inline auto lowered(A a) {
  constexpr Long min = A::min >> Count, max = A::max >> Count;
  if constexpr (Count <= A::lift)
    return Value<typename A::Lanes, min, max, A::lift - Count>{a.held};
  else
    return Made<A, min, max>{A::Lanes::lower(a.held, Count - A::lift)};
}

/// With ties upwards.
constexpr Long halved_number(Long value, int count) {
  return count == 0 ? value : ((value >> (count - 1)) + 1) >> 1;
}

template <int Count, Bounded A>
ARMQ_FOLDED inline auto halved(A a) {
  if constexpr (Count <= A::lift)
    return lowered<Count>(a);
  else
    return Made<A, halved_number(A::min, Count), halved_number(A::max, Count)>{
        A::Lanes::template halve<Count - A::lift>(a.held)};
}

// Sums and products.

template <Bounded A, Bounded B>
ARMQ_FOLDED inline auto operator+(A a, B b) {
  if constexpr (A::is_constant && !B::is_constant)
    return b + a;
  else if constexpr (B::is_constant && B::min == 0)
    return a;
  else
    return Made<A, A::min + B::min, A::max + B::max>{A::Lanes::add(a.ints(), b.operand())};
}

template <Bounded A, Bounded B>
ARMQ_FOLDED inline auto operator-(A a, B b) {
  if constexpr (B::is_constant && B::min == 0)
    return a;
  else
    return Made<A, A::min - B::max, A::max - B::min>{A::Lanes::subtract(a.ints(), b.operand())};
}

template <Bounded A, Bounded B>
inline constexpr Long least_product =
    std::min({A::min * B::min, A::min* B::max, A::max* B::min, A::max* B::max});

template <Bounded A, Bounded B>
inline constexpr Long largest_product =
    std::max({A::min * B::min, A::min* B::max, A::max* B::min, A::max* B::max});

template <Bounded A, Bounded B>
ARMQ_FOLDED inline auto operator*(A a, B b) {
  constexpr auto bits = static_cast<std::uint64_t>(B::min);
  if constexpr (A::is_constant && !B::is_constant)
    return b * a;
  else if constexpr (B::is_constant && std::has_single_bit(bits))
    return raised<std::countr_zero(bits)>(a);
  else
    return Made<A, least_product<A, B>, largest_product<A, B>>{
        A::Lanes::multiply(a.ints(), b.operand())};
}

/// `a * b / 2^Count`, with ties upwards, for 1 to 63.
template <int Count, Bounded A, Bounded B>
ARMQ_FOLDED inline auto halved_product(A a, B b) {
  constexpr Long min = least_product<A, B>, max = largest_product<A, B>;
  using Result = Made<A, halved_number(min, Count), halved_number(max, Count)>;
  if constexpr (fits(min, max) && Count < 32)
    return halved<Count>(a * b);
  else if constexpr (Count == 31 && (A::min != INT32_MIN || B::min != INT32_MIN))
    return Result{A::Lanes::multiply_fraction(a.ints(), b.operand())};
  else
    return Result{A::Lanes::template multiply_halve<Count>(a.ints(), b.ints())};
}

template <Long C, Bounded A>
ARMQ_FOLDED inline auto plus(A a) {
  return a + constant<typename A::Lanes, C>();
}

template <Long C, Bounded A>
ARMQ_FOLDED inline auto minus(A a) {
  return a - constant<typename A::Lanes, C>();
}

template <Long C, Bounded A>
ARMQ_FOLDED inline auto times(A a) {
  return a * constant<typename A::Lanes, C>();
}

template <Bounded A, Bounded B>
ARMQ_FOLDED inline auto operator&(A a, B b) {
  constexpr Long min = A::min >= 0 || B::min >= 0 ? 0 : INT32_MIN;
  constexpr Long max = std::min(A::min >= 0 ? A::max : INT32_MAX, B::min >= 0 ? B::max : INT32_MAX);
  return Made<A, min, max>{a.ints() & b.ints()};
}

/// The remainder by `Mask + 1`, which is a power of two.
template <Long Mask, Bounded A>
ARMQ_FOLDED inline auto masked(A a) {
  if constexpr (A::min >= 0 && A::max <= Mask)
    return a;
  else
    return a & constant<typename A::Lanes, Mask>();
}

// Order.

template <Bounded A, Bounded B>
ARMQ_FOLDED inline auto lesser(A a, B b) {
  if constexpr (A::max <= B::min)
    return a;
  else
    return Made<A, std::min(A::min, B::min), std::min(A::max, B::max)>{
        A::Lanes::min(a.ints(), b.ints())};
}

template <Bounded A, Bounded B>
ARMQ_FOLDED inline auto greater(A a, B b) {
  if constexpr (A::min >= B::max)
    return a;
  else
    return Made<A, std::max(A::min, B::min), std::max(A::max, B::max)>{
        A::Lanes::max(a.ints(), b.ints())};
}

template <Long Low, Long High, Bounded A>
ARMQ_FOLDED inline auto within(A a) {
  using L = typename A::Lanes;
  return lesser(greater(a, constant<L, Low>()), constant<L, High>());
}

// Rescales and tables.

/// Whether `scaled` is exact for all of `A`. Where it is not, it is beyond 2^28, with the right
/// sign.
template <Bounded A>
constexpr bool scales_exactly(FixedPoint factor, Rounding rounding) {
  const auto [multiplier, shift] = normalized(factor, rounding);
  if (shift > 31) return true;
  const Long whole = Long{multiplier} >> shift;
  const Long growth = whole << shift == multiplier ? whole : Long{1} << (31 - shift);
  return fits(A::min * growth, A::max * growth);
}

/// `apply_scale`.
template <FixedPoint Factor, Rounding How, Bounded A>
ARMQ_FOLDED inline auto scaled(A a) {
  constexpr FixedPoint by = normalized(Factor, How);
  constexpr bool twice = How == Rounding::twice;
  if constexpr (by.multiplier == 1 << 30 && by.shift > 30 && by.shift < (twice ? 32 : 62)) {
    return halved<by.shift - 30>(a);
  } else if constexpr (by.shift > 31) {
    return Made<A, apply_scale(A::min, by, How), apply_scale(A::max, by, How)>{
        A::Lanes::template scale_down<by.shift>(a.ints(), by.multiplier,
                                                {.twice = twice, .rectified = A::min >= 0})};
  } else if constexpr (by.multiplier % (Long{1} << by.shift) == 0 &&
                       scales_exactly<A>(Factor, How)) {
    return times<(Long{by.multiplier} >> by.shift)>(a);
  } else {
    constexpr Long room = Long{1} << by.shift;
    return halved_product<31>(raised<31 - by.shift>(within<-room, room - 1>(a)),
                              constant<typename A::Lanes, by.multiplier>());
  }
}

template <class T, Bounded A>
ARMQ_FOLDED inline Any<typename A::Lanes, T> entry(const T* table, A position) {
  return {A::Lanes::look_up(table, position.ints())};
}

/// TOSA's TABLE of 513 entries, for positions that are int16. It drops the low `Dropped` bits of
/// the result, 0 or 7, with rounding.
template <int Dropped, Bounded A>
ARMQ_FOLDED inline auto interpolated(const std::int16_t* table, A position) {
  const auto at = lowered<7>(position);
  const auto below = entry(table + 256, at);
  if constexpr (A::lift >= 7) {
    return raised<7 - Dropped>(below);
  } else {
    const auto rise = (entry(table + 257, at) - below) * masked<127>(position);
    return Made<A, (Long{INT16_MIN} << (7 - Dropped)), (Long{INT16_MAX} << (7 - Dropped))>{
        (raised<7 - Dropped>(below) + halved<Dropped>(rise)).ints()};
  }
}

}  // namespace armq::detail::compact::bounded
