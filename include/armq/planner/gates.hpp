#pragma once

#include <utility>

#include "armq/kernels/isa/scale_form.hpp"
#include "armq/kernels/ops/byte_factor.hpp"
#include "armq/kernels/ops/gate/job.hpp"
#include "armq/planner/conv_tail.hpp"

namespace armq::detail::planner {

/// A product of codes and the gates of their channels, with its widenings, rescale and clamps.
template <class Lazy = void>
class Gate {
 public:
  /// It is false unless a `GateJob` can do that for the node `mul`, and is worth its preparation.
  constexpr Gate(const Graph& graph, NodeId mul) : graph_(&graph) {
    const NodeId rescale = graph.only_user(graph.output(mul));
    const LeanOptional<UniformRescale> scaling = scaling_of(graph, rescale);
    if (!scaling || size_of(scaling->to) > 2 || graph.get<attr::Shift>(mul).bits != 0) return;
    const Shape shape = graph.shape(graph.output(mul));
    const Index side = graph.shape(graph.input(mul, 0)) == shape ? 0 : 1;
    if (graph.shape(graph.input(mul, side)) != shape ||
        !set_extents(shape, graph.shape(graph.input(mul, 1 - side))))
      return;
    job.dtype = scaling->to;
    codes = narrow_source(graph.input(mul, side), job.zero_point);
    gates = narrow_source(graph.input(mul, 1 - side), job.gate_zero_point);
    if (graph.dtype(codes) != job.dtype || graph.dtype(gates) != job.dtype || !set_form(*scaling) ||
        is_within_attention())
      return;

    result = graph.output(rescale);
    OutputRange range{.min = static_cast<std::int32_t>(min_of(job.dtype)),
                      .max = static_cast<std::int32_t>(max_of(job.dtype))};
    TailFinder<Lazy>(graph).take_clamps(result, range);
    job.min = range.min;
    job.max = range.max;
  }

  constexpr explicit operator bool() const { return result != ValueId::none; }

  /// The tables of `GateJob::Form::byte_factors`, if every gate has such a factor.
  constexpr bool tabulate(Tensor& tables) const {
    if (job.dtype != DType::int8) return false;
    tables = Tensor(DType::int8, {3, 256});
    for (std::int32_t at = 0; at < 256; ++at) {
      const auto units = ByteFactor::units_for(job.zero_point, at + INT8_MIN - job.gate_zero_point,
                                               job.factor, job.rounding);
      if (!units) return false;
      const ByteFactor factor = ByteFactor::of_units(*units);
      tables.set(at, factor.halves);
      tables.set(256 + at, static_cast<std::int8_t>(factor.rest));
      tables.set(512 + at, factor.rest >> 8);
    }
    return true;
  }

  ValueId codes{}, gates{}, result{};
  GateJob job{};

 private:
  constexpr bool set_extents(const Shape& shape, const Shape& of_gates) {
    constexpr Index fewest_pixels = 8, fewest_elements = 1024;
    if (of_gates.size() != shape.size()) return false;
    Index first = 0, last = shape.size();
    while (last > 0 && of_gates[last - 1] == shape[last - 1]) --last;
    while (first < last && of_gates[first] == shape[first]) ++first;
    job.images = element_count(shape, 0, first);
    job.pixels = element_count(shape, first, last);
    job.channels = element_count(shape, last, shape.size());
    return element_count(of_gates, first, last) == 1 && element_count(of_gates) > 1 &&
           job.pixels >= fewest_pixels && job.pixels * job.channels >= fewest_elements;
  }

  /// The value that an operand only widens, or else the operand.
  constexpr ValueId narrow_source(ValueId operand, std::int32_t& zero_point) const {
    NodeId node = graph_->producer(operand);
    if (keeps_order(*graph_, node)) node = graph_->producer(graph_->input(node));
    const LeanOptional<UniformRescale> scaling = scaling_of(*graph_, node);
    if (!scaling || !scaling->only_widens()) return operand;
    zero_point = scaling->input_zero_point;
    return graph_->input(node);
  }

  constexpr bool set_form(const UniformRescale& scaling) {
    job.factor = normalized(scaling.factor, scaling.rounding);
    job.rounding = scaling.rounding;
    job.output_zero_point = scaling.output_zero_point;
    if (scaling.factor.multiplier < 0 || scaling.factor.shift < 2 || scaling.factor.shift > 62 ||
        scaling.input_zero_point != 0)
      return false;
    if (job.dtype == DType::int8)
      return scale_form(job.factor, job.rounding, 255 * 255) != ScaleForm::full;
    job.form = GateJob::Form::high_word;
    return job.zero_point == 0 && job.gate_zero_point == 0 && job.output_zero_point == 0 &&
           job.factor.shift > 32 && job.rounding != Rounding::twice;
  }

  /// A mask of scores may look like gates, but attention takes it only as a chain.
  constexpr bool is_within_attention() const {
    constexpr int most_nodes = 8;
    NodeId node = graph_->producer(codes);
    for (int count = 0; count < most_nodes; ++count, node = graph_->producer(graph_->input(node)))
      if (graph_->op(node) == Op::matmul || graph_->op(node) == Op::row_softmax) return true;
    return false;
  }

  const Graph* graph_;
};

}  // namespace armq::detail::planner
