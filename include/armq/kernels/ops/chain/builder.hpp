#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "armq/kernels/ops/chain/values.hpp"

namespace armq::detail {

/// All of a RESCALE but its factors. The zero point of an unsigned side is its unsigned value.
struct RescaleOptions {
  DType to = DType::int8;
  Rounding rounding = Rounding::single;
  std::int32_t input_zero_point = 0;
  std::int32_t output_zero_point = 0;
  bool input_unsigned = false;  ///< Implied by an unsigned type.
  bool output_unsigned = false;
};

/// Turns TOSA's element-wise operators, on the types that TOSA allows, into a `ChainJob`. The
/// bitwise operators serve as the logical ones. The builder is a plain value, so a copy can try
/// an operator out.
class ChainBuilder : ChainValues {
 public:
  using Value = ChainValue;
  struct Table {
    ChainAssembler::Id id;
  };

  /// `strides` are as for `ChainAssembler`.
  constexpr explicit ChainBuilder(const Shape& output, const Shape& strides = {})
      : ChainValues(output, strides) {}

  /// Whether any one more operator fits, with new inputs or constants for all its operands.
  constexpr bool has_room() const {
    return code_.input_count() + 3 <= ChainJob::max_inputs &&
           code_.instruction_count() + 10 <= ChainJob::max_instructions;
  }

  /// The kernel takes inputs and tables in the order of these calls. `shape` is broadcast to the
  /// output's, with their last axes aligned.
  constexpr Value input(DType dtype, const Shape& shape, const Shape& strides = {}) {
    return loaded(code_.add_input(size_of(dtype), shape, strides), dtype);
  }

  /// 256 entries of int8, or 513 of int16.
  constexpr Table table_input() { return {code_.add_input(0, {})}; }

  /// A scalar of at most 32 bits.
  constexpr Value constant(DType dtype, double value) {
    const std::int64_t bits = dtype == DType::float32
                                  ? std::bit_cast<std::int32_t>(math::to_float(value))
                                  : math::saturate(value, INT32_MIN, INT32_MAX);
    return {emit<chain::Constant>({.min = bits}), dtype, bits, bits};
  }

  constexpr Value add(Value a, Value b) {
    if (is_real(a)) return make<chain::AddReal>(a.dtype, {}, a, b);
    return bounded(emit<chain::Add>({}, a, b), a.dtype, a.min + b.min, a.max + b.max);
  }

  constexpr Value sub(Value a, Value b) {
    if (is_real(a)) return make<chain::SubtractReal>(a.dtype, {}, a, b);
    return bounded(emit<chain::Subtract>({}, a, b), a.dtype, a.min - b.max, a.max - b.min);
  }

  /// Integers give int32.
  constexpr Value mul(Value a, Value b, std::int32_t shift = 0) {
    if (is_real(a)) return make<chain::MultiplyReal>(a.dtype, {}, a, b);
    if (shift > 0)
      return make<chain::MultiplyShift>(DType::int32,
                                        {.factor = {1, std::min<std::int32_t>(shift, 63)}}, a, b);
    const std::int64_t bound = magnitude(a) * magnitude(b);
    return bounded(emit<chain::Multiply>({}, a, b), DType::int32, -bound, bound);
  }

  constexpr Value intdiv(Value a, Value b) { return make<chain::Divide>(a.dtype, {}, a, b); }
  constexpr Value divide(Value a, Value b) { return make<chain::DivideReal>(a.dtype, {}, a, b); }
  constexpr Value fmod(Value a, Value b) { return make<chain::Fmod>(a.dtype, {}, a, b); }
  constexpr Value pow(Value a, Value b) { return make<chain::Power>(a.dtype, {}, a, b); }
  constexpr Value clz(Value x) { return make<chain::LeadingZeros>(x.dtype, {}, x); }

