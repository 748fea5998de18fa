#pragma once

#include <vector>

#include "armq/passes/rewrite.hpp"
#include "armq/planner/passes/exchange.hpp"

namespace armq {
namespace detail::planner {

/// Follows each transpose that takes the channels from the end of a tensor, through the nodes that
/// work on channels alone, to the transposes that put them back. If nothing else needs what lies
/// between, each value there gets a *twin* with the channels last.
template <class Lazy = void>
class ChannelKeeper {
 public:
  constexpr explicit ChannelKeeper(Graph& graph) : graph_(&graph) {}

  constexpr void run() {
    const std::vector<NodeId> nodes = graph_->nodes();
    for (const NodeId node : nodes) follow(node);
    for (const NodeId node : nodes)
      if (is_away(graph_->output(node)) &&
          !holds_for_all(graph_->users(graph_->output(node)),
                         [&](NodeId user) { return is_followed(user); }))
        give_up(node);
    for (const NodeId node : nodes) {
      if (!is_followed(node) || !graph_->status()) continue;
      Builder b(*graph_, node);
      const ValueId result = graph_->output(node), made = make_twin(b, node);
      facts_[result].twin = made;
      if (!is_away(result) && graph_->status())
        kit::replace(*graph_, node, b.reshape(made, graph_->shape(result)));
    }
  }

 private:
  /// In order, a tensor's elements are `[some pixels, channels, inner pixels]`.
  struct Layout {
    Index channels = 0, inner = 1;

    constexpr explicit operator bool() const { return channels != 0; }
    constexpr bool operator==(const Layout&) const = default;
  };

  /// What a transpose does: it makes `layout`, and permutes the axes `[pixels, channel axes...]`.
  struct Turn {
    Layout layout{};
    Shape extents{}, permutation{};
  };

  struct Facts {
    Layout layout{};
    bool is_followed = false;
    ValueId twin{};
  };

  constexpr Layout layout(ValueId value) const { return facts_.get(value).layout; }
  constexpr bool is_away(ValueId value) const { return layout(value).inner > 1; }
  constexpr bool is_followed(NodeId node) const {
    return facts_.get(graph_->output(node)).is_followed;
  }

  constexpr void follow(NodeId node) {
    const Op op = graph_->op(node);
    const ValueId input = graph_->input(node);
    Layout made;
    if (op == Op::transpose) {
      made = turn(node).layout;
    } else if (!is_away(input)) {
      return;
    } else if (op == Op::reshape || is_uniform(*graph_, node)) {
      made = layout(input);
    } else if (op == Op::slice || op == Op::concat) {
      made = cut_or_joined(node);
    }
    if (made) facts_[graph_->output(node)] = {made, true};
  }

  /// Drops the whole region of nodes that `first` is in.
  constexpr void give_up(NodeId first) {
    for (std::vector<NodeId> pending{first}; !pending.empty();) {
      const NodeId node = pending.back();
      pending.pop_back();
      if (!is_followed(node)) continue;
      const ValueId result = graph_->output(node);
      facts_[result].is_followed = false;
      for (const ValueId input : graph_->inputs(node))
        if (is_away(input)) pending.push_back(graph_->producer(input));
      if (!is_away(result)) continue;
      for (const NodeId user : graph_->users(result)) pending.push_back(user);
    }
  }

  constexpr Turn turn(NodeId node) const {
    const ValueId input = graph_->input(node);
    if (is_away(input)) return turn(node, layout(input));
    const Shape shape = graph_->shape(input);
    for (Index axis = shape.size() - 1; axis > 0; --axis)
      if (const Turn found = turn(node, {element_count(shape, axis, shape.size())});
          found.layout.inner > 1)
        return found;
    return {};
  }

  /// Without a layout, unless the pixels keep their order and the channels stay together.
  constexpr Turn turn(NodeId node, Layout from) const {
    const Shape shape = graph_->shape(graph_->input(node)), strides = dense_strides(shape);
    const Index top = from.channels * from.inner;
    Turn found{{from.channels}, {element_count(shape) / from.channels}, {0}};
    Shape position = Shape::filled(shape.size(), 0);  // Among `extents`; zero for pixels.
    for (Index axis = 0; axis < shape.size(); ++axis) {
      const Index low = strides[axis], high = low * shape[axis];
      if (low == high || high <= from.inner || low >= top) continue;
      if (low < from.inner || high > top || found.extents.size() == max_rank) return {};
      position[axis] = found.extents.size();
      found.extents.push_back(shape[axis]);
    }
    Index previous = -1;
    for (const Index axis : graph_->get<attr::Axes>(node).axes) {
      if (shape[axis] == 1) continue;
      if (position[axis] != 0) {
        if (found.layout.inner > 1) return {};
        found.permutation.push_back(position[axis]);
        continue;
      }
      if (axis < previous) return {};
      previous = axis;
      if (found.permutation.size() > 1) found.layout.inner *= shape[axis];
    }
    return from.channels > 1 ? found : Turn{};
  }

