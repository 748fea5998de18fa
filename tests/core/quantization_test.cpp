#include "armq/core/quantization.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <limits>

namespace armq {
namespace {

constexpr auto halves = Quantization::of(DType::int8, 0.5, 3);

static_assert(halves && !Quantization{} && !halves.by_channel());
static_assert(quantize(2, halves) == 7 && dequantize(7, halves) == 2);

TEST(Quantize, BreaksTiesByItsRuleBeforeAddingTheZeroPoint) {
  EXPECT_EQ(quantize(1.25F, halves, QuantizeRule::multiply_round_even), 5);
  EXPECT_EQ(quantize(1.25F, halves, QuantizeRule::divide_round_even), 5);
  EXPECT_EQ(quantize(1.25F, halves, QuantizeRule::divide_round_away), 6);
  EXPECT_EQ(quantize(-1.25F, halves, QuantizeRule::divide_round_away), 0);
}

TEST(Quantize, WorksInFloat32AsTheFrameworksDo) {
  int rules_differ = 0;
  for (const float scale : {0.1F, 0.007F, 3.3F}) {
    const auto to = Quantization::of(DType::int16, scale);
    for (int step = -500; step < 500; ++step) {
      const float real = (static_cast<float>(step) + 0.5F) * scale;
      const auto multiplied = quantize(real, to, QuantizeRule::multiply_round_even);
      const auto divided = quantize(real, to, QuantizeRule::divide_round_even);
      EXPECT_EQ(multiplied, std::lrint(real * (1 / scale))) << real;
      EXPECT_EQ(divided, std::lrint(real / scale)) << real;
      EXPECT_EQ(dequantize(step, to), static_cast<float>(step) * scale);
      rules_differ += multiplied != divided;
    }
  }
  EXPECT_GT(rules_differ, 0);
}

TEST(Quantize, SaturatesToItsOwnRange) {
  const Quantization narrow{.scale = 1e-30, .zero_point = 3, .min = -7, .max = 100};
  EXPECT_EQ(quantize(std::numeric_limits<float>::max(), narrow), 100);
  EXPECT_EQ(quantize(-std::numeric_limits<float>::infinity(), narrow), -7);
  EXPECT_EQ(quantize(std::nanf(""), narrow), 3);
}

}  // namespace
}  // namespace armq