  constexpr Value abs(Value x) {
    if (is_real(x)) return bitwise_and(x, constant(DType::int32, INT32_MAX));
    return bounded(emit<chain::Abs>({}, x), x.dtype, 0, magnitude(x));
  }

  constexpr Value negate(Value x, std::int32_t input_zero_point = 0,
                         std::int32_t output_zero_point = 0) {
    if (is_real(x)) return bitwise_xor(x, constant(DType::int32, INT32_MIN));
    const Value offset = constant(DType::int32, 0.0 + input_zero_point + output_zero_point);
    Value result = clamp_codes(sub(offset, x), min_of(x.dtype), max_of(x.dtype));
    result.dtype = x.dtype;
    return result;
  }

  constexpr Value bitwise_and(Value a, Value b) { return make<chain::And>(a.dtype, {}, a, b); }
  constexpr Value bitwise_or(Value a, Value b) { return make<chain::Or>(a.dtype, {}, a, b); }
  constexpr Value bitwise_xor(Value a, Value b) { return make<chain::Xor>(a.dtype, {}, a, b); }

  constexpr Value bitwise_not(Value x) {
    return bitwise_xor(x, constant(x.dtype, x.dtype == DType::boolean ? 1 : -1));
  }

  constexpr Value logical_left_shift(Value x, Value count) {
    return cast(make<chain::ShiftLeft>(DType::int32, shift_limit(x), x, count), x.dtype);
  }

  constexpr Value logical_right_shift(Value x, Value count) {
    return cast(make<chain::ShiftRightLogical>(DType::int32, shift_limit(x), x, count), x.dtype);
  }

  constexpr Value arithmetic_right_shift(Value x, Value count, bool round) {
    return round ? make<chain::ShiftRightRounding>(x.dtype, shift_limit(x), x, count)
                 : make<chain::ShiftRight>(x.dtype, shift_limit(x), x, count);
  }

  constexpr Value equal(Value a, Value b) { return either<chain::Equal>(DType::boolean, {}, a, b); }

  constexpr Value greater(Value a, Value b) {
    return either<chain::Greater>(DType::boolean, {}, a, b);
  }

  constexpr Value greater_equal(Value a, Value b) {
    return either<chain::GreaterEqual>(DType::boolean, {}, a, b);
  }

  constexpr Value maximum(Value a, Value b, bool ignore_nan = false) {
    return one_of(either<chain::Maximum>(a.dtype, {.ignore_nan = ignore_nan}, a, b), a, b);
  }

  constexpr Value minimum(Value a, Value b, bool ignore_nan = false) {
    return one_of(either<chain::Minimum>(a.dtype, {.ignore_nan = ignore_nan}, a, b), a, b);
  }

  constexpr Value select(Value condition, Value a, Value b) {
    return one_of(make<chain::Select>(a.dtype, {}, condition, a, b), a, b);
  }

  /// On integers the bounds are codes.
  constexpr Value clamp(Value x, double low, double high, bool ignore_nan = false) {
    if (is_real(x))
      return make<chain::ClampReal>(
          x.dtype,
          {.alpha = math::to_float(low), .beta = math::to_float(high), .ignore_nan = ignore_nan},
          x);
    const std::int64_t min = math::saturate(low, min_of(x.dtype), max_of(x.dtype));
    return clamp_codes(x, min, math::saturate(high, min, max_of(x.dtype)));
  }

  /// Also TOSA's EXP, FLOOR, RECIPROCAL and the like.
  constexpr Value function(Value x, Function function, double alpha = 0, double beta = 0) {
    if (function == Function::power && alpha == 2) return mul(x, x);
    return make<chain::Apply>(
        x.dtype,
        {.alpha = math::to_float(alpha), .beta = math::to_float(beta), .function = function}, x);
  }

  /// int8 gives int8, and int16 gives int32.
  constexpr Value table(Value x, Table entries) {
    if (x.dtype == DType::int16)
      return {emit<chain::Interpolate>({}, x, entries), DType::int32, -(1 << 22), 1 << 22};
    return loaded(emit<chain::Look>({}, stored(x), entries), DType::int8);
  }

