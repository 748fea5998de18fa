#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "armq/analysis/diff/tally.hpp"
#include "armq/analysis/diff/tracer.hpp"

namespace armq::detail::analysis {

/// A run on the kernels, with what lasts of it from sample to sample.
struct Side {
  Side(const Graph& lowered, const Course& course)
      : tracer(lowered), pairings(course.layers.size()) {}

  void reset(const Graph& source) {
    of_run = initial_state(tracer.graph());
    of_walk = initial_state(source);
  }

  Tracer tracer;
  std::vector<Pairing> pairings;
  State of_run, of_walk;  ///< The variables of the run, and of the evaluation in step with it.
};

/// One sample of a trace, and the evaluation that keeps in step with it.
class Pursuit {
 public:
  Pursuit(const Course& course, const std::vector<Tensor>& inputs, State state, Baseline& baseline,
          Trace trace, Pins pins, std::vector<Pairing>& pairings)
      : course_(course),
        baseline_(baseline),
        trace_(std::move(trace)),
        walk_(course, inputs, std::move(state)),
        matcher_(course, walk_, baseline, trace_, std::move(pins), pairings) {}
  Pursuit(const Pursuit&) = delete;

  const Trace& trace() const { return trace_; }
  const TensorMatcher& matcher() const { return matcher_; }
  Walk& walk() { return walk_; }

  /// Calls `visit(number, match)` for each layer that is found.
  template <class Visitor>
  Status for_each_match(const Visitor& visit) {
    for (std::size_t i = 0; i < course_.layers.size(); ++i) {
      ARMQ_LET(match, matcher_.match(course_.layers[i]));
      if (match) ARMQ_TRY(visit(i, *match));
    }
    return {};
  }

  Status add_to(Tally& tally, Index sample) {
    return for_each_match([&](std::size_t number, const LayerMatch& match) -> Status {
      ARMQ_LET(sound, baseline_.at(number));
      tally.add(sample, number, match, *sound, trace_[match.tensor].name);
      return {};
    });
  }

  /// The run as the baseline of another. Where it shows no layer, the evaluation stands in.
  Baseline::Source as_baseline() {
    return [this](const Layer& layer) -> Result<SoundResult> {
      ARMQ_LET(match, matcher_.match(layer));
      if (!match) return SoundResult{walk_[layer.value], layer.is_compound};
      if (!match->is_strict) return SoundResult{std::move(match->expected), layer.is_compound};
      const bool may_drift = layer.is_compound && match->actual != match->expected;
      return SoundResult{std::move(match->actual), may_drift};
    };
  }

 private:
  const Course& course_;
  Baseline& baseline_;
  Trace trace_;
  Walk walk_;
  TensorMatcher matcher_;
};

/// One sample of the model: its float evaluation, and armq's run of it.
class SoundRun {
 public:
  SoundRun(const Course& course, const std::vector<Tensor>& inputs, State of_evaluation)
      : course_(course),
        inputs_(inputs),
        walk_(course, inputs, std::move(of_evaluation)),
        evaluated_(course, Baseline::evaluating(walk_)) {}
  SoundRun(const SoundRun&) = delete;

  /// The run comes first, since it has the limits that the user can raise.
  Status start(Side& ours) {
    ARMQ_LET(trace, ours.tracer.run(inputs_, ours.of_run));
    trace.keeps_axes = trace.has_our_names = true;
    ARMQ_LET(pins, pin_outputs(course_, trace));
    run_.emplace(course_, inputs_, ours.of_walk, evaluated_, std::move(trace), std::move(pins),
                 ours.pairings);
    if (!course_.is_tosa) adopted_.emplace(course_, run_->as_baseline());
    return {};
  }

  Pursuit& run() { return *run_; }

  /// What another side is held against. A TOSA file's evaluation is exact.
  Baseline& baseline() { return adopted_ ? *adopted_ : evaluated_; }

  /// Keeps the variables for the next sample.
  Status finish(Side& ours, State& of_evaluation, bool is_baseline) {
    if (is_baseline && !course_.layers.empty()) ARMQ_TRY(baseline().at(course_.layers.size() - 1));
    ARMQ_LET(evaluated, walk_.finish());
    of_evaluation = std::move(evaluated);
    ARMQ_LET(in_step, run_->walk().finish());
    ours.of_walk = std::move(in_step);
    return {};
  }

 private:
  const Course& course_;
  const std::vector<Tensor>& inputs_;
  Walk walk_;
  Baseline evaluated_;
  std::optional<Pursuit> run_;
  std::optional<Baseline> adopted_;
};

}  // namespace armq::detail::analysis
