#pragma once

// What a Python `Model` holds. Nothing here knows of Python.

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "armq/runtime/stream.hpp"
#include "armq/runtime/thread_pool.hpp"
#include "cli/differences.hpp"
#include "cli/lowering.hpp"
#include "cli/planning.hpp"

namespace armq::python {

struct Settings {
  std::string isa{};  ///< Empty: the best one here.
  Lowering lowering{};
  PlanOptions plan{};
  bool in_pieces = false;  ///< As in `SampleOptions`.
};

/// It never changes, so threads may share it.
class Compiled {
 public:
  static Result<Compiled> make(Model source, const Settings& settings) {
    ARMQ_LET(isa, cli::find_machine_isa(settings.isa));
    Model lowered = source;
    ARMQ_TRY(cli::lower_model(lowered, settings.lowering));
    ARMQ_LET(plan, source.named(cli::plan_model(lowered.graph, isa, settings.plan)));
    return Compiled(settings, std::move(source), std::move(lowered), std::move(plan));
  }

  const Model& source() const { return source_; }
  const PlanOptions& planning() const { return settings_.plan; }
  const Model& lowered() const { return lowered_; }
  const Plan& plan() const { return plan_; }

  Result<Samples> fit(std::vector<NamedTensor> inputs, bool are_codes) const {
    return source_.named(Samples::fit(std::move(inputs), source_.graph, {are_codes}));
  }

  Result<Samples> stream(std::vector<StoredArray> inputs, SampleOptions options) const {
    options.in_pieces = settings_.in_pieces;
    return source_.named(Samples::stream(std::move(inputs), source_.graph, options));
  }

  /// `stream`, if there is one, must be of this plan.
  Result<RunResults> run(const Samples& samples, RunOptions options,
                         Stream* stream = nullptr) const {
    // Threads do not survive a fork, so none outlives the call.
    ThreadPool pool(settings_.plan.threads);
    options.executor = &pool;
    options.threads = threads_for_samples(samples, settings_.plan.threads);
    return source_.named(stream != nullptr ? stream->run(samples, options)
                                           : run_samples(plan_, samples, options));
  }

  Result<Verdict> check(std::string_view target) const {
    return cli::check_model(source_, target, settings_.lowering);
  }

  Result<Verdict> assess(std::string_view target) const {
    return cli::assess_model(source_, target, settings_.lowering);
  }

  Result<Split> split(std::string_view target) const {
    return cli::split_model(source_, target, settings_.lowering);
  }

  Result<DiffReport> diff(const Samples& samples, const OtherSide* against,
                          std::optional<double> tolerance, bool keep_state) const {
    PlanOptions serial = settings_.plan;
    serial.threads = 1;
    return cli::diff_layers(source_, lowered_.graph, samples, plan_.isa(), serial,
                            {against, tolerance, serial.max_arena_bytes, keep_state});
  }

 private:
  Compiled(Settings settings, Model source, Model lowered, Plan plan)
      : settings_(std::move(settings)),
        source_(std::move(source)),
        lowered_(std::move(lowered)),
        plan_(std::move(plan)) {}

  Settings settings_;
  Model source_, lowered_;
  Plan plan_;
};

}  // namespace armq::python
