#pragma once

#include "armq/kernels/ops/chain/reference.hpp"
#include "armq/kernels/ops/copy/reference.hpp"
#include "armq/kernels/ops/gate/reference.hpp"
#include "armq/kernels/ops/gather/reference.hpp"
#include "armq/kernels/ops/norm/reference.hpp"
#include "armq/kernels/ops/packed_linear/reference.hpp"
#include "armq/kernels/ops/pool/reference.hpp"
#include "armq/kernels/ops/reduce/reference.hpp"
#include "armq/kernels/ops/resize/reference.hpp"
#include "armq/kernels/ops/softmax/reference.hpp"
#include "armq/kernels/table/op_kernels.hpp"

namespace armq::detail {

/// These also run in constant evaluation.
inline constexpr OpKernels reference_op_kernels{
    reference::chain,        reference::pool, reference::reduce,        reference::resize,
    reference::copy,         reference::fill, reference::gather,        reference::scatter,
    reference::softmax_rows, reference::norm, reference::packed_linear, reference::gate};

}  // namespace armq::detail
