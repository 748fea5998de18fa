#pragma once

// Chooses each tensor's range, and from it the scale and the zero point.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numeric>
#include <vector>

#include "armq/passes/annotate/support/expression.hpp"
#include "armq/quantizer/survey.hpp"

namespace armq::detail::quantizer {

/// What the model goes on with, as a function of a site: an activation's result, if that is all
/// that reads the site, and else the site itself.
class Response {
 public:
  Response(const Graph& graph, const Site& site) : graph_(&graph) {
    if (site.marks.size() != 1) return;
    argument_ = result_ = graph.output(end_of_mark(graph, site.marks[0]));
    std::vector<NodeId> terms, ends;
    for (std::vector<NodeId> pending = graph.users(argument_); !pending.empty();) {
      const NodeId node = pending.back();
      pending.pop_back();
      if (graph.op(node) == Op::quantize) ends.push_back(node);
      if (graph.op(node) == Op::quantize || contains(terms, node)) continue;
      if (!annotation::is_term(graph, node)) return;
      terms.push_back(node);
      for (const NodeId user : graph.users(graph.output(node))) pending.push_back(user);
    }
    const auto is_within = [&](ValueId value) {
      return value == argument_ || graph.is_constant(value) ||
             contains(terms, graph.producer(value));
    };
    const auto is_closed = [&](NodeId term) {
      return holds_for_all(graph.inputs(term), is_within);
    };
    if (ends.size() == 1 && holds_for_all(terms, is_closed)) result_ = graph.input(ends[0]);
  }

  double operator()(double x) const { return result_ == argument_ ? x : value_at(result_, x); }

 private:
  double value_at(ValueId value, double x) const {
    if (value == argument_) return x;
    if (graph_->is_constant(value)) return graph_->constant(value).real(0);
    const NodeId node = graph_->producer(value);
    const Tensor first(DType::float32, {}, {value_at(graph_->input(node), x)});
    if (graph_->input_count(node) == 1) return evaluate_elementwise(*graph_, node, {&first}, {});
    const Tensor second(DType::float32, {}, {value_at(graph_->input(node, 1), x)});
    return evaluate_elementwise(*graph_, node, {&first, &second}, {});
  }

  const Graph* graph_;
  ValueId argument_{}, result_{};
};

/// The reals that a tensor's codes are to cover. It holds zero.
struct Interval {
  double low = 0, high = 0;

  double span() const { return high - low; }
  Interval times(double factor) const { return {low * factor, high * factor}; }
  Interval joined(const Interval& other) const {
    return {std::min(low, other.low), std::max(high, other.high)};
  }
  Interval within(const Interval& other) const {
    return {std::max(low, other.low), std::min(high, other.high)};
  }
};

/// How far beyond the extremes other samples may go. The more these differ in their peaks, the more
/// will others.
inline double headroom_for(const Histogram& seen) {
  return std::clamp(std::pow(seen.unevenness(), 0.6), 1.1, 2.0);
}

/// The range that leaves the least error in the response, when `steps` span it. It is judged on the
/// values that were seen, and on the same grown towards their headroom, within `bounds`.
inline Interval range_of_least_error(const Histogram& seen, const Response& response,
                                     const Interval& bounds, double steps) {
  // Clipping takes from the strongest features, and always the same way.
  constexpr double clipping_weight = 5;
  constexpr std::size_t candidates = 64;
  constexpr double shrink = 0.95;
  struct Bin {
    double x, y, count;
  };
  const double headroom = headroom_for(seen);
  std::vector<Bin> bins;
  double slopes = 0;
  for (std::size_t bin = 0; bin < Histogram::bins; ++bin) {
    const double x = seen.middle(bin), reach = seen.width() / 4;
    const auto count = static_cast<double>(seen.count(bin));
    if (count == 0) continue;
    slopes += count * std::pow((response(x + reach) - response(x - reach)) / (2 * reach), 2);
    for (const double growth : {1.0, std::sqrt(headroom), headroom}) {
      const double grown = std::clamp(x * growth, bounds.low, bounds.high);
      bins.push_back({grown, response(grown), count / 3});
    }
  }
  struct End {
    double at, error;
  };
  const auto ends_up_to = [&](double extreme) {
    std::vector<End> ends{{extreme, 0}};
    while (extreme != 0 && ends.size() < candidates) {
      End end{ends.back().at * shrink, 0};
      const double y = response(end.at);
      for (const Bin& bin : bins)
        if (bin.x / end.at > 1) end.error += bin.count * (bin.y - y) * (bin.y - y);
      ends.push_back(end);
    }
    return ends;
  };
  Interval best = Interval{seen.least(), seen.most()}.times(headroom).within(bounds);
  double least = std::numeric_limits<double>::infinity();
  const std::vector<End> lows = ends_up_to(best.low), highs = ends_up_to(best.high);
  for (const End& low : lows)
    for (const End& high : highs) {
      const double step = (high.at - low.at) / steps;
      const double error = clipping_weight * (low.error + high.error) + slopes * step * step / 12;
      if (error < least) std::tie(least, best) = std::pair(error, Interval{low.at, high.at});
    }
  return best;
}

/// The scales of all sites, in each type.
class Scales {
 public:
  /// Without `by_error`, each range reaches its extremes.
  Scales(const Graph& graph, const Sites& sites, const std::vector<Spread>& spreads, bool by_error)
      : leaders_(sites.tensors.size()) {
    const bool loops_compare = !graph
                                    .find([&](NodeId node) {
                                      return graph.block(node) != BlockId::main &&
                                             is_comparison(graph.op(node)) &&
                                             graph.dtype(graph.input(node)) == DType::float32;
                                    })
                                    .empty();
    for (const Site& site : sites.tensors)
      choices_.push_back(choose(graph, site, spreads[choices_.size()], by_error, loops_compare));
    std::iota(leaders_.begin(), leaders_.end(), 0);
    for (std::size_t site = 0; site < choices_.size(); ++site)
      for (const NodeId mark : sites.tensors[site].marks)
        share_with_sources(graph, sites, site, graph.input(mark), most_steps);
    for (std::size_t site = 0; site < choices_.size(); ++site) leaders_[site] = leader(site);
  }

