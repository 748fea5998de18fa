#pragma once

#include "armq/kernels/ops/chain/vector.hpp"
#include "armq/kernels/ops/copy/vector.hpp"
#include "armq/kernels/ops/gate/vector.hpp"
#include "armq/kernels/ops/gather/vector.hpp"
#include "armq/kernels/ops/norm/vector.hpp"
#include "armq/kernels/ops/packed_linear/vector.hpp"
#include "armq/kernels/ops/pool/vector.hpp"
#include "armq/kernels/ops/reduce/vector.hpp"
#include "armq/kernels/ops/resize/vector.hpp"
#include "armq/kernels/ops/softmax/vector.hpp"
#include "armq/kernels/table/op_kernels.hpp"

namespace armq::detail {
inline namespace ARMQ_ISA_NAMESPACE {

/// `Lazy` delays the instantiation of the kernels until the table is used.
template <class Lazy>
inline constexpr OpKernels native_op_kernels{
    simd::ops::chain<boost::mp11::mp_first<chain::mp_list<chain::Kinds, Lazy>>>,
    simd::ops::pool<Lazy>,
    simd::ops::reduce<Lazy>,
    simd::ops::resize<Lazy>,
    simd::ops::copy<Lazy>,
    simd::ops::fill<Lazy>,
    simd::ops::gather<Lazy>,
    simd::ops::scatter<Lazy>,
    simd::ops::softmax_rows<Lazy>,
    simd::ops::norm<Lazy>,
    simd::ops::packed_linear<Lazy>,
    simd::ops::gate<Lazy>};

}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail
