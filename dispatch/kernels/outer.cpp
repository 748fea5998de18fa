#include "armq/kernels/conv/outer.hpp"

#include "armq/kernels/conv/run.hpp"
#include "dispatch/kernels/entries.hpp"
#include "dispatch/kernels/shared.hpp"

namespace armq::detail {

void entries::outer(const ConvPlan& plan, const ConvBuffers& buffers, Index first, Index last) {
  convolution::Runner<KernelsOf<ConvAlgorithm::outer>>::run(plan, buffers, first, last);
}

}  // namespace armq::detail
