#pragma once

// Rescales of 8 and 16 bits, which need no product of 64.

#include <cstdint>
#include <type_traits>

#include "armq/kernels/isa/scale.hpp"
#include "armq/kernels/ops/byte_scale.hpp"
#include "armq/kernels/ops/chain/job.hpp"

namespace armq::detail {
inline namespace ARMQ_ISA_NAMESPACE {
namespace simd::ops {

/// Multiplies by the two halves of the multiplier, and drops the low product's low bits early.
class SplitScale {
 public:
  /// Beyond these limits a lane could overflow.
  ARMQ_INLINE static bool suits(const Immediates& with) {
    return (with.rounding != Rounding::twice || with.factor.shift <= 31) &&
           with.factor.shift <= 45 && with.input_zero_point >= -(1 << 14) &&
           with.input_zero_point <= 1 << 14;
  }

  ARMQ_INLINE explicit SplitScale(const Immediates& with) : zero_point_(with.input_zero_point) {
    const auto [multiplier, shift] = with.factor;
    const int first = shift < 16 ? shift : 16;
    const std::int64_t high = (std::int64_t{multiplier} + (1 << (first - 1))) >> first;
    high_ = Ints(static_cast<std::int32_t>(high));
    low_ = Ints(static_cast<std::int32_t>(multiplier - (high << first)));
    first_half_ = Ints(shift == first ? 1 << (first - 1) : 0);
    last_half_ = Ints((1 << (shift - first)) >> 1);
    first_shift_ = Ints(first);
    last_shift_ = Ints(shift - first);
  }

  ARMQ_INLINE Ints operator()(Ints codes) const {
    const Ints d = codes - zero_point_;
    const Ints carry = shift_right(multiply(d, low_) + first_half_, first_shift_);
    return shift_right(multiply(d, high_) + carry + last_half_, last_shift_);
  }

 private:
  Ints zero_point_, high_, low_, first_half_, last_half_, first_shift_, last_shift_;
};

/// Each of these gives `use` a function of vectors, or returns false if it has none for `with`.
/// This one is for a factor that shorten.hpp has left without low bits.
template <class Use>
ARMQ_INLINE bool with_narrow_rescale(const Immediates& with, std::int8_t, Use use) {
  const int spare = with.factor.shift - ByteFactor::fraction_bits;
  const auto is_code = [](std::int32_t x) { return x >= INT8_MIN && x <= INT8_MAX; };
  if (spare < 0 || with.rounding == Rounding::twice || !is_code(with.input_zero_point) ||
      !is_code(with.output_zero_point))
    return false;
  const std::int64_t units = std::int64_t{with.factor.multiplier} >> spare;
  if (units << spare != with.factor.multiplier || units > ByteFactor::most_units) return false;

  const ByteFactor factor = ByteFactor::of_units(units);
  const Shorts halves(factor.halves), rest(factor.rest);
  const ByteFactors by{{{halves, halves}}, {{rest, rest}}};
  const ByteScale scale(with.input_zero_point, with.output_zero_point, with.min, with.max);
  use([=](Bytes codes) { return scale(codes, by); });
  return true;
}

/// For a factor of 1, which only moves the codes.
template <class Use>
ARMQ_INLINE bool with_narrow_rescale(const Immediates& with, std::int16_t, Use use) {
  const std::int64_t step = std::int64_t{with.output_zero_point} - with.input_zero_point;
  const std::int64_t low = with.min - step, high = with.max - step;
  if (with.factor.multiplier != std::int64_t{1} << with.factor.shift || low > INT16_MAX ||
      high < INT16_MIN)
    return false;
  const auto lane = [](std::int64_t x) { return Shorts(static_cast<std::int16_t>(x)); };
  use([least = lane(low < INT16_MIN ? INT16_MIN : low),
       most = lane(high > INT16_MAX ? INT16_MAX : high),
       by = lane(step)](Shorts codes) { return min(max(codes, least), most) + by; });
  return true;
}

}  // namespace simd::ops
}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail
