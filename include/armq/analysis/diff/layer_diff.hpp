#pragma once

// `diff` without the passes' code, so that a program may compile the two apart.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "armq/analysis/diff/dump_diff.hpp"
#include "armq/analysis/diff/effects.hpp"
#include "armq/analysis/diff/node_runner.hpp"
#include "armq/passes/lowering.hpp"
#include "armq/planner/limits.hpp"
#include "armq/runtime/machine_memory.hpp"

namespace armq::detail::analysis {

struct DiffJob {
  const Model& source;
  const Graph& lowered;
  const Samples& samples;
  PlanMaker make_plan;
  Status (*lower)(Model&, const Lowering&);  ///< For single nodes.
  DiffOptions options;
};

template <class Outcome>
Outcome about(const std::string& name, Outcome outcome) {
  if (outcome || name.empty()) return outcome;
  return outcome.error().at(name);
}

/// Weights are then dequantized once, and are not taken for layers.
inline Graph with_constants_folded(Graph graph) {
  for (const NodeId node : graph.nodes(BlockId::main)) {
    Operands operands;
    for (const ValueId input : graph.inputs(node))
      if (graph.is_constant(input)) operands.push_back(&graph.constant(input));
    if (std::ssize(operands) != graph.input_count(node) || !can_evaluate(graph, node)) continue;
    const ValueId old = graph.output(node);
    graph.replace_uses(old, graph.add_constant(evaluate_quickly(graph, node, operands),
                                               graph.name_id(old), graph.quantization(old)));
    graph.erase(node);
  }
  graph.release_unused_constants();
  return graph;
}

/// Goes through the samples, and through the layers of each, in one pass.
class LayerDiff {
 public:
  explicit LayerDiff(const DiffJob& job)
      : job_(job),
        other_(job.options.against),
        graph_(with_unsigned_types(with_constants_folded(job.source.graph))),
        runner_(graph_,
                [&job](Graph graph) -> Result<Plan> {
                  Model alone{job.source.format, std::move(graph)};
                  ARMQ_TRY(job.lower(alone, {}));
                  return job.make_plan(std::move(alone.graph));
                }),
        course_(graph_, std::ref(runner_), job.source.format == Format::tosa),
        ours_(job.lowered, course_) {}

  Status prepare() {
    ARMQ_TRY(job_.source.named(graph_.status()));
    ARMQ_TRY(job_.source.named(check_memory()));
    ARMQ_TRY(job_.source.named(ours_.tracer.prepare(course_.layers, job_.make_plan)));
    if (other_ == nullptr || !other_->lowered) return {};
    theirs_.emplace(*other_->lowered, course_);
    return about(other_->name, theirs_->tracer.prepare(course_.layers, job_.make_plan));
  }

  Result<LayerFindings> compare() {
    if (other_ != nullptr && !theirs_) return compare_with_dump();
    Tally tally(course_, job_.options.tolerance);
    for (Index run = 0; run < job_.samples.count(); ++run) {
      if (job_.options.before_run) job_.options.before_run(run);
      if (run == 0 || !job_.options.keep_state) reset();
      const Index sample = job_.samples.samples_before(run);
      ARMQ_LET(inputs, inputs_of(run));
      ARMQ_TRY(pursue(inputs, [&](Pursuit& side) { return side.add_to(tally, sample); }));
      const Tally::Outputs outputs = tally.end_sample();
      if (outputs.has_nans && !outputs.has_numbers && !tally.parts()) return only_nans(sample);
      note_noise(run, outputs.noise);
    }
    const bool is_strict = tally.is_strict(), is_ours_float = !is_strict && !tally.has_codes();
    LayerFindings found = std::move(tally).finish();
    // Two float models may differ too, if one has quantized weights.
    if (theirs_ && (!is_strict || found.first_parting || found.adds_up()))
      ARMQ_TRY(rank(found, is_ours_float));
    return found;
  }

  /// The sample in which the outputs' error is largest.
  Index worst_sample() const {
    return noisiest_.empty() ? 0 : job_.samples.samples_before(noisiest_[0].run);
  }

