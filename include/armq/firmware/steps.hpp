#pragma once

// Runs one step of a stored model. Its job is a constant, so only the code that it needs is left.

#include <cstddef>
#include <type_traits>

#include "armq/core/fast_math.hpp"
#include "armq/firmware/jobs.hpp"
#include "armq/kernels/compact/chain.hpp"
#include "armq/kernels/compact/conv.hpp"
#include "armq/kernels/compact/copy.hpp"
#include "armq/kernels/compact/fold.hpp"
#include "armq/kernels/compact/norm.hpp"
#include "armq/kernels/compact/pack.hpp"
#include "armq/kernels/compact/packed_linear.hpp"
#include "armq/kernels/compact/pool.hpp"
#include "armq/kernels/compact/product.hpp"
#include "armq/kernels/compact/reduce.hpp"
#include "armq/kernels/compact/resize.hpp"
#include "armq/kernels/compact/softmax.hpp"
#include "armq/kernels/ops/matmul/reference.hpp"
#include "armq/kernels/ops/norm/reference.hpp"
#include "armq/kernels/ops/reduce/reference.hpp"
#include "armq/kernels/ops/routines.hpp"

namespace armq::detail::firmware {

using compact::Storage;
using Inputs = const std::byte* const*;

constexpr bool computes_floats(const auto& job) {
  if constexpr (requires { job.dtype; }) return job.dtype == DType::float32;
  return false;
}

constexpr bool computes_floats(const PackedLinearJob&) { return true; }

constexpr bool computes_floats(const compact::Chain& chain) {
  for (Index i = 0; i < chain.link_count; ++i)
    if (chain.links[i].in == DType::float32 || chain.links[i].out == DType::float32) return true;
  return false;
}

template <class Hooks, compact::ConvForm Form>
[[gnu::noinline, gnu::flatten]] void convolve(const compact::ConvJob& job, Inputs inputs,
                                              std::byte* output, std::byte* scratch) {
  ARMQ_REFUSE_FAST_MATH(Form.input == DType::float32, "a float layer of this model");
  using Chosen = std::conditional_t<Form.reproducible, typename Hooks::Reproducible, Hooks>;
  compact::Convolution<Chosen, Storage<Form.input>, Storage<Form.output>>(Form, job, inputs, output,
                                                                          scratch)
      .run();
}

template <const RoutineJob& Job>
[[gnu::noinline]] void call_routine(Inputs inputs, std::byte* output, std::byte* scratch) {
  run_routine<RoutineAt<Job.number>>(Job.arguments, inputs, output, scratch, 0, Job.items);
}

/// Any job that has no scratch memory, but a branch.
template <class Hooks, const auto& Job>
[[gnu::noinline, gnu::flatten]] void run_job(Inputs inputs, std::byte* output) {
  ARMQ_REFUSE_FAST_MATH(computes_floats(Job), "a float layer of this model");
  using Kind = std::remove_cvref_t<decltype(Job)>;
  using Lanes = typename Hooks::Lanes;
  if constexpr (std::is_same_v<Kind, compact::Chain>) {
    compact::ChainKernel<Lanes, Job>::run(inputs, output);
  } else if constexpr (std::is_same_v<Kind, compact::PackJob>) {
    compact::pack(Job, inputs, output);
  } else if constexpr (std::is_same_v<Kind, PoolJob>) {
    using T = Storage<Job.dtype>;
    static constexpr compact::Sweep sweep = compact::sweep_of(Job);
    compact::pool<Lanes>(Job, sweep, reinterpret_cast<const T*>(inputs[0]),
                         reinterpret_cast<T*>(output));
  } else if constexpr (std::is_same_v<Kind, Product>) {
    compact::ProductKernel<Hooks, Job>::run(inputs, output);
  } else if constexpr (std::is_same_v<Kind, MatmulJob>) {
    if constexpr (Job.dtype == DType::float32)
      compact::multiply_floats<Lanes, Job>(reinterpret_cast<const float*>(inputs[0]),
                                           reinterpret_cast<const float*>(inputs[1]),
                                           reinterpret_cast<float*>(output));
    else
      reference::matmul(Job, inputs, output, 0, Job.items());
  } else if constexpr (std::is_same_v<Kind, PackedLinearJob>) {
    compact::PackedLinearKernel<Lanes, Job>::run(inputs, output);
  } else if constexpr (std::is_same_v<Kind, ReduceJob>) {
    if constexpr (Job.dtype == DType::float32)
      for (Index row = 0; row < Job.outer; ++row)
        for (Index column = 0; column < Job.inner; ++column)
          reference::reduce_element<float>(Job, inputs[0], output, row, column);
    else
      compact::ReduceKernel<Hooks, Job>::run(inputs[0], output);
  } else if constexpr (std::is_same_v<Kind, NormJob>) {
    if constexpr (Job.dtype == DType::float32)
      for (Index set = 0; set < Job.set_count(); ++set)
        reference::norm_reals(Job, inputs, output, set);
    else
      compact::NormKernel<Lanes, Job>::run(inputs, output);
  } else if constexpr (std::is_same_v<Kind, Blend>) {
    compact::BlendKernel<Lanes, Job>::run(inputs[0], output);
  } else if constexpr (std::is_same_v<Kind, ResizeJob>) {
    if constexpr (Job.bilinear)
      reference::resize(Job, inputs, output, 0, Job.items());
    else
      compact::resize_nearest<Hooks, Job>(inputs[0], output);
  } else if constexpr (std::is_same_v<Kind, SoftmaxJob>) {
    if constexpr (Job.dtype == DType::float32)
      for (Index row = 0; row < Job.rows; ++row)
        reference::softmax_of_floats(Job, inputs[0], output, row);
    else
      compact::SoftmaxKernel<Hooks, Job>::run(inputs, output);
  } else if constexpr (std::is_same_v<Kind, CopyJob>) {
    compact::CopyKernel<Hooks, Job>::run(inputs[0], output);
  } else if constexpr (std::is_same_v<Kind, FillJob>) {
    compact::FillKernel<Hooks, Job>::run(output);
  } else if constexpr (std::is_same_v<Kind, compact::FoldJob>) {
    compact::fold_band<Lanes, Storage<Job.dtype>>(Job, inputs[0], output);
  } else if constexpr (std::is_same_v<Kind, RingJob>) {
    Job.push(inputs[0], output);
  } else if constexpr (std::is_same_v<Kind, GatherJob>) {
    compact::gather<Hooks, Job>(inputs, output);
  } else {
    compact::scatter<Hooks, Job>(inputs, output);
  }
}

/// Any job that only computes.
template <class Hooks, const auto& Job>
ARMQ_FOLDED inline void run_kernel(Inputs inputs, std::byte* output,
                                   [[maybe_unused]] std::byte* scratch) {
  using Kind = std::remove_cvref_t<decltype(Job)>;
  if constexpr (std::is_same_v<Kind, compact::ConvJob>)
    convolve<Hooks, Job.form>(Job, inputs, output, scratch);
  else if constexpr (std::is_same_v<Kind, RoutineJob>)
    call_routine<Job>(inputs, output, scratch);
  else
    run_job<Hooks, Job>(inputs, output);
}

}  // namespace armq::detail::firmware