  /// Between any two types.
  constexpr Value cast(Value x, DType to) {
    if (x.dtype == to) return x;
    if (to == DType::boolean)
      return is_long(x.dtype) ? make<chain::NotZero<chain::Long>>(to, {}, x)
                              : either<chain::NotZero>(to, {}, x);
    if (to == DType::float32) return dequantize(x, {.scale = 1});
    if (is_real(x))
      return to == DType::int32 ? make<chain::RoundToInt>(to, {}, x)
                                : quantize(x, to, Quantization::of(to, 1));
    if (is_long(to))
      return {is_long(x.dtype) ? x.id : emit<chain::Extend>({}, x), to, x.min, x.max};
    return bounded(is_long(x.dtype) ? emit<chain::Truncate>({}, x) : x.id, to, x.min, x.max);
  }

  constexpr Value quantize(Value x, DType to, const Quantization& codes,
                           QuantizeRule rule = QuantizeRule::multiply_round_even) {
    // The instruction inverts a float, which for a few scales is not the inverse of the double.
    const float inverse = math::to_float(math::over(1, codes.scale));
    if (rule == QuantizeRule::multiply_round_even &&
        inverse != math::to_float(math::over(1, math::to_float(codes.scale))))
      return quantize(mul(x, constant(DType::float32, inverse)), to,
                      {1, codes.zero_point, codes.min, codes.max});
    const Immediates with{.output_zero_point = codes.zero_point,
                          .min = codes.min,
                          .max = codes.max,
                          .alpha = math::to_float(codes.scale),
                          .rule = rule};
    const Value bounds{0, to, codes.min, codes.max};
    if (is_long(to) || magnitude(bounds) > 1 << 20 || math::abs(codes.zero_point) > 1 << 20)
      return cast({emit<chain::Quantize<chain::Long>>(with, x), DType::int64, with.min, with.max},
                  to);
    return bounded(emit<chain::Quantize<chain::Int>>(with, x), to, with.min, with.max);
  }

  constexpr Value dequantize(Value x, const Quantization& codes) {
    // The bounds only keep `code - zero_point` within int64.
    const Immediates with{.input_zero_point = codes.zero_point,
                          .min = INT64_MIN + std::max<std::int64_t>(codes.zero_point, 0),
                          .max = INT64_MAX + std::min<std::int64_t>(codes.zero_point, 0),
                          .alpha = math::to_float(codes.scale)};
    if (is_long(x.dtype) || !fits(DType::int32, x.min - codes.zero_point, x.max - codes.zero_point))
      return make<chain::Dequantize<chain::Long>>(DType::float32, with, cast(x, DType::int64));
    return make<chain::Dequantize<chain::Int>>(DType::float32, with, x);
  }

  /// By one factor, whose multiplier has 16 or 32 bits.
  constexpr Value rescale(Value x, FixedPoint factor, const RescaleOptions& options) {
    x = rescale_input(x, options);
    Immediates with = rescale_arguments(options);
    with.factor = chain::legal(factor);
    if (is_long(x.dtype)) return rescaled(emit<chain::RescaleLong>(with, x), with, options);

    if (const Instruction* source = code_.producer(x.id);
        source && source->kind == chain::kind_of<chain::Interpolate> &&
        rounds_entries(with, options)) {
      const Table entries{source->operands[1]};
      const Value codes = stored({source->operands[0], DType::int16});
      return loaded(emit<chain::InterpolateShort>({}, codes, entries), DType::int16);
    }

    if (x.dtype == options.to) x = reloaded(x);
    if (with.input_zero_point == 0) with.input_zero_point = -take_offset(x);
    with.factor = normalized(with.factor, with.rounding);
    const Value centred{0, x.dtype, x.min - with.input_zero_point, x.max - with.input_zero_point};
    switch (scale_form(with.factor, with.rounding, magnitude(centred))) {
      case ScaleForm::high_word:
        if (!fits(DType::int32, centred.min, centred.max)) break;
        return rescaled(emit<chain::Rescale<ScaleForm::high_word>>(with, x), with, options);
      case ScaleForm::raised:
        if (options.to == DType::int32 && with.output_zero_point == 0)
          return scale_only(x, centred, with);
        return rescaled(emit<chain::Rescale<ScaleForm::raised>>(with, x), with, options);
      case ScaleForm::full: break;
    }
    return rescaled(emit<chain::Rescale<ScaleForm::full>>(with, x), with, options);
  }

