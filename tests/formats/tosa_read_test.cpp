#include "armq/formats/tosa.hpp"
#include "armq/graph/print.hpp"
#include "tests/graph/sketch.hpp"

namespace armq::testing_graphs::tosa_reading {
namespace {

using enum DType;
namespace tosa = detail::tosa;
using tosa::Part;

/// A file spelled by hand, so that it can be one that `write_tosa` never writes.
struct Forged {
  tosa::FileWriter file;
  tosa::BlockContents main{file};
  tosa::Parts inputs, outputs, other_regions;

  Part tensor(const char* name, const Type& type = {int32, {1}}) {
    return main.declare(file.string(name), type);
  }

  Part input(const char* name, const Type& type = {int32, {1}}) {
    return inputs.emplace_back(tensor(name, type));
  }

  void add(std::string_view op, const tosa::Parts& from, const tosa::Parts& to,
           const tosa::Fields& fields = {}) {
    main.add(tosa::code_named(tosa::operator_names, op), fields, from, to);
  }

  /// The listing, or the error.
  std::string read(std::uint32_t major_number = 1, std::uint32_t minor_number = 0) {
    other_regions.push_back(main.finish(file.string("main"), inputs, outputs));
    const Result<Graph> graph = read_tosa(*file.finish(other_regions, major_number, minor_number));
    return graph ? std::string(print(*graph).view()) : message_of(graph);
  }

  /// A block that passes a bool on to `callee` as both branches; without one, it returns it.
  void add_block(const std::string& name, const std::string& callee) {
    tosa::BlockContents block(file);
    const Part flag = block.declare(file.string("flag"), {boolean, {}});
    const Part result = callee.empty() ? flag : block.declare(file.string("result"), {boolean, {}});
    if (!callee.empty())
      block.add(tosa::code_of(Op::cond_if), branches(callee), {flag, flag}, {result});
    other_regions.push_back(block.finish(file.string(name), {flag}, {result}));
  }

  std::string read_calling(const std::string& callee) {
    const Part flag = input("flag", {boolean, {}});
    add("cond_if", {flag, flag}, {tensor("result", {boolean, {}})}, branches(callee));
    return read();
  }

