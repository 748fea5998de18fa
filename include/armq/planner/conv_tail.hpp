#pragma once

#include <algorithm>
#include <bit>

#include "armq/core/lean/optional.hpp"
#include "armq/core/lean/vector.hpp"
#include "armq/graph/graph.hpp"
#include "armq/kernels/conv/layer.hpp"
#include "armq/planner/alias.hpp"
#include "armq/planner/factors.hpp"

namespace armq::detail::planner {

/// A convolution or a matrix product, and the nodes after it that its kernel does in registers:
/// rescale, clamps, a residual add with its rescales, clamps, table.
struct ConvTail {
  NodeId conv{};
  ValueId result{};
  NodeId rescale{};
  OutputRange range{};
  ValueId addend{};  ///< None without a residual add.
  ResidualAdd residual{};
  ValueId table{};

  static constexpr ConvTail none(const Graph& graph, NodeId conv) {
    return {conv, graph.output(conv)};
  }
};

/// The output stage that does a tail, and the arrays that it points to.
template <class Lazy = void>
class TailStage {
 public:
  constexpr TailStage(const Graph& graph, const ConvTail& tail) {
    stage_.range = tail.range;
    if (tail.addend != ValueId::none) stage_.residual = tail.residual;
    if (tail.table != ValueId::none) {
      const Tensor& table = graph.constant(tail.table);
      for (Index i = 0; i < table.size(); ++i)
        table_.push_back(static_cast<std::int8_t>(table.integer(i)));
    }
    if (tail.rescale == NodeId::none) return;
    const auto rescale = graph.get<attr::Rescale>(tail.rescale);
    stage_.rounding = rescale.rounding;
    stage_.dtype = rescale.to;
    for (Index c = 0; c < factor_count(graph, tail.rescale); ++c)
      factors_.push_back(factor_of(graph, tail.rescale, c));
  }

  constexpr const OutputStage& without_arrays() const { return stage_; }

  /// For a layer with `times` as many channels, in which its own repeat.
  constexpr void repeat_channels(Index times) {
    const std::size_t count = factors_.size();
    for (std::size_t at = 0; count > 1 && at < count * static_cast<std::size_t>(times - 1); ++at)
      factors_.push_back(factors_[at]);
  }

  constexpr OutputStage whole() const {
    OutputStage stage = stage_;
    stage.factors = factors_.span();
    stage.table = table_.span();
    return stage;
  }

 private:
  OutputStage stage_;
  LeanVector<FixedPoint> factors_;
  LeanVector<std::int8_t> table_;
};

/// Two clamps as one, even where their ranges do not meet.
template <class T>
constexpr void narrow_range(T& min, T& max, T low, T high) {
  min = std::clamp(min, low, high);
  max = std::clamp(max, low, high);
}

template <class Lazy = void>
class TailFinder {
 public:
  constexpr explicit TailFinder(const Graph& graph) : graph_(&graph) {}

  /// Where two convolutions meet in an add, the first one asked for takes it.
  constexpr ConvTail find(NodeId conv, bool may_add) {
    ConvTail found = ConvTail::none(*graph_, conv);
    const bool is_float = graph_->dtype(found.result) == DType::float32;
    if (!is_float && !take_rescale(found)) return found;
    take_clamps(found.result, found.range);
    if (may_add && (is_float ? take_float_add(found) : take_integer_add(found)))
      take_clamps(found.result, found.residual.range);
    take_table(found);
    return found;
  }

  /// Moves `value` past the clamps that alone use it.
  constexpr void take_clamps(ValueId& value, OutputRange& range) const {
    for (NodeId node; (node = next(value, Op::clamp).node) != NodeId::none;) {
      const auto clamp = graph_->get<attr::Clamp>(node);
      const DType dtype = graph_->dtype(value);
      if (dtype != DType::float32) {
        const auto code = [&](double bound) {
          return static_cast<std::int32_t>(math::saturate(bound, min_of(dtype), max_of(dtype)));
        };
        narrow_range(range.min, range.max, code(clamp.low), code(clamp.high));
      } else if (!clamp.ignore_nan) {
        narrow_range(range.low, range.high, math::to_float(clamp.low), math::to_float(clamp.high));
      } else {
        return;
      }
      value = graph_->output(node);
    }
  }

 private:
  static constexpr int longest_widening = 3;

  /// A value and its one user.
  struct Use {
    ValueId value;
    NodeId node;
  };

  /// An operand of an int32 add, as a function of narrow codes.
  struct Widening {
    ValueId codes;
    ResidualAdd::Operand operand;
  };

  /// The only use of a value's elements, past any reshapes. Its node is none unless it is `wanted`.
  constexpr Use next(ValueId value, Op wanted) const {
    NodeId node = graph_->only_user(value);
    for (; keeps_order(*graph_, node); node = graph_->only_user(value))
      value = graph_->output(node);
    return {value, graph_->op(node) == wanted ? node : NodeId::none};
  }