  /// The one axis of a concat, or the first that a slice cuts.
  constexpr Index axis_of(NodeId node) const {
    if (graph_->op(node) == Op::concat) return graph_->get<attr::Axis>(node).axis;
    const Shape from = graph_->shape(graph_->input(node)), to = graph_->shape(graph_->output(node));
    Index axis = 0;
    while (axis + 1 < from.size() && from[axis] == to[axis]) ++axis;
    return axis;
  }

  /// The channels before an axis among them, or zero if it is none of theirs.
  constexpr Index channels_before(ValueId value, Index axis) const {
    const auto [channels, inner] = layout(value);
    const Shape shape = graph_->shape(value);
    const Index low = element_count(shape, axis + 1, shape.size()), high = low * shape[axis];
    return is_away(value) && low % inner == 0 && channels * inner % high == 0
               ? channels * inner / high
               : 0;
  }

  constexpr Layout cut_or_joined(NodeId node) const {
    const Index axis = axis_of(node), before = channels_before(graph_->input(node), axis);
    const Index inner = layout(graph_->input(node)).inner;
    const Shape to = graph_->shape(graph_->output(node));
    for (const ValueId input : graph_->inputs(node))
      if (channels_before(input, axis) != before || layout(input).inner != inner ||
          graph_->shape(input).with(axis, to[axis]) != to)
        return {};
    return {before * element_count(to, axis, to.size()) / inner, inner};
  }

  constexpr ValueId twin(ValueId value) const {
    return is_away(value) ? facts_.get(value).twin : value;
  }

  /// A twin has any shape.
  constexpr ValueId make_twin(Builder& b, NodeId node) const {
    const Op op = graph_->op(node);
    const ValueId input = graph_->input(node), result = graph_->output(node);
    if (op == Op::reshape) return twin(input);
    if (op == Op::transpose) {
      const auto [layout, extents, permutation] = turn(node);
      if (permutation == identity_permutation(extents.size())) return twin(input);
      return b.transpose(b.reshape(twin(input), extents), permutation);
    }
    if (op == Op::slice || op == Op::concat) return cut_or_join(b, node);

    // The other operand's rank has to fit.
    Type type = graph_->type(result);
    const Index rank = type.shape.size(), channels = layout(input).channels;
    type.shape = graph_->shape(twin(input));
    if (type.shape.size() != rank || type.shape.back() != channels) {
      const Index pixels = element_count(type.shape) / channels;
      type.shape = Shape::filled(rank, 1).with(0, pixels);
      type.shape.back() *= channels;
    }
    return repeat(*graph_, node, b.reshape(twin(input), type.shape), type, node);
  }

  constexpr ValueId cut_or_join(Builder& b, NodeId node) const {
    const Index axis = axis_of(node);
    Values parts;
    for (const ValueId input : graph_->inputs(node)) {
      const Shape shape = graph_->shape(input);
      const Index after = element_count(shape, axis + 1, shape.size()) / layout(input).inner;
      parts.push_back(
          b.reshape(twin(input), {element_count(shape) / shape[axis] / after, shape[axis], after}));
    }
    if (graph_->op(node) == Op::concat) return b.concat(parts, 1);
    const auto [start, size, step] = graph_->get<attr::Slice>(node);
    return b.slice(parts[0], 1, start[axis], size[axis], step.empty() ? 1 : step[axis]);
  }

  Graph* graph_;
  IdMap<ValueId, Facts> facts_;
};

}  // namespace detail::planner

/// Does channel shuffles, and the slices, concats and rescales around them, with the channels last.
/// The transposes to channels first and back then go away.
struct KeepChannelsLast {
  static constexpr std::string_view name = "KeepChannelsLast";
  using needs = Facts<fact::Lowered>;
  using gives = Facts<>;

  template <class Lazy = void>
  constexpr Status operator()(Graph& graph) const {
    detail::planner::ChannelKeeper<Lazy>(graph).run();
    return graph.status();
  }
};

}  // namespace armq
