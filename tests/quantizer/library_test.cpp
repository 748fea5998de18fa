#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "armq/passes/annotate/pipeline.hpp"
#include "armq/quantizer/judge.hpp"
#include "cli/quantization.hpp"

namespace armq {
namespace {

Tensor waves(const Shape& shape, double pace) {
  Tensor tensor(DType::float32, shape);
  for (Index at = 0; at < tensor.size(); ++at)
    tensor.set(at, std::sin(pace * static_cast<double>(at * at)));
  return tensor;
}

Model gated_layer() {
  Graph graph;
  Builder b(graph);
  const ValueId x = b.input("x", DType::float32, {1, 6});
  b.layer("dense");
  const ValueId sums = b.linear(x, b.constant(waves({6, 6}, 1)));
  const ValueId gate = b.layer("gate").op(Op::sigmoid, {sums});
  b.set_outputs({b.layer("product").op(Op::mul, {gate, x})});
  return {Format::pt2, graph};
}

/// For a device whose sigmoid has these codes and no others.
struct FixSigmoids {
  static constexpr std::string_view name = "FixSigmoids";
  using needs = Facts<>;
  using gives = Facts<>;

  constexpr Status operator()(Graph& graph) const {
    return rewrite(graph, Op::sigmoid, [&](Builder& b, NodeId node) {
      const ValueId gate = b.op(Op::sigmoid, graph.inputs(node));
      return b.quantized(gate, DType::int16, Quantization::of(DType::int16, 0x1p-14));
    });
  }
};

Result<Quantized> quantized(const Annotator& annotator) {
  const Model model = gated_layer();
  ARMQ_LET(samples, Samples::fit({{"x", waves({32, 6}, 0.3)}}, model.graph));
  return cli::quantize_model(model, samples, {.annotate = annotator}, {});
}

TEST(Annotation, MarksEachLayerOnce) {
  const Result<Quantized> made = quantized(mark_tensors);
  ASSERT_TRUE(made) << made.error().message();
  std::vector<std::string> names;
  for (const Scheme::Codes& codes : made->scheme.tensors) names.push_back(codes.name);
  EXPECT_THAT(names, testing::ElementsAre("x", "dense", "gate", "product"));
}

TEST(Annotation, KeepsTheCodesThatABackendFixes) {
  const Result<Quantized> made = quantized(FixSigmoids{} | mark_tensors);
  ASSERT_TRUE(made) << made.error().message();
  EXPECT_EQ(made->scheme.tensors[2], (Scheme::Codes{"gate", DType::int16, 0x1p-14F, 0}));
  EXPECT_EQ(made->scheme.tensors.size(), 4);
  EXPECT_GT(made->steps.back().sqnr, 30);
}

TEST(Noise, OneLuckySampleDecidesNothing) {
  using detail::quantizer::Noise;
  const Noise usual{{{1e-3, 2e-3, 1e-3, 3e-3, 2e-3, 1e-1}}};
  const Noise lucky{{{2e-3, 1e-3, 2e-3, 2e-3, 3e-3, 1e-3}}};
  const Noise halved{{{5e-4, 1e-3, 6e-4, 1e-3, 1e-3, 5e-2}}};
  EXPECT_GT(lucky.sqnr(), halved.sqnr());
  EXPECT_FALSE(lucky.is_clearly_below(usual, 0));
  EXPECT_TRUE(halved.is_clearly_below(usual, 0));
  EXPECT_FALSE(usual.is_clearly_below(halved, 0));
}

TEST(Histogram, IsTheSameInAnyOrder) {
  const std::vector<float> small{0, 0.001F, -0.002F, 0.5F}, large{300, -7, INFINITY};
  Histogram rising, falling;
  rising.add(small);
  rising.add(large);
  falling.add(large);
  falling.add(small);
  std::int64_t total = 0;
  for (std::size_t bin = 0; bin < Histogram::bins; ++bin) {
    EXPECT_EQ(rising.count(bin), falling.count(bin));
    total += rising.count(bin);
  }
  EXPECT_EQ(total, 5);
  EXPECT_EQ(rising.most(), 300);
}

}  // namespace
}  // namespace armq
