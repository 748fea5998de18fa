// Holds every kernel of the list, on every instruction set, against the reference loops.

#include <gtest/gtest.h>

#include "armq/kernels/table/dispatch.hpp"
#include "tests/kernels/conv_problem.hpp"

namespace armq::detail::conv_testing {
namespace {

struct ConvPath {
  Isa isa;
  ConvKernelId kernel;
};

std::vector<ConvPath> conv_paths(bool (*wanted)(const ConvKernelId&)) {
  std::vector<ConvPath> paths;
  for (const Isa isa : all_isas)
    for (const ConvKernelId& kernel : conv_kernel_ids)
      if (isa != Isa::reference && has_kernels(isa) && wanted(kernel) &&
          has_kernel(describe(isa), kernel.algorithm, kernel.dot))
        paths.push_back({isa, kernel});
  return paths;
}

std::string conv_path_name(const testing::TestParamInfo<ConvPath>& info) {
  const auto& [isa, kernel] = info.param;
  return std::string(concat(isa, '_', kernel.input_type, '_', name_of(kernel)).view());
}

class ConvKernels : public testing::TestWithParam<ConvPath> {
 protected:
  void SetUp() override {
    if (find_kernels(GetParam().isa) == nullptr) GTEST_SKIP() << "this processor lacks the path";
  }

  static DType type() { return GetParam().kernel.input_type; }
  static ConvAlgorithm algorithm() { return GetParam().kernel.algorithm; }

  static bool is_sliding() { return algorithm() == ConvAlgorithm::sliding; }

  /// A padded 3x3 layer, or 3x3x3, that the kernel takes.
  Problem cubic_problem(Shape input, Index outputs) {
    const bool depthwise = is_depthwise(algorithm());
    if (is_sliding()) input = {input[0], input[1], input[2], std::max<Index>(input.back(), 17)};
    Problem problem(dice, type(),
                    {input, Window::filled(input.size() - 2, {3, 1, 1, 1, 1}),
                     depthwise ? input.back() : outputs, depthwise ? input.back() : 1});
    if (is_sliding() && type() != DType::float32) {
      problem.factors = {FixedPoint::nearest(1.0 / 1200, 15)};
      problem.stage.dtype = type();
    }
    return problem;
  }

  /// A weight less its zero point may not fit a byte, and some kernels need it to.
  static bool suits_dot(const Problem& problem) {
    const DotKind dot = GetParam().kernel.dot;
    const bool needs_bytes = winograd_side(algorithm()) != 0 || dot == DotKind::byte_pairs ||
                             (dot == DotKind::quads && algorithm() != ConvAlgorithm::direct);
    for (Index at = 0; at < problem.weights.size() && needs_bytes; ++at) {
      const std::int64_t weight = problem.weights.integer(at) - problem.geometry.weight_zero_point;
      if (weight < INT8_MIN || weight > INT8_MAX) return false;
    }
    return true;
  }

  /// False if the kernel declines the problem.
  static bool compare(const Problem& problem) {
    SCOPED_TRACE(problem.describe());
    const Result<ConvPlan> plan = problem.plan(GetParam().isa, {&GetParam().kernel, 1});
    if (!plan) {
      EXPECT_EQ(plan.error().code(), Errc::unsupported) << plan.error().message();
      return false;
    }
    const Tensor found = problem.run(*find_kernels(GetParam().isa), *plan);
    const Tensor expected =
        problem.run(*find_kernels(Isa::reference), *problem.plan(Isa::reference));
    if (found == expected) return true;

    // Inputs and weights are at most 1, so a sum of n products is near sqrt(n) / 3.
    const double products = static_cast<double>(element_count(problem.geometry.weights())) /
                            static_cast<double>(problem.geometry.output_channels);
    const double unit = algorithm() == ConvAlgorithm::winograd4 ? 4e-6 : 2e-6;
    const double tolerance = type() == DType::float32 ? unit * std::sqrt(products) : 0;
    for (Index at = 0; at < found.size(); ++at) {
      if (std::abs(found.real(at) - expected.real(at)) <= tolerance) continue;
      ADD_FAILURE() << "element " << at << " is " << found.real(at) << ", not "
                    << expected.real(at);
      break;
    }
    return true;
  }

