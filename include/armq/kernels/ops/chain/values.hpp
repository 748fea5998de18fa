#pragma once

#include <algorithm>
#include <cstdint>

#include "armq/kernels/ops/chain/assembler.hpp"

namespace armq::detail {

/// A tensor within a chain. Bounds on its integers let the builder choose cheaper instructions.
struct ChainValue {
  ChainAssembler::Id id = 0;
  DType dtype = DType::int32;
  std::int64_t min = 0;
  std::int64_t max = 0;
};

/// The part of `ChainBuilder` that keeps values within their types and bounds.
class ChainValues {
 protected:
  using Value = ChainValue;
  using Id = ChainAssembler::Id;

  constexpr ChainValues(const Shape& output, const Shape& strides) : code_(output, strides) {}

  static constexpr bool is_real(Value x) { return x.dtype == DType::float32; }
  static constexpr bool is_long(DType dtype) { return size_of(dtype) == 8; }
  static constexpr std::int64_t magnitude(Value x) { return std::max(-x.min, x.max); }

  /// The type in memory. Bounds start from its range, so they hold whatever the bytes are.
  static constexpr DType storage(DType dtype) {
    return with_storage(dtype, [](auto zero) { return dtype_for(zero); });
  }

  static constexpr bool fits(DType dtype, std::int64_t min, std::int64_t max) {
    return min >= min_of(storage(dtype)) && max <= max_of(storage(dtype));
  }

  static constexpr Value any(Id id, DType dtype) {
    return {id, dtype, min_of(storage(dtype)), max_of(storage(dtype))};
  }

  static constexpr Value one_of(Value result, Value a, Value b) {
    return {result.id, result.dtype, std::min(a.min, b.min), std::max(a.max, b.max)};
  }

  template <class Operation>
  constexpr Id emit(const Immediates& with, auto... operands) {
    return code_.add({chain::kind_of<Operation>, {operands.id...}, 0, with});
  }

  template <class Operation>
  constexpr Value make(DType dtype, const Immediates& with, auto... operands) {
    return any(emit<Operation>(with, operands...), dtype);
  }

  template <template <class> class Operation>
  constexpr Value either(DType dtype, const Immediates& with, Value first, auto... others) {
    return is_real(first) ? make<Operation<float>>(dtype, with, first, others...)
                          : make<Operation<chain::Int>>(dtype, with, first, others...);
  }

  /// An int32 result, whose exact value has these bounds, wrapped to `dtype`.
  constexpr Value bounded(Id id, DType dtype, std::int64_t min, std::int64_t max) {
    if (fits(dtype, min, max)) return {id, dtype, min, max};
    const Value whole = any(id, dtype);
    if (size_of(dtype) >= 4) return whole;
    return make<chain::Wrap>(dtype, {.min = whole.min, .max = whole.max}, whole);
  }

  constexpr Value loaded(Id id, DType dtype) {
    return any(size_of(dtype) < 4 ? code_.widen(id, storage(dtype)) : id, dtype);
  }

  constexpr Value stored(Value x) {
    if (size_of(x.dtype) < 4) x.id = code_.narrow(x.id, storage(x.dtype));
    return x;
  }

  /// Has the next instruction read `x` in its own type, even if an earlier one computes it.
  constexpr Value reloaded(Value x) {
    if (size_of(x.dtype) < 4 && !code_.is_widened_from(x.id, storage(x.dtype)))
      x.id = loaded(stored(x).id, x.dtype).id;
    return x;
  }

  /// Takes a small constant out of the sum that made `x`, if that did not wrap, and gives it.
  constexpr std::int32_t take_offset(Value& x) const {
    constexpr std::int64_t small = 1 << 20;
    const Instruction* sum = code_.producer(x.id);
    if (!sum || sum->kind != chain::kind_of<chain::Add> || magnitude(x) > small) return 0;
    const Instruction* term = code_.producer(sum->operands[1]);
    if (!term || term->kind != chain::kind_of<chain::Constant>) return 0;
    const std::int64_t offset = term->arguments.min;
    if (offset < -small || offset > small) return 0;
    x = {sum->operands[0], DType::int32, x.min - offset, x.max - offset};
    return static_cast<std::int32_t>(offset);
  }

  /// An instruction that changes no bit of a stored value.
  constexpr Id copy(Value x) {
    switch (size_of(x.dtype)) {
      case 1: return emit<chain::Clamp<chain::Byte>>({.min = INT8_MIN, .max = INT8_MAX}, x);
      case 2: return emit<chain::Clamp<chain::Short>>({.min = INT16_MIN, .max = INT16_MAX}, x);
      case 4: return emit<chain::Move>({}, x);
      default: return emit<chain::Clamp<chain::Long>>({.min = INT64_MIN, .max = INT64_MAX}, x);
    }
  }

  static constexpr bool saturates(const Instruction& source) {
    const std::uint8_t operation = chain::kind_table[source.kind].operation;
    const auto among = [operation]<class... Kinds>(chain::mp_list<Kinds...>) {
      return ((operation == chain::kind_of<Kinds>) || ...);
    };
    return among(
        chain::mp_list<chain::Rescale<ScaleForm::high_word>, chain::Rescale<ScaleForm::raised>,
                       chain::Rescale<ScaleForm::full>, chain::RescaleLong,
                       chain::RescaleBy<chain::Int>, chain::RescaleBy<chain::Long>,
                       chain::Quantize<chain::Int>, chain::Clamp<chain::Int>>{});
  }

  constexpr Value clamp_codes(Value x, std::int64_t low, std::int64_t high) {
    if (x.min >= low && x.max <= high) return x;
    const Immediates with{.min = std::clamp(x.min, low, high), .max = std::clamp(x.max, low, high)};
    const Instruction* source = code_.producer(x.id);
    Id id = 0;
    if (source && saturates(*source) && with.min >= x.min && with.max <= x.max) {
      Instruction tighter = *source;
      tighter.arguments.min = with.min;
      tighter.arguments.max = with.max;
      id = code_.add(tighter);
    } else if (x.dtype == DType::int8 && code_.is_widened_from(x.id, x.dtype)) {
      id = loaded(emit<chain::Clamp<chain::Byte>>(with, stored(x)), x.dtype).id;
    } else if (x.dtype == DType::int16 && code_.is_widened_from(x.id, x.dtype)) {
      id = loaded(emit<chain::Clamp<chain::Short>>(with, stored(x)), x.dtype).id;
    } else {
      id = is_long(x.dtype) ? emit<chain::Clamp<chain::Long>>(with, x)
                            : emit<chain::Clamp<chain::Int>>(with, x);
    }
    return {id, x.dtype, with.min, with.max};
  }

  ChainAssembler code_;
};

}  // namespace armq::detail
