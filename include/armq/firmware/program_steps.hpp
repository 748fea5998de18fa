#pragma once

// The steps of a program that is not frozen yet.

#include <boost/mp11/algorithm.hpp>
#include <cstddef>
#include <cstdint>
#include <tuple>
#include <type_traits>

#include "armq/kernels/compact/pack.hpp"
#include "armq/kernels/ops/matmul/reference.hpp"
#include "armq/kernels/ops/resize/reference.hpp"
#include "armq/kernels/table/reference_ops.hpp"
#include "armq/planner/program.hpp"

namespace armq::detail::firmware {

using planner::Program;
using planner::ProgramStep;

/// Calls `visit` with the job of a step.
template <class Visitor>
constexpr void with_job(const Program& program, const ProgramStep& step, Visitor visit) {
  namespace mp = boost::mp11;
  mp::mp_with_index<mp::mp_size<planner::Jobs>>(step.kind, [&](auto kind) {
    visit(program.job<mp::mp_at<planner::Jobs, decltype(kind)>>(step));
  });
}

/// Where the step of a convolution finds its packed bias, factors, table and weights.
constexpr const planner::Address& packing_of(const Program& program, const ProgramStep& step) {
  return program.addresses[step.first_input + 1];
}

/// Calls `sum_at(i)` for each sum of a `Finished` job, and writes what its chain makes of that.
template <class Sums>
constexpr void finish_plainly(const ChainJob& finish, Index count, std::byte* output, Sums sum_at) {
  for (Index at = 0; at < count; ++at) {
    std::byte sum[sizeof(std::int64_t)] = {};
    reference::write(sum, 0, sum_at(at));
    const std::byte* const inputs[] = {sum};
    reference::chain(finish, inputs, output + at * finish.output.element_bytes, 0, 1);
  }
}

constexpr void run_plainly(const planner::Product& product, const std::byte* const* inputs,
                           std::byte* output) {
  const MatmulJob& job = product.job;
  MatmulJob one = job;
  one.rows = one.columns = 1;
  with_activation(job.dtype, [&]<class T>(T) {
    finish_plainly(product.finish, job.items() * job.columns, output, [&](Index at) {
      const Index row = at / job.columns, column = row / job.rows * job.columns + at % job.columns;
      const Index bytes = job.depth * Index{sizeof(T)};
      const std::byte* const operands[] = {inputs[0] + row * bytes, inputs[1] + column * bytes};
      return reference::matmul_sum<T>(one, operands, 0, 1, 0, 0, 0);
    });
  });
}

constexpr void run_plainly(const planner::Blend& blend, const std::byte* const* inputs,
                           std::byte* output) {
  const ResizeJob& job = blend.job;
  const Index row = job.x.outputs * job.channels;
  with_activation(job.dtype, [&]<class T>(T) {
    finish_plainly(blend.finish, job.items() * row, output, [&](Index at) {
      return reference::bilinear_sum<T>(job, inputs[0], at / row, at % row / job.channels,
                                        at % job.channels);
    });
  });
}

/// Does a step with the plain loops, if it is neither a convolution nor a jump.
constexpr void run_plainly(const Program& program, const ProgramStep& step,
                           const std::byte* const* inputs, std::byte* output) {
  const auto kernels = std::make_tuple(
      reference::chain, reference::pool, reference::matmul, reference::reduce, reference::resize,
      reference::copy, reference::fill, reference::gather, reference::scatter,
      reference::softmax_rows, reference::norm, reference::packed_linear);
  with_job(program, step, [&]<class Job>(const Job& job) {
    if constexpr (std::is_same_v<Job, compact::PackJob>)
      compact::pack(job, inputs, output);
    else if constexpr (std::is_same_v<Job, RingJob>)
      job.push(inputs[0], output);
    else if constexpr (std::is_same_v<Job, planner::Product> || std::is_same_v<Job, planner::Blend>)
      run_plainly(job, inputs, output);
    else if constexpr (boost::mp11::mp_contains<std::remove_const_t<decltype(kernels)>,
                                                Kernel<Job>>::value)
      std::get<Kernel<Job>>(kernels)(job, inputs, output, 0, step.items);
    else
      ARMQ_ASSERT(false);
  });
}

}  // namespace armq::detail::firmware
