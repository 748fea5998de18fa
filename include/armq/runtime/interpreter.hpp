#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>

#include "armq/core/lean/vector.hpp"
#include "armq/runtime/execute.hpp"
#include "armq/runtime/external_ends.hpp"
#include "armq/runtime/guard.hpp"
#include "armq/runtime/plan.hpp"
#include "armq/runtime/setup.hpp"

namespace armq::detail::runtime {

/// Goes through the steps of a program, and says in the graph's own names what they are.
template <class Lazy = void>
class Interpreter final : public Plan::Engine {
 public:
  /// `graph` is as the planner left it, and loses its constants. No limit is `automatic`.
  Interpreter(Graph& graph, Program program, const KernelTable& kernels, const PlanOptions& options)
      : program_(std::move(program)),
        kernels_(&kernels),
        options_(options),
        constants_(Setup<Lazy>(program_, kernels, graph).make_constants()) {
    isa = kernels.isa;
    arena_bytes = program_.arena_bytes;
    constant_bytes = program_.constant_bytes;
    max_arena_bytes = options.max_arena_bytes;
    max_work = options.max_work;
    external_ends = options.external_ends;
    describe(graph);
  }

  void reset(std::byte* arena) const override {
    const RunRequest run{.arena = {arena, static_cast<std::size_t>(arena_bytes)}};
    for (const ProgramStep& step : program_.reset) machine(run).compute(step);
  }

  Status run(const RunRequest& run) const override {
    if (external_ends) ARMQ_TRY(check_ends<Lazy>(*this, run));
    const Machine<Lazy> here = machine(run);
    LoopBudget budget{options_.max_loop_trips, options_.max_work};
    bool is_odd_trip = false;
    for (std::size_t next = 0; next < program_.steps.size();) {
      const std::size_t at = next++;
      const ProgramStep& step = program_.steps[at];
      if (step.kind == job_kind<Callout>) {
        if (const Status status = here.call_out(step, options_.backend); !status)
          return at_step(at, status.error().at(steps[at].kernel));
      } else if (step.kind == job_kind<Guard>) {
        if (const Status status = check_guard(program_.job<Guard>(step), here.input(step, 0));
            !status)
          return at_step(at, status.error());
      } else if (step.kind != job_kind<Jump>) {
        here.compute(step, is_odd_trip);
      } else if (here.takes(step)) {
        const auto& jump = program_.job<Jump>(step);
        if (jump.trip_work != 0 && !budget.spend(jump.trip_work))
          return at_step(at, overrun(budget));
        next = static_cast<std::size_t>(jump.target);
        is_odd_trip ^= next <= at;
      }
      run.observer(at);
    }
    return {};
  }

 private:
  struct LoopBudget {
    std::int64_t trips, work;

    bool spend(Index trip_work) { return --trips >= 0 && (work -= trip_work) >= 0; }
  };

  Machine<Lazy> machine(const RunRequest& run) const {
    return {program_, *kernels_, constants_.data(), run};
  }

  Error at_step(std::size_t step, const Error& error) const {
    if (steps[step].layer.empty()) return error;
    return error.at(steps[step].layer);
  }

  Error overrun(const LoopBudget& left) const {
    constexpr std::string_view endless = "while_loop: has not ended within the ";
    if (left.trips < 0)
      return Error(Errc::limit, endless, "trip limit of ", options_.max_loop_trips);
    return Error(Errc::limit, endless, "work limit of ", options_.max_work);
  }

  /// The characters of a `Text` stay where they are when it moves.
  std::string_view keep(std::string_view name) {
    names_.push_back(concat(name));
    return names_.back().view();
  }

  void describe(const Graph& graph) {
    IdMap<NameId, std::string_view> kept;
    const auto name = [&](NameId id) {
      if (kept.get(id).empty() && !graph.name(id).empty()) kept[id] = keep(graph.name(id));
      return kept.get(id);
    };
    const auto offset = [&](Index in_arena) {
      return external_ends ? Plan::Port::external : in_arena;
    };
    for (const ValueId input : graph.inputs())
      inputs.push_back(
          {name(graph.name_id(input)), graph.type(input), offset(program_.inputs[inputs.size()])});
    for (const ValueId output : graph.outputs())
      outputs.push_back({keep(graph.output_name(std::ssize(outputs))), graph.type(output),
                         offset(program_.outputs[outputs.size()])});
    steps.reserve(program_.notes.size());
    for (const StepNote& note : program_.notes)
      steps.push_back({name(note.layer),
                       note.kernel,
                       note.macs,
                       note.input_type,
                       program_.steps[steps.size()].parts,
                       note.result,
                       {name(graph.name_id(note.result)), graph.type(note.result), note.offset}});
  }

  Program program_;
  const KernelTable* kernels_;
  PlanOptions options_;
  Arena constants_;
  LeanVector<Text> names_;
};

}  // namespace armq::detail::runtime
