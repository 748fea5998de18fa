#pragma once

// Estimates the instructions of a firmware's run from its plan. It needs no constants.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "armq/firmware/estimate/conv.hpp"
#include "armq/firmware/program_steps.hpp"

namespace armq::detail::firmware {

constexpr void tally_job(Tally& tally, const ChainJob& job, Isa) {
  double elements = times(job.rows, job.columns);
  for (Index axis = 0; axis < job.rank - 2; ++axis) elements *= times(job.tiles[axis]);
  tally.add("chain_element", elements);
  tally.add("chain_link", elements * times(job.instruction_count));
}

constexpr void tally_job(Tally& tally, const PoolJob& job, Isa) {
  const double outputs =
      times(job.batches, job.z.outputs, job.y.outputs, job.x.outputs, job.channels);
  tally.add("pool_output", outputs);
  tally.add("pool_tap", outputs * times(job.z.window.size, job.y.window.size, job.x.window.size));
}

constexpr void tally_job(Tally& tally, const MatmulJob& job, Isa) {
  tally.add("product", times(job.batches, job.rows, job.columns, job.depth));
}

constexpr void tally_job(Tally& tally, const PackedLinearJob& job, Isa) {
  tally.add("packed_product", times(job.rows, job.weights.columns, job.weights.depth()));
}

constexpr void tally_job(Tally& tally, const ReduceJob& job, Isa) {
  tally.add("reduce_element", times(job.outer, job.extent, job.inner));
}

constexpr void tally_job(Tally& tally, const ResizeJob& job, Isa) {
  tally.add("resize_element", times(job.batches, job.y.outputs, job.x.outputs, job.channels));
}

constexpr void tally_job(Tally& tally, const SoftmaxJob& job, Isa) {
  tally.add("softmax_element", times(job.rows, job.length));
}

constexpr void tally_job(Tally& tally, const NormJob& job, Isa) {
  tally.add("norm_element", times(job.samples, job.rows, job.channels));
}

constexpr void tally_copies(Tally& tally, double runs, Index bytes) {
  tally.add("copy_run", runs);
  tally.add("copy_byte", runs * times(bytes));
}

constexpr void tally_job(Tally& tally, const CopyJob& job, Isa) {
  const Index planes = job.items() / std::max<Index>(job.extents[job.rank - 1], 1);
  tally_copies(tally, times(planes, job.rows.extent, job.columns.extent), job.run);
}

constexpr void tally_job(Tally& tally, const FillJob& job, Isa) {
  tally_copies(tally, times(job.runs), job.run);
}

constexpr void tally_job(Tally& tally, const RingJob& job, Isa) {
  tally_copies(tally, times(2, job.rows), job.new_bytes);
}

template <class Job>
constexpr void tally_job(Tally& tally, const Job& job, Isa) {
  if constexpr (std::is_base_of_v<IndexedRows, Job>)
    tally_copies(tally, times(job.batches, job.indices), job.row_bytes);
}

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
