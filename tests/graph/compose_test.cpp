#include "armq/graph/compose.hpp"

#include "tests/graph/sketch.hpp"

namespace armq::testing_graphs::composing {
namespace {

namespace compose = detail::compose;
using testing::ElementsAre;

std::string product(const Shape& left, const Shape& right) {
  Sketch s;
  return s.describe(compose::matmul(s.b, s.in(left), s.in(right)));
}

/// The input position that each element of a vector copies.
std::vector<Index> sources(const Graph& graph, ValueId value) {
  std::vector<Index> found;
  const Index size = graph.shape(value)[0];
  const NodeId node = graph.producer(value);
  if (node == NodeId::none) {
    for (Index i = 0; i < size; ++i) found.push_back(i);
    return found;
  }
  for (const ValueId input : graph.inputs(node))
    for (const Index source : sources(graph, input)) found.push_back(source);
  if (graph.op(node) == Op::reverse) std::ranges::reverse(found);
  if (graph.op(node) == Op::slice)
    found.erase(found.begin(), found.begin() + graph.get<attr::Slice>(node).start[0]);
  found.resize(static_cast<std::size_t>(size), found[0]);  // Ends a slice, or tiles one element.
  return found;
}

std::vector<Index> padded(compose::Border border) {
  Sketch s;
  return sources(s.graph, compose::pad_with_data(s.b, s.in({3}), 0, 2, 1, border));
}

TEST(Compose, MatmulFollowsNumpy) {
  EXPECT_EQ(product({3}, {3}), "float32[]");
  EXPECT_EQ(product({3}, {5, 3, 4}), "float32[5,4]");
  EXPECT_EQ(product({5, 2, 3}, {3}), "float32[5,2]");
  EXPECT_EQ(product({6, 1, 2, 3}, {5, 3, 4}), "float32[6,5,2,4]");
  EXPECT_TRUE(says(product({2, 2, 3}, {5, 3, 4}), "cannot broadcast"));
  EXPECT_TRUE(says(product({2, 3}, {4, 2}), "matmul: the inputs must be"));
  EXPECT_TRUE(says(product({}, {2}), "has no axis 0"));
}

TEST(Compose, BroadcastsAndSwaps) {
  Sketch s;
  const ValueId wide = compose::broadcast(s.b, s.in({3, 1}), {2, 3, 4});
  EXPECT_EQ(s.describe(compose::swap_axes(s.b, wide, 0, 2)), "float32[4,3,2]");
  EXPECT_TRUE(says(s.describe(compose::broadcast(s.b, wide, {3, 4})), "cannot broadcast"));
}

TEST(Compose, ReducesAxesInAnyOrder) {
  Sketch s;
  const ValueId x = s.in({2, 3, 4});
  EXPECT_EQ(s.describe(compose::reduce(s.b, Op::mean, x, {2, 0}, true)), "float32[1,3,1]");
  EXPECT_EQ(s.describe(compose::reduce(s.b, Op::reduce_max, x, {2, 0}, false)), "float32[3]");
  EXPECT_EQ(s.graph.count(Op::mean), 1);
  EXPECT_EQ(s.graph.count(Op::reduce_max), 2);
}

TEST(Compose, PadsWithTheDataItself) {
  EXPECT_THAT(padded(compose::Border::reflect), ElementsAre(2, 1, 0, 1, 2, 1));
  EXPECT_THAT(padded(compose::Border::symmetric), ElementsAre(1, 0, 0, 1, 2, 2));
  EXPECT_THAT(padded(compose::Border::replicate), ElementsAre(0, 0, 0, 1, 2, 2));
  EXPECT_THAT(padded(compose::Border::wrap), ElementsAre(1, 2, 0, 1, 2, 0));
  Sketch s;
  EXPECT_TRUE(
      says(s.describe(compose::pad_with_data(s.b, s.in({3}), 0, 3, 0, compose::Border::reflect)),
           "cannot pad"));
}

TEST(Compose, PoolsOverhangOnlyFromWithinTheInput) {
  const auto pool = [](Index inputs, const WindowAxis& axis) {
    Sketch s;
    return s.describe(
        compose::pool(s.b, Op::max_pool, s.in({1, inputs, 1}), {{axis}}, {.ceil_mode = true}));
  };
  EXPECT_EQ(pool(5, {.size = 2, .stride = 2}), "float32[1,3,1]");
  EXPECT_EQ(pool(5, {.size = 2, .stride = 2, .before = 1, .after = 1}), "float32[1,3,1]");
  EXPECT_TRUE(says(pool(5, {.size = 2, .stride = 0}), "stride must be at least 1"));
}

TEST(Compose, CountedPaddingBecomesZeros) {
  Sketch s;
  const ValueId mean = compose::pool(s.b, Op::avg_pool, s.in({1, 4, 1}),
                                     {{{.size = 3, .stride = 2, .before = 1, .after = 1}}},
                                     {.ceil_mode = true, .counts_padding = true});
  const NodeId pool = s.graph.producer(mean);
  EXPECT_EQ(s.describe(s.graph.input(pool)), "float32[1,6,1]");
  EXPECT_EQ(s.graph.get<attr::Pool>(pool).window[0],
            (WindowAxis{.size = 3, .stride = 2, .after = 1}));
}

}  // namespace
}  // namespace armq::testing_graphs::composing
