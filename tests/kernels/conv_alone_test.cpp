// The public `Conv`, on sums that can be checked by eye.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "armq/kernels/conv.hpp"

namespace armq {
namespace {

/// Sums 2x2x2 neighbours of a 2x2x3 volume.
const ConvGeometry box_geometry{{1, 2, 2, 3, 1}, Window::filled(3, {.size = 2})};
const std::vector<float> box_weights(8, 1.0F);
const std::vector<float> box_input{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};

TEST(ConvAlone, AddsBiasClampsAndAddsAResidualInPlace) {
  const float bias[] = {0.5F};
  const auto conv = Conv<Fp32, 3>::pack(box_geometry, box_weights, bias,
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
  EXPECT_EQ((Conv<Fp32, 2>::pack(box_geometry, box_weights).error().message()),
            "the window has 3 axes; expected 2");

  const auto conv = Conv<Fp32, 3>::pack(box_geometry, box_weights);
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
}

}  // namespace
}  // namespace armq
