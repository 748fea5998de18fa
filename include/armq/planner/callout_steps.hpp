#pragma once

#include "armq/graph/rules/call.hpp"
#include "armq/graph/rules/custom.hpp"
#include "armq/planner/backend.hpp"
#include "armq/planner/schedule.hpp"

/// Schedules the nodes for which a plan calls a backend.
namespace armq::detail::planner {

template <class Lazy = void>
constexpr Result<Callout> custom_callout(const attr::Custom& custom,
                                         const LeanVector<Type>& inputs) {
  const CustomOp& op = *custom.definition;
  const CustomOp::Kernel kernel = custom.on_codes() ? op.integer_kernel : op.kernel;
  if (kernel != nullptr)
    return Callout{.kernel = kernel,
                   .parameters = custom.parameters,
                   .scratch_bytes = op.scratch_bytes(signature_of(custom, inputs))};
  if (custom.on_codes()) return Error(Errc::unsupported, "has no `integer_kernel`");
  return Error(Errc::unsupported, "has no `kernel` for ", inputs[0].dtype,
               " inputs; give it one, or quantize it to codes that it claims");
}

template <class Lazy = void>
constexpr Result<Callout> callout_for(const Schedule& schedule, NodeId node,
                                      const LeanVector<Type>& inputs, const PlanOptions& options) {
  const Graph& graph = schedule.graph();
  if (graph.op(node) == Op::custom)
    return custom_callout<Lazy>(graph.get<attr::Custom>(node), inputs);
  const Index part = graph.get<attr::Part>(node).index;
  if (schedule.family().aligns_parts)
    return Callout{.part = part, .scratch_bytes = options.part_scratch_bytes};
  if (options.backend == nullptr)
    return Error(Errc::invalid, "nothing runs part ", part, "; set `PlanOptions::backend`");
  return Callout{.part = part, .scratch_bytes = options.backend->scratch_bytes(part)};
}

/// Where an input lies, or a copy of it: a device may not reach the constants, and a slice or the
/// window of a ring starts anywhere.
constexpr Place aligned_place(Schedule& schedule, ValueId input) {
  const Place place = schedule.place(input);
  if (!schedule.buffers().is_constant(place) && !place.slides &&
      place.offset % schedule.family().alignment == 0)
    return place;
  const Index bytes = bytes_of(schedule.graph(), input);
  const Place copy = schedule.buffers().add(bytes);
  schedule.copy(place, copy, bytes);
  return copy;
}

/// The outputs get buffers of their own, even where all inputs are constant: a backend may fail,
/// and only a run can say so.
template <class Lazy = void>
constexpr Status add_callout(Schedule& schedule, NodeId node, const PlanOptions& options) {
  const Graph& graph = schedule.graph();
  const bool is_part = graph.op(node) == Op::part;
  const Values operands = graph.inputs(node);
  LeanVector<Type> types;
  if (is_part)
    for (const ValueId input : operands) types.push_back(graph.type(input));
  else
    types = custom_input_types(graph, graph.get<attr::Custom>(node), operands);

  ARMQ_LET(job, callout_for<Lazy>(schedule, node, types, options));
  if (job.scratch_bytes < 0 || std::cmp_greater(job.scratch_bytes, std::int64_t{1} << 40))
    return invalid("asks for ", job.scratch_bytes, " bytes of scratch");

  const bool aligns = schedule.family().aligns_parts;
  Places places;
  for (const ValueId input : operands)
    places.push_back(aligns ? aligned_place(schedule, input) : schedule.place(input));
  job.input_count = operands.size();
  for (const ValueId output : graph.outputs(node)) {
    // A device may write whole bursts.
    places.push_back(schedule.buffers().add(
        round_up(bytes_of(graph, output), aligns ? schedule.family().alignment : 1)));
    schedule.bind(output, places.back());
    types.push_back(graph.type(output));
    ++job.output_count;
  }
  if (!is_part) types.back().quantization = graph.get<attr::Custom>(node).result.quantization;
  schedule.call_out(job, graph.op_name(node), places, types);
  if (job.output_count > 0) schedule.complete(graph.output(node));
  return schedule.check_limits();
}

}  // namespace armq::detail::planner
