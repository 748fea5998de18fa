#pragma once

#include <vector>

#include "armq/core/lean/algorithm.hpp"
#include "armq/core/lean/vector.hpp"
#include "armq/graph/graph.hpp"
#include "armq/planner/chain.hpp"
#include "armq/planner/conv_tail.hpp"
#include "armq/planner/family.hpp"
#include "armq/planner/finish.hpp"
#include "armq/planner/gates.hpp"

namespace armq::detail::planner {

constexpr bool is_conv(Op op) { return info(op).attributes == attribute_kind<attr::Conv>; }
constexpr bool is_transposed(Op op) {
  return op == Op::conv_transpose || op == Op::transpose_conv2d;
}

constexpr bool calls_backend(Op op) { return op == Op::custom || op == Op::part; }

/// Where a result lies within a larger tensor: the input of its slice, or the output of a `concat`.
struct Piece {
  Pitch pitch{};
  Index start = 0;  ///< In elements.
  NodeId concat{};
};

/// Nodes that run as one kernel, with every rounding that they have alone.
struct Group {
  enum class Kind : std::uint8_t {
    single,
    alias,      ///< Needs no kernel.
    conv,       ///< Or a matrix product. `tail` has its nodes.
    chain,      ///< `nodes`, in the shape `shape`.
    sum,        ///< Of integers, whose `shape` is [outer, summed, inner], less `zero_point`.
    finished,   ///< `nodes` are those of `with_finish`.
    gate,       ///< The `Gate` around the product `nodes[0]`.
    resize,     ///< The bilinear resize `nodes[0]`, and its rescale.
    attention,  ///< Several of the others. See attention.hpp.
  };

  Kind kind = Kind::single;
  NodeId last{};
  Values reads{};
  std::vector<NodeId> nodes{};
  Shape shape{};
  std::int32_t zero_point = 0;
  std::size_t tail = 0;
  // These two come from pieces.hpp.
  Piece piece{};
  LeanVector<Pitch> pitches{};  ///< One for each of `reads`, or none.
};

/// Divides a graph into groups. It works back from the outputs, so that a node which every user
/// has absorbed is in no group of its own.
template <class Lazy = void>
class Fusion {
 public:
  constexpr Fusion(const Graph& graph, bool fuse, const Family& family)
      : graph_(&graph),
        fuse_(fuse),
        fast_ops_(family.fast_ops),
        spares_memory_(fuse && !family.tiles_matmul) {
    const std::vector<NodeId> nodes = graph.nodes();
    Index order = 0;
    for (const NodeId node : nodes) survey(node, ++order);

    // Of two convolutions that are added, the later takes the add: the other result is then there.
    TailFinder<Lazy> finder(graph);
    for (const NodeId node : reversed(nodes)) {
      const Op op = graph.op(node);
      if (spares_memory_ && makes_wide_sums(graph, node)) {
        facts_[graph.output(with_finish(graph, node).back())].head = node;
        continue;
      }
      if (fuse && fast_ops_) find_head(node);
      if (!is_conv(op) && op != Op::matmul) continue;
      const bool has_tail = fuse && (family.tiles_matmul || op != Op::matmul);
      tails_.push_back(has_tail ? finder.find(node, is_conv(op) && !is_transposed(op))
                                : ConvTail::none(graph, node));
      facts_[tails_.back().result].tail = tails_.size();
    }
  }

  constexpr const ConvTail& tail(const Group& group) const { return tails_[group.tail]; }

  constexpr bool is_foldable(ValueId value) const { return facts_.get(value).foldable; }

  /// In the order in which they run.
  constexpr LeanVector<Group> groups(BlockId block) {
    for (const ValueId output : graph_->outputs(block)) facts_[output].needed = true;
    LeanVector<Group> found;
    for (const NodeId node : reversed(graph_->nodes(block))) {
      const bool acts = graph_->has_blocks(node) || graph_->output_count(node) != 1;
      if (fuse_ && !acts && !facts_.get(graph_->output(node)).needed) continue;
      found.push_back(group_ending_at(node));
      for (const ValueId read : found.back().reads) facts_[read].needed = true;
    }
    return reversed(found);
  }

