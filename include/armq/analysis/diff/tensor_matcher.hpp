#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "armq/analysis/diff/baseline.hpp"
#include "armq/analysis/diff/pairing.hpp"

namespace armq::detail::analysis {

/// A layer's result in a run.
struct LayerMatch {
  std::size_t tensor = 0;  ///< In the trace.
  Shape order;
  bool is_strict = true;
  Tensor actual;    ///< In the layer's terms.
  Tensor expected;  ///< From the inputs that the layer had in that run.
  /// The first of the layers since the last matches, whose errors count as this one's.
  const Layer* unseen_since = nullptr;
  bool follows_roundings = false;  ///< Of such layers.
};

/// Evaluates a graph in step with the tensors that a run leaves. At each layer it finds the tensor
/// that is most like the layer's result, and goes on from that one. So every layer is computed from
/// the inputs that it really had, and is recognized even far behind a fault.
class TensorMatcher {
 public:
  /// There is a pairing for each layer, and it lasts from sample to sample.
  TensorMatcher(const Course& course, Walk& walk, Baseline& baseline, Trace& trace, Pins pins,
                std::vector<Pairing>& pairings)
      : course_(course),
        graph_(course.graph),
        walk_(walk),
        baseline_(baseline),
        trace_(trace),
        pins_(std::move(pins)),
        pairings_(pairings) {
    for (const auto& [layer, pin] : pins_) is_taken_[pin.tensor] = true;
  }

  /// Call it for each layer in turn.
  Result<std::optional<LayerMatch>> match(const Layer& layer) {
    while (!walk_.has_reached(layer)) {
      const NodeId node = course_.nodes[walk_.nodes_done()];
      ARMQ_TRY(walk_.step());
      Gap gap;
      for (const ValueId input : graph_.inputs(node)) gap.add(gaps_.get(input));
      for (const ValueId value : graph_.outputs(node)) gaps_[value] = gap;
    }
    Tensor expected = walk_[layer.value];
    const std::optional<Likeness> found = choose(layer, expected);
    ARMQ_TRY(trace_.status());
    ARMQ_TRY(baseline_.status());
    if (!found) {
      if (graph_.producer(layer.value) != NodeId::none)
        gaps_[layer.value].add(
            {&layer, layer.has_lookalikes || (layer.rounds && layer.type.quantization)});
      return std::optional<LayerMatch>();
    }
    Tensor actual = in_terms_of(layer.type, trace_[found->tensor], *found);
    walk_.substitute(layer, actual);
    is_taken_[found->tensor] = true;
    taken_.push_back(found->tensor);
    matched_through_ = walk_.nodes_done();
    const Gap gap = std::exchange(gaps_[layer.value], {});
    return std::optional(LayerMatch{found->tensor, found->order, found->reading.is_strict,
                                    std::move(actual), std::move(expected), gap.since, gap.rounds});
  }

  bool is_taken(std::size_t tensor) const { return is_taken_.get(tensor); }

 private:
  /// The layers without a match on which a value depends.
  struct Gap {
    const Layer* since = nullptr;
    bool rounds = false;

    void add(const Gap& other) {
      if (since == nullptr || (other.since != nullptr && other.since < since)) since = other.since;
      rounds = rounds || other.rounds;
    }
  };

  /// Which layers to look at. One that only moves data may share the tensor of the one before it.
  enum class Ahead : std::uint8_t { computing, until_explained };
  static constexpr double explained = 0.01;

  /// A guess costs the evaluation of some layers, so a small layer affords more of them.
  static std::size_t guesses_for(const Layer& layer) {
    constexpr Index elements = 1 << 22, fewest = 12, most = 256;
    return static_cast<std::size_t>(
        std::clamp(elements / element_count(layer.type.shape), fewest, most));
  }

  std::size_t number_of(const Layer& layer) const {
    return static_cast<std::size_t>(&layer - course_.layers.data());
  }

