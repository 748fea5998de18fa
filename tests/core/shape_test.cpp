#include "armq/core/shape.hpp"

#include <gtest/gtest.h>

#include <cstdint>

namespace armq::detail {
namespace {

static_assert(element_count({}) == 1 && element_count({2, 3, 4}, 1, 3) == 12);
static_assert(ceil_div(9, 4) == 3 && round_up(9, 4) == 12 && round_up(8, 4) == 8);
static_assert(dense_strides({2, 3, 4}) == Shape{12, 4, 1} && dense_strides({}).empty());

TEST(Shape, BoundsItsSizeWithoutOverflow) {
  EXPECT_TRUE(has_at_most({3, 7}, 21));
  EXPECT_FALSE(has_at_most({3, 7}, 20));
  EXPECT_FALSE(has_at_most({3, 0}, 20));
  EXPECT_FALSE(has_at_most({-3, -2}, 20));
  EXPECT_FALSE(has_at_most({1 << 30, 1 << 30, 1 << 30}, INT64_MAX));
}

TEST(Shape, PermutesAndBack) {
  const Shape channels_last{0, 2, 3, 1};
  EXPECT_EQ(permuted({1, 3, 8, 9}, channels_last), (Shape{1, 8, 9, 3}));
  EXPECT_EQ(permuted(channels_last, inverse(channels_last)), identity_permutation(4));
}

TEST(Shape, AdvancesInRowMajorOrder) {
  const Shape shape{2, 1, 3};
  Shape position{0, 0, 0};
  Index visited = 0;
  do {
    EXPECT_EQ(position, (Shape{visited / 3, 0, visited % 3}));
    ++visited;
  } while (advance(position, shape));
  EXPECT_EQ(visited, 6);
}

}  // namespace
}  // namespace armq::detail
