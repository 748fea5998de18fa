#pragma once

#include "armq/passes/rewrite.hpp"

namespace armq {

/// Where TOSA has two spellings of equal cost and result, picks the one that Ethos-U55 takes too,
/// so that one file serves every target.
struct PreferNpuForms {
  static constexpr std::string_view name = "PreferNpuForms";
  using needs = Facts<fact::Lowered>;
  using gives = Facts<>;

  constexpr Status operator()(Graph& graph) const {
    for (const NodeId node : graph.find(Op::resize)) respell_resize(graph, node);
    return rewrite(graph, Op::reverse, off_the_last_axis);
  }

 private:
  static constexpr ValueId off_the_last_axis(Builder& b, NodeId node) {
    const ValueId data = b.graph().input(node);
    const Shape shape = b.graph().shape(data);
    const Index axis = b.graph().get<attr::Axis>(node).axis;
    if (axis != shape.size() - 1) return ValueId::none;
    const ValueId columns = b.reshape(data, {element_count(shape, 0, axis), shape[axis], 1});
    return b.reshape(b.op(Op::reverse, {columns}, attr::Axis{1}), shape);
  }

  /// A nearest RESIZE counts in half steps on both axes if it samples about the pixels' centres,
  /// and in whole steps if it can.
  static constexpr void respell_resize(Graph& graph, NodeId node) {
    auto resize = graph.get<attr::Resize>(node);
    if (resize.bilinear) return;
    if (resize.y == attr::ResizeAxis{} && resize.x.denominator == 2) resize.y = {2, 2};
    if (is_even(resize.y) && is_even(resize.x))
      for (attr::ResizeAxis* axis : {&resize.y, &resize.x})
        *axis = {axis->numerator / 2, axis->denominator / 2, axis->offset / 2, axis->border / 2};
    graph.set(node, resize);
  }

  static constexpr bool is_even(const attr::ResizeAxis& axis) {
    return (axis.numerator | axis.denominator | axis.offset | axis.border) % 2 == 0;
  }
};

}  // namespace armq