  /// The first of the sites that share their codes with this one.
  std::size_t leader(std::size_t site) const {
    while (leaders_[site] != site) site = leaders_[site];
    return site;
  }

  /// In `dtype`, unless the annotation asks for more.
  Scheme::Codes codes(const Sites& sites, std::size_t site, DType dtype) const {
    const auto& [name, marks, given] = sites.tensors[site];
    if (given.quantization)
      return {name, given.dtype, static_cast<float>(given.quantization.scale),
              given.quantization.zero_point};
    const Choice& choice = choices_[leader(site)];
    if (dtype == DType::int16 || given.dtype == DType::int16) {
      const double reach = std::max(-choice.wide.low, choice.wide.high);
      return {name, DType::int16, choice.is_unit ? 0x1p-15F : snapped(reach / INT16_MAX, choice),
              0};
    }
    if (choice.is_unit) return {name, DType::int8, 0x1p-8F, INT8_MIN};
    const float scale = snapped(choice.narrow.span() / UINT8_MAX, choice);
    return {name, DType::int8, scale,
            INT8_MIN + static_cast<std::int32_t>(std::round(-choice.narrow.low / scale))};
  }

 private:
  struct Choice {
    Interval narrow, wide;  ///< For int8 and for int16.
    double finest = 0;      ///< The least span that any of the sites that share it had alone.
    double lattice = 0;
    bool is_unit = false;  ///< Probabilities, in the steps that every engine has for them.
  };

  static constexpr int most_steps = 16;

  /// A scale that has every value of a lattice as a code, if there is one that covers the range.
  static float snapped(double scale, const Choice& choice) {
    const double parts = std::floor(choice.lattice / scale * (1 + 1e-6));
    return static_cast<float>(std::max(parts >= 1 ? choice.lattice / parts : scale, 0x1p-60));
  }

  /// What the node before a mark lets through, whatever its input.
  static Interval bounds_of(const Graph& graph, ValueId value) {
    const NodeId node = graph.producer(value);
    if (graph.op(node) == Op::clamp) {
      const auto clamp = graph.get<attr::Clamp>(node);
      return {std::min(clamp.low, 0.0), std::max(clamp.high, 0.0)};
    }
    if (is_function(graph.op(node))) {
      const Function function = function_of(graph, node).function;
      if (function == Function::sigmoid || function == Function::hardsigmoid) return {0, 1};
      if (function == Function::tanh || function == Function::erf) return {-1, 1};
    }
    return {-math::infinity, math::infinity};
  }

  /// Fills saturate at the least code. That lies far enough below the rest to stay so when it is
  /// scaled and shifted on its way to a softmax.
  static Choice with_room_for_fills(const Spread& spread) {
    const Interval seen = Interval{spread.all.least(), spread.all.most()}.times(1.25);
    const double low =
        seen.span() == 0 ? std::max(spread.fill, -1e6F) : seen.low - seen.span() - 30;
    const Interval range{low, seen.high};
    return {range, range.times(seen.span() == 0 ? 1 : 4), range.span()};
  }

