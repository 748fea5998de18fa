#pragma once

#include <vector>

#include "armq/core/lean/vector.hpp"
#include "armq/graph/functions.hpp"
#include "armq/graph/graph.hpp"
#include "armq/kernels/ops/chain/builder.hpp"
#include "armq/planner/alias.hpp"
#include "armq/planner/factors.hpp"
#include "armq/planner/pitch.hpp"

namespace armq::detail::planner {

/// Whether a chain can compute a node.
constexpr bool is_chainable(const Graph& graph, NodeId node) {
  const Op op = graph.op(node);
  if (op == Op::quantize || op == Op::dequantize)
    return !graph.get<attr::Codes>(node).quantization.by_channel();
  if (op == Op::function || op == Op::divide || op == Op::fmod) return true;
  return info(op).has(OpInfo::elementwise) && info(op).has(OpInfo::tosa);
}

/// Whether the result depends on a node's shape, and not only on the order of its elements.
constexpr bool has_broadcast(const Graph& graph, NodeId node) {
  if (graph.op(node) == Op::table || keeps_order(graph, node)) return false;
  const Index whole = element_count(graph.shape(graph.output(node)));
  for (Index i = 0; i < graph.input_count(node); ++i)
    if (const Index count = element_count(graph.shape(graph.input(node, i)));
        count != 1 && count != whole)
      return true;
  return false;
}

/// Translates element-wise nodes, and reshapes between them, into one `ChainJob`.
template <class Lazy = void>
class ChainTranslator {
 public:
  /// The nodes with broadcasts have `shape`. A result has as many elements as the last, unless it
  /// is on the way from an input to its broadcast. With `block_rows`, the job is for only so many
  /// rows of the last two axes.
  constexpr ChainTranslator(const Graph& graph, const Shape& shape, Index block_rows = 0)
      : graph_(&graph), shape_(shape), block_rows_(block_rows), builder_(in_block(shape)) {}

  /// For tensors with gaps. `reads` has a pitch for each of the `inputs`, or none at all.
  constexpr ChainTranslator(const Graph& graph, const Shape& shape, const LeanVector<Pitch>& reads,
                            Pitch result)
      : graph_(&graph), shape_(shape), pitches_(reads), builder_(shape, result.strides(shape)) {}

  /// Takes nodes in the graph's order. False if they are too many for one job.
  constexpr bool add(const std::vector<NodeId>& nodes) {
    whole_ = element_count(graph_->shape(graph_->output(nodes.back())));
    for (const NodeId node : nodes) {
      if (!builder_.has_room()) return false;
      const Value result = keeps_order(*graph_, node) ? operand(node, 0) : translate(node);
      known_.push_back({graph_->output(node), result});
    }
    return true;
  }

  constexpr ChainJob job() const { return builder_.finish(known_.back().value); }

  /// The values that the job reads, in its order.
  constexpr const Values& inputs() const { return inputs_; }

 private:
  using Value = ChainBuilder::Value;

  struct Known {
    ValueId id;
    Value value;
  };

  constexpr Shape in_block(const Shape& shape) const {
    if (block_rows_ == 0 || shape.size() < 2) return shape;
    return {shape[shape.size() - 2] == 1 ? 1 : block_rows_, shape.back()};
  }

  constexpr Value operand(NodeId node, Index position) {
    const ValueId value = graph_->input(node, position);
    for (const auto& [id, known] : known_)
      if (id == value) return known;
    known_.push_back({value, load(value)});
    return known_.back().value;
  }

  constexpr Value load(ValueId value) {
    const DType dtype = graph_->dtype(value);
    const Shape shape = graph_->shape(value);
    const Index count = element_count(shape);
    if (count == 1 && graph_->is_constant(value) && size_of(dtype) <= 4)
      return builder_.constant(dtype, graph_->constant(value).real(0));
    inputs_.push_back(value);
    if (count == 1) return builder_.input(dtype, {});
    const Pitch pitch = pitches_.empty() ? Pitch{} : pitches_[inputs_.size() - 1];
    return builder_.input(dtype, in_block(count == whole_ ? shape_ : shape), pitch.strides(shape_));
  }

