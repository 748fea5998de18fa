#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "armq/analysis/compare.hpp"
#include "armq/graph/graph.hpp"

namespace armq::detail::analysis {

/// A result that a run of the graph would store, with the nodes that lead to it. In a Q/DQ graph
/// that is a quantize, with the layer and the activation before it.
struct Layer {
  ValueId value = ValueId::none;
  std::string name;       ///< That of the last of the user's operators.
  std::string operators;  ///< Such as "conv, clamp".
  Type type;
  std::string layout;
  Index output = -1;  ///< Which output of the graph it is, if any.
  /// An integer run cannot be expected within a step of it, as it holds a loop or a branch.
  bool is_compound = false;
  /// It makes new numbers, so two sound runs may differ by a rounding.
  bool rounds = false;
  /// Runs often leave it out, and keep others that are like it: an input, a loop's result, or
  /// codes by channel.
  bool has_lookalikes = false;
  bool may_pad = false;
  /// It depends on a ranking, as detections do, so one step in a score may reorder it.
  bool follows_ranking = false;
};

/// An integer type of sums and indices, not of codes.
inline bool is_wide(DType dtype) { return dtype != DType::float32 && size_of(dtype) >= 4; }

/// Those of the main block, in order.
inline Values values_of(const Graph& graph) {
  Values values = graph.inputs();
  for (const NodeId node : graph.nodes(BlockId::main))
    for (const ValueId value : graph.outputs(node)) values.push_back(value);
  return values;
}

inline bool works_by_channel(const Graph& graph, NodeId node) {
  return (graph.op(node) == Op::quantize || graph.op(node) == Op::dequantize) &&
         graph.get<attr::Codes>(node).quantization.by_channel();
}

/// Whether a node could read beyond the edges of its input, if it were lowered badly.
inline bool may_pad(const Graph& graph, NodeId node) {
  if (graph.op(node) != Op::conv)
    return node != NodeId::none && !info(graph.op(node)).has(OpInfo::elementwise);
  const Window window = graph.get<attr::Conv>(node).window;
  return std::any_of(window.begin(), window.end(), [](const WindowAxis& axis) {
    return axis.size > 1 || axis.before != 0 || axis.after != 0;
  });
}

/// The value before a last dequantize. Codes by channel may never be stored, so their reals count.
inline ValueId stored_output(const Graph& graph, ValueId output) {
  const NodeId last = graph.producer(output);
  return graph.op(last) == Op::dequantize && !works_by_channel(graph, last) ? graph.input(last)
                                                                            : output;
}

/// What the codes of a value stand for, if they have one scale.
inline Quantization codes_held_by(const Graph& graph, ValueId value) {
  Quantization codes = graph.quantization(value);
  if (!codes)
    for (const NodeId user : graph.users(value))
      if (graph.op(user) == Op::dequantize) codes = graph.get<attr::Codes>(user).quantization;
  return codes.by_channel() ? Quantization{} : codes;
}

/// Finds the layers of a graph's main block, in order.
class LayerFinder {
 public:
  explicit LayerFinder(const Graph& graph) : graph_(graph) {
    const Values outputs = graph.outputs();
    for (Index i = std::ssize(outputs); i > 0; --i)
      output_numbers_[stored_output(graph, ValueSpan(outputs)[i - 1])] = i;
    const std::vector<NodeId> nodes = graph.nodes(BlockId::main);
    for (const NodeId node : nodes) {
      if (graph.op(node) == Op::guard) has_guard_[graph.name_id(node)] = true;
      note_ranking(node);
    }
    for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
      note_layout(*node);
      for (const ValueId value : graph.outputs(*node)) classify(value);
    }
    for (const ValueId input : graph.inputs()) classify(input);
  }

  std::vector<Layer> layers() const {
    std::vector<Layer> found;
    for (const ValueId value : values_of(graph_))
      if (roles_.get(value) == Role::layer) found.push_back(describe(value));
    return found;
  }

 private:
  enum class Role : std::uint8_t {
    none,
    layer,
    before_quantize,  ///< An integer run goes straight to the codes.
    within_layer,     ///< One of the user's operators became several nodes.
  };

  void note_ranking(NodeId node) {
    const bool ranks = graph_.op(node) == Op::argmax || graph_.op(node) == Op::routine;
    if (ranks || std::ranges::any_of(graph_.inputs(node),
                                     [&](ValueId in) { return follows_ranking_.get(in); }))
      for (const ValueId value : graph_.outputs(node)) follows_ranking_[value] = true;
  }

  void note_layout(NodeId node) {
    const Op op = graph_.op(node);
    if (op == Op::conv || op == Op::conv_transpose)
      channels_first_ = graph_.get<attr::Conv>(node).channels_first;
    else if (op == Op::avg_pool || op == Op::max_pool)
      channels_first_ = graph_.get<attr::Pool>(node).channels_first;
  }