  static Choice choose(const Graph& graph, const Site& site, const Spread& spread, bool by_error,
                       bool loops_compare) {
    if (spread.fill != 0) return with_room_for_fills(spread);
    const Histogram& seen = spread.all;
    const ValueId real = graph.input(site.marks[0]);
    const NodeId source = graph.producer(real);
    Interval extremes{seen.least(), seen.most()};
    if (extremes.span() == 0) extremes = {-1, 1};
    Choice choice{extremes, extremes, 0, seen.lattice()};
    choice.is_unit = graph.op(source) == Op::softmax && !graph.get<attr::Softmax>(source).log &&
                     (extremes.high > 0.5 || reaches_an_output(graph, site));

    const Interval bounds = bounds_of(graph, site.marks.size() == 1 ? real : ValueId::none);
    bool steers = false, is_ranked = false;
    for (const NodeId mark : site.marks) {
      steers = steers || (loops_compare && graph.block(mark) != BlockId::main);
      for (const NodeId user : graph.users(graph.output(end_of_mark(graph, mark))))
        is_ranked = is_ranked || is_comparison(graph.op(user)) || graph.op(user) == Op::argmax ||
                    graph.op(user) == Op::softmax || graph.op(user) == Op::routine;
    }
    // A value that is clipped below its threshold would never end its loop.
    if (steers || graph.op(source) == Op::softmax) {
      choice.narrow = extremes.times(1.25);
    } else if (is_ranked) {
      choice.narrow = extremes.times(std::sqrt(headroom_for(seen)));
    } else if (by_error && !graph.is_constant(real)) {
      const Response response(graph, site);
      choice.wide = range_of_least_error(seen, response, bounds, UINT16_MAX);
      if (choice.lattice == 0)
        choice.narrow = range_of_least_error(seen, response, bounds, UINT8_MAX);
      // An input's extremes are most often limits, such as black and white.
      if (source == NodeId::none && seen.unevenness() < 1.3)
        choice.narrow = choice.narrow.within(extremes);
      if (choice.narrow.span() == 0) choice.narrow = choice.wide = extremes;
    }
    // In int16, room for what the samples did not show costs next to nothing.
    choice.wide = choice.wide.times(2).within(bounds);
    choice.narrow = choice.narrow.within(bounds);
    choice.finest = choice.narrow.span();
    return choice;
  }

  static bool reaches_an_output(const Graph& graph, const Site& site) {
    NodeId reader = only_reader(graph, site);
    while (reader != NodeId::none && commutes_with_quantize(graph, reader))
      reader = graph.only_user(graph.output(reader));
    return reader == graph.yield();
  }

  /// Sites from which a copy, a concat, a pool or a resize makes `value` need no rescale to it if
  /// they share its codes.
  void share_with_sources(const Graph& graph, const Sites& sites, std::size_t site, ValueId value,
                          int steps) {
    const NodeId node = graph.producer(value);
    if (node == NodeId::none || steps == 0) return;
    const Op op = graph.op(node);
    if (op == Op::dequantize) return share(sites, site, sites.of_mark(graph, node));
    if (!picks_values(op) && op != Op::avg_pool && op != Op::interpolate) return;
    for (const ValueId input : graph.inputs(node))
      if (graph.dtype(input) == DType::float32)
        share_with_sources(graph, sites, site, input,
                           graph.input_count(node) > 1 ? steps / 2 : steps - 1);
  }

  void share(const Sites& sites, std::size_t one, std::size_t other) {
    constexpr double most_growth = 1.2;
    const std::size_t first = std::min(leader(one), leader(other));
    const std::size_t second = std::max(leader(one), leader(other));
    const Choice &a = choices_[first], &b = choices_[second];
    const Choice both{a.narrow.joined(b.narrow), a.wide.joined(b.wide),
                      std::min(a.finest, b.finest), a.lattice};
    const attr::Codes given = sites.tensors[first].given;
    if (given.quantization || given != sites.tensors[second].given || a.is_unit || b.is_unit ||
        a.lattice != b.lattice || both.narrow.span() > most_growth * both.finest)
      return;
    choices_[first] = both;
    leaders_[second] = first;
  }

  std::vector<Choice> choices_;
  std::vector<std::size_t> leaders_;
};

}  // namespace armq::detail::quantizer
