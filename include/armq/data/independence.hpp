#pragma once

// Proves that a model may run a batch in pieces.
//
// The model is read twice: for the whole batch, and for a piece. From the outputs back to the
// inputs, each pair of values has to be *shared*, the same in both and so for all samples, or to
// hold one function of each sample alone. An operator that mixes samples breaks that, and so does a
// constant or an attribute that was computed from the size of the batch.

#include <algorithm>
#include <compare>
#include <cstddef>
#include <cstring>
#include <optional>
#include <set>
#include <span>
#include <type_traits>
#include <vector>

#include "armq/graph/graph.hpp"
#include "armq/graph/rules/recurrent.hpp"

namespace armq::detail::data {

/// In place of an axis or a stride: the value is shared.
inline constexpr Index shared = -1;

/// The axis of an input that runs along with an axis of a node's result, so that each place on the
/// one depends only on that place on the other. Or `shared`, if all places read all of the input.
/// Nothing if the operator is not known to treat the places alike and apart.
inline std::optional<Index> axis_of_input(const Graph& graph, NodeId node, Index position,
                                          Index axis) {
  const Shape input = graph.shape(graph.input(node, position));
  const Shape result = graph.shape(graph.output(node));
  const auto data_if = [&](bool keeps_apart) -> std::optional<Index> {
    if (!keeps_apart) return std::nullopt;
    return position == 0 ? axis : shared;
  };
  const auto unless_broadcast = [&] { return input[axis] == 1 ? shared : axis; };
  const auto own_axis = [&] { return graph.get<attr::Axis>(node).axis; };
  switch (graph.op(node)) {
    case Op::conv:
    case Op::conv_transpose:
    case Op::avg_pool:
    case Op::max_pool:
    case Op::interpolate:
    case Op::resize:
    case Op::norm:
    case Op::batch_norm: return data_if(axis == 0);
    case Op::linear: return data_if(axis + 1 < result.size());
    case Op::softmax: return data_if(axis != graph.get<attr::Softmax>(node).axis);
    case Op::layer_norm: return data_if(axis < graph.get<attr::Norm>(node).axis);
    case Op::reverse: return data_if(axis != own_axis());
    case Op::argmax: return axis < own_axis() ? axis : axis + 1;
    case Op::transpose: return graph.get<attr::Axes>(node).axes[axis];
    // Each of these changes the extent of any axis that it works along, and the caller checks that.
    case Op::reduce_all:
    case Op::reduce_any:
    case Op::reduce_product:
    case Op::reduce_sum:
    case Op::reduce_max:
    case Op::reduce_min:
    case Op::sum:
    case Op::mean:
    case Op::concat:
    case Op::pad:
    case Op::slice: return axis;
    case Op::tile: return unless_broadcast();
    case Op::dequantize_blocks:
      if (graph.get<attr::Extents>(node).extents[axis] != 1) return std::nullopt;
      return unless_broadcast();
    case Op::matmul: return axis == 0 || axis == position + 1 ? axis : shared;
    case Op::gather: return axis == 0 || axis == 2 - position ? axis : shared;
    case Op::scatter: return axis == 0 ? std::optional(axis) : std::nullopt;
    case Op::take: {
      const Index first = own_axis(), added = graph.rank(graph.input(node, 1));
      const bool is_of_indices = axis >= first && axis < first + added;
      if (position == 1) return is_of_indices ? axis - first : shared;
      return is_of_indices ? shared : axis < first ? axis : axis - added + 1;
    }
    default: break;
  }
  const OpInfo& facts = info(graph.op(node));
  if (!facts.has(OpInfo::elementwise)) return std::nullopt;
  return facts.has(OpInfo::tables) ? data_if(true) : unless_broadcast();
}

/// The same for a recurrent layer, whose results have the batch on different axes.
inline std::optional<Index> axis_of_recurrent_input(const Graph& graph, ValueId result,
                                                    Index position, Index axis) {
  const NodeId node = graph.producer(result);
  if (axis != graph.rank(result) - 2) return std::nullopt;
  // With the positions in place of the values, an operand that is used twice is still told apart.
  Values positions;
  for (Index i = 1; i <= graph.input_count(node); ++i) positions.push_back(static_cast<ValueId>(i));
  const auto at = kit::recurrent_operands(graph.get<attr::Recurrent>(node), positions);
  const auto operand = static_cast<ValueId>(position + 1);
  if (operand == at.data) return 1;
  return operand == at.hidden || operand == at.memory || operand == at.lengths ? 0 : shared;
}

class IndependenceProof {
 public:
  /// `batch` is more than `piece`.
  IndependenceProof(const Graph& whole, Index batch, const Graph& part, Index piece)
      : whole_(whole), part_(part), batch_(batch), piece_(piece) {}

