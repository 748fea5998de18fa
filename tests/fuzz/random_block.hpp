#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "armq/graph/builder.hpp"
#include "tests/fuzz/dice.hpp"

namespace armq::fuzz {

/// A block under construction, and the operands that random layers draw from it.
class RandomBlock {
 public:
  /// A layer that would give more elements is left out.
  static constexpr Index most_elements = 6000;

  RandomBlock(Builder builder, Dice& source, Values operands)
      : b(builder), graph(builder.graph()), dice(source), values_(std::move(operands)) {}

  Builder b;
  Graph& graph;
  Dice& dice;

  void keep(ValueId value) { values_.push_back(value); }

  /// At times lets later layers use a value too, which fusion must then leave whole.
  ValueId share(ValueId value) {
    const DType dtype = graph.dtype(value);
    if (dtype != DType::int48 && dtype != DType::float32 && dice.one_in(12)) keep(value);
    return value;
  }

  /// Mostly the latest.
  ValueId any() {
    return dice.one_in(4) ? ValueSpan(values_)[dice.below(std::ssize(values_))] : values_.back();
  }

  /// All that nothing uses yet, and perhaps one that something does.
  Values results() {
    Values found{any()};
    for (const ValueId value : values_)
      if (!graph.is_used(value) && value != found[0]) found.push_back(value);
    return found;
  }

  ValueId constant(DType dtype, const Shape& shape) {
    return b.constant(dice.tensor(dtype, shape));
  }

  /// A new input, where the block can have one, or a constant.
  ValueId fresh(DType dtype, const Shape& shape) {
    if (b.block() != BlockId::main || dice.one_in(2)) return constant(dtype, shape);
    return b.input("x", dtype, shape);
  }

  /// An earlier value of this shape, if there is one.
  ValueId like(DType dtype, const Shape& shape) {
    Values found;
    for (const ValueId value : values_)
      if (graph.shape(value) == shape) found.push_back(value);
    if (found.empty() || dice.one_in(4)) return fresh(dtype, shape);
    return convert(ValueSpan(found)[dice.below(std::ssize(found))], dtype);
  }

  /// A second operand for `first`, at times with a broadcast.
  ValueId partner(ValueId first, DType dtype) {
    Shape shape = graph.shape(first);
    if (dice.one_in(2))
      for (Index& extent : shape) extent = dice.one_in(3) ? extent : 1;
    return like(dtype, shape);
  }

  ValueId convert(ValueId value, DType to) {
    const DType from = graph.dtype(value);
    if (from == to) return value;
    if (to == DType::float32) return b.cast(convert(value, DType::int8), to);
    if (from == DType::boolean || to == DType::boolean || dice.one_in(3)) return b.cast(value, to);
    return rescale(value, to, std::exp2(8.0 * static_cast<double>(size_of(to) - size_of(from))));
  }

  /// As int8 or int16.
  ValueId codes(ValueId value) {
    if (graph.dtype(value) == DType::int8 || graph.dtype(value) == DType::int16) return value;
    return convert(value, dice.among({DType::int8, DType::int8, DType::int16}));
  }

  /// The same elements, with the last axis kept.
  ValueId with_rank(ValueId value, Index rank) {
    Shape shape = graph.shape(value);
    while (shape.size() < rank) shape.insert(dice.one_in(2) || shape.size() < 2 ? 0 : 1, 1);
    for (; shape.size() > rank; shape.erase(0)) shape[1] *= shape[0];
    return b.reshape(value, shape);
  }

  std::int32_t zero_point(DType dtype) {
    if (dtype != DType::int8) return 0;
    return static_cast<std::int32_t>(dice.among<Index>({0, -128, 127, dice.between(-128, 127)}));
  }

  /// By about `factor`, or seldom by anything that TOSA can spell.
  ValueId rescale(ValueId value, DType to, double factor) {
    const DType from = graph.dtype(value);
    const bool is_short = from == DType::int48 || dice.one_in(10);
    attr::Rescale with{to, Rounding::single, graph.rank(value) > 0 && dice.one_in(3),
                       zero_point(from), zero_point(to)};
    if (!is_short && dice.one_in(2)) with.rounding = Rounding::twice;
    if (size_of(from) <= 2 && size_of(to) <= 2 && dice.one_in(8)) make_unsigned(with, from);

    const Shape count{with.per_channel ? graph.shape(value).back() : 1};
    const DType kind = is_short ? DType::int16 : DType::int32;
    const FixedPoint fixed = FixedPoint::nearest(factor, is_short ? 15 : 31);
    const bool is_wild = dice.one_in(12);
    const std::int64_t top = detail::max_of(kind), shift = std::clamp(fixed.shift, 2, 60);
    const ValueId multipliers =
        b.constant(dice.tensor(kind, count, is_wild ? 0 : top / 2 + 1, top));
    const ValueId shifts =
        b.constant(dice.tensor(DType::int8, count, is_wild ? 2 : shift, is_wild ? 62 : shift + 2));
    return share(b.op(Op::rescale, {value, multipliers, shifts}, with));
  }

  ValueId clamp(ValueId value) {
    const DType dtype = graph.dtype(value);
    const Index reach = dtype == DType::int8 ? 127 : 32767;
    const Index low = dice.between(-reach - 1, dice.one_in(8) ? reach : 0);
    const Index high = dice.one_in(2) ? reach : dice.between(low, reach);
    return share(b.clamp(value, static_cast<double>(low), static_cast<double>(high)));
  }

  ValueId table(ValueId value) {
    const DType dtype = graph.dtype(value);
    return share(b.op(Op::table, {value, constant(dtype, {dtype == DType::int8 ? 256 : 513})}));
  }

 private:
  void make_unsigned(attr::Rescale& with, DType from) {
    const bool is_input = dice.one_in(2);
    (is_input ? with.input_unsigned : with.output_unsigned) = true;
    (is_input ? with.input_zero_point : with.output_zero_point) = static_cast<std::int32_t>(
        size_of(is_input ? from : with.to) == 1 ? dice.below(256) : dice.among({0, 32768}));
  }

  Values values_;
};

}  // namespace armq::fuzz
