// The public `Conv`, as docs/kernels-alone.md describes it.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "armq/kernels/conv.hpp"
#include "armq/kernels/conv/reference_sums.hpp"

namespace armq {
namespace {

/// Sums 2x2x2 neighbours of a 2x2x3 volume.
using BoxConv = Conv<Fp32, 3, ConvAlgorithm::direct>;
const ConvGeometry box_geometry{{1, 2, 2, 3, 1}, Window::filled(3, {.size = 2})};
const std::vector<float> box_weights(8, 1.0F);
const std::vector<float> box_input{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};

TEST(ConvAlone, AddsBiasClampsAndAddsAResidualInPlace) {
  const float bias[] = {0.5F};
  const auto conv = BoxConv::pack(box_geometry, box_weights, bias,
                                  {.range = {.high = 50}, .residual = ResidualAdd{}});
  ASSERT_TRUE(conv);
  EXPECT_EQ(conv->output_shape(), (Shape{1, 1, 1, 2, 1}));

  std::vector<float> sums{100, 200};
  std::vector<std::byte> scratch(static_cast<std::size_t>(conv->scratch_bytes() + 1));
  const View<float> output{sums.data(), conv->output_shape()};
  ASSERT_TRUE(conv->run({box_input.data(), box_geometry.input}, output,
                        std::span(scratch).subspan(1), output));
  EXPECT_THAT(sums, testing::ElementsAre(148.5F, 250.0F));
}

TEST(ConvAlone, RefusesArgumentsThatDoNotFit) {
  EXPECT_EQ(
      (Conv<Fp32, 2, ConvAlgorithm::direct>::pack(box_geometry, box_weights).error().message()),
      "the window has 3 axes; expected 2");

  const auto conv = BoxConv::pack(box_geometry, box_weights);
  std::vector<std::byte> scratch(static_cast<std::size_t>(conv->scratch_bytes()));
  const View<const float> input{box_input.data(), box_geometry.input};
  float reals[2];
  std::int32_t integers[2];
  const auto complaint = [](const Status& status) { return std::string(status.error().message()); };
  EXPECT_EQ(complaint(conv->run(input, View<float>{reals, {2}}, scratch)),
            "the output has the shape [2]; expected [1,1,1,2,1]");
  EXPECT_EQ(
      complaint(conv->run(input, View<std::int32_t>{integers, conv->output_shape()}, scratch)),
      "the output is int32; expected float32");
  EXPECT_THAT(complaint(conv->run(input, View<float>{reals, conv->output_shape()}, {})),
              testing::StartsWith("the scratch memory has 0 bytes"));
  const View<float> output{reals, conv->output_shape()};
  EXPECT_EQ(complaint(conv->run(input, output, scratch, Share{2, 2})),
            "there is no share 2 of 2; the first is 0");
  std::vector<float> both = box_input;
  EXPECT_EQ(complaint(conv->run({both.data(), input.shape}, View<float>{&both[11], output.shape},
                                scratch)),
            "the output overlaps the input");

  const auto adding = BoxConv::pack(box_geometry, box_weights, {}, {.residual = ResidualAdd{}});
  EXPECT_THAT(complaint(adding->run(input, output, scratch)), testing::StartsWith("the residual"));

  std::vector<std::byte> memory(
      static_cast<std::size_t>(*BoxConv::packed_bytes(box_geometry, box_weights) - 1));
  EXPECT_THAT(BoxConv::pack(box_geometry, box_weights, {}, {}, memory).error().message(),
              testing::StartsWith("the packed memory has"));
}

TEST(ConvAlone, ChoosesOnlyAmongItsAlgorithms) {
  const ConvGeometry geometry{{1, 28, 28, 64}, Window::filled(2, {.size = 3}), 64};
  const std::vector<float> weights(64 * 9 * 64, 1.0F);
  EXPECT_EQ((Conv<Fp32, 2>::pack(geometry, weights)->kernel()), "winograd4");
  EXPECT_EQ((Conv<Fp32, 2, ConvAlgorithm::direct>::pack(geometry, weights)->kernel()), "direct");
  EXPECT_EQ((Conv<Fp32, 2, ConvAlgorithm::depthwise>::pack(geometry, weights).error().code()),
            Errc::unsupported);
}

template <class P, Index R>
struct ConvKind {
  using Precision = P;
  static constexpr Index rank = R;
};

template <class Kind>
class EveryConv : public testing::Test {
 protected:
  using Kernel = Conv<typename Kind::Precision, Kind::rank>;
  using Input = typename Kernel::Input;
  using Weight = typename Kernel::Weight;
  using Sum = typename Kernel::Accumulator;
  static constexpr bool is_float = std::is_same_v<Input, float>;