  bool holds() {
    const Values outputs = whole_.outputs(), part_outputs = part_.outputs();
    if (!whole_.variables().empty() || outputs.size() != part_outputs.size() ||
        whole_inputs_.size() != part_inputs_.size())
      return false;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const Shape shape = whole_.shape(outputs[i]);
      if (shape.empty() || shape[0] != batch_ || !claim(outputs[i], part_outputs[i], 0))
        return false;
    }
    while (!pending_.empty()) {
      const Claim next = pending_.back();
      pending_.pop_back();
      if (!check(next)) return false;
    }
    return true;
  }

 private:
  /// Element `i` of the whole belongs to sample `i / stride % batch`, which no reshape changes.
  struct Claim {
    ValueId whole, part;
    Index stride;  ///< Or `shared`.

    auto operator<=>(const Claim&) const = default;
  };

  /// Readers leave out a reshape that does nothing, as may be so for one of the two sizes.
  static ValueId before_reshapes(const Graph& graph, ValueId value) {
    while (graph.is_made_by(value, Op::reshape) || graph.is_made_by(value, Op::identity) ||
           graph.is_made_by(value, Op::guard)) {
      const ValueId input = graph.input(graph.producer(value));
      if (graph.quantization(input) != graph.quantization(value)) break;
      value = input;
    }
    return value;
  }

  Shape for_piece(const Shape& shape, Index axis) const {
    return axis == shared ? shape : shape.with(axis, shape[axis] / batch_ * piece_);
  }

  /// Each sample has `run` neighbouring places on `axis`.
  bool claim(ValueId whole, ValueId part, Index axis, Index run = 1) {
    const Shape shape = whole_.shape(whole);
    if (part_.shape(part) != for_piece(shape, axis)) return false;
    add({whole, part, axis == shared ? shared : dense_strides(shape)[axis] * run});
    return true;
  }

  void add(Claim claim) {
    claim.whole = before_reshapes(whole_, claim.whole);
    claim.part = before_reshapes(part_, claim.part);
    if (seen_.insert(claim).second) pending_.push_back(claim);
  }

  bool is_same(const Quantization& whole, const Quantization& part) const {
    const Index channels = whole_.channel_count(whole);
    if (whole.axis != part.axis || channels != part_.channel_count(part)) return false;
    for (Index c = 0; c < channels; ++c)
      if (whole_.channel(whole, c) != part_.channel(part, c)) return false;
    return true;
  }

  bool check(const Claim& claim) {
    const auto [whole, part, stride] = claim;
    if (whole_.dtype(whole) != part_.dtype(part) ||
        !is_same(whole_.quantization(whole), part_.quantization(part)))
      return false;
    if (whole_.is_constant(whole)) return part_.is_constant(part) && are_alike(claim);
    const NodeId node = whole_.producer(whole);
    if (node == NodeId::none) return are_one_input(claim);
    if (stride == shared) return check_node(claim, shared, 1);

    const Shape shape = whole_.shape(whole), strides = dense_strides(shape);
    if (element_count(shape) == 0) return false;
    for (Index axis = 0; axis < shape.size(); ++axis) {
      const Index run = stride / strides[axis];
      if (stride % strides[axis] != 0 || shape[axis] % (run * batch_) != 0) continue;
      // A piece of one has no need to repeat what all samples share.
      if (piece_ == 1 && whole_.op(node) == Op::tile && shape[axis] == batch_ &&
          whole_.shape(whole_.input(node)) == shape.with(axis, 1) &&
          !part_.is_made_by(part, Op::tile)) {
        add({whole_.input(node), part, shared});
        return true;
      }
      return check_node(claim, axis, run);
    }
    return false;
  }

