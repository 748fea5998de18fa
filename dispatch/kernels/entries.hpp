#pragma once

// Each source in this folder is compiled once for each instruction set, with its flags, and defines
// some of these functions. So an edit of one kernel compiles only that kernel again.

#include <cstdint>
#include <type_traits>

#include "armq/kernels/isa/native.hpp"
#include "armq/kernels/table/table.hpp"

namespace armq::detail {
inline namespace ARMQ_ISA_NAMESPACE {
namespace entries {

using ConvEntry = std::remove_pointer_t<decltype(ConvKernels::run)>;
template <class Job>
using Entry = std::remove_pointer_t<Kernel<Job>>;

ConvEntry direct, picked, outer, depthwise, sliding, winograd;
std::int64_t spin(DType input_type, Index rounds);
std::remove_pointer_t<decltype(KernelTable::matmul)> matmul;

Entry<ChainJob> chain;
Entry<PoolJob> pool;
Entry<ReduceJob> reduce;
Entry<ResizeJob> resize;
Entry<CopyJob> copy;
Entry<FillJob> fill;
Entry<GatherJob> gather;
Entry<ScatterJob> scatter;
Entry<SoftmaxJob> softmax;
Entry<NormJob> norm;
Entry<PackedLinearJob> packed_linear;
Entry<GateJob> gate;

}  // namespace entries
}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail
