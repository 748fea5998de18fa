#pragma once

#include <boost/mp11/list.hpp>
#include <cstdint>
#include <string_view>

#include "armq/core/lean/pools.hpp"
#include "armq/core/lean/type_list.hpp"
#include "armq/core/lean/vector.hpp"
#include "armq/graph/attributes.hpp"
#include "armq/graph/ids.hpp"
#include "armq/kernels/compact/fold_job.hpp"
#include "armq/kernels/compact/jobs.hpp"
#include "armq/kernels/conv/plan.hpp"
#include "armq/kernels/ops/attention/plan.hpp"
#include "armq/kernels/ops/chain/job.hpp"
#include "armq/kernels/ops/copy/job.hpp"
#include "armq/kernels/ops/gate/job.hpp"
#include "armq/kernels/ops/gather/job.hpp"
#include "armq/kernels/ops/guard.hpp"
#include "armq/kernels/ops/matmul/plan.hpp"
#include "armq/kernels/ops/norm/job.hpp"
#include "armq/kernels/ops/packed_linear/job.hpp"
#include "armq/kernels/ops/pool/job.hpp"
#include "armq/kernels/ops/reduce/job.hpp"
#include "armq/kernels/ops/resize/job.hpp"
#include "armq/kernels/ops/ring.hpp"
#include "armq/kernels/ops/softmax/job.hpp"
#include "armq/planner/limits.hpp"
#include "armq/planner/packing.hpp"

namespace armq::detail::planner {

/// Goes to step `target`: always, or if it has an input, when that is false.
struct Jump {
  Index target = 0;
  Index trip_work = 0;  ///< Not zero for the jump back in a loop of unknown length.
  Index trips = 0;      ///< Not zero for the jump back in any other loop.
};

/// Calls a backend: the kernel of a custom operator, or else `Backend::run` for a part.
/// The step's scratch memory starts with room for the call's list of tensors.
struct Callout {
  CustomOp::Kernel kernel = nullptr;
  attr::Custom::Parameters parameters{};
  Index part = 0;
  std::size_t first_operand = 0;  ///< In `Program::operands`: the inputs, and then the outputs.
  std::size_t input_count = 0, output_count = 0;
  Index list_bytes = 0;
  Index scratch_bytes = 0;  ///< The callee's own.
};

/// Fails the run if its input has an element out of bounds.
struct Guard : GuardJob {
  attr::Guard::Fault fault{};
};

struct RoutineCall : RoutineJob {
  Routine::Kernel kernel = nullptr;
};

using Product = compact::Finished<MatmulJob, ChainJob>;
using Blend = compact::Finished<ResizeJob, ChainJob>;

/// Runs a chain of firmware's layers, as `firmware::record::Bands` says. Its input is the script.
struct Bands {
  Index pieces = 0, entry_bytes = 0;
  Index input_rows = 0, row_bytes = 0;
};

/// All that a step can do.
using Jobs =
    boost::mp11::mp_list<Jump, Guard, ConvPlan, Packing, MatmulPlan, ChainJob, PoolJob, MatmulJob,
                         ReduceJob, ResizeJob, CopyJob, FillJob, GatherJob, ScatterJob, SoftmaxJob,
                         NormJob, compact::ConvJob, compact::PackJob, RingJob, PackedLinearJob,
                         RoutineCall, AttentionPlan, Callout, Product, Blend, GateJob, Bands,
                         compact::FoldJob>;

template <class Job>
inline constexpr std::uint8_t job_kind = position_in<Jobs, Job>;

/// In the arena or among the plan's constants. While those are made, also in a graph's constant.
/// With `PlanOptions::external_ends`, also in a tensor of the caller's.
struct Address {
  static constexpr std::int32_t no_end = -1;
  static constexpr Index no_ring = -1;

  Index offset = 0;
  bool constant = false;
  ValueId source = ValueId::none;
  std::int32_t end = no_end;  ///< Which of the caller's: the inputs count first, then the outputs.
  Index ring = no_ring;       ///< Where the ring lies whose cursor is added to `offset`.
};

/// A tensor that a `Callout` hands over.
struct CalloutOperand {
  Type type;
  std::size_t first_channel = 0;  ///< In `Program::channels`, for codes by channel.
  Address address{};
};

struct ProgramStep {
  static constexpr Index max_inputs = ChainJob::max_inputs;
  static constexpr std::int32_t no_bands = -1;

  std::uint8_t kind = 0;
  std::uint8_t input_count = 0;
  std::uint32_t job = 0;  ///< Among those of its kind.
  std::uint32_t first_input = 0;
  std::uint32_t parts = 1;  ///< For as many threads.
  Index items = 1;
  Index output = 0;
  std::int32_t output_end = Address::no_end;  ///< As `Address::end`.
  Index scratch = 0;
  Index part_scratch = 0;
  std::int32_t bands = no_bands;  ///< The `Bands` in `Program::pieces` that run in its stead.
};

/// What people want to know of a step.
struct StepNote {
  NameId layer{};
  std::string_view kernel{};
  std::int64_t macs = 0;
  DType input_type = DType::float32;
  ValueId result{};       ///< The value that the step completes, if any,
  Index offset = 0;       ///< and its place in the arena.
  Index live_bytes = 0;   ///< How much of the arena is in use during the step, without state.
  Index bands = 0;        ///< If it is in a chain, how many parts it runs in.
  bool is_stored = true;  ///< Otherwise its chain leaves nothing of the result.
  std::int64_t extra_instructions = 0;  ///< What the bands of a chain add, at its first step.
};

/// A graph as calls of kernels, for one instruction set: plain data, made the same on every host.
struct Program {
  /// Run once, they make the constants: they pack weights and compute what no input affects.
  /// Their outputs are among the constants, and their scratch memory is not in the arena.
  LeanVector<ProgramStep> setup{};
  LeanVector<ProgramStep> reset{};  ///< They give the variables their initial values.
  LeanVector<ProgramStep> steps{};
  LeanVector<StepNote> notes{};      ///< One for each of `steps`.
  LeanVector<ProgramStep> pieces{};  ///< Each `Bands`, followed by the jobs that its script names.

  LeanVector<Address> addresses{};  ///< The inputs of all steps.
  Pools<Jobs> jobs{};
  LeanVector<CalloutOperand> operands{};
  LeanVector<Quantization> channels{};

  LeanVector<Index> inputs{};  ///< The graph's ends, as offsets in the arena.
  LeanVector<Index> outputs{};
  Index arena_bytes = 0;
  Index state_bytes = 0;  ///< The end of the arena, where only the variables lie.
  Index constant_bytes = 0;
  LeanVector<Index> constant_starts{};  ///< Of each buffer among the constants, in order.
  bool channels_moved = false;          ///< Firmware takes its first input with the channels last.
  bool reproducible = false;            ///< Its floats have the same bits on every instruction set.
  Demand demand{};                      ///< Check it before the setup steps run.

  template <class Job>
  constexpr const Job& job(const ProgramStep& step) const {
    return jobs.at<Job>(step.job);
  }
};

}  // namespace armq::detail::planner
