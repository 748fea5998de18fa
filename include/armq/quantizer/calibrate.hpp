#pragma once

// `quantize_model` without the code of the passes and the planner, which its caller brings.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "armq/firmware/estimate.hpp"
#include "armq/quantizer/mixed.hpp"
#include "armq/quantizer/sample_checks.hpp"
#include "armq/targets/verdict.hpp"

namespace armq::detail::quantizer {

struct Footprint {
  std::int64_t arena_bytes, instructions;

  static Footprint of(const planner::Program& firmware, Isa isa) {
    return {firmware.arena_bytes, firmware::estimate_instructions(firmware, isa)};
  }
};

struct Toolchain {
  Annotator annotate;
  std::function<Status(Model&)> lower;
  std::function<Result<Plan>(Graph lowered, const PlanOptions&)> plan;
  std::function<Result<Footprint>(Graph lowered)> footprint;
  std::function<Result<armq::Verdict>(Model)> check;  ///< Only with a target.
};

class Calibration {
 public:
  Calibration(const Model& model, const Samples& samples, const QuantizeOptions& options,
              Toolchain tools)
      : model_(&model),
        options_(&options),
        tools_(std::move(tools)),
        bench_{samples, [this](Graph graph) { return compiled(std::move(graph), options_->plan); },
               options.executor, options.progress} {}
  Calibration(const Calibration&) = delete;
  Calibration& operator=(const Calibration&) = delete;

  Result<Quantized> run() {
    ARMQ_TRY(check_goals());
    const bool unrolled = options_->target != nullptr && model_->graph.count(Op::recurrent) != 0 &&
                          (options_->target->features & TosaFeature::control_flow) == 0;
    ARMQ_LET(graph, annotated_graph(*model_, unrolled, tools_.annotate));
    if (graph.count(Op::quantize) == 0)
      return Error(Errc::invalid, "has no float tensor to quantize");
    ARMQ_LET(doubts, check_samples(graph, bench_));

    Result<Quantized> made = attempt(graph);
    if (stalls(made) && options_->activations != Activations::int16) {
      widen_blocks(graph);
      doubts.emplace_back("a loop does not end in int8, so the tensors in loops are int16");
      made = attempt(std::move(graph));
    }
    if (stalls(made))
      return Error(Errc::unsupported,
                   "a loop does not end once it is quantized, even in int16: its ",
                   "trips change what it tests by less than a step");
    if (!made) return made;
    made->scheme.unrolled = unrolled;
    made->warnings.insert(made->warnings.end(), doubts.begin(), doubts.end());
    return made;
  }

 private:
  using Judges = std::array<const Judge*, 2>;

  bool stalls(const Result<Quantized>& made) const {
    return !made && most_trips_ != 0 && made.error().code() == Errc::limit &&
           made.error().message().find("while_loop") != std::string_view::npos;
  }

  static void widen_blocks(Graph& graph) {
    const Sites sites(graph);
    const auto is_inner = [&](NodeId mark) { return graph.block(mark) != BlockId::main; };
    for (const Site& site : sites.tensors)
      if (!site.given.quantization && holds_for_any(site.marks, is_inner))
        set_codes(graph, site, {DType::int16, Quantization::of(DType::int16, 0)});
  }

  Result<Quantized> attempt(Graph graph) {
    const auto [calibration, held_out] = divide(graph, bench_.samples.count());
    ARMQ_LET(judge, Judge::make(model_->graph, bench_, held_out));
    ARMQ_LET(second,
             Judge::make(model_->graph, bench_, second_opinion(calibration, held_out.size())));

    Quantized made{
        {},
        {model_->format, {}, model_->name, model_->files, model_->signatures, model_->signature},
        options_->activations,
        options_->firmware,
        std::ssize(calibration),
        std::ssize(held_out)};
    const bool is_wide = options_->activations == Activations::int16;
    Drafter drafter(bench_, calibration, is_wide ? DType::int16 : DType::int8,
                    options_->plan.threads);
    ARMQ_LET(draft, drafter.start(std::move(graph)));
    most_trips_ = std::min(judge.steps() + second.steps() + 1000, options_->plan.max_loop_trips);
    ARMQ_TRY(try_without_each_method(draft, drafter, judge, made.trials));
    draft.moments = nullptr;

    ARMQ_LET(mix, choose_widths(draft, drafter, {&judge, &second}));
    made.scheme = mix.draft.scheme(mix.widths);
    ARMQ_LET(quantized, mix.draft.quantized(mix.widths));
    made.model.graph = std::move(quantized);
    made.shortfall = shortfall_of(mix.steps.back());
    made.steps = std::move(mix.steps);
    for (const Spread& spread : mix.draft.surveyed->spreads) made.histograms.push_back(spread.all);
    ARMQ_TRY(add_warnings(made, judge));
    return made;
  }