  void compare_random(int count, Index macs) {
    for (int done = 0, drawn = 0; done < count && !HasFailure(); ++drawn) {
      ASSERT_LT(drawn, 1000 * count) << "the kernel declines nearly every problem";
      Problem problem(dice, type(), random_geometry(dice, algorithm(), macs));
      add_random_options(dice, problem);
      problem.plan_without_weights = dice.one_in(8);
      if (compare(problem)) ++done;
    }
  }

  Dice dice{20260101};
};

TEST_P(ConvKernels, MatchTheReferenceOnSmallLayers) { compare_random(60, 8'000); }

TEST_P(ConvKernels, MatchTheReferenceOnLargerLayers) {
  compare_random(25, is_depthwise(algorithm()) ? 100'000 : 400'000);
}

TEST_P(ConvKernels, MatchTheReferenceOverSeveralBlocksAndSegments) {
  for (const Shape& input :
       {Shape{1, 5, 1100, 3}, Shape{1, 40, 37, 5}, Shape{70, 3, 3, 4}, Shape{2, 9, 10, 14, 2},
        Shape{1, 3, 50, 43, 2}, Shape{1, 37, 5, 26, 1}, Shape{1, 2, 3, 530}}) {
    Problem problem = cubic_problem(input, input.back() > 100 ? 70 : 3);
    for (Index at = 0; at < problem.weights.size() && type() != DType::float32; ++at)
      problem.weights.set(at, problem.weights.integer(at) / 2);
    EXPECT_TRUE(compare(problem));
    // Options that the kernel declines are drawn again.
    bool compared = false;
    for (int draw = 0; draw < 500 && !compared; ++draw) {
      Problem varied = problem;
      add_random_options(dice, varied);
      compared = compare(varied);
    }
    EXPECT_TRUE(compared);
  }
}

// Constant extremes give the largest sums, and a chessboard of them the largest transforms.
TEST_P(ConvKernels, AreExactOnExtremeData) {
  const bool is_float = type() == DType::float32;
  const auto extreme = [&](Tensor& tensor, int pattern) {
    const Index depth = tensor.shape().back();
    for (Index at = 0; at < tensor.size(); ++at) {
      const bool low = pattern == 2 ? at / depth % 2 == 0 : pattern == 0;
      if (is_float) tensor.set(at, low ? -1 : 1);
      if (!is_float) tensor.set(at, low ? min_of(tensor.dtype()) : max_of(tensor.dtype()));
    }
  };
  // 227 * 9 * 128 is just within the bound of F(4, 3), and 228 just beyond it.
  for (const Index channels : {57, 227, 228}) {
    for (int pattern = 0; pattern < 9; ++pattern) {
      Problem problem = cubic_problem({1, 3, 5, is_float ? channels / 20 : channels}, 2);
      extreme(problem.input, pattern % 3);
      extreme(problem.weights, pattern / 3);
      EXPECT_TRUE(compare(problem) || (algorithm() == ConvAlgorithm::winograd4 && channels == 228));
      if (is_float) continue;
      problem.geometry.weight_zero_point = 127;
      problem.geometry.input_zero_point = static_cast<std::int32_t>(max_of(type()));
      EXPECT_EQ(compare(problem), suits_dot(problem));
    }
  }
}

TEST_P(ConvKernels, TakeLongSumsAndFarWindows) {
  const bool depthwise = algorithm() == ConvAlgorithm::depthwise;
  const Index far = Index{1} << 24, groups = depthwise ? 2 : 1;
  const ConvGeometry geometries[] = {
      {{1, 3, 3, 2}, {{2, 1, far, far, 0}, {2, far, far, far, far}}, 2, groups},
      {{1, 41, 42, 2}, {{41}, {41}}, 2, groups},
      {{1, 1, 70'000, 2}, {{1}, {70'000}}, 2, groups}};  // The int8 sum wraps.
  for (const ConvGeometry& geometry : geometries) {
    Problem problem(dice, type(), geometry);
    if (type() != DType::float32) {
      std::ranges::fill(problem.weights.bytes(), std::byte{0x80});
      std::ranges::fill(problem.input.bytes(), std::byte{0x80});
    }
    if (type() == DType::float32 && problem.weights.size() > 10'000) continue;
    const bool one_segment =
        algorithm() == ConvAlgorithm::outer || algorithm() == ConvAlgorithm::picked;
    const bool too_long = one_segment && problem.weights.size() > 100'000;
    EXPECT_EQ(compare(problem), winograd_side(algorithm()) == 0 && !is_sliding() && !too_long);
  }
}

class DirectKernels : public ConvKernels {};
class IntegerDirectKernels : public ConvKernels {};
class DenseFloatKernels : public ConvKernels {};
class DepthwiseKernels : public ConvKernels {};
class Int8DepthwiseKernels : public ConvKernels {};
class OuterKernels : public ConvKernels {};
class PickedKernels : public ConvKernels {};

TEST_P(DirectKernels, MatchTheReferenceOnOnePixel) {
  for (const Index inputs : {1, 7, 64, 131, 1100}) {
    for (const Index outputs : {1, 30, 128, 300}) {
      Problem problem(dice, type(), {{1, 1, 1, inputs}, Window::filled(2, {}), outputs});
      add_random_options(dice, problem);
      EXPECT_EQ(compare(problem), suits_dot(problem));
    }
  }
}

// A weight less its zero point reaches from -255 to 255.
TEST_P(IntegerDirectKernels, TakeEveryWeightWithEveryZeroPoint) {
  for (const std::int32_t zero_point : {-128, -127, -1, 1, 127}) {
    for (const Index pixels : {1, 19}) {
      Problem problem(dice, type(), {{1, pixels, 32}, Window::filled(1, {}), 8});
      for (Index at = 0; at < 256; ++at) problem.weights.set(at, at - 128);
      problem.geometry.weight_zero_point = zero_point;
      EXPECT_EQ(compare(problem), suits_dot(problem));
    }
  }
}

// The output stage that most layers have is the one that is done in registers.
TEST_P(DirectKernels, MatchTheReferenceOnEveryWidthOfPanel) {
  for (Index outputs = 1; outputs <= 83; outputs += dice.between(1, 3)) {
    Problem problem(
        dice, type(),
        {{1, dice.between(17, 40), dice.between(1, 40)}, Window::filled(1, {3}), outputs});
    problem.stage.range = random_range(dice, type());
    if (type() != DType::float32) {
      for (Index at = 0; at < outputs; ++at)
        problem.factors.push_back(random_factor(dice, 0.001, 15));
      problem.stage.rounding = random_rounding(dice);
      problem.stage.dtype = type();
    }
    EXPECT_TRUE(compare(problem));
  }
}

// Neighbouring pixels share their loads if they lie in one row, and a row may end within a tile.
TEST_P(DirectKernels, MatchTheReferenceOnFewChannels) {
  for (const Index width : {4, 8, 10, 20, 29}) {
    for (const Index inputs : {2, 4, 8, 12}) {
      const Index height = width % 4 == 1 ? 1 : dice.between(4, 7), pad = dice.between(0, 1);
      const Window window{{3, 1, 1, 1, 1}, {3, 1, 1, pad, pad}};
      Problem problem(dice, type(),
                      {{1, height, width + 2 - 2 * pad, inputs}, window, dice.between(1, 16)});
      if (dice.one_in(2)) {
        add_random_options(dice, problem);
      } else if (type() != DType::float32) {
        problem.factors = {FixedPoint::nearest(1.0 / 1200, 15)};
        problem.stage.dtype = type();
      }
      EXPECT_EQ(compare(problem), suits_dot(problem));
    }
  }
}

// The same in 3D, on every other input, in the last panel of a wider layer, and in segments.
TEST_P(DirectKernels, MatchTheReferenceWhereverPixelsShareInputs) {
  const WindowAxis plain{3, 1, 1, 1, 1}, sparse{3, 2, 2, 2, 2};
  const ConvGeometry geometries[] = {{{1, 3, 4, 8, 8}, {plain, plain, plain}, 7},
                                     {{1, 5, 24, 8}, {plain, sparse}, 16},
                                     {{1, 4, 8, 4}, {plain, plain}, 72},
                                     {{1, 3, 8, 240}, {plain, plain}, 8}};
  for (const ConvGeometry& geometry : geometries) {
    const Problem problem(dice, type(), geometry);
    EXPECT_TRUE(compare(problem));
  }
}

// The stages that outer products finish in streaming mode, over several strips, runs and panels.
TEST_P(OuterKernels, MatchTheReferenceOnEveryStreamedStage) {
  for (int trial = 0, streamed = 0; streamed < 24 && !HasFailure(); ++trial) {
    ASSERT_LT(trial, 100) << "hardly any stage is streamed";
    const Index inputs = trial % 8 == 0 ? dice.between(260, 1100) : dice.between(1, 24);
    const Index pixels = inputs > 24 ? 3 : dice.between(1, 70);
    Problem problem(dice, type(),
                    {{1, pixels, inputs}, Window::filled(1, {}), dice.between(1, 70)});
    problem.stage.range = random_range(dice, type());
    if (type() != DType::float32) {
      const double typical = 1 / (128 * std::sqrt(inputs));
      for (Index at = 0; at < problem.geometry.output_channels; ++at)
        problem.factors.push_back(
            FixedPoint::nearest(typical * static_cast<double>(dice.between(32, 256)) / 128,
                                type() == DType::int8 ? 31 : 15));
      problem.stage.rounding = random_rounding(dice);
      problem.stage.dtype = type();
    }
    if (trial % 2 == 0) add_random_residual(dice, problem, type());
    if (type() == DType::int8 && trial % 4 == 0) problem.stage.residual = typical_residual(dice);
    if (type() == DType::int8 && trial % 3 == 0) problem.table = dice.tensor(type(), {256});
    streamed += problem.plan(GetParam().isa, {&GetParam().kernel, 1})->outer.streams ? 1 : 0;
    EXPECT_TRUE(compare(problem));
  }
}

// From weights that all go in double steps to such as each need a cell to themselves. Each pixel
// takes one filter's sum to its top or its bottom, and with it every cell of that filter.
TEST_P(PickedKernels, AreExactWhereACellWouldSaturate) {
  const std::int64_t sizes[][2] = {{-20, 20}, {-70, 70},  {-128, 127}, {31, 33},   {-33, -31},
                                   {63, 65},  {-65, -63}, {0, 127},    {120, 127}, {-128, -128}};
  for (const auto& [least, most] : sizes) {
    for (const std::int32_t zero_point : {0, 0, 0, -128, 9, 127}) {
      const Index inputs = dice.between(1, 70), outputs = dice.between(1, 27);
      Problem problem(dice, type(), {{1, 2 * outputs, inputs}, Window::filled(1, {}), outputs});
      problem.geometry.weight_zero_point = zero_point;
      for (Index at = 0; at < problem.weights.size(); ++at) {
        const std::int64_t weight = dice.one_in(8) ? zero_point : dice.between(least, most);
        problem.weights.set(at, weight);
        problem.input.set(at, weight > zero_point ? INT8_MAX : INT8_MIN);
        problem.input.set(problem.weights.size() + at, weight < zero_point ? INT8_MAX : INT8_MIN);
      }
      EXPECT_TRUE(compare(problem));
    }
  }
}

TEST_P(PickedKernels, TakeNoStepForWeightsThatAreAllZero) {
  Problem problem(dice, type(), {{1, 9, 40}, Window::filled(1, {3}), 24});
  problem.bias = dice.tensor(DType::int32, {24});
  const ConvPlan dense = *problem.plan(GetParam().isa, {&GetParam().kernel, 1});
  std::ranges::fill(problem.weights.bytes(), std::byte{});
  EXPECT_LT(problem.plan(GetParam().isa, {&GetParam().kernel, 1})->packed_bytes,
            dense.packed_bytes - problem.weights.size());
  EXPECT_TRUE(compare(problem));
}

// A table waits for the panels of a block, of which a range of items may have only some.
TEST_P(IntegerDirectKernels, LookUpEachCodeOnce) {
  if (type() != DType::int8) return;
  for (const Index outputs : {3, 16, 40, 150}) {
    for (const Index gap : {0, 5}) {
      const Index groups = outputs == 150 ? 2 : 1, pixels = dice.between(2, 300);
      Problem problem(dice, type(), {{1, pixels, 6}, Window::filled(1, {}), outputs, groups});
      problem.factors = {FixedPoint::nearest(1.0 / 300, 31)};
      problem.table = dice.tensor(type(), {256});
      problem.output_strides = {pixels * (outputs + gap), outputs + gap};
      EXPECT_TRUE(compare(problem));
    }
  }
}

// Few channels are folded, one column or one row is staged as a column, and many channels are
// shared out among items.
TEST_P(DepthwiseKernels, MatchTheReferenceInEveryLayout) {
  const WindowAxis padded{3, 1, 1, 1, 1}, dilated{5, 1, 2, 4, 4}, strided{9, 2, 1, 4, 3};
  const ConvGeometry geometries[] = {{{2, 5, 48, 3}, {padded, padded}},
                                     {{1, 7, 37, 1}, {padded, dilated}},
                                     {{1, 3, 2600, 2}, {strided, dilated}},
                                     {{2, 3, 4, 6, 3}, {padded, padded, padded}},
                                     {{3, 98, 1, 21}, {strided, {}}},
                                     {{1, 1100, 1, 17}, {dilated, {}}},
                                     {{2, 61, 35}, {strided}},
                                     {{1, 4, 5, 259}, {padded, padded}}};
  for (ConvGeometry geometry : geometries) {
    geometry.groups = geometry.output_channels = geometry.input.back();
    if (is_sliding() && geometry.groups < 256) continue;
    Problem problem(dice, type(), geometry);
    if (type() != DType::float32) {
      problem.factors = {FixedPoint::nearest(1.0 / 1200, 15)};
      problem.stage.dtype = type();
    }
    EXPECT_TRUE(compare(problem));
    Problem varied = problem;
    add_random_options(dice, varied);
    compare(varied);
    if (type() != DType::int8) continue;
    problem.table = dice.tensor(type(), {256});
    EXPECT_TRUE(compare(problem));
  }
}

// A weight of 1 passes the input on, so the add meets each of its 65,536 pairs of codes.
TEST_P(Int8DepthwiseKernels, AddEveryPairOfCodesExactly) {
  Problem problem(dice, type(), {{1, 256, 256}, Window::filled(1, {}), 256, 256});
  problem.residual = problem.input;
  for (Index at = 0; at < 256 * 256; ++at) {
    problem.weights.set(at % 256, 1);
    problem.input.set(at, at / 256 - 128);
    problem.residual.set(at, at % 256 - 128);
  }
  problem.factors = {FixedPoint{}};
  problem.residual_in_place = true;
  int estimated = 0;
  for (int trial = 0; trial < 6; ++trial) {
    problem.stage.residual = typical_residual(dice);
    estimated += problem.plan(GetParam().isa)->output.epilogue.estimate.guard_bits != 0 ? 1 : 0;
    EXPECT_TRUE(compare(problem));
  }
  EXPECT_GT(estimated, 0);
}

// docs/kernels.md states these bounds.
TEST_P(DenseFloatKernels, StayWithinTheirStatedError) {
  constexpr Index side = 14, outputs = side - 2, channels = 128, filters = 16;
  const Problem problem(dice, type(), {{1, side, side, channels}, Window::filled(2, {3}), filters});
  const Tensor found = problem.run(*find_kernels(GetParam().isa),
                                   *problem.plan(GetParam().isa, {&GetParam().kernel, 1}));
  double errors = 0, squares = 0;
  for (Index at = 0; at < found.size(); ++at) {
    const Index pixel = at / filters / outputs * side + at / filters % outputs;
    double exact = 0;
    for (Index k = 0; k < 9 * channels; ++k)
      exact +=
          problem.weights.real(at % filters * 9 * channels + k) *
          problem.input.real((pixel + k / (3 * channels) * side) * channels + k % (3 * channels));
    errors += (found.real(at) - exact) * (found.real(at) - exact);
    squares += exact * exact;
  }
  EXPECT_LT(std::sqrt(errors / squares), algorithm() == ConvAlgorithm::winograd4 ? 2e-6 : 7e-7);
}

// Such a layer feeds codes, so it may not differ from one instruction set to another by a bit.
TEST_P(DirectKernels, GiveTheBitsOfTheReferenceWhereTheyMustBeReproducible) {
  if (type() != DType::float32) return;
  for (int trial = 0; trial < 20; ++trial) {
    Problem problem(dice, type(), random_geometry(dice, algorithm(), 20'000));
    add_random_options(dice, problem);
    problem.reproducible = true;
    const Tensor found = problem.run(*find_kernels(GetParam().isa),
                                     *problem.plan(GetParam().isa, {&GetParam().kernel, 1}));
    ASSERT_TRUE(found == problem.run(*find_kernels(Isa::reference), *problem.plan(Isa::reference)))
        << problem.describe();
  }
}

bool any_kernel(const ConvKernelId&) { return true; }
bool picked_kernel(const ConvKernelId& kernel) { return kernel.algorithm == ConvAlgorithm::picked; }
bool outer_kernel(const ConvKernelId& kernel) { return kernel.algorithm == ConvAlgorithm::outer; }
bool direct_kernel(const ConvKernelId& kernel) { return is_dense(kernel.algorithm); }
bool integer_direct_kernel(const ConvKernelId& kernel) {
  return direct_kernel(kernel) && kernel.input_type != DType::float32;
}
bool dense_float_kernel(const ConvKernelId& kernel) {
  return !is_depthwise(kernel.algorithm) && kernel.input_type == DType::float32;
}
bool depthwise_kernel(const ConvKernelId& kernel) { return is_depthwise(kernel.algorithm); }
bool int8_depthwise_kernel(const ConvKernelId& kernel) {
  return kernel.algorithm == ConvAlgorithm::depthwise && kernel.input_type == DType::int8;
}

INSTANTIATE_TEST_SUITE_P(EveryPath, ConvKernels, testing::ValuesIn(conv_paths(any_kernel)),
                         conv_path_name);
INSTANTIATE_TEST_SUITE_P(EveryPath, DirectKernels, testing::ValuesIn(conv_paths(direct_kernel)),
                         conv_path_name);
INSTANTIATE_TEST_SUITE_P(EveryPath, IntegerDirectKernels,
                         testing::ValuesIn(conv_paths(integer_direct_kernel)), conv_path_name);
INSTANTIATE_TEST_SUITE_P(EveryPath, DenseFloatKernels,
                         testing::ValuesIn(conv_paths(dense_float_kernel)), conv_path_name);
INSTANTIATE_TEST_SUITE_P(EveryPath, OuterKernels, testing::ValuesIn(conv_paths(outer_kernel)),
                         conv_path_name);
INSTANTIATE_TEST_SUITE_P(EveryPath, PickedKernels, testing::ValuesIn(conv_paths(picked_kernel)),
                         conv_path_name);
INSTANTIATE_TEST_SUITE_P(EveryPath, DepthwiseKernels,
                         testing::ValuesIn(conv_paths(depthwise_kernel)), conv_path_name);
INSTANTIATE_TEST_SUITE_P(EveryPath, Int8DepthwiseKernels,
                         testing::ValuesIn(conv_paths(int8_depthwise_kernel)), conv_path_name);

}  // namespace
}  // namespace armq::detail::conv_testing
