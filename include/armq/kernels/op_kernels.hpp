#pragma once

namespace armq::detail {

/// The kernels of everything but convolutions, as plain functions.
struct OpKernels {};

}  // namespace armq::detail
