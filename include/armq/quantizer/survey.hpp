#pragma once

// The first pass over the samples: what values each tensor takes.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "armq/quantizer/histogram.hpp"
#include "armq/quantizer/probes.hpp"

namespace armq::detail::quantizer {

/// The values of one channel of a tensor. Its extremes count zero among them.
struct Channel {
  float least = 0, most = 0;
  double sum = 0, squares = 0, count = 0, nonzero = 0;
  float peak = 0;         ///< In the tensor that is being added.
  double usual_peak = 0;  ///< The mean of those.

  double reach() const { return std::max(-least, most); }
  double variance() const { return std::max(squares / count - sum / count * (sum / count), 0.0); }

  void add(float value) {
    least = std::min(least, value);
    most = std::max(most, value);
    peak = std::max(peak, std::abs(value));
    sum += value;
    squares += static_cast<double>(value) * value;
    count += 1;
    nonzero += value != 0 ? 1 : 0;
  }
};

struct Spread {
  Histogram all;  ///< But for any fills.
  /// The deepest of what masks put in, such as -1e9 or minus infinity; else 0.
  float fill = 0;
  std::vector<Channel> channels;  ///< Only where they were asked for.
};

/// A tensor as lines along one axis.
struct Lines {
  std::size_t length = 0, stride = 0;

  static Lines along(const Shape& shape, Index axis) {
    return {extent(shape, axis),
            static_cast<std::size_t>(element_count(shape, axis + 1, shape.size()))};
  }
};

/// The one node that reads a site, if there is just one.
inline NodeId only_reader(const Graph& graph, const Site& site) {
  if (site.marks.size() != 1) return NodeId::none;
  return graph.only_user(graph.output(end_of_mark(graph, site.marks[0])));
}

/// Looks at one site.
class Surveyor {
 public:
  /// The channels are kept apart if their axis is not negative.
  Surveyor(const Graph& graph, const Site& site, Index channel_axis) {
    const Shape shape = graph.shape(graph.input(site.marks[0]));
    if (channel_axis >= 0) channels_ = Lines::along(shape, channel_axis);
    spread_.channels.resize(channels_.length);
    const NodeId reader = only_reader(graph, site);
    if (graph.op(reader) != Op::softmax) return;
    const auto softmax = graph.get<attr::Softmax>(reader);
    if (softmax.log || softmax.beta <= 0) return;
    rows_ = Lines::along(shape, softmax.axis);
    depth_ =
        static_cast<float>(std::log(0x1p12 * static_cast<double>(rows_.length)) / softmax.beta);
  }

  void add(std::span<const float> values) {
    if (rows_.length != 0) return count(telling_logits(values));
    count(values);
    if (channels_.length == 0) return;
    for (const float* next = values.data(); next != values.data() + values.size();)
      for (Channel& channel : spread_.channels) {
        Channel own = channel;
        for (std::size_t i = 0; i < channels_.stride; ++i) own.add(*next++);
        channel = own;
      }
    ++tensors_;
    for (Channel& channel : spread_.channels)
      channel.usual_peak += (std::exchange(channel.peak, 0) - channel.usual_peak) / tensors_;
  }

  bool has_nan() const { return spread_.all.has_nan(); }

  /// Values far below all others are fills, and would take all codes from those.
  Spread finish() && {
    if (unmasked_ && !unmasked_->is_empty() && highest_fill_ < 50 * (unmasked_->least() - 1)) {
      spread_.all = std::move(*unmasked_);
      spread_.fill = lowest_fill_;
    }
    return std::move(spread_);
  }

 private:
  void count(std::span<const float> values) {
    const auto may_be_fill = [](float x) { return x < -1000; };
    if (!unmasked_ && std::ranges::any_of(values, may_be_fill)) unmasked_ = spread_.all;
    spread_.all.add(values);
    if (!unmasked_) return;
    std::vector<float> others;
    for (const float x : values) {
      if (!may_be_fill(x)) others.push_back(x);
      if (may_be_fill(x)) highest_fill_ = std::max(highest_fill_, x);
      lowest_fill_ = std::min(lowest_fill_, x);
    }
    unmasked_->add(others);
  }

  /// A logit far below the largest of its row might as well be any other there, such as a mask's.
  std::vector<float> telling_logits(std::span<const float> values) const {
    std::vector<float> raised(values.begin(), values.end());
    for (std::size_t row = 0; row < values.size() / rows_.length; ++row) {
      float* const first =
          &raised[row / rows_.stride * rows_.length * rows_.stride + row % rows_.stride];
      float top = -std::numeric_limits<float>::infinity();
      for (std::size_t i = 0; i < rows_.length; ++i) top = std::max(top, first[i * rows_.stride]);
      for (std::size_t i = 0; i < rows_.length; ++i)
        first[i * rows_.stride] = std::max(first[i * rows_.stride], top - depth_);
    }
    return raised;
  }

  Spread spread_;
  std::optional<Histogram> unmasked_;  ///< Only once there may be fills.
  float lowest_fill_ = 0, highest_fill_ = -std::numeric_limits<float>::infinity();
  Lines channels_, rows_;
  float depth_ = 0;
  double tensors_ = 0;
};

/// A NaN on the way need not reach an output, as where a select avoids a division by zero.
inline bool gives_nan(const Plan& plan, std::span<std::byte> arena) {
  return std::ranges::any_of(plan.outputs(), [&](const Plan::Port& port) {
    return port.type.dtype == DType::float32 &&
           std::ranges::any_of(port.view<float>(arena), [](float y) { return std::isnan(y); });
  });
}

/// `channel_axes` has one for each site, or is empty.
inline Result<std::vector<Spread>> survey(const Graph& graph, const Sites& sites,
                                          const std::vector<Index>& channel_axes,
                                          const Bench& bench, const Runs& runs) {
  std::vector<Surveyor> surveyors;
  surveyors.reserve(sites.tensors.size());
  for (const Site& site : sites.tensors)
    surveyors.emplace_back(graph, site, channel_axes.empty() ? -1 : channel_axes[surveyors.size()]);
  ARMQ_LET(plan, ProbedPlan::make(graph, sites, probes_of_sites(graph, sites), bench));
  std::size_t broken = nowhere;
  const auto watch = [&](std::size_t site, std::span<const float> values) {
    surveyors[site].add(values);
    if (broken == nowhere && surveyors[site].has_nan()) broken = site;
  };
  ARMQ_TRY(plan.run(bench, runs, watch, [&](std::size_t at, std::span<std::byte> arena) -> Status {
    bench.report("samples for ranges", at + 1, runs.size());
    if (broken == nowhere || !gives_nan(plan.plan(), arena)) return {};
    return Error(Errc::invalid, sites.tensors[broken].name, ": is NaN for sample ", runs[at],
                 ", and codes cannot hold that");
  }));

  std::vector<Spread> spreads;
  for (Surveyor& surveyor : surveyors) {
    const Site& site = sites.tensors[spreads.size()];
    spreads.push_back(std::move(surveyor).finish());
    if (spreads.back().all.is_empty() && !site.given.quantization)
      return Error(Errc::invalid, site.name, ": no calibration sample gives it a finite value; ",
                   "give samples that reach every loop and branch");
  }
  return spreads;
}

}  // namespace armq::detail::quantizer