  Status check_goals() const {
    const bool has_goal = options_->sqnr || options_->arena_bytes;
    if (has_goal == (options_->activations == Activations::mixed)) return {};
    return Error(Errc::invalid,
                 has_goal ? "only mixed precision takes a goal" : "mixed precision needs a goal");
  }

  Result<Graph> lowered(Graph graph) const {
    Model model{model_->format, std::move(graph)};
    ARMQ_TRY(tools_.lower(model));
    return std::move(model.graph);
  }

  Result<Plan> compiled(Graph graph, const PlanOptions& options) const {
    ARMQ_LET(ready, lowered(std::move(graph)));
    return tools_.plan(std::move(ready), options);
  }

  Result<Plan> plan_of(const Draft& draft, const std::vector<char>& widths = {}) const {
    ARMQ_LET(graph, draft.quantized(widths));
    PlanOptions bounded = options_->plan;
    bounded.max_loop_trips = most_trips_;
    return compiled(std::move(graph), bounded);
  }

  Result<Noise> noise_of(const Draft& draft, const Judge& judge) const {
    ARMQ_LET(plan, plan_of(draft));
    return judge.noise_of(plan);
  }

  /// A few held-out samples may be lucky ones, so a figure must hold on calibration samples too.
  Runs second_opinion(const Runs& calibration, std::size_t held_out) const {
    const double affordable = 4e9 / static_cast<double>(MacCounts(model_->graph).total() + 1);
    const double count = std::min(std::max(affordable, 8.0), 3 * static_cast<double>(held_out));
    return thinned(calibration, static_cast<std::size_t>(count),
                   !model_->graph.variables().empty());
  }

  Result<double> least_sqnr(const Draft& draft, const Judges& judges,
                            const std::vector<char>& widths) const {
    ARMQ_LET(plan, plan_of(draft, widths));
    double least = math::infinity;
    for (const Judge* judge : judges) {
      ARMQ_LET(noise, judge->noise_of(plan));
      least = std::min(least, noise.sqnr());
    }
    return least;
  }

  Status try_without_each_method(Draft& draft, const Drafter& drafter, const Judge& judge,
                                 std::vector<Quantized::Trial>& trials) const {
    constexpr std::pair<std::string_view, bool Methods::*> methods[] = {
        {"equalized channels", &Methods::equalizes},
        {"ranges by error", &Methods::ranges_by_error},
        {"weights rounded by result", &Methods::rounds_by_result},
        {"corrected biases", &Methods::corrects_biases}};
    ARMQ_LET(noise, noise_of(draft, judge));
    for (const auto& [name, method] : methods) {
      if (!(draft.methods.*method)) continue;
      ARMQ_LET(other, drafter.without(draft, method));
      ARMQ_LET(others, noise_of(other, judge));
      const bool helps = !others.is_clearly_below(noise, method_margin(method));
      trials.push_back({name, noise.sqnr(), others.sqnr(), helps});
      if (helps) continue;
      draft = std::move(other);
      noise = std::move(others);
    }
    return {};
  }

  /// In dB. Held-out samples are more like the others than later data will be, so they show what
  /// room beyond the extremes costs, and little of what it saves.
  static double method_margin(bool Methods::*method) {
    return method == &Methods::ranges_by_error ? 1 : 0;
  }