  constexpr bool take_rescale(ConvTail& found) const {
    const auto [sums, node] = next(found.result, Op::rescale);
    if (node == NodeId::none) return false;
    const auto rescale = graph_->get<attr::Rescale>(node);
    const Index factors = factor_count(*graph_, node);
    if (factors != 1 && factors != graph_->shape(found.result).back()) return false;
    if (rescale.output_unsigned || rescale.input_zero_point != 0) return false;
    found.rescale = node;
    found.range.zero_point = rescale.output_zero_point;
    found.result = graph_->output(node);
    return true;
  }

  /// The other operand of an add that has no broadcast, and that no other convolution has taken.
  constexpr ValueId other_operand(const Use& add) const {
    if (add.node == NodeId::none || taken_.get(add.node)) return ValueId::none;
    const ValueId other = graph_->input(add.node, graph_->input(add.node) == add.value ? 1 : 0);
    return graph_->shape(other) == graph_->shape(add.value) ? other : ValueId::none;
  }

  constexpr bool take_float_add(ConvTail& found) {
    const Use add = next(found.result, Op::add);
    found.addend = other_operand(add);
    if (found.addend == ValueId::none) return false;
    taken_[add.node] = true;
    found.result = graph_->output(add.node);
    return true;
  }

  /// Moves `value` back over a multiplication by a power of two, and gives its exponent.
  constexpr LeanOptional<int> undo_left_shift(ValueId& value, std::int32_t& zero_point) const {
    const NodeId node = graph_->producer(value);
    int bits = -1;
    if (const LeanOptional<UniformRescale> scaling = scaling_of(*graph_, node)) {
      const auto multiplier = static_cast<std::uint32_t>(scaling->factor.multiplier);
      if (std::has_single_bit(multiplier))
        bits = std::countr_zero(multiplier) - scaling->factor.shift;
      zero_point = scaling->input_zero_point;
    } else if (graph_->op(node) == Op::logical_left_shift) {
      const ValueId count = graph_->input(node, 1);
      if (graph_->is_constant(count) && graph_->constant(count).size() == 1)
        bits = static_cast<int>(graph_->constant(count).integer(0));
    }
    if (bits < 0 || bits > 31 || graph_->dtype(value) != DType::int32) return std::nullopt;
    value = graph_->input(node);
    return bits;
  }

  /// A rescale from `dtype` to int32. As in LiteRT, left shifts may come before it.
  constexpr LeanOptional<Widening> widening(ValueId wide, DType dtype) const {
    const LeanOptional<UniformRescale> last = scaling_of(*graph_, graph_->producer(wide));
    if (!last || last->to != DType::int32) return std::nullopt;
    Widening found{graph_->input(graph_->producer(wide)),
                   {last->input_zero_point, 0, last->factor, last->rounding}};
    for (int count = 1; graph_->dtype(found.codes) != dtype; ++count) {
      const LeanOptional<int> bits = undo_left_shift(found.codes, found.operand.zero_point);
      if (!bits || count == longest_widening) return std::nullopt;
      found.operand.left_shift += *bits;
    }
    if (found.operand.left_shift >= 32 - 8 * size_of(dtype)) return std::nullopt;
    return found;
  }

  constexpr bool take_integer_add(ConvTail& found) {
    const DType dtype = graph_->dtype(found.result);
    const Use first = next(found.result, Op::rescale);
    if (dtype == DType::int32 || first.node == NodeId::none) return false;
    ValueId wide = graph_->output(first.node);
    for (int count = 1; count < longest_widening; ++count)
      if (const NodeId user = graph_->only_user(wide);
          graph_->op(user) == Op::rescale || graph_->op(user) == Op::logical_left_shift)
        wide = graph_->output(user);

    const Use add = next(wide, Op::add);
    const LeanOptional<Widening> ours = widening(wide, dtype);
    const LeanOptional<Widening> theirs = widening(other_operand(add), dtype);
    if (!ours || !theirs || ours->codes != first.value) return false;
    const NodeId last = next(graph_->output(add.node), Op::rescale).node;
    const LeanOptional<UniformRescale> sum = scaling_of(*graph_, last);
    if (!sum || sum->to != dtype) return false;

    taken_[add.node] = true;
    found.addend = theirs->codes;
    found.residual = {
        ours->operand, theirs->operand, sum->factor, sum->rounding, {sum->output_zero_point}};
    found.result = graph_->output(last);
    return true;
  }

  constexpr void take_table(ConvTail& found) const {
    const NodeId node = next(found.result, Op::table).node;
    if (node == NodeId::none || graph_->dtype(found.result) != DType::int8) return;
    // A product by a number often changes only the scale, and leaves every code as it is.
    const Tensor& entries = graph_->constant(graph_->input(node, 1));
    for (Index at = 0; at < entries.size(); ++at)
      if (entries.integer(at) != at + INT8_MIN) found.table = graph_->input(node, 1);
    found.result = graph_->output(node);
  }

  const Graph* graph_;
  IdMap<NodeId, char> taken_;
};

}  // namespace armq::detail::planner
