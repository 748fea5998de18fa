#pragma once

// The operations of a chain in lanes: those on integers of up to 32 bits, but for a division and
// a rescale by channel.

#include <algorithm>
#include <cstdint>

#include "armq/kernels/compact/bounded.hpp"
#include "armq/kernels/ops/chain/operations.hpp"

namespace armq::detail::compact::bounded {

/// Stands for a value that lanes cannot compute.
struct Opaque {};

/// For a link whose constants are `With`.
template <class L, const Immediates& With>
struct Forms {
  static Opaque of(auto /*operation*/, auto... /*operands*/) { return {}; }

#define ARMQ_FORM(Operation, ...) ARMQ_FOLDED static auto of(chain::Operation, __VA_ARGS__)
#define ARMQ_UNARY(Operation) \
  template <Bounded A>        \
  ARMQ_FORM(Operation, A a)
#define ARMQ_BINARY(Operation)    \
  template <Bounded A, Bounded B> \
  ARMQ_FORM(Operation, A a, B b)

  ARMQ_FOLDED static auto of(chain::Constant) { return constant<L, chain::wrap(With.min)>(); }

  // clang-format off
  ARMQ_UNARY(Move) { return a; }
  ARMQ_UNARY(Wrap) { return plus<With.min>(masked<With.max - With.min>(minus<With.min>(a))); }
  ARMQ_UNARY(LeadingZeros) { return Value<L, 0, 32>{L::leading_zeros(a.ints())}; }
  ARMQ_UNARY(Abs) { return Made<A, 0, std::max(-A::min, A::max)>{L::abs(a.ints())}; }
  ARMQ_BINARY(Add) { return a + b; }
  ARMQ_BINARY(Subtract) { return a - b; }
  ARMQ_BINARY(Multiply) { return a * b; }
  ARMQ_BINARY(MultiplyShift) { return halved_product<With.factor.shift>(a, b); }
  ARMQ_BINARY(Minimum<chain::Int>) { return lesser(a, b); }
  ARMQ_BINARY(Maximum<chain::Int>) { return greater(a, b); }
  ARMQ_BINARY(And) { return a & b; }
  ARMQ_BINARY(Or) { return Value<L>{a.ints() | b.ints()}; }
  ARMQ_BINARY(Xor) { return Value<L>{a.ints() ^ b.ints()}; }

  ARMQ_UNARY(NotZero<chain::Int>) { return Truth{L::if_equal(a.ints(), no(), no(), yes())}; }
  ARMQ_BINARY(Equal<chain::Int>) { return Truth{L::if_equal(a.ints(), b.ints(), yes(), no())}; }
  ARMQ_BINARY(Greater<chain::Int>) { return Truth{L::if_greater(a.ints(), b.ints(), yes(), no())}; }
  ARMQ_BINARY(GreaterEqual<chain::Int>) { return Truth{L::if_greater(b.ints(), a.ints(), no(), yes())}; }

  ARMQ_UNARY(Clamp<std::int8_t>) { return within<With.min, With.max>(a); }
  ARMQ_UNARY(Clamp<std::int16_t>) { return within<With.min, With.max>(a); }
  ARMQ_UNARY(Clamp<chain::Int>) { return within<With.min, With.max>(a); }

  ARMQ_UNARY(Affine) { return times<With.factor.multiplier>(centred(a)); }
  ARMQ_UNARY(ScaleOnly) { return scaled<With.factor, With.rounding>(centred(a)); }
  ARMQ_UNARY(Rescale<ScaleForm::high_word>) { return rescaled(centred(a)); }
  ARMQ_UNARY(Rescale<ScaleForm::raised>) { return rescaled(centred(a)); }
  ARMQ_UNARY(Rescale<ScaleForm::full>) { return rescaled_if_exact(centred(a)); }
  ARMQ_UNARY(RescaleLong) { return rescaled_if_exact(a); }
  // clang-format on

  template <Bounded C, Bounded A, Bounded B>
  ARMQ_FORM(Select, C condition, A a, B b) {
    return Made<A, std::min(A::min, B::min), std::max(A::max, B::max)>{
        L::if_equal(condition.ints(), no(), b.ints(), a.ints())};
  }

  ARMQ_BINARY(ShiftLeft) {
    if constexpr (B::is_constant)
      return raised<(B::min & With.max)>(a);
    else
      return Value<L>{L::raise(a.ints(), counts(b))};
  }

  ARMQ_BINARY(ShiftRight) {
    if constexpr (B::is_constant)
      return lowered<(B::min & With.max)>(a);
    else
      return Shrunk<A>{L::lower(a.ints(), counts(b))};
  }

  ARMQ_BINARY(ShiftRightRounding) {
    if constexpr (B::is_constant)
      return halved<(B::min & With.max)>(a);
    else
      return Shrunk<A>{L::halve(a.ints(), counts(b))};
  }

  ARMQ_BINARY(ShiftRightLogical) {
    const auto bits = a & constant<L, chain::wrap((Long{2} << With.max) - 1)>();
    return Value<L>{L::lower_unsigned(bits.ints(), counts(b))};
  }

  template <Bounded A>
  ARMQ_FORM(Look, A a, chain::Entries<std::int8_t> table) {
    return entry(entries(table) + 128, a);
  }

  template <Bounded A>
  ARMQ_FORM(Interpolate, A a, chain::Entries<std::int16_t> table) {
    return interpolated<0>(entries(table), a);
  }

  template <Bounded A>
  ARMQ_FORM(InterpolateShort, A a, chain::Entries<std::int16_t> table) {
    return interpolated<7>(entries(table), a);
  }

#undef ARMQ_FORM
#undef ARMQ_UNARY
#undef ARMQ_BINARY

 private:
  using Truth = Value<L, 0, 1>;
  template <Bounded A>
  using Shrunk = Value<L, std::min<Long>(A::min, 0), std::max<Long>(A::max, 0)>;

  ARMQ_FOLDED static auto yes() { return L::all(1); }
  ARMQ_FOLDED static auto no() { return L::all(0); }
  ARMQ_FOLDED static auto counts(auto b) { return masked<With.max>(b).ints(); }
  ARMQ_FOLDED static auto centred(auto a) { return minus<With.input_zero_point>(a); }

  template <class T>
  ARMQ_FOLDED static const T* entries(chain::Entries<T> table) {
    return reinterpret_cast<const T*>(table.bytes);
  }

  /// A processor can saturate to a type in one instruction, so the zero point comes first if it
  /// can.
  ARMQ_FOLDED static auto rescaled(auto a) {
    constexpr Long zero = With.output_zero_point;
    const auto steps = scaled<With.factor, With.rounding>(a);
    if constexpr (fits(steps.min + zero, steps.max + zero))
      return within<With.min, With.max>(plus<zero>(steps));
    else
      return plus<zero>(within<With.min - zero, With.max - zero>(steps));
  }

  /// Lanes may saturate early, which only a narrow range hides.
  template <Bounded A>
  ARMQ_FOLDED static auto rescaled_if_exact([[maybe_unused]] A a) {
    constexpr Long zero = With.output_zero_point;
    constexpr bool is_narrow = With.min - zero > -(1 << 28) && With.max - zero < 1 << 28;
    if constexpr (is_narrow || scales_exactly<A>(With.factor, With.rounding))
      return rescaled(a);
    else
      return Opaque{};
  }
};

}  // namespace armq::detail::compact::bounded
