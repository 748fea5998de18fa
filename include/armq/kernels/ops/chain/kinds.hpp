#pragma once

#include <boost/mp11/algorithm.hpp>
#include <cstdint>

#include "armq/kernels/ops/chain/operations.hpp"

/// The kinds of instruction: the operations, and their forms that widen or narrow on the way.
namespace armq::detail::chain {

using boost::mp11::mp_list;

template <class Result, class... Operands>
mp_list<Result, Operands...> signature_of(Result (*)(Arguments, Operands...));

/// The result of an operation, then its operands.
template <class Operation>
using Signature = decltype(signature_of(&Operation::apply));

/// An operation that widens its first operand as it loads, or narrows its result as it stores.
template <class Operation, class In, class Out>
struct Fused {
  using Types =
      boost::mp11::mp_replace_first<boost::mp11::mp_replace_second<Signature<Operation>, In>, Out>;
};

template <class Kind>
struct Traits {
  using Operation = Kind;
  using Types = Signature<Kind>;
};

template <class Base, class In, class Out>
struct Traits<Fused<Base, In, Out>> : Fused<Base, In, Out> {
  using Operation = Base;
};

using Byte = std::int8_t;
using Short = std::int16_t;

template <class Operation>
using Widening = mp_list<Operation, Fused<Operation, Byte, Int>, Fused<Operation, Short, Int>>;

template <class Operation, class In = Int>
using Narrowing = mp_list<Operation, Fused<Operation, In, Byte>, Fused<Operation, In, Short>>;

/// The rescales that have kinds with a narrow operand.
using Rescales = mp_list<ScaleOnly, Rescale<ScaleForm::high_word>, Rescale<ScaleForm::raised>>;

// clang-format off
using Kinds = boost::mp11::mp_append<
    mp_list<Constant, Select, Wrap, Add, Subtract, Multiply, MultiplyShift, Divide, Abs,
            LeadingZeros, And, Or, Xor, ShiftLeft, ShiftRight, ShiftRightRounding, ShiftRightLogical,
            AddReal, SubtractReal, MultiplyReal, DivideReal, Fmod, Power, Apply, ClampReal,
            Equal<Int>, Equal<float>, Greater<Int>, Greater<float>, GreaterEqual<Int>,
            GreaterEqual<float>, NotZero<Int>, NotZero<Long>, NotZero<float>, Maximum<Int>,
            Maximum<float>, Minimum<Int>, Minimum<float>, Clamp<Byte>, Clamp<Short>, Clamp<Int>,
            Clamp<Long>, Extend, Truncate, RoundToInt, Quantize<Long>, Dequantize<Long>,
            Rescale<ScaleForm::full>, RescaleLong, RescaleBy<Int>, RescaleBy<Long>, Look, Interpolate,
            InterpolateShort, WeighedSum,
            Dequantize<Int>, Fused<Dequantize<Int>, Byte, float>, Fused<Dequantize<Int>, Short, float>,
            Fused<Move, std::uint8_t, Int>, Fused<Move, std::uint16_t, Int>,
            Fused<Move, Int, Byte>, Fused<Move, Int, Short>,
            Fused<Move, Int, std::uint8_t>, Fused<Move, Int, std::uint16_t>,
            Fused<Rescale<ScaleForm::high_word>, Byte, Byte>,
            Fused<Rescale<ScaleForm::raised>, Byte, Byte>,
            Fused<Rescale<ScaleForm::high_word>, Short, Short>,
            Fused<Rescale<ScaleForm::raised>, Short, Short>>,
    Widening<Move>, Widening<Affine>, Widening<ScaleOnly>, Narrowing<Quantize<Int>, float>,
    Narrowing<Rescale<ScaleForm::high_word>>, Narrowing<Rescale<ScaleForm::raised>>>;
// clang-format on

}  // namespace armq::detail::chain
