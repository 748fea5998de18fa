#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "armq/analysis/diff/evaluate.hpp"
#include "armq/analysis/diff/likeness.hpp"

namespace armq::detail::analysis {

/// The graph that other runs are held against, and what every walk through it needs to know.
struct Course {
  struct Span {
    std::size_t first, last;
  };

  Course(const Graph& source, FloatEvaluator::Fallback on_kernels, bool is_tosa_file)
      : graph(source),
        fallback(std::move(on_kernels)),
        is_tosa(is_tosa_file),
        layers(LayerFinder(source).layers()),
        nodes(source.nodes(BlockId::main)),
        ending(last_uses(source)) {
    for (const Layer& layer : layers) layer_of[layer.value] = &layer;
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      nodes_through[nodes[i]] = i + 1;
      named.try_emplace(graph.name(nodes[i]), Span{i, i}).first->second.last = i;
    }
  }
  Course(const Course&) = delete;

  /// How many tensors or layers a search looks at each way: all of an ordinary network, and so few
  /// of a very deep one that the time stays linear.
  std::size_t reach() const {
    constexpr std::size_t pairs = 1 << 17, fewest = 32;
    return std::max(pairs / (layers.size() + 1), fewest);
  }

  /// The most that a walk holds at once.
  std::int64_t live_bytes() const {
    std::int64_t live = 0;
    for (const ValueId input : graph.inputs()) live += bytes_of(graph, input);
    std::int64_t most = live;
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      for (const ValueId value : graph.outputs(nodes[i])) live += bytes_of(graph, value);
      most = std::max(most, live);
      for (const ValueId value : ending[i]) live -= bytes_of(graph, value);
    }
    std::int64_t nested = 0;  // The values of a loop or a branch all stay.
    for (const NodeId node : graph.nodes())
      if (graph.block(node) != BlockId::main)
        for (const ValueId value : graph.outputs(node)) nested += bytes_of(graph, value);
    return most + nested;
  }

  const Graph& graph;
  FloatEvaluator::Fallback fallback;
  bool is_tosa;  ///< Its integer results have one right value.
  std::vector<Layer> layers;
  std::vector<NodeId> nodes;
  std::vector<Values> ending;  ///< With each of the nodes.
  IdMap<ValueId, const Layer*> layer_of;
  IdMap<NodeId, std::size_t> nodes_through;  ///< One more than its position.
  std::map<std::string_view, Span> named;    ///< The positions of the nodes with each name.
  mutable Arrangements arrangements;
};

/// One float evaluation of a course, node by node. It holds only live values.
class Walk {
 public:
  Walk(const Course& course, const std::vector<Tensor>& inputs, State state)
      : course_(course), graph_(course.graph), values_(graph_, {}, course.fallback) {
    values_.state() = std::move(state);
    for (std::size_t i = 0; const ValueId input : graph_.inputs()) values_.bind(input, inputs[i++]);
  }

  const Tensor& operator[](ValueId value) { return values_[value]; }
  std::size_t nodes_done() const { return next_; }

  bool has_reached(const Layer& layer) const {
    return next_ >= course_.nodes_through.get(graph_.producer(layer.value));
  }

  Status step() {
    if (next_ != 0)
      for (const ValueId value : course_.ending[next_ - 1]) {
        values_.forget(value);
        reals_.erase(value);
      }
    return peek(course_.nodes[next_++]);
  }

  /// Evaluates a node before its turn, which will evaluate it again.
  Status peek(NodeId node) {
    const auto reals = reals_.find(graph_.input(node));
    if (graph_.op(node) != Op::dequantize || reals == reals_.end()) return values_.step(node);
    values_.bind(graph_.output(node), reals->second);
    return {};
  }

  /// Reals in place of codes go on unrounded, so that the next layer gets just what it had.
  void substitute(const Layer& layer, const Tensor& result) {
    const Type& type = layer.type;
    reals_.erase(layer.value);
    if (result.dtype() == type.dtype) return values_.bind(layer.value, result);
    if (type.quantization) reals_[layer.value] = result;
    const float* reals = result.view<float>().begin();
    values_.bind(layer.value, by_index(type, [&](Index at) {
                   return type.quantization
                              ? quantize_quickly(reals[at], type.quantization,
                                                 graph_.recipe().quantize)
                              : math::saturate(math::trunc(reals[at]), min_of(type.dtype),
                                               max_of(type.dtype));
                 }));
  }

  /// Goes on to the end, and gives the variables as they are there.
  Result<State> finish() {
    while (next_ < course_.nodes.size()) ARMQ_TRY(step());
    return std::move(values_.state());
  }

 private:
  const Course& course_;
  const Graph& graph_;
  FloatEvaluator values_;
  std::map<ValueId, Tensor> reals_;
  std::size_t next_ = 0;
};

}  // namespace armq::detail::analysis
