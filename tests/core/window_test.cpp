#include "armq/core/window.hpp"

#include <gtest/gtest.h>

namespace armq {
namespace {

TEST(WindowAxis, CountsOnlyWholeWindows) {
  constexpr WindowAxis axis{.size = 3, .stride = 2, .dilation = 2, .before = 1};
  EXPECT_EQ(axis.reach(), 5);
  EXPECT_EQ(axis.outputs(3), 0);
  EXPECT_EQ(axis.outputs(4), 1);
  EXPECT_EQ(axis.outputs(5), 1);
  EXPECT_EQ(axis.outputs(6), 2);
}

TEST(WindowAxis, NegativePaddingCropsATransposedOutput) {
  EXPECT_EQ((WindowAxis{.size = 4, .stride = 2}).transposed_outputs(5), 12);
  EXPECT_EQ((WindowAxis{.size = 4, .stride = 2, .before = -1, .after = -1}).transposed_outputs(5),
            10);
}

}  // namespace
}  // namespace armq
