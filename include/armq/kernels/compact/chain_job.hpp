#pragma once

// A chain whose instructions the compiler knows.

#include <cstddef>
#include <cstdint>
#include <tuple>
#include <type_traits>
#include <utility>

#include "armq/kernels/compact/jobs.hpp"
#include "armq/kernels/compact/storage.hpp"
#include "armq/kernels/ops/chain/operations.hpp"

namespace armq::detail::compact {

/// Emitted headers name an operation by its position here, so new ones go at the end.
using Operations =
    std::tuple<chain::Constant, chain::Move, chain::Select, chain::Wrap, chain::Add,
               chain::Subtract, chain::Multiply, chain::MultiplyShift, chain::Divide, chain::Abs,
               chain::LeadingZeros, chain::And, chain::Or, chain::Xor, chain::ShiftLeft,
               chain::ShiftRight, chain::ShiftRightRounding, chain::ShiftRightLogical,
               chain::AddReal, chain::SubtractReal, chain::MultiplyReal, chain::Power, chain::Apply,
               chain::ClampReal, chain::Equal<chain::Int>, chain::Equal<float>,
               chain::Greater<chain::Int>, chain::Greater<float>, chain::GreaterEqual<chain::Int>,
               chain::GreaterEqual<float>, chain::NotZero<chain::Int>, chain::NotZero<chain::Long>,
               chain::NotZero<float>, chain::Maximum<chain::Int>, chain::Maximum<float>,
               chain::Minimum<chain::Int>, chain::Minimum<float>, chain::Clamp<std::int8_t>,
               chain::Clamp<std::int16_t>, chain::Clamp<chain::Int>, chain::Clamp<chain::Long>,
               chain::Extend, chain::Truncate, chain::RoundToInt, chain::Quantize<chain::Int>,
               chain::Quantize<chain::Long>, chain::Dequantize<chain::Int>,
               chain::Dequantize<chain::Long>, chain::Affine, chain::ScaleOnly,
               chain::Rescale<ScaleForm::high_word>, chain::Rescale<ScaleForm::raised>,
               chain::Rescale<ScaleForm::full>, chain::RescaleLong, chain::RescaleBy<chain::Int>,
               chain::RescaleBy<chain::Long>, chain::Look, chain::Interpolate, chain::DivideReal,
               chain::Fmod, chain::InterpolateShort>;

/// Its values are its inputs, and then the result of each link. The last is the dense output.
struct Chain {
  struct Link {
    std::uint8_t operation = 0;
    DType in = DType::int32, out = DType::int32;  ///< Of the first operand, and of the result.
    std::uint8_t operands[3] = {};
    Immediates arguments = {};
  };

  Index rank = 0, input_count = 0, link_count = 0;
  Index extents[max_rank] = {};
  Index strides[ChainJob::max_inputs][max_rank] = {};  ///< In bytes.
  Link links[ChainJob::max_instructions] = {};
};

constexpr void make_reproducible(Chain& chain) {
  for (Chain::Link& link : chain.links) link.arguments.reproducible = true;
}

/// The types of link `I` of a chain.
template <const Chain& Job, std::size_t I>
struct LinkOf {
  using Operation = std::tuple_element_t<Job.links[I].operation, Operations>;
  using Result = Storage<Job.links[I].out>;

  template <class Made, class... Taken>
  static std::tuple<Taken...> operands_of(Made (*)(chain::Arguments, Taken...));
  using Operands = decltype(operands_of(&Operation::apply));
  using Positions = std::make_index_sequence<std::tuple_size_v<Operands>>;

  /// As it lies in memory.
  template <std::size_t Position>
  using Operand = std::conditional_t<Position == 0, Storage<Job.links[I].in>,
                                     std::tuple_element_t<Position, Operands>>;

  static constexpr Immediates with = Job.links[I].arguments;
};

}  // namespace armq::detail::compact
