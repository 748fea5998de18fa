#pragma once

// Runs the float graph on samples, and shows chosen tensors as they are made, in loops too.

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <functional>
#include <numbers>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "armq/quantizer/apply.hpp"
#include "armq/runtime/run_samples.hpp"

namespace armq::detail::quantizer {

/// Some of the samples. Variables last from each to the next, as in a stream.
using Runs = std::vector<Index>;

/// Numbers below `count` that spread evenly as `draw` rises, and follow no period that data may
/// have.
inline Index scattered(std::size_t draw, Index count) {
  const double share = std::fmod(static_cast<double>(draw) * (std::numbers::phi - 1), 1);
  return static_cast<Index>(share * static_cast<double>(count));
}

/// `most` of `runs`, evenly spread, or the first ones of a stream.
inline Runs thinned(const Runs& runs, std::size_t most, bool is_stream) {
  if (runs.size() <= most) return runs;
  Runs kept;
  for (std::size_t i = 0; i < most; ++i)
    kept.push_back(runs[is_stream ? i : i * runs.size() / most]);
  return kept;
}

/// The samples, and the caller's means to run graphs on them.
struct Bench {
  const Samples& samples;
  /// Lowers and plans a graph.
  std::function<Result<Plan>(Graph)> compile;
  Executor* executor = nullptr;
  std::function<void(std::string_view stage, Index done, Index total)> progress{};

  void report(std::string_view stage, std::size_t done, std::size_t total) const {
    if (progress) progress(stage, static_cast<Index>(done), static_cast<Index>(total));
  }

  /// Calls `after_step(step, arena)` within each run, and `after_run(position, arena)` after it.
  template <class AfterStep, class AfterRun>
  Status run(const Plan& plan, const Runs& runs, const AfterStep& after_step,
             const AfterRun& after_run) const {
    Arena arena = plan.arena();
    for (std::size_t at = 0; at < runs.size(); ++at) {
      for (std::size_t i = 0; i < plan.inputs().size(); ++i)
        ARMQ_TRY(samples.read(i, runs[at], plan.inputs()[i].bytes(arena)));
      const Status status =
          plan.run(arena, executor, [&](std::size_t step) { after_step(step, arena); });
      if (!status) return status.error().at("sample ", runs[at]);
      ARMQ_TRY(after_run(at, arena));
    }
    return {};
  }
};

/// A copy that no pass sees through, so that a plan has a step with just this tensor.
inline constexpr CustomOp probe_op{
    .name = "probe",
    .result_type = [](const OpSignature& use) -> Result<Type> { return use.inputs[0]; },
    .kernel = [](const KernelCall& call) -> Status {
      const std::span<const std::byte> bytes = call.inputs[0].bytes();
      std::copy(bytes.begin(), bytes.end(), call.outputs[0].bytes().begin());
      return {};
    }};

/// An operand of a node, and the number under which it is shown.
struct Probe {
  NodeId user;
  Index position;
  std::size_t number;
};

/// Where all the values of each site pass, under its position.
inline std::vector<Probe> probes_of_sites(const Graph& graph, const Sites& sites) {
  std::vector<Probe> probes;
  for (std::size_t site = 0; site < sites.tensors.size(); ++site) {
    const auto is_own = [&](ValueId value) { return sites.behind(graph, value) == site; };
    for (const NodeId mark : sites.tensors[site].marks) {
      const ValueId real = graph.input(mark);
      const NodeId source = graph.producer(real);
      // What crosses a border is seen before it. A scatter's whole result would be seen on each
      // trip.
      const bool has_crossed =
          source == NodeId::none ? graph.block(mark) != BlockId::main : graph.has_blocks(source);
      if (graph.op(source) == Op::scatter && is_own(graph.input(source)))
        probes.push_back({source, 2, site});
      else if (graph.is_constant(real) || (!has_crossed && !is_own(real)))
        probes.push_back({mark, 0, site});
    }
  }
  return probes;
}

/// An annotated graph in float, with probes.
class ProbedPlan {
 public:
  /// It may change the tensor.
  using Watcher = std::function<void(std::size_t number, std::span<float> tensor)>;

  static Result<ProbedPlan> make(Graph graph, const Sites& sites, const std::vector<Probe>& probes,
                                 const Bench& bench) {
    for (const auto& [user, position, number] : probes) {
      Builder b(graph, user);
      b.layer(words(number));
      graph.set_input(
          user, position,
          b.custom(probe_op, {graph.input(user, position)}, {static_cast<double>(number)}));
    }
    remove_marks(graph, sites);
    ARMQ_LET(plan, bench.compile(std::move(graph)));
    return ProbedPlan(std::move(plan));
  }

  const Plan& plan() const { return plan_; }

  template <class AfterRun>
  Status run(const Bench& bench, const Runs& runs, const Watcher& watch,
             const AfterRun& after_run) const {
    const auto after_step = [&](std::size_t step, std::span<std::byte> arena) {
      if (numbers_[step] == nowhere) return;
      const View<float> tensor = plan_.steps()[step].result.view<float>(arena);
      watch(numbers_[step], {tensor.data, static_cast<std::size_t>(tensor.size())});
    };
    return bench.run(plan_, runs, after_step, after_run);
  }

 private:
  explicit ProbedPlan(Plan plan) : plan_(std::move(plan)) {
    for (const Plan::Step& step : plan_.steps()) {
      std::size_t& number = numbers_.emplace_back(nowhere);
      if (step.kernel == probe_op.name)
        std::from_chars(step.layer.data(), step.layer.data() + step.layer.size(), number);
    }
  }

  Plan plan_;
  std::vector<std::size_t> numbers_;  ///< For each step.
};

}  // namespace armq::detail::quantizer
