#include "armq/kernels/ops/gate/vector.hpp"
#include "dispatch/kernels/entries.hpp"

namespace armq::detail {

void entries::gate(const GateJob& job, const std::byte* const* inputs, std::byte* output,
                   Index first, Index last) {
  simd::ops::gate<void>(job, inputs, output, first, last);
}

}  // namespace armq::detail
