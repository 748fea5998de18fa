#pragma once

#include "armq/passes/rewrite.hpp"
#include "armq/planner/passes/exchange.hpp"

namespace armq {
namespace detail::planner {

template <class Lazy = void>
class ResizeMover {
 public:
  constexpr explicit ResizeMover(Graph& graph) : graph_(&graph) {}

  constexpr void run() {
    for (const NodeId node : graph_->find(Op::resize)) {
      const Shape from = graph_->shape(graph_->input(node));
      const Shape to = graph_->shape(graph_->output(node));
      if (!graph_->get<attr::Resize>(node).bilinear) {
        if (element_count(to) > element_count(from)) pass_uniform_nodes(node);
      } else if (to[1] >= least_growth * from[1] && to[3] > 1) {
        pass_transpose(node);
      }
    }
  }

 private:
  static constexpr int most_nodes = 6;
  /// Blending across a row of one channel is slow, so each such row must serve several.
  static constexpr Index least_growth = 4;

  constexpr NodeId next(NodeId node) const { return graph_->only_user(graph_->output(node)); }

  constexpr void pass_uniform_nodes(NodeId resize) {
    const DType dtype = graph_->dtype(graph_->output(resize));
    for (int count = 0; count < most_nodes && is_uniform(*graph_, next(resize)) &&
                        graph_->dtype(graph_->output(next(resize))) == dtype;
         ++count)
      resize = exchange(*graph_, resize, next(resize));
  }

  /// Each channel becomes an image of its own.
  constexpr void pass_transpose(NodeId resize) {
    constexpr Shape channels_first{0, 3, 1, 2};
    NodeId last = next(resize);
    for (int count = 0; count < most_nodes && is_uniform(*graph_, last); ++count) last = next(last);
    if (graph_->op(last) != Op::transpose || graph_->get<attr::Axes>(last).axes != channels_first)
      return;

    const auto planes = [](const Shape& of) { return Shape{of[0] * of[3], of[1], of[2], 1}; };
    Builder b(*graph_, last);
    ValueId value = graph_->input(resize);
    value = b.reshape(b.transpose(value, channels_first), planes(graph_->shape(value)));
    for (NodeId node = resize; node != last; node = next(node)) {
      Type type = graph_->type(graph_->output(node));
      type.shape = planes(type.shape);
      value = repeat(*graph_, node, value, type, last);
    }
    kit::replace(*graph_, last, b.reshape(value, graph_->shape(graph_->output(last))));
  }

  Graph* graph_;
};

}  // namespace detail::planner

/// Does before an enlarging resize what the graph does after it: element-wise operators after a
/// nearest one, and the transpose to channels first after a bilinear one.
struct ResizeLast {
  static constexpr std::string_view name = "ResizeLast";
  using needs = Facts<fact::Lowered>;
  using gives = Facts<>;

  template <class Lazy = void>
  constexpr Status operator()(Graph& graph) const {
    detail::planner::ResizeMover<Lazy>(graph).run();
    return graph.status();
  }
};

}  // namespace armq