 private:
  struct Noise {
    Index run;
    double share;
  };

  Status check_memory() const {
    const std::int64_t bytes = course_.live_bytes(), memory = memory_for_runs();
    const auto limit_within = [&](std::int64_t most) {
      const PlanOptions given{.max_arena_bytes = job_.options.max_bytes};
      return planner::Stake::of(job_.source.graph).allows(given, most).arena_bytes;
    };
    const std::int64_t limit = limit_within(memory / room_factor);
    if (bytes <= room_for(limit)) return {};
    // No less than the run has had.
    const std::int64_t need = std::max<std::int64_t>(bytes / room_factor, limit_within(memory));
    return Error(Errc::limit, "its layers in float need a limit of ", need,
                 " bytes, but the arena limit is ", limit);
  }

  std::string place_of(Index sample) const {
    return job_.samples.count() == 1 ? "" : words("sample ", sample, ": ");
  }

  Result<LayerFindings> only_nans(Index sample) const {
    return job_.source.named(Result<LayerFindings>(
        Error(Errc::invalid, place_of(sample),
              "both sides give nothing but NaN, so there is nothing to compare")));
  }

  /// Every NaN gets the code of zero, so any two runs would agree on an input of them.
  Result<std::vector<Tensor>> inputs_of(Index run) const {
    ARMQ_LET(inputs, job_.samples.read(run));
    const auto is_nan = [](float real) { return std::isnan(real); };
    for (std::size_t i = 0; const ValueId input : graph_.inputs()) {
      Tensor& given = inputs[i++];
      if (given.dtype() != graph_.dtype(input))  // Unsigned codes, in a TOSA file.
        given = tensor_of(graph_.dtype(input), graph_.shape(input), given.bytes());
      if (given.dtype() == DType::float32 && graph_.is_used(input) &&
          std::ranges::all_of(given.view<float>(), is_nan))
        ARMQ_TRY(job_.source.named(Status(
            Error(Errc::invalid, place_of(job_.samples.samples_before(run)), "the input '",
                  graph_.name(input), "' holds nothing but NaN, so there is nothing to compare"))));
    }
    return std::move(inputs);
  }

  void reset() {
    of_evaluation_ = initial_state(graph_);
    ours_.reset(graph_);
    if (theirs_) theirs_->reset(graph_);
  }

  void note_noise(Index run, double share) {
    if (std::isnan(share)) share = HUGE_VAL;
    const auto is_less = [&](const Noise& noise) { return noise.share < share; };
    noisiest_.insert(std::ranges::find_if(noisiest_, is_less), {run, share});
    if (noisiest_.size() > EffectMeter::most_samples) noisiest_.pop_back();
  }

  /// Runs one sample, and gives `follow` the side that is compared.
  Status pursue(const std::vector<Tensor>& inputs, const std::function<Status(Pursuit&)>& follow) {
    SoundRun sound(course_, inputs, std::move(of_evaluation_));
    ARMQ_TRY(job_.source.named(sound.start(ours_)));
    if (theirs_) {
      const Status status = pursue_theirs(inputs, sound, follow);
      ARMQ_TRY(job_.source.named(sound.baseline().status()));
      ARMQ_TRY(about(other_->name, status));
    } else {
      ARMQ_TRY(job_.source.named(follow(sound.run())));
    }
    if (!job_.options.keep_state) return {};
    return job_.source.named(sound.finish(ours_, of_evaluation_, theirs_.has_value()));
  }

  Status pursue_theirs(const std::vector<Tensor>& inputs, SoundRun& sound,
                       const std::function<Status(Pursuit&)>& follow) {
    ARMQ_LET(converted, inputs_for(theirs_->tracer.graph(), inputs, graph_));
    ARMQ_LET(trace, theirs_->tracer.run(converted, theirs_->of_run));
    trace.keeps_axes = std::ranges::equal(converted, inputs, {}, &Tensor::shape, &Tensor::shape);
    ARMQ_LET(pins, pin_outputs(course_, trace));
    Pursuit theirs(course_, inputs, std::move(theirs_->of_walk), sound.baseline(), std::move(trace),
                   std::move(pins), theirs_->pairings);
    ARMQ_TRY(follow(theirs));
    ARMQ_LET(state, theirs.walk().finish());
    theirs_->of_walk = std::move(state);
    return {};
  }

