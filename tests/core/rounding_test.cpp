#include "armq/core/rounding.hpp"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <random>
#include <vector>

namespace armq::detail {
namespace {

static_assert(math::round_even(2.5) == 2 && math::round_away(2.5) == 3);
static_assert(math::frexp(6).fraction == 0.75 && math::frexp(6).exponent == 3);
static_assert(math::to_float(1e300) == std::numeric_limits<float>::infinity());

/// Ties and the ends of the exact range with their neighbours, then random numbers of every size.
std::vector<double> awkward_doubles() {
  std::vector<double> numbers;
  for (const double centre : {0.0, 0.5, 1.0, 1.5, 2.5, 0x1p-1022, 0x1p51 + 0.5, 0x1p52, 0x1p63,
                              0x1.ffffffp127, math::infinity})
    for (const double near : {std::nextafter(centre, 0), centre, std::nextafter(centre, 1e308)})
      numbers.insert(numbers.end(), {near, -near});
  std::mt19937_64 random(1);
  for (int i = 0; i < 2000; ++i) {
    const auto any = std::bit_cast<double>(random());
    if (!std::isnan(any)) numbers.push_back(any);
    numbers.push_back(static_cast<double>(random() % 8001) / 4 - 1000);
  }
  return numbers;
}

TEST(Rounding, GivesTheBitsOfTheCLibrary) {
  const auto bits = [](double x) { return std::bit_cast<std::uint64_t>(x); };
  for (const double x : awkward_doubles()) {
    EXPECT_EQ(bits(math::abs(x)), bits(std::fabs(x))) << x;
    EXPECT_EQ(bits(math::trunc(x)), bits(std::trunc(x))) << x;
    EXPECT_EQ(bits(math::floor(x)), bits(std::floor(x))) << x;
    EXPECT_EQ(bits(math::ceil(x)), bits(std::ceil(x))) << x;
    EXPECT_EQ(bits(math::round_away(x)), bits(std::round(x))) << x;
    EXPECT_EQ(bits(math::round_even(x)), bits(std::nearbyint(x))) << x;
    EXPECT_EQ(math::is_finite(x), std::isfinite(x)) << x;
    EXPECT_FALSE(math::is_nan(x)) << x;
  }
}

TEST(Rounding, KeepsNan) {
  const double nan = std::nan("");
  for (const double x : {math::floor(nan), math::round_away(nan), math::round_even(nan)})
    EXPECT_TRUE(math::is_nan(x));
  EXPECT_TRUE(std::isnan(math::to_float(nan)));
}

TEST(Rounding, SplitsNormalAndSubnormalNumbers) {
  for (const double x : awkward_doubles()) {
    if (x <= 0 || !std::isfinite(x)) continue;
    int exponent = 0;
    EXPECT_EQ(math::frexp(x).fraction, std::frexp(x, &exponent)) << x;
    EXPECT_EQ(math::frexp(x).exponent, exponent) << x;
  }
}

TEST(Rounding, OverflowsFloatAtTheTie) {
  const double tie = 0x1.ffffffp127;
  EXPECT_EQ(math::to_float(std::nextafter(tie, 0)), std::numeric_limits<float>::max());
  EXPECT_EQ(math::to_float(-tie), -std::numeric_limits<float>::infinity());
}

TEST(Rounding, SaturatesToAnyRange) {
  EXPECT_EQ(math::saturate(-7, -8, 7), -7);
  EXPECT_EQ(math::saturate(0x1p63, INT64_MIN, INT64_MAX), INT64_MAX);
  EXPECT_EQ(math::saturate(-math::infinity, INT64_MIN, INT64_MAX), INT64_MIN);
  EXPECT_EQ(math::saturate(std::nan(""), -8, 7), 0);
  EXPECT_EQ(math::saturate(std::nan(""), 3, 7), 3);
}

}  // namespace
}  // namespace armq::detail
