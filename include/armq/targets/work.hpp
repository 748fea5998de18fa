#pragma once

#include <algorithm>

#include "armq/graph/rules/tosa_types.hpp"
#include "armq/graph/sweeps.hpp"

/// How much the nodes of a graph compute. A double holds any product of sizes.
namespace armq::detail {

inline constexpr double endless = 0x1p62;

constexpr double elements_of(const Graph& graph, ValueId value) {
  return static_cast<double>(element_count(graph.shape(value)));
}

/// Those of a convolution, a linear layer or a matrix product.
constexpr double macs_of(const Graph& graph, NodeId node) {
  const Op op = graph.op(node);
  const ValueId input = graph.input(node), output = graph.output(node);
  if (op == Op::matmul || op == Op::linear)
    return elements_of(graph, output) * static_cast<double>(graph.shape(input).back());
  if (info(op).attributes != attribute_kind<attr::Conv>) return 0;
  const ValueId image = op == Op::conv_transpose || op == Op::transpose_conv2d ? input : output;
  const Shape shape = graph.shape(image);
  const Index channels = graph.get<attr::Conv>(node).channels_first ? shape[1] : shape.back();
  return elements_of(graph, image) / static_cast<double>(channels) *
         elements_of(graph, graph.input(node, 1));
}

/// The multiply-adds of each node in one run. Both sides of a branch count, and one trip of a loop
/// that is not a recurrent layer's.
class MacCounts {
 public:
  constexpr explicit MacCounts(const Graph& graph) { count(graph, BlockId::main, 1); }

  constexpr std::int64_t total() const { return whole_number(total_); }

  constexpr std::int64_t of(const std::vector<NodeId>& nodes) const {
    double sum = 0;
    for (const NodeId node : nodes) sum += macs_.get(node);
    return whole_number(sum);
  }

 private:
  static constexpr std::int64_t whole_number(double macs) {
    return static_cast<std::int64_t>(std::min(macs, endless));
  }

  constexpr void count(const Graph& graph, BlockId block, double trips) {
    for (const NodeId node : graph.nodes(block)) {
      total_ += macs_[node] = trips * macs_of(graph, node);
      if (!graph.has_blocks(node)) continue;
      const Index rows = graph.op(node) == Op::while_loop ? swept_rows(graph, node) : 0;
      const auto [first, second] = graph.get<attr::Blocks>(node);
      for (const BlockId inner : {first, second})
        count(graph, inner,
              std::min(trips * static_cast<double>(std::max<Index>(rows, 1)), endless));
    }
  }

  IdMap<NodeId, double> macs_;
  double total_ = 0;
};

// The rest is in about the instructions of a Cortex-M55, as is `Target::call_cost`.

constexpr double copy_work(const Graph& graph, ValueId value) {
  const auto bytes = static_cast<double>(size_of(graph.dtype(value)));
  return math::unfused(elements_of(graph, value) * bytes / 4);
}

/// To hand a tensor to a device, or to take it back: a copy, or the care of its cache lines.
constexpr double border_work(const Graph& graph, ValueId value) {
  return 16 + copy_work(graph, value);
}

constexpr double cpu_work(const Graph& graph, NodeId node) {
  const Op op = graph.op(node);
  if (graph.has_blocks(node)) {
    if (op == Op::while_loop) return endless;  // One call saves all of its trips.
    double work = 0;
    const auto [first, second] = graph.get<attr::Blocks>(node);
    for (const BlockId block : {first, second})
      for (const NodeId inner : graph.nodes(block)) work += cpu_work(graph, inner);
    return math::unfused(work / 2);
  }
  if (op == Op::reshape || op == Op::identity) return 0;
  const ValueId output = graph.output(node);
  if (rules::moves_data(op) && op != Op::transpose) return copy_work(graph, output);
  if (op == Op::row_softmax || op == Op::norm) return 8 * elements_of(graph, output);
  if (op == Op::norm) return 4 * elements_of(graph, output);
  return macs_of(graph, node) / 2 +
         std::max(elements_of(graph, graph.input(node)), elements_of(graph, output));
}

}  // namespace armq::detail
