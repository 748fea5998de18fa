#include "armq/graph/builder.hpp"

#include "tests/graph/sketch.hpp"

namespace armq::testing_graphs::building {
namespace {

static_assert([] {
  Graph graph;
  Builder b(graph);
  const ValueId weights = b.constant(Tensor(DType::float32, {4, 3, 3, 2}));
  const ValueId x = b.input("x", DType::float32, {1, 8, 8, 2});
  return graph.shape(b.relu(b.conv(x, weights, ValueId::none))) == Shape{1, 6, 6, 4};
}());

TEST(Builder, KeepsTheFirstErrorWithItsLayer) {
  Sketch s;
  const ValueId x = s.in({2});
  EXPECT_EQ(s.b.layer("head").transpose(x, {1}), ValueId::none);
  EXPECT_EQ(s.b.layer("tail").relu(x), ValueId::none);
  s.b.slice(x, 5, 0, 1);
  EXPECT_EQ(message_of(s.graph.status()),
            "head: transpose: [1] is no permutation of the axes of [2]");
}

TEST(Builder, RaisesTheRanksOfElementWiseOperands) {
  Sketch s;
  EXPECT_EQ(s.describe(s.b.op(Op::add, {s.in({4, 1}), s.in({3})})), "float32[4,3]");
  EXPECT_EQ(s.graph.count(Op::reshape), 1);
}

TEST(Builder, AddsNoNodeThatChangesNothing) {
  Sketch s;
  const ValueId x = s.in({2, 3});
  for (const ValueId same :
       {s.b.reshape(x, {2, 3}), s.b.transpose(x, {0, 1}), s.b.concat({x}, 0), s.b.slice(x, 1, 0, 3),
        s.b.pad(x, 0, 0, 0), s.b.cast(x, DType::float32)})
    EXPECT_EQ(same, x);
}

TEST(Builder, CarriesQuantizationThroughOperatorsThatSelect) {
  Sketch s;
  const Quantization codes = Quantization::of(DType::int8, 0.5, 3);
  const ValueId moved = s.b.slice(s.b.quantize(s.in({9}), DType::int8, codes), 0, 1, 4, 2);
  EXPECT_EQ(s.graph.type(moved), (Type{DType::int8, {4}, codes}));
  EXPECT_EQ(s.graph.type(s.b.dequantize(moved, codes)), (Type{DType::float32, {4}}));
}

TEST(Builder, InsertsBeforeANodeUnderItsName) {
  Sketch s;
  const ValueId x = s.in({2});
  const NodeId later = s.graph.producer(s.b.layer("act").relu(x));
  const ValueId inserted = Builder(s.graph, later).op(Op::abs, {x});
  EXPECT_THAT(s.graph.nodes(), testing::ElementsAre(s.graph.producer(inserted), later));
  EXPECT_EQ(s.graph.name(inserted), "act");
}

}  // namespace
}  // namespace armq::testing_graphs::building
