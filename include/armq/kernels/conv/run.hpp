#pragma once

// Runs a plan on the native instruction set. Include the algorithms that the list names as well.

#include <cstdint>
#include <type_traits>

#include "armq/core/assert.hpp"
#include "armq/kernels/conv/items.hpp"

namespace armq::detail {
inline namespace ARMQ_ISA_NAMESPACE {
namespace convolution {

inline constexpr bool has_quad_dot = describe(native_isa).has_quad_dot;

template <class Precision, class Dot, Index Rank, class Scope>
void run_direct(const Job& job, Index first, Index last);
template <class Precision, class Dot, Index Rank, class Scope>
void run_depthwise(const Job& job, Index first, Index last);
template <class Precision, class Dot, Index Rank, class Scope>
void run_outer(const Job& job, Index first, Index last);
template <class Precision, class Dot>
void run_sliding(const Job& job, Index first, Index last);
template <class Precision, class Dot, Index M, Index Rank, class Scope>
class Winograd;

/// Runs the items if the plan is for this kernel.
template <class Kernel, Index Rank, class Scope>
bool run_if_planned(const Job& job, [[maybe_unused]] Index first, [[maybe_unused]] Index last) {
  using Precision = typename Kernel::Precision;
  using Input = typename Precision::Input;
  using Step = Dot<Kernel::dot>;
  constexpr ConvAlgorithm algorithm = Kernel::algorithm;
  const ConvKernelId& planned = job.plan.kernel;
  if (planned.algorithm != algorithm || planned.dot != Kernel::dot ||
      planned.input_type != dtype_of<Input>)
    return false;
  if constexpr (!has_kernel(describe(native_isa), algorithm, Kernel::dot))
    return false;  // NOLINT(bugprone-branch-clone): the last branch returns so too.
  else if constexpr (algorithm == ConvAlgorithm::direct || algorithm == ConvAlgorithm::picked)
    run_direct<Precision, Step, Rank, Scope>(job, first, last);
  else if constexpr (algorithm == ConvAlgorithm::outer)
    run_outer<Precision, Step, Rank, Scope>(job, first, last);
  else if constexpr (algorithm == ConvAlgorithm::depthwise)
    run_depthwise<Precision, Step, Rank, Scope>(job, first, last);
  else if constexpr (algorithm != ConvAlgorithm::sliding)
    Winograd<Precision, Step, winograd_side(algorithm), Rank, Scope>::run(job, first, last);
  else if constexpr (Scope::template writes<Input>)
    run_sliding<Precision, Step>(job, first, last);
  else
    return false;
  return true;
}

/// Compiles only the kernels of the `List`, for layers of at most `Rank` spatial axes and for this
/// `Scope`.
template <class List, Index Rank = 3, class Scope = FullScope>
struct Runner;

template <class... Kernels, Index Rank, class Scope>
struct Runner<boost::mp11::mp_list<Kernels...>, Rank, Scope> {
  static void run(const ConvPlan& plan, const ConvBuffers& buffers, Index first, Index last) {
    ARMQ_ASSERT(plan.isa == native_isa);
    const bool ran = (run_if_planned<Kernels, Rank, Scope>({plan, buffers}, first, last) || ...);
    ARMQ_ASSERT(ran);
  }
};

/// A tile's multiply-adds without its loads.
template <class Dot>
ARMQ_KERNEL std::int64_t spin_dot(Index rounds) {
  using Vector = typename Dot::Vector;
  constexpr Index count = 12, steps = 16;
  Vector sums[count], operand(0);
  ARMQ_UNROLL
  for (Vector& sum : sums) sum = operand;
  for (Index step = 0; step < rounds * steps; ++step) {
    ARMQ_UNROLL
    for (Vector& sum : sums) {
      simd::pin(operand);
      sum = Dot::add(sum, operand, operand);
      simd::pin(sum);
    }
  }
  return std::int64_t{rounds} * steps * count * lanes * Dot::depth;
}

template <class Lazy>
std::int64_t spin(DType input_type, Index rounds) {
  if (input_type == DType::float32) return spin_dot<Dot<DotKind::floats>>(rounds);
  if (input_type == DType::int8 && has_quad_dot)
    return spin_dot<Dot<has_quad_dot ? DotKind::quads : DotKind::pairs>>(rounds);
  return spin_dot<Dot<DotKind::pairs>>(rounds);
}

}  // namespace convolution
}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail
