#pragma once

#include <cstddef>
#include <string_view>

#include "armq/kernels/isa/isa.hpp"

namespace armq::detail {

/// Packed weights and scratch memory start on a multiple of this.
inline constexpr Index kernel_alignment = 64;

/// How one instruction set runs one convolution. It is trivially copyable and holds no pointers.
struct ConvPlan {
  Index packed_bytes = 0;
  Index scratch_bytes = 0;  ///< For each thread.
  Index items = 0;          ///< Independent pieces of work, of about equal cost.
  Index macs = 0;           ///< Those of the direct algorithm, whichever runs.
};

/// The name of the kernel, such as "winograd4".
constexpr std::string_view kernel_name(const ConvPlan&) { return "direct"; }

struct ConvBuffers {
  const std::byte* packed;
  const void* input;
  const void* residual;  ///< Null without a `ResidualAdd`. It may be the output itself.
  void* output;          ///< It does not overlap the input.
  std::byte* scratch;
};

}  // namespace armq::detail
