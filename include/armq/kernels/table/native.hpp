#pragma once

#include "armq/kernels/conv/depthwise.hpp"
#include "armq/kernels/conv/direct.hpp"
#include "armq/kernels/conv/outer.hpp"
#include "armq/kernels/conv/run.hpp"
#include "armq/kernels/conv/sliding.hpp"
#include "armq/kernels/conv/winograd.hpp"
#include "armq/kernels/isa/native.hpp"
#include "armq/kernels/ops/matmul/run.hpp"
#include "armq/kernels/table/native_ops.hpp"
#include "armq/kernels/table/table.hpp"

namespace armq::detail {
inline namespace ARMQ_ISA_NAMESPACE {

/// The kernels of the instruction set that the compiler's flags allow. As a template, it costs
/// compile time only where it is used. `Lazy` is always `void`.
template <class Lazy = void>
inline constexpr KernelTable native_kernels{
    native_isa,
    {convolution::Runner<ConvKernelList, 3, convolution::ScopeOf<Lazy, true, true>>::run,
     convolution::spin<Lazy>},
    convolution::run_matmul<convolution::ScopeOf<Lazy, true, true>>,
    native_op_kernels<Lazy>};

}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail
