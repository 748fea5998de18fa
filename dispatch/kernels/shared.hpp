#pragma once

// The templates that several algorithms use. tiles.cpp and output_stage.cpp compile them for all.

#include <cstdint>

#include "armq/kernels/conv/epilogue.hpp"
#include "armq/kernels/conv/thin_panel.hpp"

namespace armq::detail {
inline namespace ARMQ_ISA_NAMESPACE {
namespace convolution {

extern template void multiply<Dot<DotKind::floats>>(const Product<float>&, const Sink<float>&,
                                                    Index, Index);
extern template void multiply<Dot<DotKind::pairs>>(const Product<std::int32_t>&,
                                                   const Sink<std::int32_t>&, Index, Index);

extern template void finish_line(const Line&, Rows<std::int32_t>);
extern template void finish_line(const Line&, Rows<std::int64_t>);

}  // namespace convolution
}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail
