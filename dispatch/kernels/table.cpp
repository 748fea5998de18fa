// The table is constant data, so nothing runs before the processor has been asked what it can do.

#include "armq/kernels/conv/plan.hpp"
#include "dispatch/kernels/entries.hpp"

namespace armq::detail::built {
namespace {

void run_conv(const ConvPlan& plan, const ConvBuffers& buffers, Index first, Index last) {
  switch (plan.kernel.algorithm) {
    case ConvAlgorithm::direct: return entries::direct(plan, buffers, first, last);
    case ConvAlgorithm::picked: return entries::picked(plan, buffers, first, last);
    case ConvAlgorithm::outer: return entries::outer(plan, buffers, first, last);
    case ConvAlgorithm::depthwise: return entries::depthwise(plan, buffers, first, last);
    case ConvAlgorithm::sliding: return entries::sliding(plan, buffers, first, last);
    case ConvAlgorithm::winograd2:
    case ConvAlgorithm::winograd4: return entries::winograd(plan, buffers, first, last);
  }
}

}  // namespace

static_assert(native_isa == Isa::ARMQ_DISPATCH_ISA, "the flags give another instruction set");

extern const KernelTable ARMQ_ISA;
constinit const KernelTable ARMQ_ISA{
    native_isa,
    {run_conv, entries::spin},
    entries::matmul,
    {entries::chain, entries::pool, entries::reduce, entries::resize, entries::copy, entries::fill,
     entries::gather, entries::scatter, entries::softmax, entries::norm, entries::packed_linear,
     entries::gate}};

}  // namespace armq::detail::built
