#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "armq/graph/graph.hpp"
#include "armq/kernels/ops/attention/run.hpp"
#include "armq/kernels/table/table.hpp"
#include "armq/planner/backend.hpp"
#include "armq/planner/program.hpp"
#include "armq/runtime/executor.hpp"
#include "armq/runtime/run.hpp"

namespace armq::detail::runtime {

using namespace planner;

/// A step, with the addresses of its tensors in one run.
template <class Lazy = void>
struct BoundStep {
  const Program& program;
  const KernelTable& kernels;
  const ProgramStep& step;
  std::byte* output;
  std::byte* scratch;
  const std::byte* inputs[ProgramStep::max_inputs] = {};
  bool is_odd_trip = false;  ///< Of a loop.

  void run(Executor* executor = nullptr) const {
    if (step.parts == 1 || executor == nullptr) return run_items(0, step.items, scratch);
    const auto run_part = [](const void* context, Index part) {
      const auto& self = *static_cast<const BoundStep*>(context);
      const ProgramStep& whole = self.step;
      self.run_items(whole.items * part / whole.parts, whole.items * (part + 1) / whole.parts,
                     self.scratch + part * whole.part_scratch);
    };
    executor->run(step.parts, {run_part, this});
  }

 private:
  /// A loop's weights may not fit the cache. Every other trip then starts with the panels that the
  /// last one ended with, which are still there.
  void convolve(const ConvPlan& plan, Index first, Index last, std::byte* room) const {
    const ConvBuffers buffers{inputs[0], inputs[1], inputs[2], output, room};
    const bool stages_little = plan.direct.one_pixel || plan.direct.in_place;
    if (!is_odd_trip || !stages_little || plan.packed_bytes < (256 << 10))
      return kernels.conv.run(plan, buffers, first, last);
    for (; last > first; --last) kernels.conv.run(plan, buffers, last - 1, last);
  }

  void run_items(Index first, Index last, std::byte* room) const {
    const auto call = [&]<class Job>(Kernel<Job> kernel) {
      kernel(program.job<Job>(step), inputs, output, first, last);
    };
    switch (step.kind) {
      case job_kind<ConvPlan>: return convolve(program.job<ConvPlan>(step), first, last, room);
      case job_kind<MatmulPlan>:
        return kernels.matmul(program.job<MatmulPlan>(step),
                              {inputs[2], {inputs[0], inputs[1]}, output, room}, first, last);
      case job_kind<AttentionPlan>:
        return AttentionRun{program.job<AttentionPlan>(step), kernels, inputs, output, room}(first,
                                                                                             last);
      case job_kind<Packing>: return pack(program.job<Packing>(step), inputs, room, output);
      case job_kind<RingJob>: return program.job<RingJob>(step).push(inputs[0], output);
      case job_kind<RoutineCall>: {
        const auto& job = program.job<RoutineCall>(step);
        return job.kernel(job.arguments, inputs, output, room, first, last);
      }
      case job_kind<ChainJob>: return call(kernels.ops.chain);
      case job_kind<PoolJob>: return call(kernels.ops.pool);
      case job_kind<ReduceJob>: return call(kernels.ops.reduce);
      case job_kind<NormJob>: return call(kernels.ops.norm);
      case job_kind<ResizeJob>: return call(kernels.ops.resize);
      case job_kind<SoftmaxJob>: return call(kernels.ops.softmax);
      case job_kind<CopyJob>: return call(kernels.ops.copy);
      case job_kind<FillJob>: return call(kernels.ops.fill);
      case job_kind<PackedLinearJob>: return call(kernels.ops.packed_linear);
      case job_kind<GateJob>: return call(kernels.ops.gate);
      case job_kind<GatherJob>: return call(kernels.ops.gather);
      default: ARMQ_ASSERT(step.kind == job_kind<ScatterJob>); return call(kernels.ops.scatter);
    }
  }
};

/// The memory and the kernels of a run.
template <class Lazy = void>
struct Machine {
  const Program& program;
  const KernelTable& kernels;
  const std::byte* constants;
  const RunRequest& run;

  const std::byte* readable(const Address& at) const {
    if (at.constant) return constants + at.offset;
    if (at.ring != Address::no_ring)
      return writable(at.offset + RingJob::cursor(writable(at.ring)));
    if (at.end == Address::no_end || at.end >= std::ssize(run.inputs))
      return writable(at.offset, at.end);
    return run.inputs[static_cast<std::size_t>(at.end)].data + at.offset;
  }

  std::byte* writable(Index offset, std::int32_t end = Address::no_end) const {
    if (end == Address::no_end) return run.arena.data() + offset;
    return run.outputs[static_cast<std::size_t>(end) - run.inputs.size()].data + offset;
  }

  const std::byte* input(const ProgramStep& step, std::size_t position) const {
    return readable(program.addresses[step.first_input + position]);
  }

  void compute(const ProgramStep& step, bool is_odd_trip = false) const {
    BoundStep<Lazy> bound{program, kernels, step, writable(step.output, step.output_end),
                          writable(step.scratch)};
    for (std::size_t i = 0; i < step.input_count; ++i) bound.inputs[i] = input(step, i);
    bound.is_odd_trip = is_odd_trip;
    bound.run(run.executor);
  }

  Status call_out(const ProgramStep& step, Backend* backend) const {
    static_assert(sizeof(InputTensor) == sizeof(OutputTensor));
    const auto& job = program.job<Callout>(step);
    const CalloutOperand* operand = program.operands.data() + job.first_operand;
    auto* const inputs = reinterpret_cast<InputTensor*>(writable(step.scratch));
    auto* const outputs = reinterpret_cast<OutputTensor*>(inputs + job.input_count);
    for (std::size_t i = 0; i < job.input_count; ++i, ++operand)
      describe(inputs + i, *operand, readable(operand->address));
    for (std::size_t i = 0; i < job.output_count; ++i, ++operand)
      describe(outputs + i, *operand, writable(operand->address.offset, operand->address.end));

    const KernelCall call{
        {inputs, job.input_count},
        {outputs, job.output_count},
        {job.parameters.begin(), job.parameters.end()},
        {writable(step.scratch + job.list_bytes), static_cast<std::size_t>(job.scratch_bytes)},
        run.executor};
    return job.kernel != nullptr ? job.kernel(call) : backend->run(job.part, call);
  }

  template <class Byte>
  void describe(TensorRef<Byte>* room, const CalloutOperand& operand, Byte* data) const {
    std::construct_at(room, operand.type.dtype, operand.type.shape, data);
    room->quantization = operand.type.quantization;
    room->channels = program.channels.data() + operand.first_channel;
  }

  bool takes(const ProgramStep& jump) const {
    return jump.input_count == 0 || *input(jump, 0) == std::byte{0};
  }
};

}  // namespace armq::detail::runtime
