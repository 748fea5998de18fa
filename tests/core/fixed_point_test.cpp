#include "armq/core/fixed_point.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <random>

namespace armq::detail {
namespace {

static_assert(FixedPoint::nearest(1) == FixedPoint{});
static_assert(FixedPoint::nearest(0.75, 15) == FixedPoint{3 << 13, 15});
static_assert(FixedPoint::nearest(0).multiplier == 0);

TEST(FixedPoint, IsWithinHalfAStepAndUsesAllItsBits) {
  std::mt19937 random(1);
  std::uniform_real_distribution<double> exponents(-30, 12);
  for (int i = 0; i < 2000; ++i) {
    const double factor = std::exp2(exponents(random));
    for (const int bits : {15, 31}) {
      const auto fixed = FixedPoint::nearest(factor, bits);
      EXPECT_EQ(fixed.multiplier >> (bits - 1), 1) << factor;
      EXPECT_LE(std::fabs(fixed.real() - factor), std::ldexp(0.5, -fixed.shift)) << factor;
    }
  }
}

TEST(FixedPoint, RoundsUpIntoTheNextPowerOfTwo) {
  EXPECT_EQ(FixedPoint::nearest(1 - 0x1p-40), FixedPoint::nearest(1));
  EXPECT_EQ(FixedPoint::nearest(1 - 0x1p-20, 15), FixedPoint::nearest(1, 15));
}

TEST(FixedPoint, KeepsTheShiftLegalForTinyFactors) {
  EXPECT_EQ(FixedPoint::nearest(0x1p-40), (FixedPoint{1 << 22, 62}));
  EXPECT_EQ(FixedPoint::nearest(1e-300), (FixedPoint{0, 62}));
}

TEST(ApplyScale, RoundsTiesUp) {
  const auto half = FixedPoint::nearest(0.5);
  EXPECT_EQ(apply_scale(3, half, Rounding::single), 2);
  EXPECT_EQ(apply_scale(-3, half, Rounding::single), -1);
  EXPECT_EQ(apply_scale(-3, half, Rounding::twice), -1);  // The shift is only 31.
}

TEST(ApplyScale, DoubleRoundingMovesAwayFromZero) {
  const auto quarter = FixedPoint::nearest(0.25);
  EXPECT_EQ(apply_scale(1, quarter, Rounding::single), 0);
  EXPECT_EQ(apply_scale(1, quarter, Rounding::inexact), 0);
  EXPECT_EQ(apply_scale(1, quarter, Rounding::twice), 1);
  EXPECT_EQ(apply_scale(-2, quarter, Rounding::single), 0);
  EXPECT_EQ(apply_scale(-2, quarter, Rounding::twice), -1);
}

TEST(ApplyScale, IsExactAtTheEndsOfItsRange) {
  EXPECT_EQ(apply_scale(INT32_MIN, {INT32_MAX, 62}, Rounding::twice), -1);
  EXPECT_EQ(apply_scale(INT32_MAX, {INT32_MAX, 31}, Rounding::single), INT32_MAX - 1);
  EXPECT_EQ(apply_scale(-(std::int64_t{1} << 47), {INT16_MAX, 47}, Rounding::single), -INT16_MAX);
}

TEST(ReciprocalScale, DividesSumsOfBytesToTheNearestWithTiesAway) {
  for (int count = 1; count <= 64; ++count)
    for (int sum = -128 * count; sum < 128 * count; ++sum)
      ASSERT_EQ(apply_scale(sum, reciprocal_scale(count), Rounding::single),
                std::lround(static_cast<double>(sum) / count))
          << sum << " / " << count;
}

}  // namespace
}  // namespace armq::detail