  Result<Quantized::Step> step_of(const Draft& draft, const std::vector<char>& widths,
                                  const Products& products) const {
    std::vector<char> is_wide;
    for (const Scheme::Codes& codes : draft.codes(widths))
      is_wide.push_back(codes.dtype == DType::int16 ? 1 : 0);
    Quantized::Step step{{}, 0, products.wide(is_wide) / std::max(products.total(), 1.0)};
    ARMQ_LET(graph, draft.quantized(widths));
    ARMQ_LET(ready, lowered(std::move(graph)));
    const Result<Footprint> footprint = tools_.footprint(std::move(ready));
    if (!footprint && options_->arena_bytes) return footprint.error();
    if (footprint) step.arena_bytes = footprint->arena_bytes;
    if (footprint) step.instructions = footprint->instructions;
    return step;
  }

  Result<std::size_t> refusals_of(const Draft& draft, const std::vector<char>& widths) const {
    if (options_->target == nullptr) return std::size_t{0};
    ARMQ_LET(graph, draft.quantized(widths));
    ARMQ_LET(verdict, tools_.check({model_->format, std::move(graph)}));
    return verdict.refusals.size();
  }

  bool fits(const Quantized::Step& step) const {
    return !options_->arena_bytes || step.arena_bytes <= options_->arena_bytes;
  }

  Result<Mix> choose_widths(const Draft& draft, const Drafter& drafter,
                            const Judges& judges) const {
    const Products products(draft.surveyed->graph, draft.surveyed->sites);
    const std::vector<char> none(draft.surveyed->sites.tensors.size());
    ARMQ_LET(first, step_of(draft, none, products));
    ARMQ_LET(narrow_sqnr, least_sqnr(draft, judges, none));
    first.sqnr = narrow_sqnr;
    Mix narrow{draft, none, {first}};
    if (options_->activations != Activations::mixed || !fits(first)) return narrow;

    ARMQ_LET(refusals, refusals_of(draft, none));
    const auto gauge =
        [&](const Draft& tried,
            const std::vector<char>& widths) -> Result<std::optional<Quantized::Step>> {
      ARMQ_LET(step, step_of(tried, widths, products));
      ARMQ_LET(refused, refusals_of(tried, widths));
      if (!fits(step) || refused > refusals) return std::optional<Quantized::Step>();
      ARMQ_LET(sqnr, least_sqnr(tried, judges, widths));
      step.sqnr = sqnr;
      return std::optional(std::move(step));
    };
    return Mixer(bench_, drafter, products, gauge, options_->sqnr).run(narrow);
  }

  std::string shortfall_of(const Quantized::Step& last) const {
    if (!fits(last))
      return words("the arena takes ", grouped(*last.arena_bytes), " bytes in int8 already");
    if (options_->sqnr > last.sqnr)
      return words("the outputs reach ", fixed(std::floor(10 * last.sqnr) / 10, 1), " dB at best");
    return {};
  }

  Status add_warnings(Quantized& made, const Judge& judge) const {
    ARMQ_LET(ready, lowered(made.model.graph));
    for (const Text& warning : ready.warnings()) made.warnings.emplace_back(warning.view());
    ARMQ_LET(plan, tools_.plan(std::move(ready), options_->plan));
    ARMQ_LET(noise, judge.noise_of(plan));
    constexpr double poor = 15;
    for (std::size_t output = 0; output < noise.shares.size(); ++output)
      if (const double sqnr = Noise::sqnr_of(noise.shares[output]); sqnr < poor)
        made.warnings.push_back(words("the output '", judge.output_name(output),
                                      "' has an SQNR of only ", fixed(sqnr, 1),
                                      " dB; mixed precision shows which tensors cause that"));
    if (options_->target == nullptr) return {};
    ARMQ_LET(verdict, tools_.check({model_->format, made.model.graph}));
    for (const Finding& finding : verdict.findings) made.warnings.push_back(finding.line());
    return {};
  }

  const Model* model_;
  const QuantizeOptions* options_;
  Toolchain tools_;
  Bench bench_;
  std::int64_t most_trips_ = 0;  ///< For the quantized graph, once the float one has run.
};

}  // namespace armq::detail::quantizer
