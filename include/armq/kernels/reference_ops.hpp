#pragma once

#include "armq/kernels/op_kernels.hpp"

namespace armq::detail {

inline constexpr OpKernels reference_op_kernels{};

}  // namespace armq::detail
