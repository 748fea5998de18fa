#pragma once

#include "armq/passes/kit/blocks.hpp"
#include "armq/passes/kit/qdq.hpp"

namespace armq {

/// Undoes what a file did to make a float model smaller: weights in codes become floats, and data
/// is no longer rounded to scales that a run finds, or to float16. It refuses a model whose
/// activations have scales already.
struct RestoreFloats {
  static constexpr std::string_view name = "RestoreFloats";
  using needs = Facts<>;
  using gives = Facts<>;
  using ends = Facts<fact::QuantizationFolded>;

  constexpr Status operator()(Graph& graph) const {
    // No framework's integer kernels are there to agree with.
    graph.set_recipe({.divides_by_resize_scale = graph.recipe().divides_by_resize_scale});
    ARMQ_TRY(rewrite(graph, kit::any_of(graph, Op::dequantize, Op::dequantize_blocks), restore));
    ARMQ_TRY(rewrite(graph, kit::any_of(graph, Op::quantize, Op::conv, Op::linear, Op::matmul),
                     [&](Builder& b, NodeId node) {
                       const bool has_codes = graph.op(node) == Op::quantize ||
                                              graph.dtype(graph.input(node)) == DType::int8;
                       return has_codes ? refuse(b) : ValueId::none;
                     }));
    return rewrite(graph, Op::function, [&](Builder&, NodeId node) {
      const Function function = kit::function_of(graph, node).function;
      const bool rounds =
          function == Function::round_float16 || function == Function::round_bfloat16;
      return rounds ? graph.input(node) : ValueId::none;
    });
  }

 private:
  static constexpr int most_steps = 24;

  static constexpr ValueId restore(Builder& b, NodeId node) {
    const Graph& graph = b.graph();
    const ValueId codes = graph.input(node), real = graph.output(node);
    if (graph.op(node) == Op::dequantize) {
      const ValueId constant = as_constant(b, codes, most_steps);
      if (constant == ValueId::none)
        return is_a_cast(graph, node) ? b.cast(b.cast(codes, DType::int32), DType::float32)
                                      : refuse(b);
      return b.constant(kit::dequantized(graph, graph.constant(constant),
                                         graph.get<attr::Codes>(node).quantization));
    }
    const Shape shape = graph.shape(real);
    if (const ValueId data = measured_data(graph, graph.input(node, 1), shape, most_steps);
        data != ValueId::none)
      return b.reshape(data, shape);
    return kit::BlockGrid(b, shape, graph.get<attr::Extents>(node).extents)
        .reals(codes, graph.input(node, 1), graph.input(node, 2));
  }

  static constexpr ValueId refuse(Builder& b) {
    return b.fail(Error(Errc::invalid, "is quantized already; give the float model"));
  }

  /// Readers spell the cast of an image's bytes so.
  static constexpr bool is_a_cast(const Graph& graph, NodeId dequantize) {
    const auto [dtype, codes] = graph.get<attr::Codes>(dequantize);
    return kit::is_unsigned(dtype) && codes == Quantization::of(dtype, 1) &&
           !graph.is_made_by(graph.input(dequantize), Op::quantize);
  }

  /// Codes may be moved, or quantized from floats, before their dequantize.
  static constexpr ValueId as_constant(Builder& b, ValueId value, int steps) {
    const Graph& graph = b.graph();
    if (graph.is_constant(value)) return value;
    const NodeId node = graph.producer(value);
    if (steps == 0 || graph.input_count(node) != 1 || !kit::can_evaluate(graph, node))
      return ValueId::none;
    const ValueId operand = as_constant(b, graph.input(node), steps - 1);
    if (operand == ValueId::none) return operand;
    return b.constant(kit::evaluate(graph, node, {&graph.constant(operand)}));
  }

  /// The tensor of this many elements from whose extremes a run works out `scales`, if any.
  static constexpr ValueId measured_data(const Graph& graph, ValueId scales, const Shape& shape,
                                         int steps) {
    const NodeId node = graph.producer(scales);
    const bool measures = graph.op(node) == Op::reduce_max || graph.op(node) == Op::reduce_min;
    if (node == NodeId::none || steps == 0 ||
        !(measures || kit::is_elementwise(graph.op(node)) || graph.op(node) == Op::reshape))
      return ValueId::none;
    if (measures && element_count(graph.shape(graph.input(node))) == element_count(shape))
      return graph.input(node);
    for (const ValueId input : graph.inputs(node))
      if (!graph.is_constant(input)) return measured_data(graph, input, shape, steps - 1);
    return ValueId::none;
  }
};

}  // namespace armq