  template <class T>
  std::vector<T> noise(const Shape& shape, int most) {
    std::vector<T> values(static_cast<std::size_t>(element_count(shape)));
    for (T& value : values)
      value = static_cast<T>(std::uniform_int_distribution(-most, most)(engine));
    return values;
  }

  /// Packs into the test's memory, runs in shares on its threads, and gives the kernel's name.
  std::string expect_reference(Index channels, Index groups, const WindowAxis& axis) {
    ConvGeometry geometry{
        Kind::rank == 2 ? Shape{2, 12, 16, channels} : Shape{1, 3, 8, 12, channels},
        Window::filled(Kind::rank, axis), channels, groups, is_float ? 0 : -3};
    const auto input = noise<Input>(geometry.input, sizeof(Input) == 2 ? 32767 : 127);
    auto weights = noise<Weight>(geometry.weights(), 127);
    const auto bias = noise<Sum>({channels}, 5000);
    std::vector<Sum> sums(static_cast<std::size_t>(element_count(geometry.output())));
    detail::reference::conv<Input, Weight, Sum>(
        {geometry.window, groups, geometry.input_zero_point}, {input.data(), geometry.input},
        {weights.data(), geometry.weights()}, {bias.data(), {channels}},
        {sums.data(), geometry.output()});

    const FixedPoint factor = FixedPoint::nearest(1.0 / 2500, 15);
    OutputStage stage{.dtype = detail::dtype_of<Input>};
    if (!is_float) stage.factors = {&factor, 1};
    std::vector<std::byte> memory(
        static_cast<std::size_t>(*Kernel::packed_bytes(geometry, weights, bias, stage) + 1));
    const Kernel conv = *Kernel::pack(geometry, weights, bias, stage, std::span(memory).subspan(1));
    EXPECT_NE(memory, std::vector<std::byte>(memory.size()));
    std::ranges::fill(weights, Weight{});

    std::vector<Input> output(sums.size());
    constexpr Index shares = 3;
    std::vector<std::jthread> threads;
    for (Index number = 0; number < shares; ++number)
      threads.emplace_back([&, number] {
        std::vector<std::byte> scratch(static_cast<std::size_t>(conv.scratch_bytes()));
        EXPECT_TRUE(conv.run({input.data(), geometry.input},
                             View<Input>{output.data(), conv.output_shape()}, scratch,
                             {number, shares}));
      });
    threads.clear();

    double worst = 0;
    for (std::size_t at = 0; at < sums.size(); ++at) {
      auto expected = static_cast<double>(sums[at]);
      if constexpr (!is_float)
        expected = static_cast<double>(
            std::clamp(detail::apply_scale(sums[at], factor, Rounding::single),
                       detail::min_of(stage.dtype), detail::max_of(stage.dtype)));
      worst = std::max(worst, std::abs(output[at] - expected));
    }
    // The float sums are whole numbers near 2^17, so only Winograd rounds them.
    EXPECT_LE(worst, is_float && conv.kernel().starts_with("winograd") ? 4 : 0) << conv.kernel();
    return std::string(conv.kernel());
  }

  std::mt19937 engine{1};
};

using ConvKinds = testing::Types<ConvKind<Fp32, 2>, ConvKind<Fp32, 3>, ConvKind<Int8, 2>,
                                 ConvKind<Int8, 3>, ConvKind<A16W8, 2>, ConvKind<A16W8, 3>>;
TYPED_TEST_SUITE(EveryConv, ConvKinds, );

TYPED_TEST(EveryConv, MatchesTheReferenceOnTheCallersMemoryAndThreads) {
  using testing::StartsWith;
  EXPECT_THAT(this->expect_reference(10, 2, {3, 2, 1, 1, 0}),
              testing::AnyOf(StartsWith("direct"), "picked"));
  EXPECT_THAT(this->expect_reference(32, 1, {3, 1, 1, 1, 1}), StartsWith("winograd"));
  EXPECT_THAT(this->expect_reference(18, 18, {2, 1, 2, 1, 1}), StartsWith("depthwise"));
  EXPECT_THAT(this->expect_reference(18, 18, {3, 1, 1, 1, 1}),
              StartsWith(TypeParam::rank == 2 ? "sliding" : "depthwise"));
}

}  // namespace
}  // namespace armq
