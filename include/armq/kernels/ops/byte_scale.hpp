#pragma once

#include <cstdint>

#include "armq/kernels/ops/byte_factor.hpp"
#include "armq/kernels/ops/memory.hpp"

namespace armq::detail {
inline namespace ARMQ_ISA_NAMESPACE {
namespace simd::ops {

/// A `ByteFactor` for each byte of a vector.
struct ByteFactors {
  ShortPair halves, rests;
};

/// Rescales a vector of int8 codes. The zero points and the bounds are such codes too.
class ByteScale {
 public:
  ARMQ_INLINE ByteScale(std::int32_t input_zero_point, std::int32_t output_zero_point,
                        std::int64_t min, std::int64_t max)
      : centre_(static_cast<std::int16_t>(input_zero_point - INT8_MIN)),
        offset_(static_cast<std::int16_t>(2 * output_zero_point + 1)),
        low_(static_cast<std::int8_t>(min)),
        high_(static_cast<std::int8_t>(max)) {}

  ARMQ_INLINE Bytes operator()(Bytes codes, const ByteFactors& by) const {
    ShortPair all = join_bytes(codes ^ Bytes(std::int8_t{INT8_MIN}), Bytes(std::int8_t{0}));
    ARMQ_UNROLL
    for (Index i = 0; i < 2; ++i) {
      const Shorts d = all.at[i] - centre_;
      all.at[i] = (d * by.halves.at[i] + multiply_high(d, by.rests.at[i]) + offset_) >> 1;
    }
    return min(max(pack_joined(all), low_), high_);
  }

 private:
  Shorts centre_, offset_;
  Bytes low_, high_;
};

}  // namespace simd::ops
}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail
