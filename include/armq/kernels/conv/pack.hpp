#pragma once

#include <cstddef>
#include <span>

#include "armq/core/result.hpp"
#include "armq/kernels/conv/layer.hpp"
#include "armq/kernels/conv/plan.hpp"

namespace armq::detail {

/// Checks a layer, and chooses its algorithm and blocking.
Result<ConvPlan> plan_conv(const ConvLayer& layer, Isa isa);

/// Fills `packed`, which has `plan.packed_bytes` bytes.
void pack_conv(const ConvLayer& layer, const ConvPlan& plan, std::span<std::byte> packed);

}  // namespace armq::detail