  constexpr Value translate(NodeId node) {
    const Op op = graph_->op(node);
    const Value x = operand(node, 0);
    if (op == Op::rescale) return rescale(node, x);
    if (op == Op::table) {
      inputs_.push_back(kit::TableNode(*graph_, node).entries());
      return builder_.table(x, builder_.table_input());
    }
    if (graph_->input_count(node) == 1) return unary(node, x);
    const Value y = operand(node, 1);
    return op == Op::select ? builder_.select(x, y, operand(node, 2)) : binary(node, x, y);
  }

  constexpr Value rescale(NodeId node, Value x) {
    const auto with = graph_->get<attr::Rescale>(node);
    const RescaleOptions options{with.to,
                                 with.rounding,
                                 with.input_zero_point,
                                 with.output_zero_point,
                                 with.input_unsigned,
                                 with.output_unsigned};
    if (factor_count(*graph_, node) == 1)
      return builder_.rescale(x, factor_of(*graph_, node), options);
    const Value multipliers = operand(node, 1);
    return builder_.rescale(x, multipliers, operand(node, 2), options);
  }

  constexpr Value unary(NodeId node, Value x) {
    switch (graph_->op(node)) {
      case Op::abs: return builder_.abs(x);
      case Op::bitwise_not:
      case Op::logical_not: return builder_.bitwise_not(x);
      case Op::clz: return builder_.clz(x);
      case Op::cast: return builder_.cast(x, graph_->get<attr::Cast>(node).to);
      case Op::clamp: {
        const auto [low, high, ignore_nan] = graph_->get<attr::Clamp>(node);
        return builder_.clamp(x, low, high, ignore_nan);
      }
      case Op::negate: {
        const auto [input, output] = graph_->get<attr::ZeroPoints>(node);
        return builder_.negate(x, input, output);
      }
      case Op::quantize: {
        const auto [dtype, codes] = graph_->get<attr::Codes>(node);
        return builder_.quantize(x, dtype, codes, graph_->recipe().quantize);
      }
      case Op::dequantize:
        return builder_.dequantize(x, graph_->get<attr::Codes>(node).quantization);
      default: {
        const auto [function, alpha, beta] = function_of(*graph_, node);
        return builder_.function(x, function, alpha, beta);
      }
    }
  }

  constexpr Value binary(NodeId node, Value a, Value b) {
    switch (graph_->op(node)) {
      case Op::add: return builder_.add(a, b);
      case Op::sub: return builder_.sub(a, b);
      case Op::mul: return builder_.mul(a, b, graph_->get<attr::Shift>(node).bits);
      case Op::intdiv: return builder_.intdiv(a, b);
      case Op::divide: return builder_.divide(a, b);
      case Op::fmod: return builder_.fmod(a, b);
      case Op::pow: return builder_.pow(a, b);
      case Op::bitwise_and:
      case Op::logical_and: return builder_.bitwise_and(a, b);
      case Op::bitwise_or:
      case Op::logical_or: return builder_.bitwise_or(a, b);
      case Op::bitwise_xor:
      case Op::logical_xor: return builder_.bitwise_xor(a, b);
      case Op::logical_left_shift: return builder_.logical_left_shift(a, b);
      case Op::logical_right_shift: return builder_.logical_right_shift(a, b);
      case Op::arithmetic_right_shift:
        return builder_.arithmetic_right_shift(a, b, graph_->get<attr::Shift>(node).round);
      case Op::equal: return builder_.equal(a, b);
      case Op::greater: return builder_.greater(a, b);
      case Op::greater_equal: return builder_.greater_equal(a, b);
      case Op::maximum: return builder_.maximum(a, b, graph_->get<attr::Nan>(node).ignore_nan);
      default:
        ARMQ_ASSERT(graph_->op(node) == Op::minimum);
        return builder_.minimum(a, b, graph_->get<attr::Nan>(node).ignore_nan);
    }
  }

  const Graph* graph_;
  Shape shape_;
  Index block_rows_ = 0, whole_ = 0;
  LeanVector<Pitch> pitches_;
  ChainBuilder builder_;
  LeanVector<Known> known_;
  Values inputs_;
};

}  // namespace armq::detail::planner