  tosa::Fields branches(const std::string& name) {
    return {{tosa::BlocksSlot::first, file.string(name)},
            {tosa::BlocksSlot::second, file.string(name)}};
  }
};

TEST(ReadTosa, KnowsItsVersions) {
  EXPECT_EQ(Forged().read(1, 1), "yield()\n");
  EXPECT_TRUE(says(Forged().read(0, 80), "TOSA 0.80 file"));
  EXPECT_TRUE(says(Forged().read(2, 0), "TOSA 2.0 file"));
  EXPECT_EQ(message_of(read_tosa({})), "this is not a TOSA file");
}

TEST(ReadTosa, NamesAllThatIsUnsupportedAtOnce) {
  Forged f;
  for (const char* op : {"custom", "fft2d", "argmin", "fft2d"}) f.add(op, {}, {});
  const Part half = f.file.table({{tosa::TensorSlot::type, 8U}});
  const Part block = f.file.table({{tosa::BlockSlot::tensors, f.file.list({half})}});
  f.other_regions.push_back(f.file.table({{tosa::RegionSlot::blocks, f.file.list({block})}}));
  EXPECT_TRUE(says(f.read(), "the operators FFT2D, CUSTOM, ARGMIN, or the type FP16;"));
}

TEST(ReadTosa, TakesOperatorsInAnyOrder) {
  Forged f;
  const Part a = f.input("a"), b = f.tensor("b"), c = f.tensor("c");
  f.add("clz", {b}, {c});
  f.add("abs", {a}, {b});
  EXPECT_TRUE(says(f.read(), "abs(%0)  # b\n%2: int32[1] = clz(%1)"));
}

TEST(ReadTosa, RefusesBrokenWiring) {
  const auto wire = [](std::initializer_list<std::pair<const char*, const char*>> edges) {
    Forged f;
    f.input("a"), f.tensor("b"), f.tensor("c");
    for (const auto& [from, to] : edges) f.add("abs", {f.file.string(from)}, {f.file.string(to)});
    return f.read();
  };
  EXPECT_EQ(wire({{"b", "c"}, {"c", "b"}}), "b: abs: depends on its own output");
  EXPECT_EQ(wire({{"b", "c"}}), "c: abs: nothing produces 'b'");
  EXPECT_TRUE(says(wire({{"a", "b"}, {"a", "b"}}), "'b' is defined twice"));
  EXPECT_TRUE(says(wire({{"b", "a"}}), "'a' is defined twice"));
  EXPECT_TRUE(says(wire({{"z", "b"}}), "'z' is not declared"));
}

TEST(ReadTosa, ChecksDeclaredShapes) {
  const auto constant = [](const Shape& shape) {
    Forged f;
    f.add("const", {}, {f.tensor("t", {int32, shape})});
    return f.read();
  };
  EXPECT_TRUE(says(constant({1 << 30}), "takes 4294967296 bytes, but the data has 0"));
  EXPECT_TRUE(says(constant({1 << 30, 1 << 30}), "beyond the limit"));
  EXPECT_TRUE(says(constant({-1, 3}), "dynamic"));
}

TEST(ReadTosa, ChecksOperandsThatBecomeAttributes) {
  const auto multiply = [](const auto& make_shift) {
    Forged f;
    const Part a = f.input("a");
    f.add("mul", {a, a, make_shift(f)}, {f.tensor("b")});
    return f.read();
  };
  EXPECT_TRUE(says(multiply([](Forged& f) {
                     const Part copy = f.tensor("copy", {int8, {1}});
                     f.add("identity", {f.main.constant(Tensor(int8, {1}, {3}), "s")}, {copy});
                     return copy;
                   }),
                   "shift=3"));
  EXPECT_TRUE(says(multiply([](Forged& f) { return f.input("s", {int8, {1}}); }), "EXT-DYNAMIC"));
  EXPECT_TRUE(says(multiply([](Forged& f) { return f.main.constant(Tensor(int8, {2}), "s"); }),
                   "the shift must be int8[1], not int8[2]"));
}

TEST(ReadTosa, ChecksAttributeTables) {
  Forged f;
  f.main.add(tosa::code_of(Op::reverse), {}, {f.input("a")}, {f.tensor("b")},
             tosa::code_of(Op::abs));
  EXPECT_TRUE(says(f.read(), "b: reverse: the attributes are missing"));

  Forged g;
  g.add("transpose", {g.input("a")}, {g.tensor("b")}, {{0, g.file.numbers({0, 1})}});
  EXPECT_TRUE(says(g.read(), "perms must have 1 numbers, not 2"));
}

TEST(ReadTosa, TakesAnyOperatorToAndFromAVariable) {
  Forged f;
  const Part state = f.main.declare(f.file.string("v"), {int32, {1}}, f.file.data({}), true);
  f.add("add", {f.input("x"), state}, {state});
  f.outputs = {state};
  EXPECT_EQ(f.read(), "@0: int32[1] = variable  # v\n"
                      "%0: int32[1] = input  # x\n"
                      "%1: int32[1] = variable_read() @0  # v\n"
                      "%2: int32[1] = add(%0, %1)  # v\n"
                      "variable_write(%2) @0  # v\n"
                      "%3: int32[1] = variable_read() @0  # v\n"
                      "yield(%3)\n");
}

TEST(ReadTosa, CopiesASharedBlock) {
  Forged f;
  f.add_block("leaf", "");
  EXPECT_TRUE(says(f.read_calling("leaf"), "else:\n  %3: bool[] = input  # flag\n  yield(%3)"));
  EXPECT_TRUE(says(Forged().read_calling("leaf"), "no block 'leaf'"));
}

TEST(ReadTosa, BoundsRecursionAndSharing) {
  Forged endless;
  endless.add_block("again", "again");
  EXPECT_TRUE(says(endless.read_calling("again"), "nest deeper"));

  Forged doubling;
  for (int level = 0; level <= 30; ++level)
    doubling.add_block(std::to_string(level), level == 30 ? "" : std::to_string(level + 1));
  EXPECT_TRUE(says(doubling.read_calling("0"), "far more than its size"));
}

}  // namespace
}  // namespace armq::testing_graphs::tosa_reading