  /// Whether a quantizer would put no quantize between such a node and the layer before it.
  bool joins_a_layer(NodeId node) const {
    const Op op = graph_.op(node);
    return op == Op::quantize || (roles_.get(graph_.output(node)) == Role::before_quantize &&
                                  (op == Op::batch_norm || (info(op).has(OpInfo::selects) &&
                                                            graph_.input_count(node) == 1)));
  }

  bool repeats_codes(ValueId value) const {
    if (!graph_.is_made_by(value, Op::quantize)) return false;
    const NodeId before = graph_.producer(graph_.input(graph_.producer(value)));
    return graph_.op(before) == Op::dequantize &&
           graph_.get<attr::Codes>(before) == graph_.get<attr::Codes>(graph_.producer(value));
  }

  /// A run keeps the codes of such reals, with nothing to tell their scales by.
  bool restates_blocks(ValueId value) const {
    const auto moves = [&](Op op) { return graph_.is_made_by(value, op); };
    for (int steps = 0; steps < 8 && (moves(Op::reshape) || moves(Op::transpose)); ++steps)
      value = graph_.input(graph_.producer(value));
    return graph_.is_made_by(value, Op::dequantize_blocks);
  }

  /// Its users have been classified.
  void classify(ValueId value) {
    const std::vector<NodeId> users = graph_.users(value);
    // A run may store no witness of a guard, and one looks much like another.
    const bool may_be_within =
        graph_.dtype(value) == DType::float32 || has_guard_.get(graph_.name_id(value)) != 0;
    const auto has_its_name = [&](NodeId user) {
      return may_be_within && !graph_.name(value).empty() &&
             graph_.producer(value) != NodeId::none && graph_.name(user) == graph_.name(value);
    };
    Role& role = roles_[value];
    if (output_numbers_.get(value) != 0)
      role = Role::layer;
    else if (users.empty() || graph_.is_made_by(value, Op::dequantize) || restates_blocks(value) ||
             repeats_codes(value))
      role = Role::none;
    else if (std::ranges::all_of(users, [&](NodeId user) { return joins_a_layer(user); }))
      role = Role::before_quantize;
    else
      role = std::ranges::all_of(users, has_its_name) ? Role::within_layer : Role::layer;
  }

  Layer describe(ValueId value) const {
    const NodeId last = graph_.producer(value);
    const bool is_quantize = graph_.op(last) == Op::quantize;
    const bool follows_codes = is_quantize && graph_.is_made_by(graph_.input(last), Op::dequantize);
    const ValueId named = is_quantize && !follows_codes ? graph_.input(last) : value;
    Layer layer{value,
                std::string(graph_.name(named)),
                {},
                {graph_.dtype(value), graph_.shape(value), codes_held_by(graph_, value)},
                channels_first_ ? layout_of(graph_.rank(value), *channels_first_)
                                : guess_layout(graph_.shape(value)),
                output_numbers_.get(value) - 1};
    for (ValueId part = value; part != ValueId::none; part = part_before(part)) {
      const NodeId node = graph_.producer(part);
      layer.is_compound =
          layer.is_compound || graph_.has_blocks(node) || graph_.op(node) == Op::recurrent;
      if (part == value && is_quantize) continue;
      layer.may_pad = layer.may_pad || may_pad(graph_, node);
      layer.rounds = layer.rounds || !info(graph_.op(node)).has(OpInfo::selects);
      layer.operators = words(node == NodeId::none ? "input" : name_of(graph_.op(node)),
                              layer.operators.empty() ? "" : ", ", layer.operators);
    }
    layer.has_lookalikes = layer.output < 0 && (last == NodeId::none || layer.is_compound ||
                                                works_by_channel(graph_, last));
    layer.follows_ranking = follows_ranking_.get(value);
    if (layer.operators.empty()) {
      layer.operators = "quantize";
      layer.rounds = true;
    }
    if (layer.name.empty()) layer.name = words('%', static_cast<std::uint32_t>(value));
    return layer;
  }

  ValueId part_before(ValueId value) const {
    for (const ValueId input : graph_.inputs(graph_.producer(value)))
      if (const Role role = roles_.get(input);
          role == Role::before_quantize || role == Role::within_layer)
        return input;
    return ValueId::none;
  }

  const Graph& graph_;
  IdMap<ValueId, Role> roles_;
  IdMap<NameId, char> has_guard_;
  IdMap<ValueId, bool> follows_ranking_;
  IdMap<ValueId, Index> output_numbers_;  ///< From 1.
  std::optional<bool> channels_first_;    ///< As the first layer with a window has it.
};

}  // namespace armq::detail::analysis
