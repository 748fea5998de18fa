#include "armq/kernels/conv/direct.hpp"
#include "armq/kernels/conv/run.hpp"
#include "dispatch/kernels/entries.hpp"
#include "dispatch/kernels/shared.hpp"

namespace armq::detail {

void entries::picked(const ConvPlan& plan, const ConvBuffers& buffers, Index first, Index last) {
  convolution::Runner<KernelsOf<ConvAlgorithm::picked>>::run(plan, buffers, first, last);
}

}  // namespace armq::detail