  /// By channel, where the factors are inputs of shape `[C]`; or by factors known only later.
  constexpr Value rescale(Value x, Value multipliers, Value shifts, const RescaleOptions& options) {
    x = rescale_input(x, options);
    const Immediates with = rescale_arguments(options);
    const Id id = is_long(x.dtype)
                      ? emit<chain::RescaleBy<chain::Long>>(with, x, multipliers, shifts)
                      : emit<chain::RescaleBy<chain::Int>>(with, x, multipliers, shifts);
    return rescaled(id, with, options);
  }

  template <class Kinds = chain::Kinds>
  constexpr ChainJob finish(Value result) const {
    ChainBuilder last = *this;
    Value output = last.stored(result);
    if (!last.code_.producer(output.id)) output.id = last.copy(output);
    return last.code_.assemble<Kinds>(output.id);
  }

 private:
  static constexpr Immediates shift_limit(Value x) { return {.max = 8 * size_of(x.dtype) - 1}; }

  /// Whether a RESCALE only brings the result of a TABLE back to the scale of its entries.
  static constexpr bool rounds_entries(const Immediates& with, const RescaleOptions& options) {
    return options.to == DType::int16 && !options.output_unsigned && with.factor.real() == 0x1p-7 &&
           with.rounding != Rounding::twice && with.input_zero_point == 0 &&
           with.output_zero_point == 0;
  }

  static constexpr DType unsigned_if(bool wanted, DType dtype) {
    if (!wanted) return dtype;
    return size_of(dtype) == 1 ? DType::uint8 : DType::uint16;
  }

  constexpr Value rescale_input(Value x, const RescaleOptions& options) {
    ARMQ_ASSERT(!is_long(options.to) && (!is_long(x.dtype) || options.input_zero_point == 0));
    return cast(x, unsigned_if(options.input_unsigned, x.dtype));
  }

  /// The scaled value saturates to int32 before it gets the zero point.
  static constexpr Immediates rescale_arguments(const RescaleOptions& options) {
    const DType codes = unsigned_if(options.output_unsigned, options.to);
    const std::int64_t zero_point = options.output_zero_point;
    return {.input_zero_point = options.input_zero_point,
            .output_zero_point = options.output_zero_point,
            .min = std::max(min_of(codes), INT32_MIN + zero_point),
            .max = std::min(max_of(codes), INT32_MAX + zero_point),
            .rounding = options.rounding};
  }

  constexpr Value rescaled(Id id, const Immediates& with, const RescaleOptions& options) {
    return bounded(id, options.to, with.min, with.max);
  }

  /// In the raised form, nothing goes beyond int32.
  constexpr Value scale_only(Value x, Value centred, Immediates with) {
    const FixedPoint factor = with.factor;
    const bool whole = factor.shift < 31 && factor.multiplier % (1 << factor.shift) == 0;
    if (whole) with.factor = {factor.multiplier >> factor.shift, 0};
    return {whole ? emit<chain::Affine>(with, x) : emit<chain::ScaleOnly>(with, x), DType::int32,
            apply_scale(centred.min, factor, with.rounding),
            apply_scale(centred.max, factor, with.rounding)};
  }
};

}  // namespace armq::detail
