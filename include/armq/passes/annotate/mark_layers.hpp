#pragma once

#include <algorithm>
#include <cstdint>

#include "armq/passes/annotate/support/expression.hpp"
#include "armq/passes/annotate/support/float_layers.hpp"
#include "armq/passes/kit/marks.hpp"
#include "armq/passes/qdq/support/masks.hpp"

namespace armq {
namespace detail::annotation {

/// Goes from the outputs back. Each node says what it wants of its operands.
class LayerMarker {
 public:
  constexpr explicit LayerMarker(Graph& graph) : graph_(&graph), float_layers_(graph) {}

  constexpr void run() {
    for (const ValueId output : graph_->outputs())
      if (!float_layers_.have(graph_->producer(output))) want(output, Want::codes);
    for (const NodeId node : reversed(graph_->nodes())) {
      const ValueId result = graph_->output(node);
      if (graph_->op(node) == Op::dequantize) continue;
      if (graph_->op(node) == Op::quantize)
        want_hoisted(graph_->input(node));
      else if (float_layers_.have(node))
        keep_float(node);
      else if (graph_->has_blocks(node) || graph_->dtype(result) != DType::float32 ||
               result == ValueId::none)
        want_operands(node);
      else if (wants_.get(result) != Want::nothing && commutes_with_quantize(*graph_, node))
        pick(node);
      else if (wants_.get(result) != Want::nothing)
        compute(node);
    }
  }

 private:
  enum class Want : std::uint8_t {
    nothing,  ///< It lies within a table's expression, or belongs to a mask.
    hoisted,  ///< Lowering will move a later mark up to it.
    codes,    ///< It needs a mark, or to be picked from a value that has one.
  };

  /// How far a mark may lie behind the layer that it serves.
  static constexpr int most_steps = 16;

  constexpr void want(ValueId value, Want kind) {
    if (graph_->dtype(value) == DType::float32) wants_[value] = std::max(wants_.get(value), kind);
  }

  constexpr void keep_float(NodeId node) {
    if (wants_.get(graph_->output(node)) == Want::codes) mark_result(node);
    for (const ValueId input : graph_->inputs(node))
      if (!float_layers_.have(graph_->producer(input))) want(input, Want::codes);
  }

  constexpr void want_hoisted(ValueId value) {
    want(value, graph_->only_user(value) == NodeId::none ? Want::codes : Want::hoisted);
  }

  constexpr void want_operands(NodeId node) {
    for (const ValueId input : graph_->inputs(node)) want(input, Want::codes);
  }

  /// Within a block a single number has 16 bits, as at its borders.
  constexpr void mark_result(NodeId node) const {
    const ValueId result = graph_->output(node);
    const bool steers =
        graph_->block(node) != BlockId::main && element_count(graph_->shape(result)) == 1;
    mark_for_all(*graph_, result, graph_->next(node), own_name(*graph_, graph_->name_id(node)),
                 steers ? DType::int16 : DType::int8);
  }

  /// Whether a layer computes `value` for this one use, so that it can round straight to its codes.
  constexpr bool is_fresh(ValueId value) const {
    for (int steps = 0; steps < most_steps && graph_->only_user(value) != NodeId::none; ++steps) {
      const NodeId node = graph_->producer(value);
      if (node == NodeId::none || graph_->op(node) == Op::dequantize) break;
      if (!commutes_with_quantize(*graph_, node) || merges(node)) return true;
      value = graph_->input(node);
    }
    return false;
  }

  constexpr bool merges(NodeId node) const {
    const Op op = graph_->op(node);
    return op == Op::concat || op == Op::select || op == Op::scatter;
  }

  /// Whether a node that only picks values needs, or can use, a range of its own.
  constexpr bool changes_range(NodeId node) const {
    const Op op = graph_->op(node);
    if (merges(node) || graph_->is_constant(graph_->input(node))) return true;
    if (op == Op::pad) return graph_->get<attr::Pad>(node).value != 0;
    if (op == Op::clamp) {
      const auto clamp = graph_->get<attr::Clamp>(node);
      const auto has_a_code = [](double bound) { return bound == 0 || !math::is_finite(bound); };
      if (!has_a_code(clamp.low) || !has_a_code(clamp.high)) return true;
    }
    return (op == Op::clamp || op == Op::max_pool || op == Op::reduce_max) &&
           is_fresh(graph_->input(node));
  }

