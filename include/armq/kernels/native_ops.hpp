#pragma once

#include "armq/kernels/isa/native.hpp"
#include "armq/kernels/op_kernels.hpp"

namespace armq::detail {
inline namespace ARMQ_ISA_NAMESPACE {

/// `Lazy` delays the instantiation of the kernels until the table is used.
template <class Lazy>
inline constexpr OpKernels native_op_kernels{};

}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail
