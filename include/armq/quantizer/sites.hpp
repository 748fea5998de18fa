#pragma once

// What an annotated graph asks to have quantized.

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "armq/analysis/terminal.hpp"
#include "armq/passes/kit/qdq.hpp"

namespace armq::detail::quantizer {

inline constexpr std::size_t nowhere = SIZE_MAX;

inline std::span<const float> floats_of(const Tensor& tensor) {
  return {tensor.view<float>().data, static_cast<std::size_t>(tensor.size())};
}

inline std::span<float> floats_of(Tensor& tensor) {
  return {tensor.view<float>().data, static_cast<std::size_t>(tensor.size())};
}

inline std::size_t extent(const Shape& shape, Index axis) {
  return static_cast<std::size_t>(shape[axis]);
}

/// A tensor that is stored as codes.
struct Site {
  std::string name;
  std::vector<NodeId> marks;  ///< The quantize of each.
  attr::Codes given;          ///< Its least type, and a quantization if the annotation fixed one.
};

/// The float weights of a layer, or of all layers that share them. Each output channel has a row.
struct Filter {
  std::string name;
  std::vector<NodeId> layers;
  ValueId weights{}, bias{};
  std::size_t outputs = 0, groups = 1;
  std::size_t inputs = 0, taps = 1;  ///< In one row.
  bool channels_first = false;

  std::size_t depth() const { return inputs * taps; }
  std::size_t group_of(std::size_t row) const { return row / (outputs / groups); }
  std::size_t column_of(std::size_t input, std::size_t tap) const {
    return channels_first ? input * taps + tap : tap * inputs + input;
  }
  /// The channel of the layer's data that a weight multiplies.
  std::size_t channel_of(std::size_t row, std::size_t column) const {
    return group_of(row) * inputs + (channels_first ? column / taps : column % inputs);
  }
  Index channel_axis(const Graph& graph) const {
    return channels_first ? 1 : graph.rank(graph.input(layers[0])) - 1;
  }

  std::vector<float> bias_in(const Graph& graph) const {
    if (bias == ValueId::none) return std::vector<float>(outputs);
    const std::span<const float> given = floats_of(graph.constant(bias));
    return {given.begin(), given.end()};
  }
};

/// The tensors and the weights of an annotated graph, in its order. Ids mean the same in its
/// copies.
class Sites {
 public:
  explicit Sites(const Graph& graph) {
    for (const NodeId node : graph.nodes()) {
      const Op op = graph.op(node);
      if (op == Op::quantize) add_mark(graph, node);
      if (op == Op::conv || op == Op::conv_transpose || op == Op::linear) add_layer(graph, node);
    }
    make_distinct(tensors);
    make_distinct(filters);
  }

  /// The site of a mark's quantize, or of its dequantize.
  std::size_t of_mark(const Graph& graph, NodeId node) const {
    return by_name_.get(graph.name_id(node)) - 1;
  }

  /// The site whose codes a value has, through data movement; else `nowhere`.
  std::size_t behind(const Graph& graph, ValueId value) const {
    for (NodeId node = graph.producer(value); node != NodeId::none;
         node = graph.producer(graph.input(node))) {
      if (graph.op(node) == Op::dequantize) return of_mark(graph, node);
      if (!commutes_with_quantize(graph, node)) break;
    }
    return nowhere;
  }

  std::vector<Site> tensors;
  std::vector<Filter> filters;

 private:
  void add_mark(const Graph& graph, NodeId node) {
    std::size_t& number = by_name_[graph.name_id(node)];
    if (number == 0) {
      tensors.push_back({printable(graph.name(node)), {}, graph.get<attr::Codes>(node)});
      number = tensors.size();
    }
    tensors[number - 1].marks.push_back(node);
  }

  void add_layer(const Graph& graph, NodeId node) {
    const WeightedNode layer(graph, node);
    if (!graph.is_constant(layer.weights()) || graph.dtype(layer.weights()) != DType::float32 ||
        (layer.has_bias() && !graph.is_constant(layer.bias())) ||
        behind(graph, layer.data()) == nowhere)
      return;
    const attr::Conv conv =
        graph.op(node) == Op::linear ? attr::Conv{} : graph.get<attr::Conv>(node);
    const auto [known, is_new] = by_weights_.try_emplace(
        {layer.weights(), layer.bias(), graph.op(node), conv.groups, conv.channels_first},
        filters.size());
    if (is_new) {
      const Shape shape = graph.shape(layer.weights());
      const Index inputs = conv.channels_first ? shape[1] : shape.back();
      filters.push_back({printable(graph.name(node)),
                         {},
                         layer.weights(),
                         layer.bias(),
                         extent(shape, 0),
                         static_cast<std::size_t>(conv.groups),
                         static_cast<std::size_t>(inputs),
                         static_cast<std::size_t>(element_count(shape) / shape[0] / inputs),
                         conv.channels_first});
    }
    filters[known->second].layers.push_back(node);
  }

  /// Of the items of one source layer, the last keeps its name, and the others get a number.
  template <class Item>
  static void make_distinct(std::vector<Item>& items) {
    struct Count {
      std::size_t left = 0, used = 0;
    };
    std::map<std::string, Count> counts;
    for (const Item& item : items) ++counts[item.name].left;
    for (Item& item : items) {
      Count& count = counts[item.name];
      if (--count.left == 0) continue;
      const std::string stem = item.name;
      while (counts.contains(item.name)) item.name = words(stem, '#', ++count.used);
    }
  }

  IdMap<NameId, std::size_t> by_name_;  ///< From 1.
  std::map<std::tuple<ValueId, ValueId, Op, Index, bool>, std::size_t> by_weights_;
};

/// A number that tells one layer's floats from another's. Their last bits hardly move it.
inline double fingerprint_of(const Graph& graph, const Filter& filter) {
  const std::vector<float> bias = filter.bias_in(graph);
  std::uint32_t state = 1;
  double total = 0, power = 0;
  for (const auto numbers : {floats_of(graph.constant(filter.weights)), std::span(bias)})
    for (const double number : numbers) {
      state = state * 1664525 + 1013904223;
      total += number * static_cast<std::int32_t>(state) * 0x1p-31;
      power += number * number;
    }
  // The size counts too, or a multiple of the weights would pass for them.
  return power == 0 ? 0 : total / std::sqrt(power) + std::log2(power);
}

}  // namespace armq::detail::quantizer