  std::optional<Likeness> choose(const Layer& layer, const Tensor& expected) {
    const SampledResult sampled(layer.type, expected, course_.arrangements);
    const bool is_pinned = pins_.contains(number_of(layer)), is_telling = sampled.is_telling();
    Pairing& pairing = pairings_[number_of(layer)];
    std::optional<Likeness> found;
    if (!pairing.is_settled || pairing.likeness) {
      std::vector<Likeness> all = candidates(layer, sampled);
      break_tie(layer, expected, all);
      const bool is_known =
          !all.empty() && (is_pinned || (pairing.is_settled && all[0].is(*pairing.likeness)));
      found = is_known ? all[0] : search(layer, expected, sampled, std::move(all));
    }
    if (!found && pairing.is_settled && pairing.likeness &&
        pairing.likeness->tensor < trace_.size())
      for (const Likeness& one :
           sampled.likenesses(trace_[pairing.likeness->tensor], pairing.likeness->tensor))
        if (one.is(*pairing.likeness)) found = one;
    if (!pairing.is_settled)
      pairing = {found, found ? trace_[found->tensor].value : ValueId::none, is_telling};

    constexpr std::size_t short_way = 8;  // Zeros may be found anywhere.
    const bool moves =
        found && !is_pinned &&
        (is_telling || trace_.is_dump() || found->tensor <= trace_.cursor() + short_way);
    misses_ = moves ? 0 : std::min<std::size_t>(misses_ + 1, 16);
    if (moves) trace_.move_to(found->tensor);
    return found;
  }

  /// The tensors that could be a result, the best first.
  std::vector<Likeness> candidates(const Layer& layer, const SampledResult& sampled) {
    std::vector<Likeness> found;
    if (const auto pin = pins_.find(number_of(layer)); pin != pins_.end()) {
      found = sampled.likenesses(trace_[pin->second.tensor], pin->second.tensor);
      if (pin->second.keeps_axes) found.resize(1);
    } else {
      found = nearby(layer, sampled);
    }
    // A run in the layer's own precision is not to be excused by a float that lies near.
    const auto is_loose = [](const Likeness& likeness) { return !likeness.reading.is_strict; };
    if (std::ranges::any_of(found,
                            [&](const auto& one) { return !is_loose(one) && one.resembles(); }))
      std::erase_if(found, is_loose);
    std::ranges::stable_sort(found, {}, &Likeness::rank);
    return found;
  }

  /// Runs tend to keep the order of the layers, so a match comes soon after the last one. Each
  /// layer that is not found widens the search.
  std::vector<Likeness> nearby(const Layer& layer, const SampledResult& sampled) {
    constexpr std::size_t fewest_ahead = 6, other_sizes = 4;
    const std::size_t reach = course_.reach() * (1 + misses_ / 2);
    trace_.look_ahead(fewest_ahead + 2 * misses_, other_sizes * reach);
    const bool is_probed_whole = element_count(layer.type.shape) <= Probe::most;
    std::vector<Likeness> found;
    std::size_t after_close = SIZE_MAX;
    for (const std::vector<std::size_t>& side : trace_.around(other_sizes * reach)) {
      std::size_t tried = 0;
      for (const std::size_t tensor : side) {
        if (is_taken(tensor)) continue;
        const std::vector<Likeness> orders = sampled.likenesses(trace_[tensor], tensor);
        for (const Likeness& likeness : orders) {
          const bool is_exact = likeness.distance == 0 && likeness.reading.is_strict;
          if (is_exact && is_probed_whole) return {likeness};
          if (likeness.is_close()) after_close = std::min(after_close, is_exact ? 4 : reach / 8);
          found.push_back(likeness);
        }
        if (orders.empty()) continue;
        if (after_close-- == 0) return found;
        if (++tried == reach) break;
      }
    }
    return found;
  }

  /// A probe may miss the few elements in which two tensors differ, as before and after a clamp.
  void break_tie(const Layer& layer, const Tensor& expected, std::vector<Likeness>& found) const {
    constexpr std::size_t most = 4;
    const auto ties = [&](std::size_t i) {
      return i < std::min(found.size(), most) && found[i].distance == found[0].distance;
    };
    if (expected.size() <= Probe::most || !ties(1) || !found[0].is_near()) return;
    double least = HUGE_VAL;
    for (std::size_t i = 0; ties(i) && least != 0; ++i) {
      const Tensor actual = in_terms_of(layer.type, trace_[found[i].tensor], found[i]);
      const double noise = actual == expected
                               ? 0
                               : measure(Errors(expected, actual, {layer.type.quantization})).noise;
      if (noise >= least) continue;
      least = noise;
      std::swap(found[0], found[i]);
    }
  }

