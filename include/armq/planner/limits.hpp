#pragma once

// What a program asks of a machine, and how much of that it may. docs/limits.md explains it.

#include <algorithm>
#include <cstdint>

#include "armq/graph/graph.hpp"
#include "armq/planner/options.hpp"

namespace armq::detail::planner {

/// What a run may do outside its loops, as a multiple of the work limit.
inline constexpr std::int64_t other_work_factor = 16;

/// The values of `max_arena_bytes` and `max_work`.
struct Limits {
  std::int64_t arena_bytes = 0, work = 0;
};

/// What a user has to bring before a model runs. A small file cannot fake it, so the default limits
/// grow with it.
struct Stake {
  std::int64_t weight_bytes = 0;  ///< Beyond those that any file may unfold to.
  std::int64_t input_elements = 0;

  static constexpr Stake of(const Graph& graph) {
    constexpr std::int64_t most = std::int64_t{1} << 40;
    Stake stake{std::max<std::int64_t>(graph.constant_bytes() - limits::free_growth_bytes, 0)};
    for (const ValueId input : graph.inputs())
      stake.input_elements =
          std::min<std::int64_t>(stake.input_elements + element_count(graph.shape(input)), most);
    return stake;
  }

  /// A plan's constants are made before any input is there.
  constexpr Stake without_inputs() const { return {weight_bytes}; }

  /// The default for the arena grows no further than `memory`.
  constexpr Limits allows(const PlanOptions& options, std::int64_t memory = INT64_MAX) const {
    const std::int64_t earned = std::min(2048 * input_elements + 4 * weight_bytes, memory);
    Limits found{std::max(limits::least_arena_bytes, earned),
                 limits::least_work + 2048 * input_elements + 16 * weight_bytes};
    if (options.max_arena_bytes >= 0) found.arena_bytes = options.max_arena_bytes;
    if (options.max_work >= 0) found.work = options.max_work;
    return found;
  }
};

/// It is known only once all is planned, so that a refusal can name limits that work.
struct Demand {
  Stake stake{};
  std::int64_t arena_bytes = 0;
  std::int64_t plan_bytes = 0;    ///< Of the steps and derived constants, as far as they count.
  std::int64_t result_bytes = 0;  ///< Likewise of what a caller may hold beside the arena.
  std::int64_t work = 0;
  std::int64_t setup_work = 0;  ///< The part of `work` that makes the constants.
  NameId fullest{}, busiest{};  ///< The layers that take the most memory and the most work.

  constexpr Status check(const Graph& graph, const PlanOptions& options,
                         std::int64_t memory = INT64_MAX) const {
    const Limits setup = stake.without_inputs().allows(options, memory);
    Limits limit = stake.allows(options, memory);
    if (plan_bytes > setup.arena_bytes) limit.arena_bytes = setup.arena_bytes;
    if (units(setup_work) > setup.work) limit.work = setup.work;
    const bool is_large = arena_bytes + plan_bytes > limit.arena_bytes;
    const bool is_long = units(work) > limit.work;
    if (!is_large && !is_long) return {};

    Text fault;
    if (is_large)
      fault << "a run would take " << arena_bytes + plan_bytes + result_bytes
            << " bytes, but the arena limit is " << limit.arena_bytes;
    if (is_long)
      fault << (is_large ? ", and it" : "a run") << " would need a work limit of " << units(work)
            << ", but the work limit is " << limit.work;
    const Error error(Errc::limit, fault);
    const std::string_view layer = graph.name(is_large ? fullest : busiest);
    return layer.empty() ? error : error.at(layer);
  }

  /// For those who make the constants, but no run.
  constexpr Status check_setup(const Graph& graph, const PlanOptions& options) const {
    const Limits limit = stake.without_inputs().allows(options);
    if (plan_bytes <= limit.arena_bytes && units(setup_work) <= limit.work) return {};
    return check(graph, options);
  }

 private:
  static constexpr std::int64_t units(std::int64_t all) {
    return (all + other_work_factor - 1) / other_work_factor;
  }
};

}  // namespace armq::detail::planner
