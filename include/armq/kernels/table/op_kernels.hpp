#pragma once

#include "armq/kernels/ops/job.hpp"

namespace armq::detail {

struct ChainJob;
struct PoolJob;
struct ReduceJob;
struct ResizeJob;
struct CopyJob;
struct FillJob;
struct GatherJob;
struct ScatterJob;
struct SoftmaxJob;
struct NormJob;
struct PackedLinearJob;
struct GateJob;

/// The kernels of all but convolutions and matrix products. Their jobs are in ops/.
struct OpKernels {
  Kernel<ChainJob> chain;
  Kernel<PoolJob> pool;
  Kernel<ReduceJob> reduce;
  Kernel<ResizeJob> resize;
  Kernel<CopyJob> copy;
  Kernel<FillJob> fill;
  Kernel<GatherJob> gather;
  Kernel<ScatterJob> scatter;
  Kernel<SoftmaxJob> softmax;
  Kernel<NormJob> norm;
  Kernel<PackedLinearJob> packed_linear;
  Kernel<GateJob> gate;
};

}  // namespace armq::detail