  /// The tensors of earlier layers, the last first. A layer that changes nothing needs no other.
  std::vector<Likeness> reused(const SampledResult& sampled) const {
    constexpr std::size_t most = 4;
    std::vector<Likeness> found;
    for (std::size_t i = 1; i <= std::min(taken_.size(), course_.reach()) && found.size() < most;
         ++i) {
      const std::size_t tensor = taken_[taken_.size() - i];
      for (const Likeness& one : sampled.likenesses(trace_[tensor], tensor))
        if (one.reading.is_strict) found.push_back(one);
    }
    return found;
  }

  std::optional<Likeness> search(const Layer& layer, const Tensor& expected,
                                 const SampledResult& sampled, std::vector<Likeness> found) {
    if (!found.empty() && found[0].distance == 0) return found[0];
    std::erase_if(found,
                  [&](const Likeness& one) { return !one.is_close() && is_named_otherwise(one); });
    const std::vector<Likeness> earlier = reused(sampled);
    const auto same = std::ranges::find_if(earlier, [&](const Likeness& one) {
      return one.distance == 0 && in_terms_of(layer.type, trace_[one.tensor], one) == expected;
    });
    // Two lowerings keep their sums at scales of their own, which a TOSA file does not state.
    const bool is_sum = course_.is_tosa && is_wide(layer.type.dtype) && layer.output < 0;
    constexpr int most_tries = 8;
    // Where a run has fused a layer away, its neighbours' results resemble it.
    for (int tries = 0; const Likeness& likeness : found) {
      if (layer.has_lookalikes || is_sum ? !likeness.is_close() : !likeness.resembles()) continue;
      if (same != earlier.end() && !likeness.is_near()) continue;
      if (tries++ == most_tries) break;
      const auto [sound, others] = baseline_.claims_on(trace_[likeness.tensor], number_of(layer));
      // Behind unseen layers the sound result may be the nearer, and a later layer may share it.
      const double own = std::min(likeness.distance, sound);
      if (others >= std::min(Likeness::near, 0.7 * own) && !misleads(layer, expected, likeness))
        return likeness;
    }
    // The run's own order is now a better guide than any likeness.
    std::ranges::stable_sort(found, {}, [&](const Likeness& likeness) {
      return (likeness.tensor + trace_.size() - trace_.cursor()) % trace_.size();
    });
    found.resize(std::min(found.size(), guesses_for(layer)));
    if (same == earlier.end()) found.insert(found.end(), earlier.begin(), earlier.end());
    if (std::optional<Likeness> guessed = guess(layer, expected, found)) return guessed;
    return same == earlier.end() ? std::nullopt : std::optional(*same);
  }

  /// armq's own tensors bear the names of the layers that they come from. This one's is of no node
  /// from the last match to here.
  bool is_named_otherwise(const Likeness& likeness) const {
    const auto nodes = course_.named.find(trace_[likeness.tensor].name);
    return trace_.has_our_names && nodes != course_.named.end() &&
           (nodes->second.first >= walk_.nodes_done() || nodes->second.last + 1 < matched_through_);
  }

  /// A run goes on from a layer's result, however wrong. So a tensor that explains the next layers
  /// worse than the right result does is something else, such as a convolution with its batch norm.
  /// A file of a dump may have been spoilt alone.
  bool misleads(const Layer& layer, const Tensor& expected, const Likeness& likeness) {
    if (trace_.is_dump() || likeness.distance < 0.1) return false;
    const std::vector<double> without = distances_ahead(layer, Ahead::computing);
    const std::vector<double> with = distances_with(layer, expected, likeness, Ahead::computing);
    const auto is_worse = [](const std::vector<double>& these, const std::vector<double>& those) {
      for (std::size_t i = 0; i < std::min(these.size(), those.size()); ++i)
        if (those[i] < Likeness::near && these[i] > 2 * those[i] + 0.02) return true;
      return false;
    };
    return is_worse(with, without) && !is_worse(without, with);
  }

