#pragma once

#include <cstdint>

#include "armq/core/fixed_point.hpp"
#include "armq/kernels/isa/scale_form.hpp"
#include "armq/kernels/isa/simd.hpp"

namespace armq::detail {
inline namespace ARMQ_ISA_NAMESPACE {
namespace simd {

/// `apply_scale` in each lane, saturated to int32. Build it outside the loop that uses it.
/// The full form takes every input; `scale_form` says when a cheaper one gives the same.
template <ScaleForm Form = ScaleForm::full>
class Scale {
 public:
  Scale() = default;

  ARMQ_INLINE Scale(Ints multipliers, Ints shifts, Rounding rounding) : multipliers_(multipliers) {
    // Double rounding adds 2^30, and then takes 2^31 from the products of negative values.
    const Ints twice = Ints(rounding == Rounding::twice ? -1 : 0) & ((Ints(31) - shifts) >> 31);
    sign_ = twice & Ints(INT32_MIN);
    offset_ = shift_left(widen(Ints(1)), shifts - Ints(1)) + widen(twice & Ints(1 << 30));
    if constexpr (Form == ScaleForm::raised) {
      raise_ = max(Ints(32) - shifts, twice & Ints(1));
      offset_ = shift_left(offset_, raise_);
    }
    shifts_ = Form == ScaleForm::full ? shifts : shifts + raise_ - Ints(32);
  }

  ARMQ_INLINE Scale(FixedPoint factor, Rounding rounding)
      : Scale(Ints(factor.multiplier), Ints(factor.shift), rounding) {}

  ARMQ_INLINE Ints operator()(Ints values) const {
    if constexpr (Form == ScaleForm::high_word) {
      return shift_right(upper_half(values), shifts_);
    } else if constexpr (Form == ScaleForm::raised) {
      const Ints upper = upper_half(shift_left(values, raise_));
      return shift_right(upper + ((values & sign_) >> 31), shifts_);
    } else {
      return round(multiply_long(values, multipliers_) + widen(values & sign_));
    }
  }

  /// For int48 values, whose multipliers have 16 bits.
  ARMQ_INLINE Ints operator()(Longs values) const
    requires(Form == ScaleForm::full)
  {
    return round(multiply_long(values, multipliers_) + widen(high_words(values) & sign_));
  }

 private:
  ARMQ_INLINE Ints upper_half(Ints values) const {
    return high_words(multiply_long(values, multipliers_) + offset_);
  }

  ARMQ_INLINE Ints round(Longs products) const {
    return saturate(shift_right(products + offset_, shifts_));
  }

  Ints multipliers_, shifts_, sign_;
  Ints raise_ = Ints(0);
  Longs offset_;
};

#if defined(ARMQ_HAS_NEON)
/// The doubling multiply keeps one bit more than the upper word, and a rounding shift does the
/// rest. Double rounding moves the product by 2^30 first: the rounding multiply adds that, and a
/// negative value takes away twice as much.
template <ScaleForm Form>
  requires(Form != ScaleForm::full)
class Scale<Form> {
 public:
  Scale() = default;

  ARMQ_INLINE Scale(Ints multipliers, Ints shifts, Rounding rounding)
      : twice_(rounding == Rounding::twice),
        multipliers_(multipliers),
        raise_(max(Ints(twice_ ? 31 : 32) - shifts, Ints(0))),
        rest_(Ints(31) - shifts - raise_) {}

  ARMQ_INLINE Scale(FixedPoint factor, Rounding rounding)
      : Scale(Ints(factor.multiplier), Ints(factor.shift), rounding) {}

  ARMQ_INLINE Ints operator()(Ints values) const {
    if constexpr (Form == ScaleForm::raised) values = shift_left(values, raise_);
    if (!twice_) return vrshlq_s32(vqdmulhq_s32(values, multipliers_), rest_);
    // With no shift left, both roundings are the same.
    return vrshlq_s32(vsraq_n_s32(vqrdmulhq_s32(values, multipliers_), values & rest_, 31), rest_);
  }

 private:
  bool twice_ = false;
  Ints multipliers_, raise_, rest_;  ///< The rest is a shift to the left, so it is not positive.
};
#endif

/// Adds a zero point to scaled values and saturates them, without overflow on the way.
/// Each bound, less the zero point, fits in int32.
class CodeRange {
 public:
  ARMQ_INLINE CodeRange(std::int32_t zero_point, std::int32_t min, std::int32_t max)
      : zero_point_(zero_point), low_(Ints(min) - zero_point_), high_(Ints(max) - zero_point_) {}

  ARMQ_INLINE Ints operator()(Ints scaled) const {
    return clamp(scaled, low_, high_) + zero_point_;
  }

 private:
  Ints zero_point_, low_, high_;
};

}  // namespace simd
}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail
