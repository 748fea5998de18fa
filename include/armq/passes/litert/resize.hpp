#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <numeric>
#include <string_view>

#include "armq/passes/kit/words.hpp"
#include "armq/passes/litert/support/coverage.hpp"
#include "armq/passes/litert/support/rewrite.hpp"

namespace armq::detail::litert {

/// A bilinear resize with LiteRT's steps, whose weighted sums of raw codes round away from zero.
template <class Lazy = void>
struct LowerBilinear {
  static constexpr std::string_view name = "LitertLowerBilinear";
  using needs = Facts<fact::LayersOnReals>;
  using gives = Facts<>;

  constexpr Status operator()(Graph& graph) const {
    return rewrite_if_litert(graph, kit::on_reals(graph, Op::interpolate),
                             [&](Builder& b, NodeId node) {
                               const ValueId input = graph.input(node);
                               if (!covers_bilinear(graph, node, kit::codes_of(graph, input),
                                                    kit::codes_of(graph, graph.output(node))))
                                 return ValueId::none;
                               const auto resize = graph.get<attr::Interpolate>(node);
                               const Walk y(graph.shape(input)[1], resize.sizes[0], resize.grid);
                               const Walk x(graph.shape(input)[2], resize.sizes[1], resize.grid);
                               if (!y.suits_tosa() || !x.suits_tosa())
                                 return by_axis(b, input, y, x);
                               return by_resize(b, input, {true, y.as_tosa(), x.as_tosa()});
                             });
  }

 private:
  /// LiteRT's way along an axis, in strides that it rounds to 1/1024 of an input. Their errors add
  /// up, so it may stop short of the last input or run past it.
  struct Walk {
    static constexpr std::int64_t unit = 1024;
    std::int64_t inputs, outputs, stride = 0, start = 0;

    constexpr Walk(Index from, Index to, attr::Interpolate::Grid grid) : inputs(from), outputs(to) {
      using enum attr::Interpolate::Grid;
      const Index corner = grid == align_corners && outputs > 1 ? 1 : 0;
      stride = (unit * (inputs - corner) + (outputs - corner) / 2) / (outputs - corner);
      if (grid == half_pixel) start = stride / 2 - unit / 2;
    }

    constexpr std::int64_t position(Index output) const {
      return std::max<std::int64_t>(start + output * stride, 0);
    }

    /// From the last input to the last output.
    constexpr std::int64_t border() const {
      return start + stride * (outputs - 1) - unit * (inputs - 1);
    }

    /// The whole inputs by which it runs past the last.
    constexpr Index overrun() const {
      return static_cast<Index>(std::max<std::int64_t>(border() / unit, 0));
    }

    constexpr bool suits_tosa() const {
      return overrun() == 0 && std::max(inputs, outputs) < 16384 && unit <= 256 * stride &&
             stride < 16 * unit && border() >= -16 * unit;
    }

    constexpr attr::ResizeAxis as_tosa() const {
      const std::int64_t common = std::gcd(std::gcd(stride, start), unit);
      const auto reduced = [&](std::int64_t length) { return static_cast<Index>(length / common); };
      return {reduced(unit), reduced(stride), reduced(start), reduced(border())};
    }
  };

  /// The image with the pixels that LiteRT reads past its edges: those that follow in memory, and
  /// after the tensor's last its first.
  static constexpr ValueId extended(Builder& b, ValueId image, const Walk& y, const Walk& x) {
    if (y.overrun() == 0 && x.overrun() == 0) return image;
    const Shape shape = b.graph().shape(image);
    const Shape larger{shape[0], shape[1] + y.overrun(), shape[2] + x.overrun()};
    const Index pixels = element_count(shape, 0, 3);
    if (!b.has_room(4 * shape[0] * (y.inputs + y.overrun()) * (x.inputs + x.overrun())))
      return image;
    const Tensor sources = kit::generate(DType::int32, larger, [&](const Shape& at) {
      return ((std::int64_t{at[0]} * shape[1] + at[1]) * shape[2] + at[2]) % pixels;
    });
    return b.op(Op::take, {b.reshape(image, {pixels, shape[3]}), b.constant(sources)});
  }

