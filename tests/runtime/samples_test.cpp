#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "armq/graph/builder.hpp"
#include "armq/runtime/run_samples.hpp"
#include "armq/runtime/thread_pool.hpp"
#include "cli/planning.hpp"

namespace armq::sample_runs {
namespace {

using testing::HasSubstr;

Graph doubling_negation(Index width) {
  Graph graph;
  Builder b(graph);
  const ValueId x = b.input("x", DType::int32, {width});
  b.set_outputs({b.layer("minus").op(Op::negate, {b.layer("twice").op(Op::add, {x, x})})});
  return graph;
}

TEST(RunSamples, StacksOutputsAndLayers) {
  const Graph graph = doubling_negation(2);
  const Plan plan = *cli::plan_model(graph, Isa::reference, {.optimize = false});
  const Samples samples = *Samples::fit({{"x", Tensor(DType::int32, {2, 2}, {1, 2, 3, 4})}}, graph);
  const RunResults results = *run_samples(plan, samples, {.layers = true});
  EXPECT_EQ(results.outputs, std::vector{Tensor(DType::int32, {2, 2}, {-2, -4, -6, -8})});
  ASSERT_EQ(results.layers.size(), 2U);
  EXPECT_EQ(results.layers[0].name, "twice");
  EXPECT_EQ(results.layers[0].tensor, Tensor(DType::int32, {2, 2}, {2, 4, 6, 8}));
}

TEST(Samples, QuantizesFloatsByEveryRule) {
  std::vector<double> numbers{NAN, INFINITY, -INFINITY, 3e38, -1e-42};
  for (int quarter = -1200; quarter <= 1200; ++quarter) numbers.push_back(quarter * 0.025);
  const Tensor reals(DType::float32, {std::ssize(numbers)}, numbers);
  using enum QuantizeRule;
  for (const QuantizeRule rule : {multiply_round_even, divide_round_even, divide_round_away}) {
    for (const DType dtype : {DType::int8, DType::uint8, DType::int16, DType::int32}) {
      Graph graph;
      graph.set_recipe({.quantize = rule});
      const Quantization codes = Quantization::of(dtype, 0.1, 3);
      graph.add_input(BlockId::main, {dtype, reals.shape(), codes});
      Tensor wanted(dtype, reals.shape());
      for (Index i = 0; const float real : reals.view<float>())
        wanted.set(i++, quantize(real, codes, rule));
      EXPECT_EQ(*Samples::fit({{"x", reals}}, graph)->read(0), std::vector{wanted});
    }
  }
}

TEST(RunSamples, ThreadsShareOutTheSamples) {
  const Graph graph = doubling_negation(2);
  const Plan plan = *cli::plan_model(graph, Isa::reference, {});
  Tensor given(DType::int32, {500, 2});
  for (Index i = 0; i < given.size(); ++i) given.set(i, i);
  const Samples samples = *Samples::fit({{"x", given}}, graph);
  ThreadPool pool(3);
  EXPECT_EQ(run_samples(plan, samples, {.executor = &pool, .threads = 3})->outputs,
            run_samples(plan, samples)->outputs);
}

TEST(RunSamples, RefusesWhatWasMeantForAnotherPlan) {
  const Graph wide = doubling_negation(3), narrow = doubling_negation(2);
  const Samples samples = *Samples::fit({{"x", Tensor(DType::int32, {3})}}, wide);
  const Plan plan = *cli::plan_model(narrow, Isa::reference, {});
  EXPECT_THAT(run_samples(plan, samples).error().message(), HasSubstr("but got 12 bytes"));
  EXPECT_THAT(run_once(plan, {}).error().message(), HasSubstr("inputs number 1, not 0"));
  EXPECT_FALSE(samples.check_fit(narrow));
}

TEST(RunSamples, RefusesAPlanWithExternalEnds) {
  const Graph graph = doubling_negation(2);
  const Plan plan = *cli::plan_model(graph, Isa::reference, {.external_ends = true});
  const Samples samples = *Samples::fit({{"x", Tensor(DType::int32, {2})}}, graph);
  EXPECT_THAT(run_samples(plan, samples).error().message(), HasSubstr("external_ends"));
}

}  // namespace
}  // namespace armq::sample_runs