  constexpr void pick(NodeId node) {
    const bool wants_codes = wants_.get(graph_->output(node)) == Want::codes;
    if (wants_codes && !changes_range(node)) return want_operands(node);
    if (wants_codes) mark_result(node);
    for (const ValueId input : graph_->inputs(node)) want_hoisted(input);
  }

  constexpr void compute(NodeId node) {
    const Op op = graph_->op(node);
    if (wants_.get(graph_->output(node)) == Want::codes) mark_result(node);
    if (const ValueId argument = argument_of(*graph_, node); argument != ValueId::none)
      return want(argument, Want::codes);
    if (op == Op::softmax) return want(scores_of(node), Want::codes);
    want_operands(node);

    for (Index i = 0; i < graph_->input_count(node); ++i) {
      const ValueId input = graph_->input(node, i);
      if (!graph_->is_constant(input) || graph_->dtype(input) != DType::float32 ||
          !reads_codes(op, i))
        continue;
      const NameId name = graph_->add_name(concat(graph_->name(node), "/constant").view());
      graph_->set_input(node, i, mark(Builder(*graph_, node), input, name));
    }
  }

  /// Whether a constant operand needs codes like any other. Weights get theirs from calibration,
  /// and lowering takes gains and offsets as floats.
  static constexpr bool reads_codes(Op op, Index position) {
    if (op == Op::add || op == Op::sub || op == Op::mul || op == Op::divide) return false;
    return position == 0 || op == Op::maximum || op == Op::minimum || op == Op::prelu ||
           op == Op::matmul || op == Op::custom;
  }

  /// What a softmax reads behind the factors and the mask that `FoldSoftmaxMasks` takes in.
  constexpr ValueId scores_of(NodeId softmax) const {
    const ValueId logits = graph_->input(softmax);
    ValueId scores = logits;
    if (graph_->only_user(logits) != NodeId::none && !graph_->get<attr::Softmax>(softmax).log)
      scores = unmasked(graph_->producer(logits));
    if (scores == ValueId::none || graph_->shape(scores) != graph_->shape(logits)) scores = logits;
    for (int steps = 0; steps < 2 && graph_->only_user(scores) != NodeId::none; ++steps) {
      const NodeId node = graph_->producer(scores);
      if (graph_->op(node) != Op::mul && graph_->op(node) != Op::divide) break;
      const BinaryNode sides(*graph_, node);
      if (!(softmaxes::only_number(*graph_, sides.right()) > 0) ||
          graph_->shape(sides.left()) != graph_->shape(scores))
        break;
      scores = sides.left();
    }
    return scores;
  }

  constexpr ValueId unmasked(NodeId node) const {
    const auto hides = [](double fill) { return fill < -5000; };
    if (graph_->op(node) == Op::select) {
      const SelectNode select(*graph_, node);
      if (hides(softmaxes::only_number(*graph_, select.if_false()))) return select.if_true();
      if (hides(softmaxes::only_number(*graph_, select.if_true()))) return select.if_false();
    }
    for (Index side = 0; side < 2 && graph_->op(node) == Op::add; ++side) {
      Builder b(*graph_, node);
      const auto mask = softmaxes::Choice::of(b, graph_->input(node, 1 - side));
      if (mask.condition != ValueId::none && (mask.if_true == 0 || mask.if_false == 0) &&
          hides(mask.if_true + mask.if_false))
        return graph_->input(node, side);
    }
    return ValueId::none;
  }

  Graph* graph_;
  FloatLayers float_layers_;
  IdMap<ValueId, Want> wants_;
};

}  // namespace detail::annotation

/// Marks the result of each float layer. A layer takes its range from the clamp, max pool or concat
/// after it. Data movement keeps its operand's codes, and an activation of several operators is one
/// layer. Marks that are there already stay.
struct MarkLayers {
  static constexpr std::string_view name = "MarkLayers";
  using needs = Facts<>;
  using gives = Facts<>;
  using ends = Facts<fact::QuantizationFolded>;

  constexpr Status operator()(Graph& graph) const {
    detail::annotation::LayerMarker(graph).run();
    return graph.status();
  }
};

}  // namespace armq
