#pragma once

// Chooses the gains that even out the channels of each bundle.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <tuple>
#include <utility>
#include <vector>

#include "armq/quantizer/bundles.hpp"
#include "armq/quantizer/survey.hpp"

namespace armq::detail::quantizer {

/// The noise that rounding the data and the weights gives one filter's result, for any gains.
class ReaderNoise {
 public:
  ReaderNoise(const Graph& graph, const Filter& filter, const std::vector<Channel>& data,
              DType dtype)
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
      of_weights += std::pow(top / double{INT8_MAX}, 2) * variances[group] *
                    static_cast<double>(filter_->taps);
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
      readers_.emplace_back(graph, filter,
                            spreads[sites.behind(graph, graph.input(filter.layers[0]))].channels,
                            dtype);
    }
    const std::size_t channels = sites.filters[bundle.makers[0]].outputs;
    shares_.assign(channels, 1 / 256.0);
    limits_.assign(channels, math::infinity);
    is_bounded_ = math::is_finite(bundle.ceiling);
    const double headroom = dtype == DType::int8 ? 1.25 : 2;
    for (const std::size_t site : bundle.sites)
      for (std::size_t c = 0; c < channels; ++c) {
        const Histogram& all = spreads[site].all;
        const Channel& channel = spreads[site].channels[c];
        const double whole = std::max({-all.least(), all.most(), 1e-30});
        // Where samples differ much in their peaks, an unseen one may go far beyond them all.
        const double unevenness =
            channel.usual_peak == 0 ? 0 : channel.reach() / channel.usual_peak;
        const double reach =
            unevenness == 0
                ? whole
                : std::min(whole, channel.reach() * std::max(1.0, unevenness / all.unevenness()));
        trust_ = std::min(trust_, std::log2(channel.count) / 28);
        shares_[c] = std::max(shares_[c], reach / whole);
        limits_[c] = std::min(limits_[c], bundle.ceiling / (headroom * reach));
      }
  }

  /// Empty if none would lower the noise much.
  std::vector<float> best_gains() const {
    const std::vector<float> ones(shares_.size(), 1);
    std::vector<double> plain;
    plain.reserve(readers_.size());
    for (const ReaderNoise& noise : readers_) plain.push_back(std::max(noise(ones), 1e-300));
    std::vector<float> best;
    double least = 0.95 * static_cast<double>(readers_.size());
    for (const double of_range : {0.0, trust_ / 2, trust_, 1.0})
      for (const double of_weights : {0.0, 0.25, 0.5}) {
        const std::vector<float> gains = gains_for(of_range, of_weights);
        double total = 0;
        for (std::size_t i = 0; i < readers_.size(); ++i) total += readers_[i](gains) / plain[i];
        if (total < least) std::tie(least, best) = std::pair(total, gains);
      }
    return best;
  }

 private:
  /// A channel gains for having a small range, and for being read with large weights.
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
      const double gain = std::min(wishes[c] / top, most_for(shares_[c]));
      gains.push_back(
          static_cast<float>(is_bounded_ ? std::max(std::min(gain, limits_[c]), 1.0) : gain));
    }
    return gains;
  }

  /// A small channel keeps room to spare, of up to four times what the samples showed of it.
  double most_for(double share) const {
    return std::max(std::pow(share, -trust_), 1 / (4 * share));
  }

  std::vector<ReaderNoise> readers_;
  std::vector<double> shares_;  ///< Of its tensor's range, the most that each channel takes.
  std::vector<double> limits_;  ///< The gains that keep each channel well below the ceiling.
  /// The power of its share that a channel may make up for. It grows with the values seen.
  double trust_ = 0.75;
  bool is_bounded_ = false;
};

/// The gains for each filter, given which sites have 16 bits.
inline std::vector<Scheme::Gains> equalize(const Graph& graph, const Sites& sites,
                                           const std::vector<Bundle>& bundles,
                                           const std::vector<Spread>& spreads,
                                           const std::vector<char>& is_wide) {
  std::vector<Scheme::Gains> all(sites.filters.size());
  for (const Bundle& bundle : bundles) {
    const auto has_16_bits = [&](std::size_t site) { return is_wide[site] != 0; };
    const DType dtype = holds_for_all(bundle.sites, has_16_bits) ? DType::int16 : DType::int8;
    const std::vector<float> gains = Equalizer(graph, sites, spreads, bundle, dtype).best_gains();
    for (const std::size_t maker : bundle.makers) all[maker].outputs = gains;
    for (const std::size_t reader : bundle.readers) all[reader].inputs = gains;
  }
  return all;
}

}  // namespace armq::detail::quantizer
