#pragma once

#include <vector>

#include "armq/runtime/plan.hpp"

namespace armq::cli {

/// In microseconds.
struct RunTimes {
  double median = 0;
  double least = 0;
  Index runs = 0;
};

/// The plan keeps its inputs, which are in the arena. There is at least one timed run.
Result<RunTimes> time_runs(const Plan& plan, Arena& arena, Executor& executor, double seconds);

struct StepTime {
  double median = 0;  ///< In microseconds, for all of the step's turns in one run.
  Index turns = 0;    ///< In a loop or a branch, it need not be 1.
};

Result<std::vector<StepTime>> time_steps(const Plan& plan, Arena& arena, Executor& executor,
                                         double seconds);

/// The multiply-adds in a microsecond of one core that does nothing else. Zero if unknown.
double peak_rate(Isa isa, DType input_type);

}  // namespace armq::cli
