#pragma once

// A tensor has one scale, so its small channels get few codes. Between two layers with weights, the
// first can multiply each channel by a gain that the second divides by.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <vector>

#include "armq/quantizer/survey.hpp"

namespace armq::detail::quantizer {

/// Tensors that must all take the same gains, with the filters that make and that read them.
struct Bundle {
  std::vector<std::size_t> makers, readers, sites;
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
    std::erase_if(bundles, [](const Bundle& bundle) { return bundle.is_fixed || bundle.readers.empty(); });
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
    if (to < 0 || graph_->shape(graph_->output(node))[to] != graph_->shape(data)[from]) return false;
    if (op == Op::add || op == Op::sub || op == Op::maximum || op == Op::minimum || op == Op::concat)
      for (const ValueId other : graph_->inputs(node)) {
        if (bundle_of(other) == nowhere || places_.get(other).axis != from ||
            graph_->shape(other)[from] != graph_->shape(data)[from])
          return false;
        merge(bundle_of(data), bundle_of(other));
      }
    Bundle& bundle = bundles[bundle_of(data)];
    if (op == Op::clamp) bundle.ceiling = std::min(bundle.ceiling, graph_->get<attr::Clamp>(node).high);
    if (op == Op::quantize) {
      const std::size_t site = sites_->of_mark(*graph_, node);
      if (sites_->tensors[site].marks.size() > 1 || sites_->tensors[site].given.quantization) return false;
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
      case Op::interpolate: return is_channel_axis(graph.get<attr::Interpolate>(node).channels_first);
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

/// The noise that rounding the data and the weights gives one filter's result, for any gains.
class ReaderNoise {
 public:
  ReaderNoise(const Graph& graph, const Filter& filter, const std::vector<Channel>& data, DType dtype)
      : filter_(&filter),
        data_(&data),
        steps_(dtype == DType::int8 ? UINT8_MAX : INT16_MAX / 2),
        largest_(filter.outputs * filter.inputs),
        powers_(data.size()) {
    const float* weight = floats_of(graph.constant(filter.weights)).data();
    for (std::size_t row = 0; row < filter.outputs; ++row)
      for (std::size_t column = 0; column < filter.depth(); ++column, ++weight) {
        const std::size_t channel = filter.channel_of(row, column);
        float& largest = largest_[row * filter.inputs + channel % filter.inputs];
        largest = std::max(largest, std::abs(*weight));
        powers_[channel] += static_cast<double>(*weight) * *weight;
      }
  }

  /// The root mean square of the weights that read a channel, but for a common factor.
  double strength(std::size_t channel) const { return std::sqrt(powers_[channel]); }

  double operator()(const std::vector<float>& gains) const {
    // What is left of the weights' noise, once each has made up for the errors of the others.
    constexpr double left_of_weights = 0.3;
    double low = 0, high = 0, passed = 0, of_weights = 0;
    std::vector<double> variances(filter_->groups);
    for (std::size_t c = 0; c < gains.size(); ++c) {
      const Channel& channel = (*data_)[c];
      const double gain = gains[c];
      low = std::min(low, channel.least * gain);
      high = std::max(high, channel.most * gain);
      passed += powers_[c] / (gain * gain) * channel.nonzero / channel.count;
      variances[c / filter_->inputs] += channel.variance() * gain * gain;
    }
    for (std::size_t row = 0; row < filter_->outputs; ++row) {
      const std::size_t group = filter_->group_of(row), inputs = filter_->inputs;
      float top = 0;
      for (std::size_t i = 0; i < inputs; ++i)
        top = std::max(top, largest_[row * inputs + i] / gains[group * inputs + i]);
      of_weights += std::pow(top / double{INT8_MAX}, 2) * variances[group] * static_cast<double>(filter_->taps);
    }
    return std::pow((high - low) / steps_, 2) * passed + left_of_weights * of_weights;
  }

 private:
  const Filter* filter_;
  const std::vector<Channel>* data_;
  double steps_;
  std::vector<float> largest_;  ///< For each row and input.
  std::vector<double> powers_;
};

/// Chooses the gains of one bundle.
class Equalizer {
 public:
  Equalizer(const Graph& graph, const Sites& sites, const std::vector<Spread>& spreads,
            const Bundle& bundle, DType dtype) {
    for (const std::size_t reader : bundle.readers) {
      const Filter& filter = sites.filters[reader];
      readers_.emplace_back(graph, filter, spreads[sites.behind(graph, graph.input(filter.layers[0]))].channels, dtype);
    }
    const std::size_t channels = sites.filters[bundle.makers[0]].outputs;
    shares_.assign(channels, 1 / 32.0);
    limits_.assign(channels, math::infinity);
    is_bounded_ = math::is_finite(bundle.ceiling);
    const double headroom = dtype == DType::int8 ? 1.25 : 2;
    for (const std::size_t site : bundle.sites)
      for (std::size_t c = 0; c < channels; ++c) {
        const Histogram& all = spreads[site].all;
        const Channel& channel = spreads[site].channels[c];
        const double whole = std::max({-all.least(), all.most(), 1e-30});
        // Where samples differ much in their peaks, an unseen one may go far beyond them all.
        const double unevenness = channel.usual_peak == 0 ? 0 : channel.reach() / channel.usual_peak;
        const double reach = unevenness == 0 ? whole : std::min(whole, channel.reach() * std::max(1.0, unevenness / all.unevenness()));
        trust_ = std::min(trust_, std::log2(channel.count) / 28);
        shares_[c] = std::max(shares_[c], reach / whole);
        limits_[c] = std::min(limits_[c], bundle.ceiling / (headroom * reach));
      }
  }

  /// Empty if none would lower the noise much.
  std::vector<float> best_gains() const {
    const std::vector<float> ones(shares_.size(), 1);
    std::vector<double> plain;
    for (const ReaderNoise& noise : readers_) plain.push_back(std::max(noise(ones), 1e-300));
    std::vector<float> best;
    double least = 0.95 * static_cast<double>(readers_.size());
    for (const double of_range : {0.0, trust_ / 2, trust_})
      for (const double of_weights : {0.0, 0.25, 0.5}) {
        const std::vector<float> gains = gains_for(of_range, of_weights);
        double total = 0;
        for (std::size_t i = 0; i < readers_.size(); ++i) total += readers_[i](gains) / plain[i];
        if (total < least) std::tie(least, best) = std::pair(total, gains);
      }
    return best;
  }

 private:
  /// A channel gains for having a small range, and for being read with large weights. The powers
  /// stay below 1, so that a channel which the samples hardly moved keeps room to spare.
  std::vector<float> gains_for(double of_range, double of_weights) const {
    std::vector<double> strengths;
    for (std::size_t c = 0; c < shares_.size(); ++c) strengths.push_back(readers_[0].strength(c));
    const double strongest = std::max(*std::ranges::max_element(strengths), 1e-30);
    std::vector<double> wishes;
    double top = 0;
    for (std::size_t c = 0; c < shares_.size(); ++c) {
      const double strength = std::max(strengths[c] / strongest, 1 / 64.0);
      wishes.push_back(std::pow(shares_[c], -of_range) * std::pow(strength, of_weights));
      top = std::max(top, wishes[c] * shares_[c]);
    }
    std::vector<float> gains;
    for (std::size_t c = 0; c < shares_.size(); ++c) {
      const double gain = std::min(wishes[c] / top, std::pow(shares_[c], -trust_));
      gains.push_back(static_cast<float>(is_bounded_ ? std::max(std::min(gain, limits_[c]), 1.0) : gain));
    }
    return gains;
  }

  std::vector<ReaderNoise> readers_;
  std::vector<double> shares_;  ///< Of its tensor's range, the most that each channel takes.
  std::vector<double> limits_;  ///< The gains that keep each channel well below the ceiling.
  /// The power of its share that a channel may make up for. It grows with the values seen.
  double trust_ = 0.75;
  bool is_bounded_ = false;
};

/// The gains for each filter.
inline std::vector<Scheme::Gains> equalize(const Graph& graph, const Sites& sites,
                                           const std::vector<Bundle>& bundles,
                                           const std::vector<Spread>& spreads, DType dtype) {
  std::vector<Scheme::Gains> all(sites.filters.size());
  for (const Bundle& bundle : bundles) {
    const std::vector<float> gains = Equalizer(graph, sites, spreads, bundle, dtype).best_gains();
    for (const std::size_t maker : bundle.makers) all[maker].outputs = gains;
    for (const std::size_t reader : bundle.readers) all[reader].inputs = gains;
  }
  return all;
}

}  // namespace armq::detail::quantizer
