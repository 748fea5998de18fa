#pragma once

#include <type_traits>

#include "armq/kernels/compact/dsp.hpp"
#include "armq/kernels/compact/helium.hpp"
#include "armq/kernels/compact/loops.hpp"
#include "armq/kernels/compact/plain.hpp"

namespace armq::detail::compact {

/// The best hooks that the compiler's flags allow for weights packed for `Layout`.
template <Isa Layout>
#if defined(ARMQ_HAS_DSP)
struct Native : std::type_identity<Dsp<Layout>> {
};
#else
struct Native : std::type_identity<Plain<Layout>> {
};
#endif

#if defined(ARMQ_HAS_HELIUM)
template <>
struct Native<Isa::helium> : std::type_identity<Helium> {};
#endif

/// Whether the flags name a processor that may have Helium, and a float ABI that rules it out.
template <Isa Layout>
inline constexpr bool soft_floats_hide_helium =
#if defined(__SOFTFP__) && !defined(__ARM_FEATURE_MVE) && __ARM_ARCH_PROFILE == 'M' && \
    __ARM_ARCH >= 8 && defined(__thumb2__)
    Layout == Isa::helium;
#else
    false;
#endif

/// Holds scaled values within a range, and adds its zero point.
template <class Lanes, class Ints = typename Lanes::Ints>
ARMQ_FOLDED inline Ints code_in(Lanes, const OutputRange& range, Ints scaled) {
  const Ints low = Lanes::all(range.min - range.zero_point);
  const Ints high = Lanes::all(range.max - range.zero_point);
  return Lanes::add(Lanes::min(Lanes::max(scaled, low), high), Lanes::all(range.zero_point));
}

/// Scales all lanes by one normalized factor.
template <class Lanes, class Ints = typename Lanes::Ints>
ARMQ_FOLDED inline Ints scale_all(Lanes, Ints values, FixedPoint factor, FactorTraits how) {
  return Lanes::scale(values, Lanes::all(factor.multiplier), Lanes::all(31 - factor.shift), how);
}

}  // namespace armq::detail::compact
