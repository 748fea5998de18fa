#pragma once

// The common output stages, in streaming mode. They take one row of ZA at a time, which is some
// channels of one pixel.

#include <cstdint>
#include <type_traits>

#include "armq/kernels/conv/line.hpp"
#include "armq/kernels/conv/rescaler.hpp"
#include "armq/kernels/isa/sme.hpp"

#if defined(ARMQ_HAS_SME2)

namespace armq::detail {
inline namespace ARMQ_ISA_NAMESPACE {
namespace convolution {

/// NEON's `Scale<ScaleForm::raised>`, of values that are first shifted left.
class StreamingScale {
 public:
  StreamingScale(FixedPoint factor, Rounding rounding, std::int32_t left_shift = 0)
      : multiplier_(factor.multiplier),
        before_(left_shift + (factor.shift < 32 ? 32 - factor.shift : 0)),
        after_(factor.shift < 32 ? -1 : 31 - factor.shift),
        twice_(rounding == Rounding::twice && factor.shift >= 32) {}

  ARMQ_INLINE sme::Row operator()(sme::Row values) const ARMQ_STREAMING {
    const svint32_t multiplier = svdup_s32(multiplier_);
    const auto round_twice = [&](svint32_t value) ARMQ_STREAMING_LAMBDA {
      return svsra(svqrdmulh(value, multiplier), value, 31);
    };
    values = svrshl(values, svdup_s32(before_));
    values = twice_ ? sme::each(round_twice, values) : svqdmulh(values, multiplier);
    return svrshl(values, svdup_s32(after_));
  }

 private:
  std::int32_t multiplier_, before_, after_;
  bool twice_;
};

/// The part of a panel that is in ZA: a row for each of some pixels, with some of the channels.
struct ZaStrip {
  Index pixel, channel;
  std::uint32_t rows;
  Index channels;
};

/// Takes a panel's sums from ZA to memory. Each loop is a function of its own, which loads its
/// constants afresh: Clang spills groups of vectors that live any longer.
template <class Input>
class OuterStage {
 public:
  /// The whole stage, which `streams_stage` has allowed.
  explicit OuterStage(const Line& line)
      : OuterStage(line.job, line.panel, nullptr, line.job.plan.strides[3]) {
    rescales_ = epilogue_.rescales;
    to_ = rescales_ ? static_cast<void*>(line.output<Input>().data) : line.output<Sum>().data;
    if (epilogue_.adds_residual) residual_ = line.residual<Input>().data;
    if (epilogue_.has_table) table_ = line.job.packed<std::int8_t>(line.job.plan.packed.table);
  }

  /// Only what a `Sink` does.
  OuterStage(const OutputJob& job, const Panel& panel, void* to, Index stride)
      : epilogue_(job.plan.epilogue),
        factors_(job, panel.padded),
        result_(operand_scale(epilogue_.residual.result)),
        addend_(operand_scale(epilogue_.residual.residual)),
        sum_(epilogue_.residual.factor, epilogue_.residual.rounding),
        to_(to),
        stride_(stride) {}

  ARMQ_INLINE void finish(const ZaStrip& strip) const ARMQ_STREAMING {
    if constexpr (std::is_same_v<Input, float>) {
      store_floats(strip);
    } else if (!rescales_) {
      store_sums(strip);
    } else if (residual_ == nullptr && table_ == nullptr) {
      rescale<true>(strip);
    } else {
      rescale<false>(strip);
      if (residual_ != nullptr) add_residual(strip);
      store_codes(strip);
    }
  }

 private:
  using Sum = std::conditional_t<std::is_same_v<Input, float>, float, std::int32_t>;
  using Row = sme::Row;

  static StreamingScale operand_scale(const ResidualAdd::Operand& operand) {
    return {operand.factor, operand.rounding, operand.left_shift};
  }

  /// Calls `visit(row, offset)`, with the row's offset in the output.
  template <class Visitor>
  ARMQ_INLINE void for_rows(const ZaStrip& strip, const Visitor& visit) const ARMQ_STREAMING {
    const Index stride = stride_;
    Index at = strip.pixel * stride + strip.channel;
    for (std::uint32_t row = 0, rows = strip.rows; row < rows; ++row, at += stride) visit(row, at);
  }

  [[gnu::noinline]] void store_sums(const ZaStrip& strip) const ARMQ_STREAMING {
    const svcount_t words = sme::first_words(strip.channels);
    Sum* to = static_cast<Sum*>(to_);
    for_rows(strip, [&](std::uint32_t row, Index at)
                        ARMQ_STREAMING_LAMBDA { sme::store(words, to + at, sme::read_row(row)); });
  }

  /// As `FloatRange`, it keeps NaN and the sign of a zero.
  ARMQ_INLINE static svfloat32x4_t clamp(svfloat32x4_t values, float low,
                                         float high) ARMQ_STREAMING {
    const auto at_least = [&](svfloat32_t x) ARMQ_STREAMING_LAMBDA {
      return svsel(svcmplt(svptrue_b8(), x, low), svdup_f32(low), x);
    };
    const auto at_most = [&](svfloat32_t x) ARMQ_STREAMING_LAMBDA {
      return svsel(svcmpgt(svptrue_b8(), x, high), svdup_f32(high), x);
    };
    return sme::each(at_most, sme::each(at_least, values));
  }

  [[gnu::noinline]] void store_floats(const ZaStrip& strip) const ARMQ_STREAMING {
    const float low = epilogue_.range.low, high = epilogue_.range.high;
    const svfloat32_t last_low = svdup_f32(epilogue_.residual.range.low);
    const svfloat32_t last_high = svdup_f32(epilogue_.residual.range.high);
    const bool clamps = low > -__builtin_inff() || high < __builtin_inff();
    const svcount_t words = sme::first_words(strip.channels);
    const float* residual = residual_;
    auto* to = static_cast<float*>(to_);
    const auto add = [](svfloat32_t a, svfloat32_t b)
                         ARMQ_STREAMING_LAMBDA { return svadd_x(svptrue_b8(), a, b); };
    for_rows(strip, [&](std::uint32_t row, Index at) ARMQ_STREAMING_LAMBDA {
      svfloat32x4_t results = svreinterpret_f32(sme::read_row(row));
      if (clamps) results = clamp(results, low, high);
      if (residual != nullptr)
        results = svmin(svmax(sme::each(add, results, svld1_x4(words, residual + at)), last_low),
                        last_high);
      svst1(words, to + at, results);
    });
  }

  template <bool Stores>
  ARMQ_INLINE void rescale(const ZaStrip& strip) const ARMQ_STREAMING {
    if (epilogue_.form == ScaleForm::raised) return rescale_as<ScaleForm::raised, Stores>(strip);
    rescale_as<ScaleForm::high_word, Stores>(strip);
  }

  /// What a `Rescaler` does. As on NEON, a halving add drops the bit that the doubling multiply has
  /// too many. The shift is a second multiply, which takes four vectors at once. The codes are
  /// stored, or go back to ZA without their clamp.
  template <ScaleForm Form, bool Stores>
  [[gnu::noinline]] void rescale_as(const ZaStrip& strip) const ARMQ_STREAMING {
    constexpr bool raised = Form == ScaleForm::raised;
    const svbool_t all = svptrue_b8();
    const auto load = [&](FactorArray array) ARMQ_STREAMING_LAMBDA {
      return sme::load(
          sme::first_words(strip.channels),
          factors_.first + strip.channel + static_cast<Index>(array) * factors_.stride);
    };
    const auto by_sign =
        [&](svint32_t sum, svint32_t negative, svint32_t other)
            ARMQ_STREAMING_LAMBDA { return svsel(svcmplt(all, sum, 0), negative, other); };
    const auto halve_sum = [&](svint32_t a, svint32_t b)
                               ARMQ_STREAMING_LAMBDA { return svhadd_m(all, a, b); };
    // A channel with no shift is constant. It gets twice its offset, and a shift of one.
    const auto addend = [&](svint32_t offset, svint32_t shift) ARMQ_STREAMING_LAMBDA {
      const svint32_t doubled = svlsl_x(all, offset, 1);
      return svlsl_m(svcmpeq(all, shift, 0), doubled, 1);
    };
    const auto as_fraction = [&](svint32_t shift) ARMQ_STREAMING_LAMBDA {
      const svuint32_t fraction = svlsr_x(all, svdup_u32(1U << 31), svreinterpret_u32(shift));
      return svreinterpret_s32(svmin_x(all, fraction, 1U << 30));
    };
    const Row multipliers = load(FactorArray::multipliers), shifts = load(FactorArray::shifts);
    const Row offsets = sme::each(addend, load(FactorArray::offsets), shifts);
    const Row negative_offsets =
        raised ? sme::each(addend, load(FactorArray::negative_offsets), shifts) : offsets;
    const Row raises = raised ? load(FactorArray::raises) : offsets;
    const Row fractions = sme::each(as_fraction, shifts);
    const sme::Codes<Input> codes{strip.channels, epilogue_.range.min, epilogue_.range.max};
    auto* to = static_cast<Input*>(to_);
    for_rows(strip, [&](std::uint32_t row, Index at) ARMQ_STREAMING_LAMBDA {
      const Row sums = sme::read_row(row);
      const Row chosen = raised ? sme::each(by_sign, sums, negative_offsets, offsets) : offsets;
      const Row products = svqdmulh(raised ? svrshl(sums, raises) : sums, multipliers);
      const Row results = svqdmulh(sme::each(halve_sum, products, chosen), fractions);
      if constexpr (Stores)
        codes.store(to + at, codes.narrow(results));
      else
        sme::write_row(row, results);
    });
  }

  [[gnu::noinline]] void add_residual(const ZaStrip& strip) const __restrict ARMQ_STREAMING {
    const ResidualAdd& how = epilogue_.residual;
    const svint32_t min = svdup_s32(epilogue_.range.min), max = svdup_s32(epilogue_.range.max);
    const svint32_t result_zero = svdup_s32(-how.result.zero_point);
    const svint32_t residual_zero = svdup_s32(-how.residual.zero_point);
    const svint32_t zero_point = svdup_s32(how.range.zero_point);
    const sme::Codes<Input> codes{strip.channels, 0, 0};
    const auto add = [](svint32_t a, svint32_t b)
                         ARMQ_STREAMING_LAMBDA { return svadd_x(svptrue_b8(), a, b); };
    for_rows(strip, [&](std::uint32_t row, Index at) ARMQ_STREAMING_LAMBDA {
      const Row results = result_(svadd(svclamp(sme::read_row(row), min, max), result_zero));
      const Row residuals = addend_(svadd(codes.load(residual_ + at), residual_zero));
      sme::write_row(row, svadd(sum_(sme::each(add, results, residuals)), zero_point));
    });
  }

  [[gnu::noinline]] void store_codes(const ZaStrip& strip) const ARMQ_STREAMING {
    const OutputRange& range = residual_ != nullptr ? epilogue_.residual.range : epilogue_.range;
    const sme::Codes<Input> codes{strip.channels, range.min, range.max};
    [[maybe_unused]] const std::int8_t* table = table_;
    auto* to = static_cast<Input*>(to_);
    for_rows(strip, [&](std::uint32_t row, Index at) ARMQ_STREAMING_LAMBDA {
      auto results = codes.narrow(sme::read_row(row));
      if constexpr (sizeof(Input) == 1)
        if (table != nullptr) results = sme::look_up(table, results);
      codes.store(to + at, results);
    });
  }

  const ConvEpilogue& epilogue_;
  Factors factors_;
  StreamingScale result_, addend_, sum_;
  void* to_;
  Index stride_;
  bool rescales_ = false;
  const Input* residual_ = nullptr;
  const std::int8_t* table_ = nullptr;
};

}  // namespace convolution
}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail

#endif
