#pragma once

// Counts the work of kernels/compact/chain.hpp.

#include <algorithm>
#include <boost/mp11/algorithm.hpp>
#include <cstdint>

#include "armq/firmware/estimate/terms.hpp"
#include "armq/kernels/ops/chain/assembler.hpp"

namespace armq::detail::firmware {

/// What a link costs: if the whole chain runs in lanes, and if not.
struct LinkTerms {
  Term in_lanes, alone;
  bool has_lane_form = true;
};

template <class Operation, class... Others>
inline constexpr bool is_one_of = (std::is_same_v<Operation, Others> || ...);

/// Only a quantized model approximates in floats. Any other works in doubles, mostly by a series.
constexpr Term function_term(const Immediates& with) {
  using enum Function;
  for (const Function root : {sqrt, rsqrt})
    if (with.function == root) return "root";
  for (const Function plain :
       {ceil, floor, round, sign, reciprocal, hardswish, hardsigmoid, leaky_relu})
    if (with.function == plain) return with.reproducible ? Term("function") : Term("double_step");
  const bool is_approximated = Approximations<reference::ScalarReal>::with(
      with.function, with.alpha, with.beta, [](auto) {});
  if (with.reproducible && is_approximated) return "function";
  return with.function == tanh ? Term("double_tanh") : Term("double_series");
}

template <class Operation>
constexpr LinkTerms link_terms(DType in, DType out, const Immediates& with) {
  using namespace chain;
  const auto alone = [](Term term) { return LinkTerms{term, term, false}; };
  if (is_one_of<Operation, Constant, Move>) return {"move", "move"};
  if (is_one_of<Operation, Look>) return {"lanes_look", "scalar_link"};
  if (is_one_of<Operation, Interpolate, InterpolateShort>)
    return {"lanes_interpolate", "scalar_rescale"};
  if (is_one_of<Operation, ScaleOnly, MultiplyShift>) return {"lanes_scale", "scalar_rescale"};
  if (is_one_of<Operation, Rescale<ScaleForm::high_word>, Rescale<ScaleForm::raised>,
                Rescale<ScaleForm::full>>)
    return {"lanes_rescale", "scalar_rescale"};
  if (is_one_of<Operation, RescaleLong, RescaleBy<Int>, RescaleBy<Long>>)
    return alone("scalar_rescale");
  if (is_one_of<Operation, Quantize<Int>, Quantize<Long>, RoundToInt>) return alone("quantize");
  if (is_one_of<Operation, Dequantize<Int>, Dequantize<Long>>) return alone("dequantize");
  if (is_one_of<Operation, Apply>) return alone(function_term(with));
  if (is_one_of<Operation, Power, Fmod>) return alone("double_series");
  if (in == DType::float32 || out == DType::float32) return alone("float_link");
  if (is_one_of<Operation, Divide> || size_of(in) == 8 || size_of(out) == 8)
    return alone("scalar_link");
  return {"lanes_link", "scalar_link"};
}

template <class... Kinds>
constexpr LinkTerms link_terms(const Instruction& link, chain::mp_list<Kinds...>) {
  constexpr LinkTerms (*of_kinds[])(
      DType, DType, const Immediates&) = {link_terms<typename chain::Traits<Kinds>::Operation>...};
  return of_kinds[link.kind](chain::kind_table[link.kind].in, chain::kind_table[link.kind].out,
                             link.arguments);
}

/// The links alone, for `rows` of `columns`. Gives the trips of the innermost loop.
constexpr double tally_links(Tally& tally, const ChainJob& job, double rows, Index columns,
                             Isa isa) {
  const Instruction* const end = job.instructions + job.instruction_count;
  const bool in_lanes = std::all_of(job.instructions, end, [](const Instruction& link) {
    return link_terms(link, chain::Kinds{}).has_lane_form;
  });
  const double trips = rows * times(in_lanes ? vectors_in(columns, isa) : columns);
  for (const Instruction* link = job.instructions; link != end; ++link) {
    const LinkTerms terms = link_terms(*link, chain::Kinds{});
    tally.add(in_lanes ? terms.in_lanes : terms.alone, trips);
  }
  return trips;
}

constexpr void tally_job(Tally& tally, const ChainJob& job, Isa isa) {
  double rows = times(job.rows);
  for (Index axis = 0; axis < job.rank - 2; ++axis) rows *= times(job.tiles[axis]);
  Index streams = 2;  // The output, and the loop's own count.
  for (Index i = 0; i < job.input_count; ++i) streams += job.inputs[i].column_stride != 0;
  tally.add("chain_row", rows);
  tally.add("chain_stream", tally_links(tally, job, rows, job.columns, isa) * times(streams));
}

}  // namespace armq::detail::firmware
