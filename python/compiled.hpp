#pragma once

// A model for the Python module, by the command's own steps. Nothing here knows of Python.

#include <algorithm>
#include <cstddef>
#include <optional>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "armq/runtime/thread_pool.hpp"
#include "cli/differences.hpp"
#include "cli/planning.hpp"
#include "cli/targets.hpp"

namespace armq::python {

/// It never changes, so threads may share it.
class Compiled {
 public:
  /// `options.model` is what messages call it. ONNX's external data lies in `folder`.
  static Result<Compiled> make(std::span<const std::byte> file, const std::string& folder,
                               const cli::Options& options) {
    Result<cli::Model> source = cli::read_model(file, options.batch, folder);
    if (!source) return source.error().at(options.model);
    return make(std::move(*source), options);
  }

  static Result<Compiled> make(cli::Model source, const cli::Options& options) {
    Quiet quiet(options);
    cli::Session& session = quiet.session;
    ARMQ_LET(isa, cli::find_machine_isa(options.isa));
    cli::Model lowered = source;
    ARMQ_TRY(session.lower(lowered));
    ARMQ_LET(plan, session.named(cli::plan_model(lowered.graph, isa, options.plan)));
    return Compiled(options, std::move(source), std::move(lowered.graph), std::move(plan));
  }

  Format format() const { return source_.format; }
  const Graph& lowered() const { return lowered_; }
  const Plan& plan() const { return plan_; }
  cli::Rival as_rival() const { return {options_.model, lowered_}; }

  /// Calls `observe(step, arena)` after each step.
  template <class Observer>
  Result<std::vector<Tensor>> run(std::vector<cli::Array> inputs, bool keep_state,
                                  const Observer& observe) const {
    ARMQ_LET(samples, named(cli::Samples::fit(std::move(inputs), source_.graph)));
    std::vector<Tensor> results;
    for (const Plan::Port& port : plan_.outputs()) {
      ARMQ_LET(shape, named(samples.stacked(port.type.shape)));
      results.emplace_back(port.type.dtype, shape);
    }
    Arena arena = plan_.arena();
    // Threads do not survive a fork, so none outlives the call.
    ThreadPool pool(options_.plan.threads);
    const auto after = [&](std::size_t step) { observe(plan_.steps()[step], arena); };
    for (Index sample = 0; sample < samples.count(); ++sample) {
      if (sample != 0 && !keep_state) ARMQ_TRY(plan_.reset(arena));
      for (std::size_t i = 0; i < plan_.inputs().size(); ++i)
        std::ranges::copy(samples.bytes(i, sample), plan_.inputs()[i].bytes(arena).begin());
      ARMQ_TRY(named(plan_.run(arena, &pool, after)));
      for (std::size_t i = 0; i < results.size(); ++i) {
        const std::span<const std::byte> bytes = plan_.outputs()[i].bytes(arena);
        std::ranges::copy(bytes, results[i].bytes().begin() + sample * std::ssize(bytes));
      }
    }
    return results;
  }

  Result<cli::Verdict> check(std::string_view target) const {
    Quiet quiet(options_);
    return cli::verdict_of(quiet.session, source_, target);
  }

  Result<cli::Report> diff(std::vector<cli::Array> inputs, const cli::Rival* rival,
                           std::optional<double> tolerance) const {
    ARMQ_LET(samples, named(cli::Samples::fit(std::move(inputs), source_.graph)));
    PlanOptions serial = options_.plan;
    serial.threads = 1;
    return cli::diff_layers(
        {options_.model, source_, lowered_, samples, rival, plan_.isa(), serial, tolerance});
  }

  template <class Outcome>
  Outcome named(Outcome outcome) const {
    if (outcome) return outcome;
    return outcome.error().at(options_.model);
  }

 private:
  struct Quiet {
    explicit Quiet(const cli::Options& options) : session(options, console) {}

    std::ostringstream unread;
    cli::Console console{unread, unread};
    cli::Session session;
  };

  Compiled(cli::Options options, cli::Model source, Graph lowered, Plan plan)
      : options_(std::move(options)),
        source_(std::move(source)),
        lowered_(std::move(lowered)),
        plan_(std::move(plan)) {}

  cli::Options options_;
  cli::Model source_;
  Graph lowered_;
  Plan plan_;
};

}  // namespace armq::python
