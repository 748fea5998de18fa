#pragma once

// Estimates the instructions of a firmware's run from its plan. It needs no constants.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "armq/firmware/estimate/conv.hpp"
#include "armq/firmware/estimate/ops.hpp"
#include "armq/firmware/program_steps.hpp"

namespace armq::detail::firmware {

/// The work of each step in a whole run. A loop of unknown length counts as one trip, a branch
/// with both its sides, and a part on an NPU not at all.
inline std::vector<Tally> tally_steps(const Program& program, Isa isa) {
  struct Loop {
    std::size_t first;
    double trips;  ///< With those of the loops around it.
  };
  std::vector<Loop> loops{{0, 1}};
  std::vector<Tally> tallies(program.steps.size());
  for (std::size_t at = tallies.size(); at-- > 0;) {
    const ProgramStep& step = program.steps[at];
    while (at < loops.back().first) loops.pop_back();
    if (step.kind == planner::job_kind<planner::Jump>)
      if (const auto& jump = program.job<planner::Jump>(step); jump.trips != 0)
        loops.push_back(
            {static_cast<std::size_t>(jump.target), loops.back().trips * times(jump.trips)});
    tallies[at].add("step", 1);
    with_job(program, step, [&](const auto& job) { tally_job(tallies[at], job, isa); });
    tallies[at].add("bands", times(program.notes[at].extra_instructions));
    tallies[at].repeat(loops.back().trips);
  }
  return tallies;
}

/// For a program of `plan`.
inline std::int64_t estimate_instructions(const Program& program, Isa isa) {
  std::int64_t sum = 0;
  for (const Tally& tally : tally_steps(program, isa))
    sum = std::min(sum + tally.instructions(isa), Tally::most_instructions);
  return sum;
}

}  // namespace armq::detail::firmware
