#include "armq/graph/print.hpp"

#include "tests/graph/sketch.hpp"

namespace armq::testing_graphs::printing {
namespace {

static_assert(print(Graph()).view() == "yield()\n");

TEST(Print, ShowsTypesQuantizationAndUnusualAttributes) {
  Sketch s;
  const ValueId codes = s.b.quantize(s.in({1, 4, 2}), DType::int8, {0.5, -3, -127, 127});
  const ValueId sums = s.b.layer("stem").conv(codes, s.b.constant(Tensor(DType::int8, {1, 3, 2})),
                                              s.b.scalar(DType::int32, 7, 1),
                                              {.window{{.before = 1}}, .input_zero_point = -3});
  s.b.set_outputs({s.b.relu(sums)});
  EXPECT_EQ(print(s.graph).view(),
            "%0: float32[1,4,2] = input  # x\n"
            "%1: int8[1,4,2]<scale=0.5 zero=-3 range=-127..127> = quantize(%0)\n"
            "%2: int32[1,3,1] = conv(%1, int8[1,3,2]{...}, int32[1]{7}) kernel=[3] before=[1] "
            "zero_points=[-3,0]  # stem\n"
            "%3: int32[1,3,1] = clamp(%2) low=0  # stem\n"
            "yield(%3)\n");
}

TEST(Print, IndentsBlocks) {
  Sketch s;
  const ValueId flag = s.in(DType::boolean, {});
  const auto same = [](Builder&, const Values& inputs) { return inputs; };
  const BlockId condition = s.b.block({flag}, same);
  s.b.set_outputs(s.b.while_loop({flag}, condition, s.b.block({flag}, same)));
  EXPECT_EQ(print(s.graph).view(), "%0: bool[] = input  # x\n"
                                   "%1: bool[] = while_loop(%0)\n"
                                   "condition:\n"
                                   "  %2: bool[] = input\n"
                                   "  yield(%2)\n"
                                   "body:\n"
                                   "  %3: bool[] = input\n"
                                   "  yield(%3)\n"
                                   "yield(%1)\n");
}

TEST(Print, EscapesControlCharacters) {
  Sketch s;
  s.b.input("a\n\x1b[2J", DType::int8, {});
  EXPECT_EQ(print(s.graph).view(), "%0: int8[] = input  # a\\x0a\\x1b[2J\nyield()\n");
}

}  // namespace
}  // namespace armq::testing_graphs::printing
