#pragma once

// A convolution's output stage, for some adjacent channels of one pixel.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "armq/kernels/compact/native.hpp"
#include "armq/kernels/conv/reference_stage.hpp"

namespace armq::detail::compact {

/// The most channels whose sums are on the stack at once.
inline constexpr Index chunk = 64;

template <class Lanes, class Output>
class Finisher {
 public:
  ARMQ_FOLDED Finisher(ConvForm form, const ConvJob& job, const std::byte* packed,
                       const std::byte* residual, std::byte* output)
      : form_(form),
        job_(job),
        range_(job.range),
        multipliers_(reinterpret_cast<const std::int32_t*>(packed + job.multipliers)),
        exponents_(reinterpret_cast<const std::int8_t*>(packed + job.exponents)),
        table_(reinterpret_cast<const std::int8_t*>(packed + job.table)),
        residual_(reinterpret_cast<const Output*>(residual)),
        output_(reinterpret_cast<Output*>(output)) {}

  /// The sums start at `slot` of the padded channels, and go to the output from element `first`.
  template <class Sum>
  ARMQ_FOLDED void operator()(const Sum* sums, Index slot, Index first, Index count) const {
    Output* const to = output_ + first;
    Output results[chunk];
    rescale(sums, slot, form_.adds_residual ? results : to, count);
    if (form_.adds_residual) add(results, residual_ + first, to, count);
    if constexpr (std::is_same_v<Output, std::int8_t>)
      for (Index at = 0; form_.has_table && at < count; ++at) to[at] = table_[to[at] + 128];
  }

 private:
  ARMQ_FOLDED void rescale(const float* sums, Index, float* to, Index count) const {
    clamp(sums, range_, to, count);
  }

  ARMQ_FOLDED void clamp(const float* from, const OutputRange& range, float* to,
                         Index count) const {
    const float low = range.low, high = range.high;
    for_each_real(to, count, [&]<class L>(L, Index at) ARMQ_FOLDED {
      L::store(to + at, L::clamp(L::load(from + at), low, high));
    });
  }

  template <class Visitor>
  ARMQ_FOLDED void for_each_real(float* results, Index count, Visitor visit) const {
    Lanes::exactly(results,
                   [&]<class L>(L) ARMQ_FOLDED { for_each_vector<L>(count, form_.ragged, visit); });
  }

  template <std::integral Sum>
  ARMQ_FOLDED void rescale(const Sum* sums, Index slot, Output* to, Index count) const {
    const std::int32_t* const multipliers = multipliers_ + slot;
    const std::int8_t* const exponents = exponents_ + slot;
    if constexpr (sizeof(Sum) == 4 && sizeof(Output) <= 4) {
      const auto in_lanes = [&]<class L>(L lanes, Index at) ARMQ_FOLDED {
        const auto scaled = L::scale(L::load(sums + at), L::load(multipliers + at),
                                     L::load(exponents + at), form_.factors);
        L::store(to + at, form_.clamps ? code_in(lanes, range_, scaled)
                                       : L::template saturate<Output>(
                                             L::add(scaled, L::all(range_.zero_point))));
      };
      if (form_.in_lanes) return for_each_vector<Lanes>(count, form_.ragged, in_lanes);
    }
    const Rounding rounding = form_.factors.twice ? Rounding::twice : Rounding::single;
    for (Index at = 0; at < count; ++at) {
      std::int64_t code = sums[at];
      if (form_.rescales)
        code = reference::code_in(
            range_, apply_scale(code, {multipliers[at], 31 - exponents[at]}, rounding));
      to[at] = static_cast<Output>(code);
    }
  }

  ARMQ_FOLDED void add_in_lanes(const Output* results, const Output* residuals, Output* to,
                                Index count) const {
    const ResidualAdd add = job_.residual;  // The stores cannot change a copy.
    const FactorTraits how = form_.add_factors;
    for_each_vector<Lanes>(count, form_.ragged, [&]<class L>(L lanes, Index at) ARMQ_FOLDED {
      const auto operand = [&](const ResidualAdd::Operand& of, const Output* codes) ARMQ_FOLDED {
        const auto centred = L::subtract(L::load(codes + at), L::all(of.zero_point));
        return scale_all(lanes, L::multiply(centred, L::all(1 << of.left_shift)), of.factor, how);
      };
      const auto sum = L::add(operand(add.result, results), operand(add.residual, residuals));
      L::store(to + at, code_in(lanes, add.range, scale_all(lanes, sum, add.factor, how)));
    });
  }

  ARMQ_FOLDED void add(const Output* results, const Output* residuals, Output* to,
                       Index count) const {
    const ResidualAdd& how = job_.residual;
    if constexpr (std::is_floating_point_v<Output>) {
      float sums[chunk];  // The output may be the residual, which a second try needs.
      for_each_real(sums, count, [&]<class L>(L, Index at) ARMQ_FOLDED {
        L::store(sums + at, L::plus(L::load(results + at), L::load(residuals + at)));
      });
      clamp(sums, how.range, to, count);
    } else if constexpr (sizeof(Output) < 4) {
      if (form_.adds_in_lanes) return add_in_lanes(results, residuals, to, count);
      for (Index at = 0; at < count; ++at)
        to[at] = static_cast<Output>(reference::add_residual(how, results[at], residuals[at]));
    }
  }

  const ConvForm form_;
  const ConvJob& job_;
  const OutputRange range_;
  const std::int32_t* const multipliers_;
  const std::int8_t *const exponents_, *const table_;
  const Output* const residual_;
  Output* const output_;
};

}  // namespace armq::detail::compact