  /// The two inputs round each output of an axis, and the weight of the second.
  struct Neighbours {
    kit::Word low, high, weight;
  };

  static constexpr Neighbours neighbours(Builder& b, ValueId data, Index axis, const Walk& walk) {
    const auto outputs = static_cast<Index>(walk.outputs);
    const auto for_each_output = [&](const Shape& shape, Index along, const auto& number) {
      return b.constant(kit::generate(
          DType::int32, shape, [&](const Shape& at) { return number(walk.position(at[along])); }));
    };
    const auto take = [&](const auto& input_at) {
      const ValueId indices = for_each_output({outputs}, 0, input_at);
      return kit::Word(b, b.op(Op::take, {data, indices}, attr::Axis{axis}));
    };
    return {take([](std::int64_t at) { return at / Walk::unit; }),
            take([&](std::int64_t at) {
              return std::min((at + Walk::unit - 1) / Walk::unit, walk.inputs - 1);
            }),
            {b, for_each_output(Shape::filled(4, 1).with(axis, outputs), axis,
                                [](std::int64_t at) { return at % Walk::unit; })}};
  }

  /// What RESIZE cannot express. The sums have 36 bits, so the lowest 10 are added apart.
  static constexpr ValueId by_axis(Builder& b, ValueId input, const Walk& y, const Walk& x) {
    if (!b.has_room(12 * (y.outputs + x.outputs))) return ValueId::none;
    const DType dtype = b.graph().dtype(input);
    const Neighbours rows = neighbours(b, b.cast(extended(b, input, y, x), DType::int32), 1, y);
    const kit::Word base = rows.low << 10;
    const auto [left, right, weight] =
        neighbours(b, (base + (rows.high - rows.low) * rows.weight).value(), 2, x);
    const kit::Word rise = right - left;
    const kit::Word upper_rise = rise >> 10;
    const kit::Word upper = left + upper_rise * weight;
    const kit::Word lower = (rise - (upper_rise << 10)) * weight;
    const kit::Word less_if_negative = (upper + (lower >> 10)) >> 31;
    return (upper + ((lower + less_if_negative) >> 10)).halved(10).to_codes(dtype);
  }

  static constexpr ValueId by_resize(Builder& b, ValueId input, const attr::Resize& resize) {
    const DType dtype = b.graph().dtype(input);
    const int bits =
        std::countr_zero(static_cast<std::uint64_t>(resize.y.numerator * resize.x.numerator));
    if (dtype == DType::int16 && bits > 14) return by_complement(b, input, resize, bits);
    ValueId sums = b.op(Op::resize, {input}, resize);
    if (dtype == DType::int16)
      sums = kit::emit_rescale(b, sums, {1 << 14, 14}, {.to = DType::int32});
    // The second rounding pushes ties away from zero. A factor just below the power of two keeps
    // it from pushing anything else over.
    return kit::emit_rescale(b, sums, {INT32_MAX, 31 + bits},
                             {.to = dtype, .rounding = Rounding::twice});
  }

  /// int48 sums can only round up. Those of the complement, complemented, round down.
  static constexpr ValueId by_complement(Builder& b, ValueId input, const attr::Resize& resize,
                                         int bits) {
    const auto rounded_up = [&](ValueId codes) {
      const ValueId sums = b.op(Op::resize, {codes}, resize);
      const ValueId mean = kit::emit_rescale(b, sums, {1 << 14, 14 + bits}, {.to = DType::int16});
      return kit::Word(b, b.cast(mean, DType::int32));
    };
    const kit::Word positive = rounded_up(input).at_least(0);
    const kit::Word down = rounded_up(b.op(Op::bitwise_not, {input})).subtracted_from(-1);
    return (positive + down.at_most(0)).to_int16();
  }
};

}  // namespace armq::detail::litert
