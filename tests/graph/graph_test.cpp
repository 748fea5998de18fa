#include "armq/graph/graph.hpp"

#include "tests/graph/sketch.hpp"

namespace armq::testing_graphs::editing {
namespace {

using testing::ElementsAre;
using testing::UnorderedElementsAre;

/// y = exp(x); z = y + y
struct Doubled : Sketch {
  ValueId x = in({2});
  ValueId y = b.layer("y").op(Op::exp, {x});
  ValueId z = b.layer("z").op(Op::add, {y, y});
  NodeId exp = graph.producer(y), add = graph.producer(z);

  Doubled() { b.set_outputs({z}); }
};

TEST(Graph, ListsEachUse) {
  const Doubled s;
  EXPECT_THAT(s.graph.users(s.y), ElementsAre(s.add, s.add));
  EXPECT_EQ(s.graph.only_user(s.y), NodeId::none);
  EXPECT_EQ(s.graph.only_user(s.x), s.exp);
  EXPECT_EQ(s.graph.only_user(s.z), s.graph.yield());
  EXPECT_EQ(s.graph.input(s.add, 2), ValueId::none);
}

TEST(Graph, RewiresAndErases) {
  Doubled s;
  s.graph.set_input(s.add, 1, s.x);
  EXPECT_THAT(s.graph.users(s.x), UnorderedElementsAre(s.exp, s.add));
  s.graph.replace_uses(s.y, s.x);
  s.graph.erase(s.exp);
  EXPECT_TRUE(s.graph.is_erased(s.exp));
  EXPECT_THAT(s.graph.nodes(), ElementsAre(s.add));
  EXPECT_THAT(s.graph.users(s.x), ElementsAre(s.add, s.add));
}

TEST(Graph, CopiesAreIndependent) {
  const Doubled s;
  Graph copy = s.graph;
  copy.replace_uses(s.z, s.x);
  copy.erase(s.add);
  EXPECT_EQ(copy.count(Op::add), 0);
  EXPECT_EQ(s.graph.count(Op::add), 1);
}

TEST(Graph, OutputsKeepGivenNames) {
  Doubled s;
  EXPECT_EQ(s.graph.output_name(0), "z");
  s.graph.set_output_name(0, s.graph.add_name("logits"));
  s.graph.replace_uses(s.z, s.y);
  EXPECT_EQ(s.graph.output_name(0), "logits");
}

TEST(Graph, FindsNodesWithinBlocksAfterTheirOwner) {
  Sketch s;
  const ValueId x = s.in({2});
  const auto block_of = [&](Op op) {
    return s.b.block({x},
                     [&](Builder& b, const Values& inputs) { return Values{b.op(op, inputs)}; });
  };
  const BlockId otherwise = block_of(Op::cos), then = block_of(Op::sin);
  s.b.op(Op::exp, s.b.cond_if(s.in(DType::boolean, {}), {x}, then, otherwise));
  std::vector<Op> order;
  for (const NodeId node : s.graph.nodes()) order.push_back(s.graph.op(node));
  EXPECT_THAT(order, ElementsAre(Op::cond_if, Op::sin, Op::cos, Op::exp));
  EXPECT_EQ(s.graph.nodes(BlockId::main).size(), 2U);
}

TEST(Graph, ReleasesOnlyUnusedConstants) {
  Sketch s;
  const ValueId unused = s.b.scalar(DType::int8, 1), used = s.b.scalar(DType::int8, 2);
  const ValueId initial = s.b.scalar(DType::int8, 3);
  s.graph.add_variable({s.graph.type(initial), {}, initial});
  s.b.set_outputs({used});
  s.graph.release_unused_constants();
  EXPECT_FALSE(s.graph.is_constant(unused));
  EXPECT_EQ(s.graph.constant(used).integer(0), 2);
  EXPECT_EQ(s.graph.constant(initial).integer(0), 3);
}

TEST(Graph, GivesEachChannelItsQuantization) {
  Graph graph;
  const double scales[] = {0.5, 0.25};
  const std::int32_t zero_points[] = {1, 2};
  const Quantization codes = graph.by_channel({1, 0, -7, 7}, 0, scales, zero_points);
  EXPECT_EQ(graph.channel_count(codes), 2);
  EXPECT_EQ(graph.channel(codes, 1), (Quantization{0.25, 2, -7, 7}));
}

}  // namespace
}  // namespace armq::testing_graphs::editing
