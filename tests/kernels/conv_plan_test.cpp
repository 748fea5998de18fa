// Planning and packing, which need no kernels and work for any instruction set on any host.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <type_traits>

#include "tests/kernels/conv_problem.hpp"

namespace armq::detail::conv_testing {
namespace {

static_assert(std::is_trivially_copyable_v<ConvPlan>);

/// The sum of the packed bytes of a small layer, each times its place.
constexpr std::int64_t packed_checksum(DType type, Isa isa, const ConvKernelId& kernel) {
  const ConvGeometry geometry{{1, 6, 6, 2}, Window::filled(2, {3, 1, 1, 1, 1}), 2};
  Tensor weights(type == DType::float32 ? type : DType::int8, geometry.weights());
  for (Index at = 0; at < weights.size(); ++at) weights.set(at, at * 7 % 23 - 11);
  const ConvLayer layer{type, geometry, weights.bytes()};
  const ConvPlan plan = *plan_conv(layer, isa, {&kernel, 1});
  Tensor packed(DType::uint8, {plan.packed_bytes});
  pack_conv(layer, plan, packed.bytes());
  std::int64_t sum = 0;
  for (Index at = 0; at < plan.packed_bytes; ++at)
    sum += at * static_cast<std::int64_t>(packed.bytes().data()[at]);
  return sum;
}

TEST(ConvPlanning, TheCompilerPacksTheSameBytes) {
  constexpr ConvKernelId quads{ConvAlgorithm::direct, DType::int8, DotKind::quads};
  constexpr ConvKernelId winograd{ConvAlgorithm::winograd4, DType::float32, DotKind::floats};
  constexpr std::int64_t of_quads = packed_checksum(DType::int8, Isa::avx512vnni, quads);
  constexpr std::int64_t of_winograd = packed_checksum(DType::float32, Isa::portable, winograd);
  constexpr ConvKernelId picked{ConvAlgorithm::picked, DType::int8, DotKind::picks};
  constexpr std::int64_t of_picked = packed_checksum(DType::int8, Isa::avx2, picked);
  volatile DType int8 = DType::int8, float32 = DType::float32;
  EXPECT_EQ(packed_checksum(int8, Isa::avx512vnni, quads), of_quads);
  EXPECT_EQ(packed_checksum(float32, Isa::portable, winograd), of_winograd);
  EXPECT_EQ(packed_checksum(int8, Isa::avx2, picked), of_picked);
}

Problem padded_problem(DType type, const Shape& input, Index outputs, Index size,
                       Index groups = 1) {
  Dice dice(1);
  Problem problem(
      dice, type,
      {input, Window::filled(input.size() - 2, {size, 1, 1, size / 2, size / 2}), outputs, groups});
  if (type != DType::float32) {
    problem.factors = {FixedPoint::nearest(0.001, 15)};
    problem.stage.dtype = type;
  }
  return problem;
}

TEST(ConvPlanning, ChoosesTheKernelThatSuitsTheKindOfLayer) {
  const auto chosen = [](const Problem& problem, Isa isa) {
    return kernel_name(*problem.plan(isa));
  };
  Problem large = padded_problem(DType::int8, {1, 28, 28, 128}, 128, 3);
  EXPECT_EQ(chosen(large, Isa::avx2), "winograd4");
  EXPECT_EQ(chosen(large, Isa::reference), "reference");
  large.plan_without_weights = true;
  EXPECT_EQ(chosen(large, Isa::avx512vnni), "direct_quads");
  EXPECT_EQ(chosen(padded_problem(DType::float32, {1, 32, 32, 3}, 32, 3), Isa::avx2), "direct");
  EXPECT_EQ(chosen(padded_problem(DType::int8, {1, 1, 1, 512}, 512, 1), Isa::avx2),
            "direct_byte_pairs");
  Problem pointwise = padded_problem(DType::int8, {1, 14, 14, 384}, 96, 1);
  for (Index at = 0; at < pointwise.weights.size(); ++at)
    pointwise.weights.set(at, pointwise.weights.integer(at) * 2 / 3);
  EXPECT_EQ(chosen(pointwise, Isa::avx2), "picked");
  for (Index at = 0; at < pointwise.weights.size(); ++at) pointwise.weights.set(at, 100);
  EXPECT_EQ(chosen(pointwise, Isa::avx2), "direct_pairs");
  EXPECT_EQ(chosen(padded_problem(DType::int16, {1, 9, 9, 32}, 32, 3, 32), Isa::avx2),
            "sliding_pairs");
  EXPECT_EQ(chosen(padded_problem(DType::int8, {1, 9, 9, 32}, 32, 7, 32), Isa::avxvnni),
            "depthwise_quads");
  EXPECT_EQ(chosen(padded_problem(DType::float32, {1, 48, 48, 8}, 8, 3), Isa::avx512vnni),
            "direct");
}

TEST(ConvPlanning, ChangesToStreamingModeOnlyForLargeDenseLayers) {
  const auto chosen = [](DType type, const Shape& input, Index outputs, Index groups = 1) {
    return kernel_name(*padded_problem(type, input, outputs, 3, groups).plan(Isa::sme2));
  };
  EXPECT_EQ(chosen(DType::int8, {1, 14, 14, 32}, 32), "outer_quads");
  EXPECT_EQ(chosen(DType::int16, {1, 14, 14, 32}, 32), "outer_pairs");
  EXPECT_EQ(chosen(DType::float32, {1, 14, 14, 32}, 32), "outer");
  EXPECT_EQ(chosen(DType::int8, {1, 2, 2, 8}, 8), "direct_quads");
  EXPECT_EQ(chosen(DType::int8, {1, 14, 14, 32}, 32, 32), "sliding_quads");
}

TEST(ConvPlanning, ReadsBytesInPlaceWhereTheDotTakesThemAsTheyAre) {
  const auto in_place = [](Index channels, Isa isa) {
    return padded_problem(DType::int8, {1, 9, 9, channels}, 32, 1).plan(isa)->direct.in_place;
  };
  EXPECT_TRUE(in_place(12, Isa::dotprod));
  EXPECT_TRUE(in_place(24, Isa::i8mm));
  EXPECT_FALSE(in_place(12, Isa::i8mm));  // Its last step would read past the input.
  EXPECT_FALSE(in_place(24, Isa::neon));
  EXPECT_FALSE(in_place(24, Isa::avxvnni));
}

TEST(ConvPlanning, SharesInputsOnlyAmongPixelsOfOneRow) {
  const auto shares = [](const Shape& input, Index size = 3) {
    return padded_problem(DType::int8, input, 8, size).plan(Isa::avx512vnni)->direct.shares_inputs;
  };
  EXPECT_TRUE(shares({1, 9, 12, 8}));
  EXPECT_TRUE(shares({1, 1, 29, 8}));
  EXPECT_FALSE(shares({1, 9, 10, 8}));
  EXPECT_FALSE(shares({1, 9, 12, 6}));  // A step would hold channels of two pixels.
  EXPECT_FALSE(shares({1, 9, 12, 8}, 1));
}

TEST(ConvPlanning, ScratchDoesNotGrowWithBatchOrVolume) {
  const auto scratch = [](const Shape& input, Index size) {
    return padded_problem(DType::int8, input, 16, size).plan(Isa::avx2)->scratch_bytes;
  };
  EXPECT_EQ(scratch({10, 32, 32, 16}, 3), scratch({1, 32, 32, 16}, 3));
  EXPECT_EQ(scratch({1, 1680, 32, 32, 16}, 3), scratch({1, 168, 32, 32, 16}, 3));
  EXPECT_EQ(scratch({10, 48, 50, 16}, 1), scratch({1, 48, 50, 16}, 1));
}

TEST(ConvPlanning, A16W8IsCutOnlyAsFinelyAsItsWeightsRequire) {
  const auto segments = [](std::int64_t weight) {
    Problem problem = padded_problem(DType::int16, {1, 4, 4, 1024}, 2, 1);
    for (Index at = 0; at < problem.weights.size(); ++at) problem.weights.set(at, weight);
    const ConvPlan plan = *problem.plan(Isa::avx2);
    return plan.output.epilogue.wide
               ? ceil_div(plan.sum.rows * plan.sum.cuts, plan.sum.segment_runs)
               : 0;
  };
  EXPECT_EQ(segments(63), 0);
  EXPECT_EQ(segments(127), 2);
  EXPECT_EQ(segments(-128), 3);
}

TEST(ConvPlanning, NamesWhatIsWrongWithALayer) {
  const auto complaint = [](auto spoil) {
    Problem problem = padded_problem(DType::int16, {1, 4, 4, 6}, 4, 3);
    spoil(problem);
    const Result<ConvPlan> plan = problem.plan(Isa::portable);
    return std::string(plan ? "planned" : plan.error().message());
  };
  using testing::HasSubstr;
  EXPECT_EQ(complaint([](Problem&) {}), "planned");
  EXPECT_THAT(complaint([](Problem& p) { p.geometry.groups = 4; }), HasSubstr("4 groups"));
  EXPECT_THAT(complaint([](Problem& p) { p.geometry.window[0].stride = 0; }), HasSubstr("stride"));
  EXPECT_THAT(complaint([](Problem& p) { p.geometry.window[1].dilation = 9; }),
              HasSubstr("the output has the shape [1,4,0,4]"));
  EXPECT_THAT(complaint([](Problem& p) { p.geometry.output_channels = 5; }),
              HasSubstr("216 weights; expected [5,3,3,6]"));
  EXPECT_THAT(complaint([](Problem& p) { p.bias = Tensor(DType::int48, {3}); }),
              HasSubstr("3 biases"));
  EXPECT_THAT(complaint([](Problem& p) { p.bias = Tensor(DType::int64, {1}, {0x1p50}); }),
              HasSubstr("a bias is"));
  EXPECT_THAT(complaint([](Problem& p) { p.factors = {{1 << 20, 30}}; }), HasSubstr("multiplier"));
  EXPECT_THAT(complaint([](Problem& p) { p.factors = {{1, 63}}; }), HasSubstr("shift is 63"));
  EXPECT_THAT(complaint([](Problem& p) { p.stage.range = {0, 5, 4}; }), HasSubstr("minimum"));
  EXPECT_THAT(complaint([](Problem& p) { p.table = Tensor(DType::int8, {256}); }),
              HasSubstr("a table needs an int8 result"));
}

}  // namespace
}  // namespace armq::detail::conv_testing
