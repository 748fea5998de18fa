#include <gtest/gtest.h>

#include "armq/kernels/ops/resize/job.hpp"
#include "armq/kernels/table/dispatch.hpp"
#include "tests/kernels/jobs.hpp"

namespace armq::detail::job_testing {
namespace {

TEST(Resize, DoublesARowBetweenPixelCentres) {
  const Tensor row(int8, {1, 1, 2, 1}, {10, 50});
  ResizeJob job{int8, false, 1, 1, {}, {2, 4, 4, 2, -1}};
  EXPECT_TRUE(
      always_gives({&OpKernels::resize, job}, {row}, Tensor(int8, {1, 1, 4, 1}, {10, 10, 50, 50})));
  job.bilinear = true;
  EXPECT_TRUE(always_gives({&OpKernels::resize, job}, {row},
                           Tensor(int32, {1, 1, 4, 1}, {40, 80, 160, 200})));
}

TEST(Resize, FollowsTheReference) {
  for (unsigned seed = 0; seed < 120; ++seed) {
    Draw draw(seed);
    const auto [dtype, sums] =
        draw.among<std::pair<DType, DType>>({{int8, int32}, {int16, int48}, {float32, float32}});
    const auto axis = [&draw] {
      const Index unit = draw.among<Index>({1, 2, 3, 7, 2048});
      return ResizeJob::Axis{draw.between(1, 6), draw.between(1, 6), unit,
                             draw.between(1, 2 * unit), draw.between(-unit, unit)};
    };
    const ResizeJob job{dtype, draw.coin(), draw.between(1, 2), draw.channels(), axis(), axis()};
    const Tensor input =
        draw.tensor(dtype, {job.batches, job.y.inputs, job.x.inputs, job.channels});
    // Floats may differ by four units in the last place of the largest input.
    ASSERT_TRUE(follows_reference({&OpKernels::resize, job}, {input}, job.bilinear ? sums : dtype,
                                  {job.batches, job.y.outputs, job.x.outputs, job.channels},
                                  8 * 4 * 0x1p-23))
        << "seed " << seed;
  }
}

TEST(Resize, CutsLongRowsIntoStrips) {
  for (const auto& [columns, channels] : {std::pair<Index, Index>{700, 1}, {90, 21}, {3, 600}}) {
    Draw draw(1);
    ResizeJob job{int8, true, 2, channels, {2, 5, 5, 2, -1}, {columns / 2, columns, 4, 2, -1}};
    job.rescale = {true, FixedPoint::nearest(0.05), Rounding::single, 3};
    EXPECT_TRUE(follows_reference({&OpKernels::resize, job},
                                  {draw.tensor(int8, {2, 2, columns / 2, channels})}, int8,
                                  {2, 5, columns, channels}));
  }
}

}  // namespace
}  // namespace armq::detail::job_testing