  Result<LayerFindings> compare_with_dump() {
    ARMQ_LET(inputs, inputs_of(0));
    DumpDiff diff(course_, ours_, inputs, job_.options.tolerance);
    ARMQ_TRY(job_.source.named(diff.prepare(*other_)));
    ARMQ_LET(found, about(other_->name, diff.compare_with(*other_)));
    const auto is_nan = [&](const OutputFinding& output) {
      return found.layers[output.layer].own.is_all_nan();
    };
    if (!found.first_parting && !found.outputs.empty() &&
        std::ranges::all_of(found.outputs, is_nan))
      return only_nans(0);
    return std::move(found);
  }

  /// On the samples with the largest error, each from the initial state.
  Status rank(LayerFindings& found, bool is_ours_float) {
    const Side& floats = is_ours_float ? ours_ : *theirs_;
    const std::string& name = is_ours_float ? job_.source.name : other_->name;
    EffectMeter meter(floats.tracer.graph(), floats.pairings, found.layers, is_ours_float);
    if (meter.is_empty()) return {};
    ARMQ_TRY(about(name, meter.prepare(job_.make_plan)));
    std::vector<Noise> chosen = noisiest_;
    std::ranges::sort(chosen, {}, &Noise::run);  // An archive is read forwards.
    for (const Noise& noise : chosen) {
      reset();
      ARMQ_LET(inputs, inputs_of(noise.run));
      ARMQ_LET(converted, inputs_for(floats.tracer.graph(), inputs, graph_));
      ARMQ_TRY(about(name, meter.start(std::move(converted))));
      ARMQ_TRY(pursue(inputs, [&](Pursuit& side) {
        return side.for_each_match([&](std::size_t number, const LayerMatch& match) {
          return meter.add(number, course_.layers[number], match);
        });
      }));
    }
    found.effects = meter.ranking();
    return {};
  }

  const DiffJob& job_;
  const OtherSide* other_;
  Graph graph_;
  NodeRunner runner_;
  Course course_;
  Side ours_;
  std::optional<Side> theirs_;
  State of_evaluation_;
  std::vector<Noise> noisiest_;  ///< The worst first.
};

/// Errors start with the name of the side that they are about.
inline Result<DiffReport> diff_layers(const DiffJob& job) {
  const std::string name = job.source.name.empty() ? "the model" : job.source.name;
  if (!(job.options.tolerance.value_or(0) >= 0))
    return Error(Errc::invalid, "the tolerance must be 0 or more");
  ARMQ_TRY(job.source.named(job.samples.check_fit(job.source.graph)));
  const OtherSide* other = job.options.against;
  if (job.source.format == Format::tosa && other == nullptr)
    return Error(Errc::invalid, name, ": a TOSA file has no float evaluation; compare it ",
                 "against the model that it came from, or against a dump");
  if (other != nullptr && !other->lowered && job.samples.count() != 1)
    return Error(Errc::invalid, other->name, ": a dump is of one run, but the inputs hold ",
                 job.samples.sample_count(), " samples");
  LayerDiff diff(job);
  ARMQ_TRY(diff.prepare());
  ARMQ_LET(found, diff.compare());
  if (other != nullptr && std::ranges::none_of(found.layers, &LayerFinding::is_seen))
    return Error(Errc::invalid, other->name, ": none of its tensors is like a layer of ", name,
                 "; are they from the same network and input?");

  DiffReport report;
  report.sample =
      found.first_parting ? found.layers[*found.first_parting].sample : diff.worst_sample();
  static_cast<LayerFindings&>(report) = std::move(found);
  report.expected = other ? name : "its float evaluation";
  report.actual = other ? other->name : name;
  report.names_tensors = other != nullptr;
  report.samples = job.samples.sample_count();
  return report;
}

}  // namespace armq::detail::analysis
