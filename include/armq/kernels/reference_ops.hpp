#pragma once

#include "armq/kernels/op_kernels.hpp"
#include "armq/kernels/reference/chain.hpp"
#include "armq/kernels/reference/copy.hpp"
#include "armq/kernels/reference/matmul.hpp"
#include "armq/kernels/reference/pool.hpp"
#include "armq/kernels/reference/reduce.hpp"
#include "armq/kernels/reference/resize.hpp"

namespace armq::detail {

/// These also run in constant evaluation.
inline constexpr OpKernels reference_op_kernels{
    reference::chain, reference::pool, reference::matmul, reference::reduce, reference::resize,
    reference::copy,  reference::fill, reference::gather, reference::scatter};

}  // namespace armq::detail
