#include "armq/core/tensor.hpp"

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <cstdint>

namespace armq {
namespace {

static_assert(Tensor(DType::int16, {2}, {-300, 7}).integer(0) == -300);
static_assert(Tensor(DType::float32, {}, {0.5}).real(0) == 0.5);

TEST(Tensor, HoldsTheEndsOfEveryIntegerType) {
  for (const DType dtype : {DType::boolean, DType::int4, DType::int8, DType::int16, DType::int32,
                            DType::int48, DType::int64, DType::uint8, DType::uint16}) {
    SCOPED_TRACE(name_of(dtype));
    const std::array ends{detail::min_of(dtype), detail::max_of(dtype)};
    const Tensor tensor(dtype, {2}, ends);
    EXPECT_EQ(tensor.integer(0), ends[0]);
    EXPECT_EQ(tensor.integer(1), ends[1]);
    EXPECT_EQ(tensor.bytes().size(),
              detail::with_storage(dtype, [](auto element) { return 2 * sizeof element; }));
    EXPECT_EQ(Tensor(dtype, {2}, {-1e30, 1e30}), tensor);
  }
}

TEST(Tensor, WrapsIntegersAndSaturatesReals) {
  Tensor tensor(DType::int8, {3});
  tensor.set(0, 200);
  tensor.set(1, 200.0);
  tensor.set(2, std::nan(""));
  EXPECT_EQ(tensor, Tensor(DType::int8, {3}, {-56, 127, 0}));
}

TEST(Tensor, SharesItsElementsWithItsViews) {
  Tensor tensor(DType::float32, {2, 2});
  const View<float> view = tensor.view<float>();
  view[3] = -1.5F;
  const View<const float> constant = view;
  EXPECT_EQ(constant.shape, (Shape{2, 2}));
  EXPECT_EQ(constant.end() - constant.begin(), 4);
  tensor.reshape({4});
  EXPECT_EQ(tensor, Tensor(DType::float32, {4}, {0, 0, 0, -1.5}));
}

TEST(TensorDeathTest, StopsOnTheWrongSize) {
  Tensor tensor(DType::int8, {4});
  EXPECT_DEATH(tensor.reshape({5}), "");
  EXPECT_DEATH(tensor.view<float>(), "");
  EXPECT_DEATH(Tensor(DType::int8, {2}, {1, 2, 3}), "");
}

}  // namespace
}  // namespace armq
