#pragma once

#include <vector>

#include "armq/core/lean/algorithm.hpp"
#include "armq/core/lean/vector.hpp"
#include "armq/graph/graph.hpp"
#include "armq/planner/chain.hpp"
#include "armq/planner/conv_tail.hpp"
#include "armq/planner/finish.hpp"

namespace armq::detail::planner {

constexpr bool is_conv(Op op) { return info(op).attributes == attribute_kind<attr::Conv>; }
constexpr bool is_transposed(Op op) {
  return op == Op::conv_transpose || op == Op::transpose_conv2d;
}

constexpr bool calls_backend(Op op) { return op == Op::custom || op == Op::part; }

/// Nodes that run as one kernel, with every rounding that they have alone.
struct Group {
  enum class Kind : std::uint8_t {
    single,
    alias,      ///< Needs no kernel.
    conv,       ///< Or a matrix product. `tail` has its nodes.
    chain,      ///< `nodes`, in the shape `shape`.
    sum,        ///< Of integers, whose `shape` is [outer, summed, inner], less `zero_point`.
    finished,   ///< `nodes` are those of `with_finish`.
    attention,  ///< Several of the others. See attention.hpp.
  };

  Kind kind = Kind::single;
  NodeId last{};
  Values reads{};
  std::vector<NodeId> nodes{};
  Shape shape{};
  std::int32_t zero_point = 0;
  std::size_t tail = 0;
};

/// Divides a graph into groups. It works back from the outputs, so that a node which every user
/// has absorbed is in no group of its own.
template <class Lazy = void>
class Fusion {
 public:
  constexpr Fusion(const Graph& graph, bool fuse, bool fuse_matmuls) : graph_(&graph), fuse_(fuse) {
    const std::vector<NodeId> nodes = graph.nodes();
    Index order = 0;
    for (const NodeId node : nodes) survey(node, ++order);

    // Of two convolutions that are added, the later takes the add: the other result is then there.
    TailFinder<Lazy> finder(graph);
    for (const NodeId node : reversed(nodes)) {
      const Op op = graph.op(node);
      if (fuse && !fuse_matmuls && makes_wide_sums(graph, node)) {
        facts_[graph.output(with_finish(graph, node).back())].head = node;
        continue;
      }
      if (!is_conv(op) && op != Op::matmul) continue;
      const bool has_tail = fuse && (fuse_matmuls || op != Op::matmul);
      tails_.push_back(has_tail ? finder.find(node, is_conv(op) && !is_transposed(op))
                                : ConvTail::none(graph, node));
      facts_[tails_.back().result].tail = tails_.size();
    }
  }

  constexpr const ConvTail& tail(const Group& group) const { return tails_[group.tail]; }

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
    NodeId head{};          ///< Of the `finished` group that ends here.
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

  constexpr Group group_ending_at(NodeId node) const {
    if (const std::size_t number = facts_.get(graph_->output(node)).tail; number != 0) {
      const ConvTail& found = tails_[number - 1];
      Values reads = graph_->inputs(found.conv);
      if (found.addend != ValueId::none) reads.push_back(found.addend);
      return {.kind = Group::Kind::conv, .last = node, .reads = reads, .tail = number - 1};
    }
    if (const NodeId head = facts_.get(graph_->output(node)).head; head != NodeId::none) {
      Values reads{graph_->input(head)};
      if (graph_->op(head) == Op::matmul) reads.push_back(RightColumns::of(*graph_, head).source);
      return {Group::Kind::finished, node, reads, with_finish(*graph_, head)};
    }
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
    if (facts.head != NodeId::none) return false;
    if (facts.tail != 0 || facts.foldable != facts_.get(result).foldable) return false;
    if (!is_chainable(*graph_, node) && !keeps_order(*graph_, node)) return false;
    if (element_count(graph_->shape(value)) != element_count(graph_->shape(result))) return false;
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
  bool fuse_;
  IdMap<ValueId, Facts> facts_;
  LeanVector<ConvTail> tails_;
};

}  // namespace armq::detail::planner