 private:
  struct Facts {
    Index order = 0;  ///< Of its producer.
    Index uses = 0;
    std::size_t tail = 0;   ///< One more than the number of the tail that ends here.
    bool foldable = false;  ///< It is computed from constants alone.
    bool needed = false;    ///< It must be in memory.
    NodeId head{};          ///< The first of the `nodes` of a group that ends here, but for chains.
  };

  static constexpr std::size_t longest_chain = 24;

  constexpr void survey(NodeId node, Index order) {
    bool foldable = graph_->input_count(node) != 0 && !graph_->has_blocks(node) &&
                    !calls_backend(graph_->op(node)) && graph_->op(node) != Op::routine &&
                    graph_->op(node) != Op::fetch;
    for (const ValueId input : graph_->inputs(node))
      foldable = foldable && (graph_->is_constant(input) || facts_.get(input).foldable);
    for (const ValueId output : graph_->outputs(node))
      facts_[output] = {order, std::ssize(graph_->users(output)), 0, foldable};
  }

  /// Of a gate, or of a resize that takes its rescale.
  constexpr void find_head(NodeId node) {
    if (graph_->op(node) == Op::mul) {
      if (const Gate<Lazy> gate(*graph_, node); gate) facts_[gate.result].head = node;
    } else if (graph_->op(node) == Op::resize && graph_->get<attr::Resize>(node).bilinear) {
      const NodeId user = graph_->only_user(graph_->output(node));
      const LeanOptional<UniformRescale> how = scaling_of(*graph_, user);
      if (!how || how->to != graph_->dtype(graph_->input(node)) || how->input_zero_point != 0)
        return;
      const auto [bilinear, y, x] = graph_->get<attr::Resize>(node);
      const std::int64_t largest = std::int64_t{128} * y.numerator * x.numerator;
      if (how->to == DType::int16 ||
          scale_form(chain::legal(how->factor), how->rounding, largest) != ScaleForm::full)
        facts_[graph_->output(user)].head = node;
    }
  }

  constexpr Group group_from(NodeId head, NodeId last) const {
    Values reads{graph_->input(head)};
    if (graph_->op(head) == Op::mul) {
      const Gate<Lazy> gate(*graph_, head);
      return {Group::Kind::gate, last, {gate.codes, gate.gates}, {head}};
    }
    if (fast_ops_) return {Group::Kind::resize, last, reads, {head}};
    if (graph_->op(head) == Op::matmul) reads.push_back(RightColumns::of(*graph_, head).source);
    return {Group::Kind::finished, last, reads, with_finish(*graph_, head)};
  }

  constexpr Group group_ending_at(NodeId node) const {
    if (const std::size_t number = facts_.get(graph_->output(node)).tail; number != 0) {
      const ConvTail& found = tails_[number - 1];
      Values reads = graph_->inputs(found.conv);
      if (found.addend != ValueId::none) reads.push_back(found.addend);
      return {.kind = Group::Kind::conv, .last = node, .reads = reads, .tail = number - 1};
    }
    if (const NodeId head = facts_.get(graph_->output(node)).head; head != NodeId::none)
      return group_from(head, node);
    if (fuse_ && alias_start(*graph_, node))
      return {Group::Kind::alias, node, {graph_->input(node)}};
    if (is_chainable(*graph_, node) && graph_->op(node) != Op::identity)
      return chain_ending_at(node);
    if (fuse_ && is_integer_sum(node)) return sum_ending_at(node);
    return {Group::Kind::single, node, graph_->inputs(node)};
  }

  // Chains

  /// Repeating it in each user costs less than storing four bytes for one.
  constexpr bool is_cheap_widening(NodeId node) const {
    const Op op = graph_->op(node);
    return (op == Op::dequantize || op == Op::cast || scaling_of(*graph_, node)) &&
           size_of(graph_->dtype(graph_->input(node))) < 4 &&
           size_of(graph_->dtype(graph_->output(node))) == 4;
  }