  /// A badly wrong result resembles nothing, and a dropped layer leaves only its input. But either
  /// alone explains the layers after it.
  std::optional<Likeness> guess(const Layer& layer, const Tensor& expected,
                                const std::vector<Likeness>& guesses) {
    if (guesses.empty() || guesses_left_ <= 0) return std::nullopt;
    const auto nearest = [](const std::vector<double>& distances) {
      return distances.empty() ? HUGE_VAL : std::ranges::min(distances);
    };
    const double without = nearest(distances_ahead(layer, Ahead::until_explained));
    if (without < 0.05 || without == HUGE_VAL) return std::nullopt;
    for (const Likeness& likeness : guesses) {
      guesses_left_ -= 1 / static_cast<double>(guesses_for(layer));
      // Between floats no rounding blurs the right guess, and a near miss is chance.
      const bool is_sharp = layer.type.dtype == DType::float32 && likeness.reading.is_strict;
      if (nearest(distances_with(layer, expected, likeness, Ahead::until_explained)) <
          std::min(is_sharp ? explained : 0.1, without / 4))
        return likeness;
    }
    return std::nullopt;
  }

  std::vector<double> distances_with(const Layer& layer, const Tensor& expected,
                                     const Likeness& likeness, Ahead which) {
    walk_.substitute(layer, in_terms_of(layer.type, trace_[likeness.tensor], likeness));
    const bool was_taken = std::exchange(is_taken_[likeness.tensor], true);
    std::vector<double> distances = distances_ahead(layer, which);
    is_taken_[likeness.tensor] = was_taken;
    walk_.substitute(layer, expected);
    return distances;
  }

  /// How near the observed tensors come to each of the next layers that depend on this one.
  std::vector<double> distances_ahead(const Layer& layer, Ahead which) {
    constexpr Index horizon = 3;
    constexpr std::size_t fewest_nodes = 12, most_nodes = 256;
    std::set<ValueId> depends{layer.value};
    std::vector<double> distances;
    Index seen = 0;
    std::int64_t bytes = 0;
    const std::size_t first = walk_.nodes_done();
    const std::size_t end = std::min(first + most_nodes, course_.nodes.size());
    for (std::size_t at = first, peeked = first; at < end && seen < horizon; ++at) {
      const NodeId node = course_.nodes[at];
      for (const ValueId value : graph_.outputs(node)) bytes += bytes_of(graph_, value);
      if (graph_.has_blocks(node) && !graph_.variables().empty()) break;  // It may write one.
      if (bytes > 4 * window_bytes && at >= first + fewest_nodes) break;
      if (std::ranges::none_of(graph_.inputs(node),
                               [&](ValueId in) { return depends.contains(in); }))
        continue;
      for (; peeked <= at; ++peeked)
        if (const NodeId due = course_.nodes[peeked];
            graph_.op(due) != Op::variable_write && !walk_.peek(due))
          return distances;
      for (const ValueId value : graph_.outputs(node)) {
        depends.insert(value);
        const Layer* next = course_.layer_of.get(value);
        // Some tensor or other is always near a few numbers.
        if (next == nullptr || (next->output < 0 && walk_[value].size() < SampledResult::fewest))
          continue;
        if (which == Ahead::computing && !next->rounds) continue;
        const std::vector<Likeness> found =
            candidates(*next, {next->type, walk_[value], course_.arrangements});
        seen += !found.empty();
        double& nearest = distances.emplace_back(HUGE_VAL);
        for (const Likeness& likeness : found) nearest = std::min(nearest, likeness.distance);
        if (which == Ahead::until_explained && nearest < explained) return distances;
      }
    }
    return distances;
  }

  const Course& course_;
  const Graph& graph_;
  Walk& walk_;
  Baseline& baseline_;
  Trace& trace_;
  Pins pins_;
  std::vector<Pairing>& pairings_;
  std::size_t matched_through_ = 0;  ///< The nodes up to the last match.
  std::size_t misses_ = 0;           ///< The layers since the cursor moved.
  double guesses_left_ = 8;          ///< In layers that make all of theirs.
  IdMap<ValueId, Gap> gaps_;
  IdMap<std::size_t, bool> is_taken_;
  std::vector<std::size_t> taken_;
};

}  // namespace armq::detail::analysis
