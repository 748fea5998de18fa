#pragma once

// Adds a second tensor to a convolution's results.

#include <concepts>
#include <cstdint>

#include "armq/kernels/conv/line.hpp"
#include "armq/kernels/conv/rescaler.hpp"

namespace armq::detail {
inline namespace ARMQ_ISA_NAMESPACE {
namespace convolution {

/// The sum of two vectors of codes, with each rounding of the separate operators.
template <ScaleForm Form>
class ResidualAdder {
 public:
  ARMQ_INLINE explicit ResidualAdder(const ResidualAdd& add)
      : result_(add.result),
        residual_(add.residual),
        scale_(add.factor, add.rounding),
        to_code_(add.range.zero_point, add.range.min, add.range.max) {}

  ARMQ_INLINE Ints operator()(Ints results, Ints residuals) const {
    return to_code_(scale_(result_(results) + residual_(residuals)));
  }

 private:
  class Operand {
   public:
    ARMQ_INLINE explicit Operand(const ResidualAdd::Operand& how)
        : zero_point_(how.zero_point),
          left_shift_(how.left_shift),
          scale_(how.factor, how.rounding) {}

    ARMQ_INLINE Ints operator()(Ints codes) const {
      return scale_(simd::shift_left(codes - zero_point_, left_shift_));
    }

   private:
    Ints zero_point_, left_shift_;
    simd::Scale<Form> scale_;
  };

  Operand result_, residual_;
  simd::Scale<Form> scale_;
  simd::CodeRange to_code_;
};

template <ScaleForm Form, class Code>
ARMQ_KERNEL void add_residual(const Line& line, Rows<std::int32_t> results, Rows<Code> to) {
  const ResidualAdd& how = line.job.plan.epilogue.residual;
  const ResidualAdder<Form> add(how);
  const Rows<const Code> residual = line.residual<Code>();
  store_columns(line, to, how.range, [&](Index at, Index count) {
    return [&, at, count](Index pixel) {
      return add(load_whole(results, pixel, at), load_at(residual, pixel, at, count));
    };
  });
}

[[gnu::cold]] ARMQ_KERNEL inline Ints settle_doubt(const ResidualAdd& add, Ints results,
                                                   Ints residuals) {
  return ResidualAdder<ScaleForm::full>(add)(results, residuals);
}

/// Rescales and adds in one pass, as residual_estimate.hpp explains.
template <class Rescale>
ARMQ_KERNEL void rescale_and_add(const Line& line, Rows<std::int32_t> sums, Rows<std::int8_t> to) {
  const ConvEpilogue& epilogue = line.job.plan.epilogue;
  const ResidualEstimate& how = epilogue.estimate;
  const Ints low(epilogue.range.min), high(epilogue.range.max), guard_bits(how.guard_bits);
  const Ints result_weight(how.result_weight), residual_weight(how.residual_weight);
  const Ints offset(how.offset), shift(how.shift);
  const Rows<const std::int8_t> residual = line.residual<std::int8_t>();
  store_columns(line, to, epilogue.residual.range, [&](Index at, Index count) {
    return [&, at, count, rescale = Rescale({line.job, line.panel.padded}, at)](Index pixel) {
      const Ints results = simd::clamp(rescale(load_whole(sums, pixel, at)), low, high);
      const Ints residuals = load_at(residual, pixel, at, count);
      const Ints estimate = simd::multiply(results, result_weight) +
                            (simd::multiply(residuals, residual_weight) + offset);
      if (simd::any((estimate & guard_bits) == Ints(0))) [[unlikely]]
        return settle_doubt(epilogue.residual, results, residuals);
      return simd::shift_right(estimate, shift);
    };
  });
}

template <std::floating_point Sum>
ARMQ_KERNEL void add_residual(const Line& line, Rows<Sum> results) {
  const OutputRange& range = line.job.plan.epilogue.residual.range;
  const Floats low(range.low), high(range.high);
  const Rows<const float> residual = line.residual<float>();
  store_columns(line, line.output<float>(), range, [=](Index at, Index count) {
    return [=](Index pixel) {
      return simd::clamp(load_whole(results, pixel, at) + load_at(residual, pixel, at, count), low,
                         high);
    };
  });
}

}  // namespace convolution
}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail
