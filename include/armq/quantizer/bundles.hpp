#pragma once

// A tensor has one scale, so its small channels get few codes. Between two layers with weights, the
// first can multiply each channel by a gain that the second divides by. This finds where.

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "armq/quantizer/sites.hpp"

namespace armq::detail::quantizer {

/// Tensors that must all take the same gains, with the filters that make and that read them.
struct Bundle {
  std::vector<std::size_t> makers, readers, sites;
  std::vector<std::pair<NodeId, Index>>
      clamps{};                     ///< Those with a ceiling, and their channel axes.
  double ceiling = math::infinity;  ///< Of a clamp such as ReLU6, which takes no gain.
  bool is_fixed = false;            ///< Something else makes or reads one of the tensors.
};

/// Follows the channels of each filter's result through the nodes that commute with a gain.
class BundleFinder {
 public:
  BundleFinder(const Graph& graph, const Sites& sites)
      : site_axes(sites.tensors.size(), -1), graph_(&graph), sites_(&sites) {
    IdMap<NodeId, std::size_t> filters;
    for (std::size_t i = 0; i < sites.filters.size(); ++i)
      if (sites.filters[i].layers.size() == 1) filters[sites.filters[i].layers[0]] = i + 1;
    for (const NodeId node : graph.nodes()) {
      if (filters.get(node) != 0)
        add_filter(node, filters.get(node) - 1);
      else if (!follow(node))
        for (const ValueId input : graph.inputs(node)) fix(input);
    }
    std::erase_if(bundles,
                  [](const Bundle& bundle) { return bundle.is_fixed || bundle.readers.empty(); });
    std::vector<Index> axes(site_axes.size(), -1);
    for (const Bundle& bundle : bundles)
      for (const std::size_t site : bundle.sites) axes[site] = site_axes[site];
    site_axes = axes;
  }

  std::vector<Bundle> bundles;
  std::vector<Index> site_axes;  ///< Of the channels, or -1 for a site in no bundle.

 private:
  struct Place {
    std::size_t bundle = nowhere;
    Index axis = 0;
  };

  std::size_t bundle_of(ValueId value) const {
    std::size_t bundle = places_.get(value).bundle;
    while (bundle != nowhere && merged_into_[bundle] != bundle) bundle = merged_into_[bundle];
    return bundle;
  }

  void fix(ValueId value) {
    if (bundle_of(value) != nowhere) bundles[bundle_of(value)].is_fixed = true;
  }

  void place(ValueId value, const Place& where) {
    places_[value] = where;
    if (holds_for_any(graph_->users(value), kit::any_of(*graph_, Op::yield))) fix(value);
  }

  void add_filter(NodeId node, std::size_t filter) {
    const ValueId data = graph_->input(node);
    const Index axis = sites_->filters[filter].channel_axis(*graph_);
    if (bundle_of(data) != nowhere && places_.get(data).axis == axis)
      bundles[bundle_of(data)].readers.push_back(filter);
    else
      fix(data);
    merged_into_.push_back(bundles.size());
    bundles.push_back({{filter}, {}, {}});
    place(graph_->output(node), {bundles.size() - 1, axis});
  }

  /// False if the node does not commute with gains.
  bool follow(NodeId node) {
    const Op op = graph_->op(node);
    const ValueId data = graph_->input(node);
    if (bundle_of(data) == nowhere || graph_->output_count(node) != 1) return false;
    const Index from = places_.get(data).axis, to = axis_after(node, from);
    if (to < 0 || graph_->shape(graph_->output(node))[to] != graph_->shape(data)[from])
      return false;
    if (op == Op::add || op == Op::sub || op == Op::maximum || op == Op::minimum ||
        op == Op::concat)
      for (const ValueId other : graph_->inputs(node)) {
        if (bundle_of(other) == nowhere || places_.get(other).axis != from ||
            graph_->shape(other)[from] != graph_->shape(data)[from])
          return false;
        merge(bundle_of(data), bundle_of(other));
      }
    Bundle& bundle = bundles[bundle_of(data)];
    if (op == Op::clamp && math::is_finite(graph_->get<attr::Clamp>(node).high)) {
      bundle.clamps.emplace_back(node, from);
      bundle.ceiling = std::min(bundle.ceiling, graph_->get<attr::Clamp>(node).high);
    }
    if (op == Op::quantize) {
      const std::size_t site = sites_->of_mark(*graph_, node);
      if (sites_->tensors[site].marks.size() > 1 || sites_->tensors[site].given.quantization)
        return false;
      bundle.sites.push_back(site);
      site_axes[site] = from;
    }
    place(graph_->output(node), {bundle_of(data), to});
    return true;
  }

  void merge(std::size_t one, std::size_t other) {
    if (one == other) return;
    Bundle &kept = bundles[std::min(one, other)], &gone = bundles[std::max(one, other)];
    for (const auto list : {&Bundle::makers, &Bundle::readers, &Bundle::sites})
      (kept.*list).insert((kept.*list).end(), (gone.*list).begin(), (gone.*list).end());
    kept.clamps.insert(kept.clamps.end(), gone.clamps.begin(), gone.clamps.end());
    kept.ceiling = std::min(kept.ceiling, gone.ceiling);
    kept.is_fixed = kept.is_fixed || gone.is_fixed;
    gone = {};
    merged_into_[std::max(one, other)] = std::min(one, other);
  }

  /// Where the channels lie after a node, or -1.
  Index axis_after(NodeId node, Index axis) const {
    const Graph& graph = *graph_;
    const Shape from = graph.shape(graph.input(node)), to = graph.shape(graph.output(node));
    const auto stays_if = [&](bool holds) { return holds ? axis : -1; };
    const auto is_channel_axis = [&](bool channels_first) {
      return stays_if(axis == (channels_first ? 1 : from.size() - 1));
    };
    switch (graph.op(node)) {
      case Op::quantize:
      case Op::dequantize:
      case Op::add:
      case Op::sub:
      case Op::maximum:
      case Op::minimum:
      case Op::concat:
      case Op::slice:
      case Op::mean:
      case Op::sum:
      case Op::reduce_sum:
      case Op::reduce_max: return axis;
      case Op::clamp: {
        const auto clamp = graph.get<attr::Clamp>(node);
        return stays_if(clamp.low == 0 && clamp.high > 0);
      }
      case Op::prelu: return stays_if(graph.is_constant(graph.input(node, 1)));
      case Op::function: return stays_if(function_of(graph, node).function == Function::leaky_relu);
      case Op::pad: return stays_if(graph.get<attr::Pad>(node).value == 0);
      case Op::avg_pool:
      case Op::max_pool: return is_channel_axis(graph.get<attr::Pool>(node).channels_first);
      case Op::interpolate:
        return is_channel_axis(graph.get<attr::Interpolate>(node).channels_first);
      case Op::transpose: return inverse(graph.get<attr::Axes>(node).axes)[axis];
      case Op::reshape:
        for (Index same = 0; same < to.size(); ++same)
          if (to[same] == from[axis] && element_count(to, 0, same) == element_count(from, 0, axis))
            return same;
        return -1;
      default: return -1;
    }
  }

  const Graph* graph_;
  const Sites* sites_;
  IdMap<ValueId, Place> places_;
  std::vector<std::size_t> merged_into_;
};

}  // namespace armq::detail::quantizer
