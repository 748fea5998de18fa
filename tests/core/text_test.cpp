#include "armq/core/text.hpp"

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <cstdio>

#include "armq/core/dtype.hpp"
#include "armq/core/function.hpp"

namespace armq {
namespace {

static_assert(concat("a ", DType::int48, Shape{2, 3}, ' ', 0.25).view() == "a int48[2,3] 0.25");
static_assert(concat(Function::acos, ' ', Function::round, ' ', Function::softplus).view() ==
              "acos round softplus");

TEST(Text, WritesEveryIntegerAsANumber) {
  EXPECT_EQ(concat(INT64_MIN).view(), "-9223372036854775808");
  EXPECT_EQ(concat(UINT64_MAX).view(), "18446744073709551615");
  EXPECT_EQ(concat(std::int8_t{-65}, ' ', std::uint8_t{65}, ' ', 0).view(), "-65 65 0");
}

TEST(Text, WritesRealsAsPrintfDoes) {
  for (const double number : {0.0, 1.0, -2.5, 100.0, 0.1, 1.0 / 3, 0.0001234567, 123456.7, 999999.0,
                              9.9999999, 1.5e-12, -detail::math::infinity, std::nan("")}) {
    std::array<char, 32> printed{};
    std::snprintf(printed.data(), printed.size(), "%g", number);
    EXPECT_EQ(concat(number).view(), printed.data());
  }
}

TEST(Text, WritesExponentsWithoutPadding) {
  EXPECT_EQ(concat(999999.9).view(), "1e6");
  EXPECT_EQ(concat(0.00002).view(), "2e-5");
  EXPECT_EQ(concat(0x1p-1074).view(), "4.94066e-324");
}

}  // namespace
}  // namespace armq