  constexpr bool may_join(ValueId value, Index uses_within, ValueId result) const {
    const NodeId node = graph_->producer(value);
    const Facts facts = facts_.get(value);
    if (facts.tail != 0 || facts.head != NodeId::none) return false;
    if (facts.foldable != facts_.get(result).foldable) return false;
    if (!is_chainable(*graph_, node) && !keeps_order(*graph_, node)) return false;
    const Index count = element_count(graph_->shape(value));
    const Index whole = element_count(graph_->shape(result));
    // An operand that is broadcast only a few times would, as int32, be larger than the result.
    if (count != whole && !(spares_memory_ && whole < 4 * count && widens_alone(*graph_, node)))
      return false;
    return uses_within == facts.uses || is_cheap_widening(node);
  }

  /// Takes the latest operand first, so all its users within the chain are known by then.
  constexpr Group grow_chain(NodeId last, std::size_t most) const {
    const ValueId result = graph_->output(last);
    Group group{.kind = Group::Kind::chain, .last = last, .shape = graph_->shape(result)};
    bool shape_matters = false;
    Values operands{result};
    const auto order = [&](ValueId value) { return facts_.get(value).order; };
    while (!operands.empty() && group.nodes.size() < most) {
      const ValueId value = operands[position_of_greatest(operands, order)];
      const Index uses = erase_where(operands, [&](ValueId other) { return other == value; });
      if (value != result && !may_join(value, uses, result)) continue;
      const NodeId node = graph_->producer(value);
      if (has_broadcast(*graph_, node)) {
        if (shape_matters && graph_->shape(value) != group.shape) continue;
        shape_matters = true;
        group.shape = graph_->shape(value);
      }
      group.nodes.push_back(node);
      // The source of a widening that others repeat is in memory for them.
      if (value != result && uses != facts_.get(value).uses) continue;
      for (Index i = 0; i < graph_->input_count(node); ++i)
        operands.push_back(graph_->input(node, i));
    }
    group.nodes = reversed(group.nodes);
    return group;
  }

  constexpr Group chain_ending_at(NodeId last) const {
    for (std::size_t most = fuse_ ? longest_chain : 1;;) {
      Group group = grow_chain(last, most);
      ChainTranslator<Lazy> translator(*graph_, group.shape);
      if (translator.add(group.nodes)) {
        group.reads = translator.inputs();
        return group;
      }
      most = group.nodes.size() * 3 / 4;
    }
  }

  // Sums

  constexpr bool is_integer_sum(NodeId node) const {
    return graph_->op(node) == Op::reduce_sum && graph_->dtype(graph_->input(node)) == DType::int32;
  }

  constexpr Shape around_axis(NodeId reduction) const {
    const Shape shape = graph_->shape(graph_->input(reduction));
    const Index axis = graph_->get<attr::Axis>(reduction).axis;
    return {element_count(shape, 0, axis), shape[axis],
            element_count(shape, axis + 1, shape.size())};
  }

  /// Absorbs earlier sums over neighbouring axes, and then a rescale that only widens.
  constexpr Group sum_ending_at(NodeId last) const {
    Group group{.kind = Group::Kind::sum, .last = last, .shape = around_axis(last)};
    ValueId terms = graph_->input(last);
    while (facts_.get(terms).tail == 0) {
      const NodeId node = graph_->producer(terms);
      if (const auto scaling = scaling_of(*graph_, node);
          scaling && scaling->only_widens() && is_cheap_widening(node)) {
        group.zero_point = scaling->input_zero_point;
        terms = graph_->input(node);
        break;
      }
      if (facts_.get(terms).uses != 1) break;
      if (is_integer_sum(node)) {
        const Shape first = around_axis(node);
        if (first[0] != group.shape[0] && first[2] != group.shape[2]) break;
        group.shape[1] *= first[1];
      } else if (!keeps_order(*graph_, node)) {
        break;
      }
      terms = graph_->input(node);
    }
    group.reads = {terms};
    return group;
  }

  const Graph* graph_;
  bool fuse_, fast_ops_;
  bool spares_memory_;  ///< For firmware.
  IdMap<ValueId, Facts> facts_;
  LeanVector<ConvTail> tails_;
};

}  // namespace armq::detail::planner
