#pragma once

#include <cstdint>

#include "armq/core/inline_vector.hpp"

namespace armq {

class Backend;

namespace detail {
inline constexpr Index max_threads = 1024;
}

struct PlanOptions {
  /// The most parts into which a step is split for an `Executor`. Each has its own scratch memory.
  Index threads = 1;
  /// Without it every node is a step, and its result can be seen. Integer results are the same.
  bool optimize = true;
  /// Without it a run may overwrite its inputs, which makes the arena smaller.
  bool keep_inputs = false;

  /// A limit that grows with the model's inputs and weights.
  static constexpr std::int64_t automatic = -1;

  /// Limits for models from strangers. docs/limits.md explains them.
  std::int64_t max_arena_bytes = automatic;
  std::int64_t max_loop_trips = 10'000'000;  ///< In one run, over all loops.
  /// For the loops of one run; all else may do 16 times as much. A unit of work is an estimate,
  /// the same on every machine, of what a desktop core does in a nanosecond.
  std::int64_t max_work = automatic;

  /// With it the inputs and outputs are not in the arena: each run is given the caller's own.
  bool external_ends = false;
  /// Runs the parts of a graph from `partition`. It has to outlive the plan.
  Backend* backend = nullptr;
  /// Firmware has no `Backend` to ask, and gives each part this much of its arena.
  Index part_scratch_bytes = 0;
  /// Firmware runs chains of layers a few rows at a time, where that makes its arena smaller.
  bool save_memory = false;
  /// So it does with this, and it asks the caller for each row of the first input in turn.
  bool input_rows = false;
  Index overhead_percent = 10;  ///< The most that those two may add to a run's instructions.

  constexpr bool operator==(const PlanOptions&) const = default;
};

}  // namespace armq
