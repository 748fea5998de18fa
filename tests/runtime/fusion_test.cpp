#include "tests/runtime/harness.hpp"

namespace armq::test {
namespace {

constexpr Shape image{1, 9, 7, 5};

/// The sum of two quantized tensors, as ExecuTorch spells it.
ValueId quantized_add(Sketch& s, ValueId a, ValueId b) {
  const DType dtype = s.graph.dtype(a);
  if (dtype == DType::float32) return s.b.op(Op::add, {a, b});
  const std::int32_t zero_point = dtype == DType::int8 ? 5 : 0;
  const ValueId sum =
      s.b.op(Op::add, {s.widen(a, 2048, zero_point), s.widen(b, 1400.3, -zero_point)});
  return s.rescale(sum, 0.0004, {.to = dtype, .output_zero_point = zero_point});
}

TEST(Fusion, AResidualBlockIsTwoSteps) {
  for (const DType dtype : {DType::int8, DType::int16, DType::float32}) {
    Sketch s;
    const ValueId x = s.input(dtype, image);
    const ValueId inner = s.layer(s.b.clamp(s.layer(x, 6), -3, 100), 5);
    const ValueId y = s.b.clamp(quantized_add(s, x, inner), -20, 90);
    EXPECT_EQ(checked_kernels(s.finish({y})), Names({"conv", "conv"}));
  }
}

TEST(Fusion, OneOfTwoAddedConvolutionsTakesTheAdd) {
  Sketch s;
  const ValueId x = s.input(DType::int8, image);
  const ValueId y = quantized_add(s, s.layer(x, 4), s.layer(x, 4, {}));
  EXPECT_EQ(checked_kernels(s.finish({y})), Names({"conv", "conv"}));
}

TEST(Fusion, AConvolutionMayAddItsOwnInput) {
  Sketch s;
  const ValueId x = s.input(DType::int8, {1, 40, 40, 20});
  EXPECT_EQ(checked_kernels(s.finish({quantized_add(s, s.layer(x, 20), x)})), Names{"conv"});
}

TEST(Fusion, TakesLiteRtsAddAndATable) {
  Sketch s;
  const auto operand = [&](ValueId codes, double factor) {
    return s.rescale(s.widen(codes, 1 << 20, 3), factor, {DType::int32, Rounding::twice});
  };
  const ValueId x = s.input(DType::int8, image);
  const ValueId sum = s.b.op(Op::add, {operand(s.layer(x, 5), 0.5), operand(x, 0.21)});
  const ValueId codes = s.rescale(sum, 1.3e-6, {DType::int8, Rounding::twice});
  const ValueId y = s.b.op(Op::table, {codes, s.constant(DType::int8, {256})});
  EXPECT_EQ(checked_kernels(s.finish({y})), Names{"conv"});
}

TEST(Fusion, TakesAnAddWhoseOperandsAreShifted) {
  for (const double bits : {15, 17}) {  // The second overflows.
    Sketch s;
    const auto operand = [&](ValueId codes, double factor) {
      const ValueId shifted =
          s.b.op(Op::logical_left_shift, {s.widen(codes), s.b.scalar(DType::int32, bits, 4)});
      return s.rescale(shifted, factor, {DType::int32, Rounding::twice});
    };
    const ValueId x = s.input(DType::int16, image);
    const ValueId sum = s.b.op(Op::add, {operand(x, 0.21), operand(s.layer(x, 5), 0.4)});
    const ValueId y = s.rescale(sum, 4e-5, {DType::int16, Rounding::twice});
    EXPECT_EQ(checked_kernels(s.finish({y})).size(), bits == 15 ? 1U : 2U);
  }
}

TEST(Fusion, AFunctionOfInt8BecomesATableUnlessItsMiddleIsUsed) {
  for (const bool gate_is_used : {false, true}) {
    Sketch s;
    const ValueId x = s.layer(s.input(DType::int8, {1, 16, 16, 3}), 8);
    const ValueId gate = s.b.op(Op::table, {x, s.constant(DType::int8, {256})});
    const ValueId product = s.b.op(Op::mul, {s.widen(x, 1, -9), s.widen(gate, 1, -128)});
    const ValueId y = s.b.clamp(s.rescale(product, 0.005), -90, 100);
    EXPECT_EQ(checked_kernels(s.finish({y, gate_is_used ? gate : y})),
              gate_is_used ? Names({"conv", "table", "chain"}) : Names{"conv"});
  }
}

TEST(Fusion, AMatrixProductTakesItsRescaleAndClamp) {
  for (const DType dtype : {DType::int8, DType::int16, DType::float32}) {
    Sketch s;
    const std::int32_t zero_point = dtype == DType::int8 ? -7 : 0;
    ValueId y = s.b.op(Op::matmul, {s.input(dtype, {3, 20, 33}), s.input(dtype, {3, 33, 18})},
                       attr::ZeroPoints{zero_point, 2 * zero_point});
    if (dtype != DType::float32)
      y = s.rescale(y, dtype == DType::int8 ? 1e-3 : 3e-8,
                    {dtype, Rounding::single, true, 0, zero_point});
    EXPECT_EQ(checked_kernels(s.finish({s.b.clamp(y, -20, 100)})), Names{"matmul"});
  }
}

TEST(Fusion, ClampsThatDoNotMeetGiveTheLaterBound) {
  Sketch s;
  const ValueId codes = s.layer(s.input(DType::int8, image), 3);
  const ValueId y = s.b.clamp(s.b.clamp(codes, -50, -10), 20, 60);
  EXPECT_EQ(checked_kernels(s.finish({y})), Names{"conv"});
}

TEST(Fusion, FactorsByChannelFollowAReshapeOnlyIfItKeepsTheChannels) {
  for (const Index last : {6, 7}) {
    Sketch s;
    const ValueId sums = s.b.reshape(s.conv(s.input(DType::int8, image), 6), {378 / last, last});
    const ValueId y = s.rescale(sums, 0.001, {.per_channel = true});
    EXPECT_EQ(checked_kernels(s.finish({y})).size(), last == 6 ? 1U : 2U);
  }
}

TEST(Fusion, AValueWithAnotherUserStaysInMemory) {
  Sketch s;
  const ValueId codes = s.layer(s.input(DType::int8, image), 3);
  EXPECT_EQ(checked_kernels(s.finish({s.b.clamp(codes, 0, 9), codes})), Names({"conv", "clamp"}));
}

TEST(Fusion, PaddingJoinsTheWindowIfItIsTheZeroPoint) {
  for (const double value : {4, 0}) {
    Sketch s;
    const ValueId padded = s.b.pad(s.input(DType::int8, image), 1, 2, 3, value);
    const ValueId y = s.conv(s.b.pad(padded, 2, 0, 1, value), 3, {3, 2, 1, 1, 0}, 4);
    EXPECT_EQ(checked_kernels(s.finish({y})).size() == 1, value == 4);
  }
}

TEST(Fusion, ASliceJoinsTheWindowUnlessThatPadsTheCutSide) {
  for (const Index after : {0, 1}) {
    Sketch s;
    const ValueId cut = s.b.slice(s.input(DType::int8, image), 2, 0, 6);
    const ValueId y = s.conv(cut, 3, {3, 1, 1, 1, after});
    EXPECT_EQ(checked_kernels(s.finish({y})),
              after == 0 ? Names{"conv"} : Names({"slice", "conv"}));
  }
}

TEST(Fusion, ElementwiseOperatorsAreOneChain) {
  Sketch s;
  const Quantization codes = Quantization::of(DType::int8, 0.04, -3);
  const ValueId x = s.b.quantize(s.input(DType::float32, image), DType::int8, codes);
  const ValueId wide = s.b.reshape(s.widen(x, 1, -3), {63, 5});
  const ValueId gate = s.b.op(Op::add, {wide, s.input(DType::int32, {1, 5})});
  const ValueId product = s.b.op(Op::mul, {wide, gate});
  const ValueId y = s.b.dequantize(s.rescale(product, 1e-7), codes);
  EXPECT_EQ(checked_kernels(s.finish({y})), Names{"chain"});
}

TEST(Fusion, ALongChainIsCutIntoSeveral) {
  Sketch s;
  ValueId y = s.input(DType::int32, image);
  for (int i = 0; i < 60; ++i) y = s.b.op(Op::add, {y, s.input(DType::int32, image)});
  EXPECT_LE(checked_kernels(s.finish({y})).size(), 10U);
}

TEST(Fusion, AWideningAndSumsOverNeighbouringAxesAreOneStep) {
  for (const Index second : {2, 3}) {
    Sketch s;
    const ValueId wide = s.widen(s.input(DType::int8, image), 1, -17);
    const ValueId rows = s.b.op(Op::reduce_sum, {wide}, attr::Axis{1});
    const ValueId y = s.b.op(Op::reduce_sum, {rows}, attr::Axis{second});
    EXPECT_EQ(checked_kernels(s.finish({y})).size(), second == 2 ? 1U : 2U);
  }
}

TEST(Fusion, ViewsCostNothing) {
  Sketch s;
  const ValueId x = s.input(DType::int16, image);
  const ValueId rows = s.b.slice(s.b.op(Op::identity, {x}), 1, 2, 4);
  const ValueId y = s.b.transpose(s.b.reshape(rows, {28, 1, 5}), {1, 0, 2});
  EXPECT_EQ(checked_kernels(s.finish({y})), Names{});
  EXPECT_EQ(planned(s.graph).arena_bytes(), 630);
}

TEST(Fusion, TransposesMoveCodesAndNotFloats) {
  Sketch s;
  const Quantization codes = Quantization::of(DType::int8, 0.04);
  const ValueId turned = s.b.transpose(s.input(DType::float32, image), {0, 2, 3, 1});
  const ValueId reals = s.b.dequantize(s.layer(s.b.quantize(turned, DType::int8, codes), 4), codes);
  EXPECT_EQ(checked_kernels(s.finish({s.b.transpose(reals, {0, 3, 1, 2})})),
            Names({"quantize", "transpose", "conv", "transpose", "dequantize"}));
}

TEST(Fusion, AClampReachesItsConvolutionPastATranspose) {
  Sketch s;
  const ValueId turned = s.b.transpose(s.layer(s.input(DType::int8, image), 4), {0, 3, 1, 2});
  EXPECT_EQ(checked_kernels(s.finish({s.b.clamp(turned, -3, 100)})), Names({"conv", "transpose"}));
}

TEST(Fusion, WhatNoInputAffectsIsComputedOnce) {
  Sketch s;
  const ValueId x = s.input(DType::int8, image);
  const ValueId weights = s.b.transpose(s.constant(DType::int8, {4, 5, 3, 3}), {0, 2, 3, 1});
  const ValueId sums = s.b.conv(x, weights, s.bias_for(x, 4));
  const ValueId y = s.b.op(Op::add, {sums, s.widen(s.constant(DType::int8, {1, 7, 5, 4}), 3)});
  const ValueId z = s.b.op(Op::sub, {y, s.widen(s.constant(DType::int8, {1, 1, 1, 1}))});
  EXPECT_EQ(checked_kernels(s.finish({z})), Names({"conv", "chain"}));
}

/// A squeeze-and-excite product.
ValueId gated(Sketch& s, ValueId x, ValueId gates, double factor, Rounding rounding) {
  const DType dtype = s.graph.dtype(x);
  const auto zero_point = [&] {
    return dtype == DType::int8 ? static_cast<std::int32_t>(s.random() % 256) - 128 : 0;
  };
  const ValueId wide = s.widen(gates, 1, zero_point());
  const ValueId product = s.b.op(Op::mul, {wide, s.widen(x, 1, zero_point())});
  return s.rescale(product, dtype == DType::int8 ? factor : factor / 256,
                   {dtype, rounding, false, 0, zero_point()});
}

/// As a concat brings its parts to one scale.
ValueId rescaled(Sketch& s, ValueId x, double factor = 0.77) {
  const DType dtype = s.graph.dtype(x);
  if (dtype == DType::float32) return s.b.clamp(x, -30, 30);
  const std::int32_t zero_point = dtype == DType::int8 ? -100 : 0;
  return s.rescale(x, factor, {dtype, Rounding::single, false, zero_point, zero_point / 3});
}

ValueId enlarged(Sketch& s, ValueId x, Index times, bool bilinear) {
  const attr::ResizeAxis axis{2 * times, 2, 1 - times, times - 1};
  const ValueId y = s.b.op(Op::resize, {x}, attr::Resize{bilinear, axis, axis});
  const DType dtype = s.graph.dtype(x);
  if (!bilinear || dtype == DType::float32) return y;
  return s.rescale(y, 0.25 / static_cast<double>(times * times), {.to = dtype});
}

/// Of a tensor with its channels first.
ValueId shuffled(Sketch& s, ValueId x, Index groups) {
  const Shape shape = s.graph.shape(x);
  const ValueId split = s.b.reshape(x, {shape[0], groups, shape[1] / groups, shape[2], shape[3]});
  return s.b.reshape(s.b.transpose(split, {0, 2, 1, 3, 4}), shape);
}

constexpr Shape to_first{0, 3, 1, 2}, to_last{0, 2, 3, 1};

TEST(Fusion, AGateIsOneStep) {
  for (const DType dtype : {DType::int8, DType::int16})
    for (const Index channels : {1, 24, 64, 133})
      for (const Rounding rounding : {Rounding::single, Rounding::twice}) {
        Sketch s;
        const ValueId x = s.input(dtype, {2, channels == 1 ? 300 : 9, 5, channels});
        const ValueId y = gated(s, x, s.input(dtype, {2, 1, 1, channels}), 0.0071, rounding);
        EXPECT_EQ(checked_kernels(s.finish({s.b.clamp(y, -120, 30000)})) == Names{"gate"},
                  dtype == DType::int8 || rounding == Rounding::single);
      }
}

TEST(Fusion, GatesAndSumsAreExactForEveryPairOfCodes) {
  Tensor codes(DType::int8, {256, 256}), gates(DType::int8, {1, 256});
  for (Index at = 0; at < codes.size(); ++at) codes.set(at, at / 256 - 128);
  for (Index at = 0; at < gates.size(); ++at) gates.set(at, at - 128);
  for (const double factor : {0.00524, 0x1p-8, 1 / 255.0, 0.031, 0.9}) {
    Sketch s;
    const ValueId x = s.input(DType::int8, codes.shape());
    const ValueId y = s.input(DType::int8, gates.shape());
    const auto sum = [&](Rounding rounding) {
      const auto term = [&](ValueId value, std::int32_t zero_point, double gain) {
        return s.rescale(s.widen(value, 1 << 20, zero_point), gain, {DType::int32, rounding});
      };
      const ValueId total =
          s.b.op(Op::add, {term(x, -108, 0.5), term(y, 37, factor * 30 / (1 + factor * 60))});
      return s.rescale(total, (1 + factor * 9) * 0x1p-20, {DType::int8, rounding, false, 0, -20});
    };
    s.finish({gated(s, x, y, factor, Rounding::single), s.b.clamp(sum(Rounding::single), -20, 127),
              rescaled(s, sum(Rounding::twice))});
    const Tensors inputs{codes, gates};
    expect_results(s.graph, inputs, results_of(planned(s.graph, {.optimize = false}), inputs));
  }
}

TEST(Fusion, ShortRescalesAreExact) {
  for (const DType dtype : {DType::int8, DType::int16})
    for (const double factor : {1.0, 0.5, 1 / 3.0, 0.99999999, 0.003, 1.7, 62.9, 70.0}) {
      Sketch s;
      const ValueId x = s.input(dtype, {3000});
      const ValueId moved =
          s.b.op(Op::add, {s.b.cast(x, DType::int32), s.b.scalar(DType::int32, -24, 1)});
      checked_kernels(s.finish({rescaled(s, x, factor), s.widen(x, factor * 99),
                                s.rescale(x, factor, {dtype, Rounding::twice}),
                                s.rescale(moved, factor, {.to = dtype})}));
    }
}

TEST(Fusion, AnActivationThatTwoStepsWidenIsComputedOnce) {
  Sketch s;
  const ValueId entries = s.constant(DType::int16, {513});
  const ValueId x = s.rescale(s.b.op(Op::table, {s.input(DType::int16, image), entries}), 0x1p-7,
                              {.to = DType::int16});
  const ValueId wide = s.widen(x);
  const ValueId sums = s.b.op(Op::reduce_sum, {wide}, attr::Axis{1});
  const ValueId y = s.b.op(Op::sub, {wide, sums});
  EXPECT_EQ(checked_kernels(s.finish({y})), Names({"chain", "reduce_sum", "chain"}));
  // The table's input is free once the first step is done.
  EXPECT_LT(planned(s.graph).arena_bytes(), 8 * element_count(image));
}

TEST(Fusion, ThePartsOfAConcatAreMadeInPlace) {
  for (const DType dtype : {DType::int8, DType::int16, DType::float32}) {
    Sketch s;
    const ValueId x = s.input(dtype, {2, 8, 6, 10});
    const ValueId coarse = rescaled(s, enlarged(s, s.input(dtype, {2, 4, 3, 7}), 2, false));
    const ValueId y = s.b.concat(
        {s.layer(x, 9, dtype == DType::float32 ? WindowAxis{} : WindowAxis{3, 1, 1, 1, 1}),
         rescaled(s, s.b.slice(x, 3, 4, 5)), coarse},
        3);
    const std::string rescale = dtype == DType::float32 ? "clamp" : "rescale";
    EXPECT_EQ(checked_kernels(s.finish({y})), Names({rescale, "resize", "conv", rescale}));
  }
}

TEST(Fusion, APartIsCopiedIfAnotherReaderNeedsItDense) {
  Sketch s;
  const ValueId part = s.layer(s.input(DType::int8, image), 4);
  const ValueId y = s.b.concat({part, s.layer(part, 3)}, 3);
  EXPECT_EQ(checked_kernels(s.finish({y})), Names({"conv", "conv", "concat"}));
}

TEST(Fusion, AChannelShuffleKeepsTheChannelsLast) {
  for (const DType dtype : {DType::int8, DType::int16, DType::float32})
    for (const Index groups : {2, 3, 4, 8}) {
      Sketch s;
      const Index half = groups * 9;
      ValueId x = s.b.transpose(s.input(dtype, {2, 3, 4, 2 * half}), to_first);
      x = shuffled(s, x, groups);
      const ValueId branch = s.layer(s.b.transpose(s.b.slice(x, 1, half, half), to_last), half, {});
      x = s.b.concat({s.b.slice(x, 1, 0, half), s.b.transpose(branch, to_first)}, 1);
      EXPECT_EQ(checked_kernels(s.finish({s.b.transpose(shuffled(s, x, groups), to_last)})),
                Names({"transpose", "slice", "conv", "concat", "transpose"}));
    }
}

TEST(Fusion, ABilinearResizeTakesItsRescaleAndFollowsATranspose) {
  for (const DType dtype : {DType::int8, DType::int16})
    for (const Index times : {2, 3, 4, 5}) {
      Sketch s;
      const ValueId y = enlarged(s, s.input(dtype, {2, 3, 5, 3}), times, true);
      EXPECT_EQ(checked_kernels(s.finish({s.b.transpose(y, to_first)})),
                times < 4 ? Names({"resize", "transpose"}) : Names({"transpose", "resize"}));
    }
}

TEST(Fusion, ThreadsSumTheRowsThatTheyMade) {
  for (const DType dtype : {DType::int8, DType::int16}) {
    Sketch s;
    const ValueId wide = s.widen(s.input(dtype, {1, 600, 45}), 1, dtype == DType::int8 ? 3 : 0);
    checked_kernels(s.finish({s.b.op(Op::reduce_sum, {wide}, attr::Axis{1})}));
    EXPECT_EQ(planned(s.graph, {.threads = 3}).steps()[0].threads, 3);
  }
}

TEST(Fusion, ThreadsShareASliceOfChannels) {
  Sketch s;
  checked_kernels(s.finish({s.b.slice(s.input(DType::int8, {1, 30, 30, 40}), 3, 5, 24)}));
  EXPECT_EQ(planned(s.graph, {.threads = 3}).steps()[0].threads, 3);
}

/// Adds one of the patterns above to a graph whose values all have one shape and type.
ValueId random_node(Sketch& s, const Values& known) {
  const auto draw = [&](std::size_t count) { return s.random() % count; };
  const auto any = [&] {
    return known[known.size() - 1 - draw(std::min<size_t>(known.size(), 4))];
  };
  const ValueId a = any(), b = any();
  const Shape shape = s.graph.shape(a);
  const Index channels = shape.back(), cut = 1 + static_cast<Index>(draw(3));
  const auto joined = [&](ValueId left, ValueId right, Index axis) {
    return s.b.concat(
        {rescaled(s, s.b.slice(left, axis, cut, channels - cut)), s.b.slice(right, axis, 0, cut)},
        axis);
  };
  switch (draw(14)) {
    case 8: return joined(a, b, 3);
    case 9: return s.b.concat({s.layer(a, cut), s.layer(b, channels - cut, {})}, 3);
    case 10: {
      const ValueId first = joined(s.b.transpose(a, to_first), s.b.transpose(b, to_first), 1);
      return s.b.transpose(shuffled(s, first, 2), to_last);
    }
    case 11: return gated(s, a, s.b.slice(s.b.slice(b, 1, 0, 1), 2, 0, 1), 0.01, Rounding::single);
    case 12: {
      const ValueId part = rescaled(s, a), whole = s.b.concat({b, part}, draw(2) == 0 ? 1 : 3);
      const Index axis = s.graph.shape(whole)[1] == shape[1] ? 3 : 1;
      return quantized_add(s, s.b.slice(whole, axis, cut, shape[axis]), part);
    }
    case 13: {
      const ValueId large = enlarged(s, s.b.slice(a, 1, 0, 3), 2, draw(2) == 0);
      return s.b.slice(rescaled(s, large), 2, cut, shape[2]);
    }
    case 0: return s.layer(a, shape.back());
    case 1: return s.layer(s.b.pad(s.b.slice(a, 1, 1, shape[1] - 1), 1, 0, 1), shape.back(), {});
    case 2: return s.b.clamp(a, -100, 100);
    case 3: return s.b.reshape(s.b.transpose(a, {0, 2, 1, 3}), shape);
    case 4: return s.b.concat({s.b.slice(a, 1, 2, shape[1] - 2), s.b.slice(b, 1, 0, 2)}, 1);
    case 5: return quantized_add(s, a, s.b.slice(b, 1, 0, 1));
    default: return quantized_add(s, a, b);
  }
}

TEST(Fusion, RandomGraphsKeepTheirBytes) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Sketch s;
    s.random.seed(seed);
    Values known{
        s.input(seed % 3 == 0 ? DType::int16 : DType::int8, {1, 6, seed % 4 == 0 ? 45 : 5, 4})};
    for (int i = 0; i < 20; ++i) known.push_back(random_node(s, known));
    checked_kernels(s.finish({known.back(), known[s.random() % known.size()]}));
  }
}

}  // namespace
}  // namespace armq::test
