#include "armq/analysis/compare.hpp"

#include <gmock/gmock.h>

#include <array>
#include <cmath>
#include <functional>
#include <random>
#include <string>

namespace armq {
namespace {

using Fault = std::function<double(double, const Shape&)>;
using testing::ElementsAre;
using testing::HasSubstr;

Tensor noise(const Shape& shape, DType dtype = DType::int8) {
  std::mt19937 random(3);
  return detail::generate(dtype, shape,
                          [&](const Shape&) { return static_cast<double>(random() % 161) - 80; });
}

Tensor with_fault(const Tensor& sound, const Fault& fault) {
  return detail::generate(sound.dtype(), sound.shape(), [&](const Shape& at) {
    return std::round(fault(detail::element_at(sound, at), at));
  });
}

std::string causes_of(const Tensor& expected, const Tensor& actual, std::string_view layout = {}) {
  const Comparison found = *compare(expected, actual, {.layout = layout});
  std::string all;
  for (const Comparison::Cause& cause : found.causes) all += cause.text + '\n';
  return all;
}

TEST(Compare, MeasuresInRealsAndInSteps) {
  const Comparison found = *compare(
      Tensor(DType::int8, {2, 2}, {4, 5, 1, 1}), Tensor(DType::int8, {2, 2}, {4, 5, 2, -2}),
      {.codes = Quantization::of(DType::int8, 0.5, 1), .tolerance = 1});
  EXPECT_EQ(found.differing, 2);
  EXPECT_EQ(found.beyond_tolerance, 1);
  EXPECT_EQ(found.largest_error, 1.5);
  EXPECT_EQ(found.largest_steps(), 3);
  EXPECT_THAT(found.largest_at, ElementsAre(1, 1));
  EXPECT_DOUBLE_EQ(found.sqnr_db, 10 * std::log10((9.0 + 16) / (1 + 9)));
}

TEST(Compare, FindsOneElementAtEveryRankAndType) {
  for (Shape shape; true; shape.push_back(2 + shape.size())) {
    for (const DType dtype :
         {DType::float32, DType::boolean, DType::int4, DType::int8, DType::int16, DType::int32,
          DType::int48, DType::int64, DType::uint8, DType::uint16}) {
      const Tensor zeros(dtype, shape);
      Tensor spoilt = zeros;
      spoilt.set(spoilt.size() - 1, 1);
      EXPECT_EQ(compare(zeros, zeros)->sqnr_db, INFINITY);
      const Comparison found = *compare(zeros, spoilt);
      EXPECT_EQ(found.differing, 1);
      ASSERT_EQ(std::ssize(found.axes), shape.size());
      for (const Comparison::Axis& axis : found.axes) EXPECT_EQ(axis.counts.back(), 1);
      EXPECT_TRUE(shape.empty() ? found.map.cells.empty() : found.map.cells.back() == 1);
    }
    if (shape.size() == max_rank) break;
  }
}

TEST(Compare, TellsLargeIntegersApart) {
  const auto one = [](std::int64_t number) { return Tensor(DType::int64, {}, std::array{number}); };
  EXPECT_EQ(compare(one(INT64_MAX), one(INT64_MAX - 1))->largest_error, 1);
  EXPECT_EQ(compare(one(INT64_MAX), one(INT64_MIN))->largest_error, 0x1p64);
}

TEST(Compare, TakesNanForEqualOnlyToNan) {
  const Tensor odd(DType::float32, {3}, {NAN, INFINITY, 1});
  EXPECT_EQ(compare(odd, odd)->differing, 0);
  const Tensor other(DType::float32, {3}, {NAN, INFINITY, NAN});
  EXPECT_EQ(compare(odd, other)->largest_error, INFINITY);
  EXPECT_THAT(causes_of(odd, other), HasSubstr("NaN"));
}

TEST(Compare, MapsTheWorstSliceOfAVolumeInEitherLayout) {
  const Tensor first = noise({2, 3, 4, 40, 6});
  const Tensor spoilt = with_fault(first, [](double value, const Shape& at) {
    return at[1] != 2 ? value : at == Shape{1, 2, 3, 39, 1} ? value + 9 : value + (at[3] == 0);
  });
  const Comparison::Map map = compare(first, spoilt, {.layout = "NCDHW"})->map;
  EXPECT_EQ(map.slice, "[1, 2, 3, :, :]");
  ASSERT_EQ(map.cells.size(), 32U * 6);
  EXPECT_EQ(map.cells[31 * 6 + 1], 9);

  const auto last = [](const Tensor& t) {
    return detail::analysis::transposed(t, {0, 2, 3, 4, 1});
  };
  const Comparison found = *compare(last(first), last(spoilt), {.layout = "NDHWC"});
  EXPECT_EQ(found.map.slice, "[1, 3, :, :, 2]");
  EXPECT_EQ(found.map.cells, map.cells);
  EXPECT_EQ(found.axes[4].name, "channel");
  EXPECT_THAT(found.axes[4].counts, ElementsAre(0, 0, 2 * 4 * 6 + 1));
}

TEST(Compare, NamesTheUsualCauses) {
  const std::pair<Fault, std::string> cases[] = {
      {[](double x, const Shape&) { return x + 1; }, "everything is off by one step, too high"},
      {[](double x, const Shape&) { return x - 60; }, "everything is off by -60 steps"},
      {[](double x, const Shape& at) { return x - (at[3] % 2 == 1); }, "always too low"},
      {[](double x, const Shape&) { return std::min(x, 50.0); }, "actual values stop at 50"},
      {[](double x, const Shape&) { return 2 * x; }, "are 2 times"},
      {[](double x, const Shape&) { return -x; }, "are -1 times"},
      {[](double x, const Shape& at) { return at[1] == 3 ? 0 : x; }, "only channel 3 is wrong"},
      {[](double x, const Shape& at) { return at[2] == 4 ? 0 : x; }, "only row 4 is wrong"},
      {[](double x, const Shape& at) { return at[2] == 8 ? 0 : x; }, "borders are wrong, 1 deep"},
      {[](double x, const Shape& at) { return at[2] < 2 || at[3] > 8 ? x + 5 : x; }, "2 deep"}};
  const Tensor sound = noise({2, 5, 9, 11});
  for (const auto& [fault, text] : cases) {
    const std::string said = causes_of(sound, with_fault(sound, fault), "NCHW");
    EXPECT_THAT(said, HasSubstr(text));
    EXPECT_EQ(std::ranges::count(said, '\n'), 1) << said;
  }
  const Tensor rectified =
      with_fault(sound, [](double x, const Shape&) { return std::max(x, 0.0); });
  EXPECT_THAT(causes_of(rectified, sound), HasSubstr("ReLU or clamp is lost"));

  Tensor turned = detail::analysis::transposed(sound, {0, 2, 3, 1});
  turned.reshape(sound.shape());
  EXPECT_THAT(causes_of(sound, turned, "NCHW"), HasSubstr("actual ones are read as NHWC"));
  EXPECT_THAT(causes_of(turned, sound, "NCHW"), HasSubstr("expected ones are read as NHWC"));
}

TEST(Compare, NamesClippingAmidNoise) {
  const Tensor sound = noise({2, 5, 9, 11});
  std::mt19937 random(4);
  const Fault clip = [&](double x, const Shape&) {
    return std::clamp(x + static_cast<double>(random() % 5) - 2, -50.0, 50.0);
  };
  EXPECT_THAT(causes_of(sound, with_fault(sound, clip)),
              HasSubstr("clipping: the actual values stop at -50 and 50"));
}

TEST(Compare, SeesNoCauseInNoiseOrInOneValue) {
  const Tensor sound = noise({2, 5, 9, 11});
  std::mt19937 random(4);
  const Fault jitter = [&](double x, const Shape&) {
    return x + static_cast<double>(random() % 21) - 10;
  };
  EXPECT_EQ(causes_of(sound, with_fault(sound, jitter)), "");
  Tensor spoilt = sound;
  spoilt.set(0, 120);
  EXPECT_EQ(causes_of(sound, spoilt), "");
}

TEST(Compare, RefusesWhatDoesNotFit) {
  EXPECT_FALSE(compare(noise({2, 3}), noise({3, 2})));
  for (const char* layout : {"N", "NN", "NX"})
    EXPECT_FALSE(compare(noise({2, 3}), noise({2, 3}), {.layout = layout})) << layout;
}

}  // namespace
}  // namespace armq