  bool are_one_input(const Claim& claim) const {
    const auto position = std::ranges::find(whole_inputs_, claim.whole) - whole_inputs_.begin();
    if (position == std::ssize(whole_inputs_) || part_inputs_.begin()[position] != claim.part)
      return false;
    const Shape shape = whole_.shape(claim.whole), other = part_.shape(claim.part);
    if (claim.stride == shared) return shape == other;
    return !shape.empty() && shape[0] == batch_ && other == shape.with(0, piece_) &&
           claim.stride == dense_strides(shape)[0];
  }

  /// Of constants: whether every sample of both has the same elements.
  bool are_alike(const Claim& claim) const {
    const auto whole = whole_.constant(claim.whole).bytes();
    const auto part = part_.constant(claim.part).bytes();
    if (claim.stride == shared)
      return whole.size() == part.size() &&
             (whole.empty() || std::memcmp(whole.data(), part.data(), whole.size()) == 0);
    const Index size = claim.stride * size_of(whole_.dtype(claim.whole));
    if (size == 0 || std::ssize(whole) / batch_ * piece_ != std::ssize(part)) return false;
    const auto repeats = [&](std::span<const std::byte> bytes, Index samples) {
      for (Index i = 0; i < std::ssize(bytes) / size; ++i)
        if (std::memcmp(bytes.data() + i * size, whole.data() + i / samples * batch_ * size,
                        static_cast<std::size_t>(size)) != 0)
          return false;
      return true;
    };
    return repeats(whole, batch_) && repeats(part, piece_);
  }

  bool check_node(const Claim& of, Index axis, Index run) {
    const NodeId node = whole_.producer(of.whole), twin = part_.producer(of.part);
    const Shape shape = whole_.shape(of.whole);
    if (twin == NodeId::none || part_.shape(of.part) != for_piece(shape, axis) ||
        !do_the_same(node, twin, axis))
      return false;
    for (Index i = 0; i < whole_.output_count(node); ++i)
      if ((whole_.output(node, i) == of.whole) != (part_.output(twin, i) == of.part)) return false;
    for (Index i = 0; i < whole_.input_count(node); ++i) {
      const ValueId input = whole_.input(node, i);
      const std::optional<Index> along = axis == shared ? shared
                                         : whole_.op(node) == Op::recurrent
                                             ? axis_of_recurrent_input(whole_, of.whole, i, axis)
                                             : axis_of_input(whole_, node, i, axis);
      if (!along || (*along != shared && whole_.shape(input)[*along] != shape[axis]) ||
          !claim(input, part_.input(twin, i), *along, run))
        return false;
    }
    return true;
  }

  bool do_the_same(NodeId node, NodeId twin, Index axis) const {
    if (whole_.op(node) != part_.op(twin) || whole_.on_reals(node) != part_.on_reals(twin) ||
        whole_.input_count(node) != part_.input_count(twin) || whole_.has_blocks(node))
      return false;
    // The shapes say all that a tile does.
    if (whole_.op(node) == Op::tile) return true;
    return whole_.visit(whole_.operation(node).attributes, [&]<class Kind>(const Kind& ours) {
      const auto theirs = part_.get<Kind>(twin);
      if constexpr (std::is_same_v<Kind, attr::Codes>)
        return ours.dtype == theirs.dtype && is_same(ours.quantization, theirs.quantization);
      else if constexpr (std::is_same_v<Kind, attr::Slice>)
        return attr::Slice{ours.start, for_piece(ours.size, axis), ours.step} == theirs;
      else
        return ours == theirs;
    });
  }

  const Graph &whole_, &part_;
  Index batch_, piece_;
  Values whole_inputs_ = whole_.inputs(), part_inputs_ = part_.inputs();
  std::set<Claim> seen_;
  std::vector<Claim> pending_;
};

}  // namespace armq::detail::data
