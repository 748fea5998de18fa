// What only a TOSA model can show. command_test.py has the rest.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <sstream>

#include "armq/formats/file.hpp"
#include "armq/formats/npy.hpp"
#include "armq/graph/builder.hpp"
#include "cli/command.hpp"
#include "cli/formats.hpp"

namespace armq::cli {
namespace {

using testing::HasSubstr;

class RunTosa : public testing::Test {
 protected:
  void SetUp() override {
    std::string name = testing::TempDir() + "armq-XXXXXX";
    ASSERT_NE(mkdtemp(name.data()), nullptr);
    folder = name;
  }

  void TearDown() override { std::filesystem::remove_all(folder); }

  /// Runs the graph with one output on one input.
  Exit run(ValueId result, const Tensor& input, std::vector<std::string> flags = {},
           bool is_terminal = false) {
    b.set_outputs({result});
    EXPECT_TRUE(write_file(folder / "model", *formats::write_tosa(graph)));
    EXPECT_TRUE(write_file(folder / "input", write_npy(input)));
    flags.insert(flags.begin(),
                 {"run", folder / "model", folder / "input", "--out", folder / "out"});
    err.str("");
    return execute(flags, {err, err, is_terminal});
  }

  Tensor output() const { return *read_npy(*read_file(folder / "out/output_0.npy")); }

  ValueId running_total() {
    const attr::Variable total = graph.add_variable({{DType::float32, {1}}, graph.add_name("sum")});
    const ValueId x = b.input("x", DType::float32, {1});
    const ValueId sum = b.op(Op::add, {b.op(Op::variable_read, {}, total), x});
    graph.insert(graph.yield(), {Op::variable_write, graph.add_attributes(total)}, {sum}, {});
    return sum;
  }

  std::filesystem::path folder;
  Graph graph;
  Builder b{graph};
  std::ostringstream err;
};

TEST_F(RunTosa, SamplesShareVariablesOnlyIfAsked) {
  const ValueId sum = running_total();
  const Tensor samples(DType::float32, {3, 1}, {1, 2, 3});
  ASSERT_EQ(run(sum, samples), Exit::done) << err.str();
  EXPECT_EQ(output(), samples);
  ASSERT_EQ(run(sum, samples, {"--keep-state"}), Exit::done);
  EXPECT_EQ(output(), Tensor(DType::float32, {3, 1}, {1, 3, 6}));
}

TEST_F(RunTosa, OnlyATerminalGetsAProgressBar) {
  const ValueId sum = running_total();
  const Tensor samples(DType::float32, {3, 1});
  run(sum, samples);
  EXPECT_EQ(err.str(), "");
  run(sum, samples, {}, true);
  EXPECT_THAT(err.str(), HasSubstr("0/3 samples"));
}

TEST_F(RunTosa, Int4AndInt48ComeInWiderTypesWithinTheirRange) {
  for (const auto& [dtype, stored] :
       {std::pair{DType::int4, DType::int8}, std::pair{DType::int48, DType::int64}}) {
    graph = Graph();
    const ValueId same = b.op(Op::identity, {b.input("x", dtype, {2})});
    Tensor input(stored, {2}, std::array{detail::min_of(dtype), detail::max_of(dtype)});
    ASSERT_EQ(run(same, input), Exit::done) << err.str();
    EXPECT_EQ(output(), input);
    input.set(1, detail::max_of(dtype) + 1);
    EXPECT_EQ(run(same, input), Exit::refused);
    EXPECT_THAT(err.str(), HasSubstr("at position 1, beyond the range of int4"));
  }
}

TEST_F(RunTosa, UnsignedDataComesInEitherType) {
  const Values operands{b.input("x", DType::int8, {1}),
                        b.constant(Tensor(DType::int32, {1}, {1 << 30})),
                        b.constant(Tensor(DType::int8, {1}, {30}))};
  const ValueId wide =
      b.op(Op::rescale, operands, attr::Rescale{.to = DType::int16, .input_unsigned = true});
  for (const Tensor& input : {Tensor(DType::uint8, {1}, {200}), Tensor(DType::int8, {1}, {-56})}) {
    ASSERT_EQ(run(wide, input), Exit::done) << err.str();
    EXPECT_EQ(output(), Tensor(DType::int16, {1}, {200}));
  }
}

TEST_F(RunTosa, ALimitNamesItsFlagAndWritesNothing) {
  const Values operands{b.input("go", DType::boolean, {})};
  const auto same = [](Builder& inner, const Values& in) {
    return Values{inner.op(Op::identity, in)};
  };
  const ValueId end = b.while_loop(operands, b.block(operands, same), b.block(operands, same))[0];
  const Tensor yes(DType::boolean, {}, {1});
  for (const std::string flag : {"--max-trips", "--max-work"}) {
    EXPECT_EQ(run(end, yes, {flag, "1000"}), Exit::refused);
    EXPECT_THAT(err.str(), HasSubstr("limit of 1000; raise it with " + flag));
  }
  EXPECT_FALSE(std::filesystem::exists(folder / "out"));
}

TEST_F(RunTosa, ASmallFileCannotAskForHugeMemory) {
  const ValueId huge = b.op(Op::tile, {b.input("x", DType::int32, {1})}, attr::Extents{{1 << 28}});
  EXPECT_EQ(run(huge, Tensor(DType::int32, {1})), Exit::refused);
  EXPECT_THAT(err.str(), HasSubstr("the arena limit is 805306368"));
  EXPECT_THAT(err.str(), HasSubstr("--max-arena"));
}

}  // namespace
}  // namespace armq::cli
