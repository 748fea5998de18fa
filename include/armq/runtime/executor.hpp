#pragma once

#include "armq/core/inline_vector.hpp"

namespace armq {

/// Runs the parts of a step at the same time. Derive from it to use threads of your own.
class Executor {
 public:
  /// A function of the part's number. It owns nothing.
  struct Task {
    void (*function)(const void* context, Index part);
    const void* context;

    void operator()(Index part) const { function(context, part); }
  };

  Executor() = default;
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  virtual ~Executor() = default;

  /// Calls `task` once for each number below `parts`, in any order and on any threads, and returns
  /// when all calls have. There are at least two parts, and at most `PlanOptions::threads`.
  virtual void run(Index parts, Task task) = 0;
};

}  // namespace armq
