#pragma once

#include "armq/planner/fusion.hpp"
#include "armq/planner/pitch.hpp"

namespace armq::detail::planner {

/// Finds the tensors of a block that can lie within larger ones, and notes that in their groups:
/// slices, which then need no step, and parts of a concat, which are then made in their place.
/// Such a piece has gaps only if every group that reads it can step over them.
template <class Lazy = void>
class PieceFinder {
 public:
  constexpr PieceFinder(const Graph& graph, const Fusion<Lazy>& fusion)
      : graph_(&graph), fusion_(&fusion) {}

  constexpr void find(BlockId block, LeanVector<Group>& groups) {
    for (Group& group : groups) propose(group);
    for (const Group& group : groups)
      for (const ValueId read : group.reads)
        if (!can_read(group, read)) pieces_[owner(read)].is_chosen = false;
    for (const ValueId output : graph_->outputs(block))
      if (pitch(output)) pieces_[owner(output)].is_chosen = false;

    for (Group& group : groups) {
      for (const ValueId read : group.reads) group.pitches.push_back(pitch(read));
      const Found found = pieces_.get(graph_->output(group.last));
      if (!found.is_chosen) continue;
      group.piece = found.piece;
      if (found.piece.concat == NodeId::none) group.kind = Group::Kind::alias;
    }
  }

 private:
  struct Found {
    const Group* maker = nullptr;
    ValueId owner{};  ///< The value that this one only reshapes.
    Piece piece{};
    bool is_chosen = false;
  };

  constexpr bool is(const Group& group, Op op) const {
    return group.kind == Group::Kind::single && graph_->op(group.last) == op;
  }

  constexpr bool only_reshapes(const Group& group) const {
    return group.kind == Group::Kind::alias && keeps_order(*graph_, group.last);
  }

  constexpr ValueId owner(ValueId value) const {
    return pieces_.get(value).owner == ValueId::none ? value : pieces_.get(value).owner;
  }

  constexpr Pitch pitch(ValueId value) const {
    const Found found = pieces_.get(owner(value));
    return found.is_chosen ? found.piece.pitch : Pitch{};
  }

  constexpr void propose(const Group& group) {
    const ValueId result = graph_->output(group.last);
    if (graph_->output_count(group.last) != 1 || fusion_->is_foldable(result)) return;
    const ValueId source = only_reshapes(group) ? owner(group.reads[0]) : ValueId::none;
    pieces_[result] = {&group, source};
    if (is(group, Op::slice)) propose_slice(group.last);
    if (is(group, Op::concat)) propose_parts(group.last);
  }

  constexpr void propose_slice(NodeId node) {
    const auto [start, size, step] = graph_->get<attr::Slice>(node);
    const Shape whole = graph_->shape(graph_->input(node));
    for (Index axis = 0; axis < whole.size() && step.empty(); ++axis)
      if (size == whole.with(axis, size[axis]))
        return choose(graph_->output(node),
                      {Pitch::within(size, whole, axis), start[axis] * dense_strides(whole)[axis]});
  }

  constexpr void propose_parts(NodeId node) {
    const Index axis = graph_->get<attr::Axis>(node).axis;
    const Shape whole = graph_->shape(graph_->output(node));
    Index start = 0;
    for (const ValueId part : graph_->inputs(node)) {
      const Pitch gaps = Pitch::within(graph_->shape(part), whole, axis);
      const Found found = pieces_.get(owner(part));
      if (found.maker != nullptr && !found.is_chosen && can_write(*found.maker, gaps))
        choose(owner(part), {gaps, start, node});
      start += element_count(graph_->shape(part), axis, whole.size());
    }
  }

  constexpr void choose(ValueId value, const Piece& piece) {
    pieces_[value].piece = piece;
    pieces_[value].is_chosen = true;
  }

  constexpr bool can_write(const Group& group, Pitch gaps) const {
    if (group.kind == Group::Kind::chain) return !gaps || !gaps.strides(group.shape).empty();
    NodeId node = group.last;
    if (group.kind == Group::Kind::conv) {
      // An addend would have to lie as the output does.
      node = fusion_->tail(group).conv;
      if (!is_conv(graph_->op(node)) || fusion_->tail(group).addend != ValueId::none) return false;
    } else if (!is(group, Op::resize) || graph_->get<attr::Resize>(node).bilinear) {
      return false;
    }
    return !gaps || (gaps.run > 1 && gaps.run == graph_->shape(graph_->output(node)).back());
  }

  constexpr bool can_read(const Group& group, ValueId value) const {
    const Pitch gaps = pitch(value);
    if (!gaps || only_reshapes(group)) return true;
    const Shape shape = graph_->shape(value);
    if (is(group, Op::concat)) return !gaps.strides(shape).empty();
    return group.kind == Group::Kind::chain && element_count(shape) == element_count(group.shape) &&
           !gaps.strides(group.shape).empty();
  }

  const Graph* graph_;
  const Fusion<Lazy>* fusion_;
  IdMap<ValueId, Found> pieces_;
};

}  // namespace armq::detail::planner
