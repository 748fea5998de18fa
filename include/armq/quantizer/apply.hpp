#pragma once

// Puts a scheme into the graph that it was made for.

#include <cmath>
#include <cstddef>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "armq/graph/model.hpp"
#include "armq/passes/recurrent/lower_recurrences.hpp"
#include "armq/quantizer/bundles.hpp"
#include "armq/quantizer/scheme.hpp"

namespace armq::detail::quantizer {

/// Gives a filter's layers other weights and a bias. `weights(builder)` is called for each.
template <class Weights>
void replace_filter(Graph& graph, const Filter& filter, const std::vector<float>& bias,
                    const Weights& weights) {
  const ValueId offsets = graph.add_constant(Tensor(DType::float32, {std::ssize(bias)}, bias));
  for (const NodeId layer : filter.layers) {
    Builder b(graph, layer);
    kit::replace(graph, layer,
                 b.op(graph.operation(layer), {graph.input(layer), weights(b), offsets}));
  }
}

/// The dequantize of a mark.
inline NodeId end_of_mark(const Graph& graph, NodeId mark) {
  return graph.only_user(graph.output(mark));
}

inline void set_codes(Graph& graph, const Site& site, const attr::Codes& codes) {
  for (const NodeId mark : site.marks) {
    const ValueId stored = graph.output(mark);
    graph.set(mark, codes);
    for (const NodeId user : graph.users(stored)) graph.set(user, codes);
    graph.set_type(stored, {codes.dtype, graph.shape(stored), codes.quantization});
  }
}

/// `scheme` has an entry for each site, in their order.
inline Result<Graph> with_scheme(Graph graph, const Sites& sites, const Scheme& scheme) {
  for (std::size_t i = 0; i < sites.tensors.size(); ++i)
    set_codes(graph, sites.tensors[i], {scheme.tensors[i].dtype, scheme.tensors[i].quantization()});
  for (std::size_t i = 0; i < sites.filters.size(); ++i) {
    const Scheme::Layer& layer = scheme.layers[i];
    const std::vector<double> scales(layer.scales.begin(), layer.scales.end());
    const Quantization steps = graph.by_channel(Quantization::of(DType::int8, 1), 0, scales);
    const ValueId codes = graph.add_constant(layer.codes);
    replace_filter(graph, sites.filters[i], layer.bias,
                   [&](Builder& b) { return b.dequantize(codes, steps); });
  }
  graph.release_unused_constants();
  ARMQ_TRY(graph.status());
  return graph;
}

/// The same function in float, with the channels between some layers multiplied by these gains.
inline Result<Graph> with_gains(Graph graph, const Sites& sites,
                                const std::vector<Scheme::Gains>& all) {
  for (std::size_t i = 0; i < sites.filters.size(); ++i) {
    const Filter& filter = sites.filters[i];
    const auto& [inputs, outputs] = all[i];
    if (inputs.empty() && outputs.empty()) continue;
    Tensor weights = graph.constant(filter.weights);
    std::vector<float> bias = filter.bias_in(graph);
    float* weight = floats_of(weights).data();
    for (std::size_t row = 0; row < filter.outputs; ++row) {
      const float gain = outputs.empty() ? 1 : outputs[row];
      bias[row] *= gain;
      for (std::size_t column = 0; column < filter.depth(); ++column)
        *weight++ *= inputs.empty() ? gain : gain / inputs[filter.channel_of(row, column)];
    }
    const ValueId scaled = graph.add_constant(std::move(weights));
    replace_filter(graph, filter, bias, [&](Builder&) { return scaled; });
  }
  graph.release_unused_constants();
  ARMQ_TRY(graph.status());
  return graph;
}

inline void remove_marks(Graph& graph, const Sites& sites) {
  for (const Site& site : sites.tensors)
    for (const NodeId mark : site.marks)
      for (const NodeId end : graph.users(graph.output(mark)))
        kit::replace(graph, end, graph.input(mark));
}

/// The entries in the order of what the graph has. Each must be there, and no other.
template <class Entry, class Wanted>
Result<std::vector<Entry>> in_order(std::vector<Entry> entries, const std::vector<Wanted>& wanted,
                                    std::string_view kind) {
  std::map<std::string, Entry> by_name;
  for (Entry& entry : entries)
    if (const std::string name = entry.name; !by_name.try_emplace(name, std::move(entry)).second)
      return Error(Errc::invalid, "the ", kind, " '", name, "' is given twice");
  std::vector<Entry> ordered;
  const Wanted* missing = nullptr;
  for (const Wanted& item : wanted) {
    if (auto found = by_name.extract(item.name))
      ordered.push_back(std::move(found.mapped()));
    else if (missing == nullptr)
      missing = &item;
  }
  if (missing == nullptr && by_name.empty()) return ordered;
  Text fault;
  if (!by_name.empty())
    fault << "the model has no " << kind << " '" << by_name.begin()->first << '\'';
  if (missing != nullptr)
    fault << (fault.empty() ? "" : ", and ") << "nothing is given for its " << kind << " '"
          << missing->name << '\'';
  return Error(Errc::invalid, fault, "; was it made for another model, or for other sizes?");
}

inline Status check_layer(const Graph& graph, const Filter& filter, const Scheme::Layer& layer) {
  const auto has = [](const std::vector<float>& gains, std::size_t channels) {
    return gains.empty() || gains.size() == channels;
  };
  const Shape shape = graph.shape(filter.weights);
  if (layer.codes.shape() != shape || layer.codes.dtype() != DType::int8)
    return Error(Errc::invalid, "has weights of ", layer.codes.dtype(), layer.codes.shape(),
                 ", but the model's have the shape ", shape);
  if (layer.scales.size() != filter.outputs || layer.bias.size() != filter.outputs ||
      !has(layer.gains.outputs, filter.outputs) ||
      !has(layer.gains.inputs, filter.groups * filter.inputs))
    return Error(Errc::invalid, "has other numbers of channels than the model's");
  constexpr double tolerance = 2e-6;
  if (!(std::abs(layer.fingerprint - fingerprint_of(graph, filter)) <= tolerance))
    return Error(Errc::invalid, "was rounded from other weights than the model's; quantize again");
  return {};
}

/// A scheme from anywhere, checked against an annotated graph and put in its order.
inline Result<Scheme> fitted(Scheme scheme, const Graph& graph, const Sites& sites) {
  ARMQ_LET(tensors, in_order(std::move(scheme.tensors), sites.tensors, "tensor"));
  ARMQ_LET(layers, in_order(std::move(scheme.layers), sites.filters, "layer"));
  for (std::size_t i = 0; i < layers.size(); ++i)
    if (const Status status = check_layer(graph, sites.filters[i], layers[i]); !status)
      return status.error().at("the layer '", layers[i].name, '\'');
  return Scheme{scheme.unrolled, std::move(tensors), std::move(layers)};
}

/// The float graph with a scheme's gains, and with its ceilings raised by them. It gives the
/// outputs of the original, and its tensors are those that the scheme's codes stand for.
inline Result<Graph> float_twin(Graph graph, const Sites& sites, const Scheme& scheme) {
  std::vector<Scheme::Gains> all;
  all.reserve(scheme.layers.size());
  for (const Scheme::Layer& layer : scheme.layers) all.push_back(layer.gains);
  for (const Bundle& bundle : BundleFinder(graph, sites).bundles)
    for (const auto& [clamp, axis] : bundle.clamps) {
      std::vector<float> ceilings = all[bundle.makers[0]].outputs;
      if (ceilings.empty()) continue;
      for (float& ceiling : ceilings)
        ceiling *= static_cast<float>(graph.get<attr::Clamp>(clamp).high);
      const Shape shape =
          Shape::filled(graph.rank(graph.input(clamp)), 1).with(axis, std::ssize(ceilings));
      Builder b(graph, clamp);
      const ValueId positive = b.relu(graph.input(clamp));
      kit::replace(
          graph, clamp,
          b.op(Op::minimum, {positive, b.constant(Tensor(DType::float32, shape, ceilings))}));
    }
  remove_marks(graph, sites);
  return with_gains(std::move(graph), sites, all);
}

inline Result<Graph> annotated_graph(const Model& model, bool unrolled, const Annotator& annotate) {
  if (model.format == Format::tosa)
    return Error(Errc::unsupported,
                 "is TOSA, whose types are fixed; give the model that it was made from");
  Graph graph = model.graph;
  if (unrolled) ARMQ_TRY(UnrollRecurrences{}(graph));
  ARMQ_TRY(annotate(graph));
  return graph;
}

/// Gives a model the graph that `make(annotated, sites, scheme)` makes.
template <class Make>
Status remake(Model& model, const Scheme& given, const Annotator& annotate, const Make& make) {
  ARMQ_LET(graph, model.named(annotated_graph(model, given.unrolled, annotate)));
  const Sites sites(graph);
  const Result<Scheme> scheme = fitted(given, graph, sites);
  if (!scheme) return given.files.empty() ? scheme.error() : scheme.error().at(given.files[0]);
  ARMQ_LET(made, model.named(make(std::move(graph), sites, *scheme)));
  model.graph = std::move(made);
  model.files.insert(model.files.end(), given.files.begin(), given.files.end());
  return {};
}

}  // namespace armq::detail::quantizer
