#include "armq/graph/validate.hpp"

#include "tests/graph/sketch.hpp"

namespace armq::testing_graphs::validation {
namespace {

using enum DType;
using detail::TosaFeature;

/// A graph of one node, on inputs of one element.
struct Single : Sketch {
  template <class Attributes = attr::None>
  Single(Op op, std::initializer_list<DType> dtypes, const Attributes& attributes = {}) {
    Values inputs;
    for (const DType dtype : dtypes) inputs.push_back(in(dtype, {1}));
    b.set_outputs({b.op(op, inputs, attributes)});
  }

  std::string verdict() const { return message_of(validate(graph)); }
  std::string tosa_verdict() const { return message_of(detail::validate_tosa(graph)); }
  std::optional<unsigned> features() const {
    const auto needed = detail::tosa_features(graph, graph.nodes()[0]);
    return needed ? std::optional(*needed) : std::nullopt;
  }
};

std::string rescale(DType from, const attr::Rescale& attributes, DType multiplier = int32,
                    FixedPoint factor = {1, 2}) {
  Sketch s;
  s.b.op(Op::rescale,
         {s.in(from, {2}), s.b.scalar(multiplier, factor.multiplier, 1),
          s.b.scalar(int8, factor.shift, 1)},
         attributes);
  return message_of(detail::validate_tosa(s.graph));
}

std::string conv(DType data, DType weights, DType bias, const attr::Conv& attributes = {}) {
  Sketch s;
  s.b.conv(s.in(data, {1, 1, 1, 1}), s.in(weights, {1, 1, 1, 1}), s.in(bias, {1}), attributes,
           Op::conv2d);
  return message_of(detail::validate_tosa(s.graph));
}

Values same(Builder&, const Values& inputs) { return inputs; }
Values first(Builder&, const Values& inputs) { return {inputs[0]}; }
Values never(Builder& b, const Values&) { return {b.scalar(boolean, 0)}; }

static_assert([] {
  Graph graph;
  Builder b(graph);
  b.set_outputs({b.op(Op::mean, {b.input("x", float32, {4})}, attr::Axes{{0}})});
  return validate(graph) && detail::validate_tosa(graph).error().code() == Errc::unsupported;
}());

TEST(Validate, NamesTheLayerTheOperatorAndTheRule) {
  Sketch s;
  const ValueId x = s.in(int8, {2});
  s.b.layer("block.sum").op(Op::add, {x, x});
  EXPECT_EQ(message_of(validate(s.graph)),
            "block.sum: add: the input must be float32 or int32, not int8");
}

TEST(Validate, ReportsAFailedGraph) {
  Sketch s;
  s.b.reshape(s.in({2}), {3});
  EXPECT_TRUE(says(message_of(validate(s.graph)), "reshape: the new shape [3]"));
}

TEST(Validate, ComparesDeclaredTypesWithInferredOnes) {
  Single s(Op::abs, {int32});
  s.graph.set_type(s.graph.outputs()[0], {int32, {2}});
  EXPECT_EQ(s.verdict(), "abs: the output must be int32[1], not int32[2]");
}

TEST(Validate, WantsDefinitionBeforeUseInTheSameBlock) {
  Sketch s;
  const ValueId early = s.b.op(Op::abs, {s.in({1})});
  s.graph.set_input(s.graph.producer(early), 0, s.b.op(Op::exp, {early}));
  EXPECT_TRUE(says(message_of(validate(s.graph)), "not defined earlier"));

  Sketch t;
  const ValueId outer = t.in({1});
  const auto capture = [&](Builder&, const Values&) { return Values{outer}; };
  t.b.cond_if(t.in(boolean, {}), {outer}, t.b.block({outer}, same), t.b.block({outer}, capture));
  EXPECT_TRUE(says(message_of(validate(t.graph)), "not defined earlier in the block"));
}

TEST(Validate, MatchesBranchesWithTheirOperator) {
  const auto branch = [](DType condition, const Shape& operand, bool share) {
    Sketch s;
    const ValueId x = s.in({2});
    const BlockId then = s.b.block({x}, same);
    s.b.cond_if(s.in(condition, {1, 1}), {s.in(operand)}, then,
                share ? then : s.b.block({x}, same));
    return message_of(detail::validate_tosa(s.graph));
  };
  EXPECT_EQ(branch(boolean, {2}, false), "ok");
  EXPECT_TRUE(says(branch(int8, {2}, false), "must be a single bool"));
  EXPECT_TRUE(says(branch(boolean, {3}, false), "item 0 of the then block's inputs"));
  EXPECT_TRUE(says(branch(boolean, {2}, true), "another owner"));
}

TEST(Validate, LeavesCapturedLoopInputsOutOfTosa) {
  Sketch s;
  const Values operands{s.in({2}), s.in({3})};
  s.b.while_loop(operands, s.b.block(operands, never), s.b.block(operands, first));
  EXPECT_EQ(message_of(validate(s.graph)), "ok");
  EXPECT_TRUE(says(message_of(detail::validate_tosa(s.graph)), "needs an output"));

  s.b.while_loop(operands, s.b.block(operands, first), s.b.block(operands, same));
  EXPECT_TRUE(says(message_of(validate(s.graph)), "must be a single bool, not float32[2]"));
}

Values nested_loops(Builder& b, const Values& operands, Index depth) {
  if (depth == 0) return operands;
  return b.while_loop(operands, b.block(operands, never),
                      b.block(operands, [&](Builder& inner, const Values& inputs) {
                        return nested_loops(inner, inputs, depth - 1);
                      }));
}

TEST(Validate, LimitsNesting) {
  Sketch s;
  nested_loops(s.b, {s.in({1})}, detail::limits::nesting);
  EXPECT_EQ(message_of(validate(s.graph)), "ok");
  nested_loops(s.b, {s.in({1})}, detail::limits::nesting + 1);
  EXPECT_TRUE(says(message_of(validate(s.graph)), "nest deeper"));
}

TEST(Validate, ChecksVariables) {
  Sketch s;
  const attr::Variable state = s.graph.add_variable({{int8, {2}}});
  const Operation write{Op::variable_write, s.graph.add_attributes(state)};
  s.graph.insert(s.graph.yield(), write, {s.b.op(Op::variable_read, {}, state)}, {});
  EXPECT_EQ(message_of(detail::validate_tosa(s.graph)), "ok");
  s.graph.insert(s.graph.yield(), write, {s.in(int8, {3})}, {});
  EXPECT_EQ(message_of(validate(s.graph)),
            "variable_write: the input must be int8[2], not int8[3]");
  s.graph.add_variable({{int8, {2}}, {}, s.b.scalar(int8, 0)});
  EXPECT_TRUE(says(message_of(validate(s.graph)), "the initial value must be int8[2]"));
}

TEST(Validate, ChecksQuantization) {
  const auto codes = [](const Quantization& quantization, DType dtype = int8) {
    return Single(Op::quantize, {float32}, attr::Codes{dtype, quantization}).verdict();
  };
  EXPECT_EQ(codes({0.5, -128, -127, 127}), "ok");
  EXPECT_TRUE(says(codes({0, 200, -128, 127}), "the zero point 200"));
  EXPECT_TRUE(says(codes({-1, 0, -128, 127}), "finite and not negative"));
  EXPECT_TRUE(says(codes({detail::math::infinity, 0, -128, 127}), "finite and not negative"));
  EXPECT_TRUE(says(codes({1, 0, 0, 255}), "0 to 255 does not lie within int8"));
  EXPECT_TRUE(says(codes({1, 128, -128, 127}), "zero point 128"));
  EXPECT_TRUE(says(codes({1, 0, 0, 0}, float32), "cannot be quantized"));

  Sketch s;
  const double scales[] = {1, 2, 3};
  s.b.set_outputs({s.b.constant(Tensor(int8, {3, 2}),
                                s.graph.by_channel(Quantization::of(int8, 1), 1, scales))});
  EXPECT_TRUE(says(message_of(validate(s.graph)), "3 scales do not suit axis 1 of [3,2]"));
}

TEST(Validate, NodesOnRealsNeedOnlyQuantizedInputs) {
  Sketch s;
  const attr::Codes codes{int8, Quantization::of(int8, 0.5)};
  const ValueId x = s.b.quantize(s.in({2}), int8, codes.quantization);
  s.b.on_reals({Op::divide}, {x, x}, codes);
  EXPECT_EQ(message_of(validate(s.graph)), "ok");
  s.b.on_reals({Op::divide}, {x, s.in(int8, {2})}, codes);
  EXPECT_TRUE(says(message_of(validate(s.graph)), "input 1 is not quantized"));
}

TEST(Validate, ChecksTheTypesOfConvolutions) {
  EXPECT_EQ(conv(int8, int4, int32, {.input_zero_point = -128}), "ok");
  EXPECT_EQ(conv(int16, int8, int48, {.weight_zero_point = 3}), "ok");
  EXPECT_TRUE(says(conv(int16, int4, int48), "the weights must be int8, not int4"));
  EXPECT_TRUE(says(conv(int16, int8, int32), "the bias must be int48"));
  EXPECT_TRUE(says(conv(int16, int8, int48, {.input_zero_point = 1}), "must be 0 for int16"));
  EXPECT_TRUE(says(conv(int8, int8, int32, {.weight_zero_point = 128}), "must be an int8"));
}

TEST(Validate, ChecksRescale) {
  EXPECT_EQ(rescale(int48, {}, int16), "ok");
  EXPECT_EQ(rescale(uint8, {.input_zero_point = 255, .input_unsigned = true}), "ok");
  EXPECT_EQ(rescale(int8, {.to = int16, .output_zero_point = 32768, .output_unsigned = true}),
            "ok");
  EXPECT_TRUE(says(rescale(uint8, {}), "needs the flag input_unsigned"));
  EXPECT_TRUE(says(rescale(int48, {}), "scale32 to be false"));
  EXPECT_TRUE(says(rescale(int32, {.rounding = Rounding::twice}, int16), "scale32 to be true"));
  EXPECT_TRUE(says(rescale(int8, {.input_unsigned = true, .output_unsigned = true}), "both"));
  EXPECT_TRUE(says(rescale(int32, {.output_unsigned = true}), "for 8 and 16 bits"));
  EXPECT_TRUE(says(rescale(int16, {.input_zero_point = 1, .input_unsigned = true}), "0 or 32768"));
  EXPECT_TRUE(says(rescale(int32, {.input_zero_point = 1}), "must be 0 for int32"));
  EXPECT_TRUE(says(rescale(int32, {}, int32, {-1, 2}), "a multiplier must be 0 to"));
  EXPECT_TRUE(says(rescale(int32, {}, int32, {1, 1}), "2 to 62, not 1"));
  EXPECT_TRUE(says(rescale(int32, {}, int32, {1, 63}), "2 to 62, not 63"));
  EXPECT_TRUE(
      says(Single(Op::rescale, {int32, int32, int8}, attr::Rescale{}).verdict(), "constant"));
}

TEST(Validate, ChecksElementWiseOperands) {
  EXPECT_TRUE(says(Single(Op::add, {int32, float32}).verdict(), "must have one type"));
  EXPECT_TRUE(says(Single(Op::select, {int8, int8, int8}).verdict(), "condition must be bool"));
  EXPECT_TRUE(says(Single(Op::table, {int8, int8}).verdict(), "must have shape [256]"));
  EXPECT_TRUE(says(Single(Op::divide, {int32, int32}).verdict(), "must be float32"));
  EXPECT_EQ(Single(Op::mul, {int32, int32}, attr::Shift{63}).verdict(), "ok");
  EXPECT_TRUE(says(Single(Op::mul, {int16, int16}, attr::Shift{1}).verdict(), "shift must be 0"));
  EXPECT_EQ(Single(Op::clamp, {int8}, attr::Clamp{.low = 0}).verdict(), "ok");
  EXPECT_TRUE(says(Single(Op::clamp, {int8}, attr::Clamp{.low = 0.5}).verdict(), "int8 codes"));
  EXPECT_TRUE(says(Single(Op::clamp, {int8}, attr::Clamp{.low = 128}).verdict(), "int8 codes"));
  EXPECT_TRUE(says(Single(Op::pad, {int8}, attr::Pad{{1}, {1}, 200}).verdict(), "code of int8"));
}

TEST(Validate, TosaIsNarrowerThanTheGraph) {
  const auto refused_by_tosa = [](const Single& s) {
    return s.verdict() == "ok" ? s.tosa_verdict() : "invalid anyway";
  };
  EXPECT_TRUE(says(refused_by_tosa({Op::divide, {float32, float32}}), "no such operator"));
  EXPECT_TRUE(says(refused_by_tosa({Op::clamp, {int32}, attr::Clamp{}}), "not int32"));
  EXPECT_TRUE(says(refused_by_tosa({Op::clamp, {uint8}, attr::Clamp{}}), "not uint8"));
  EXPECT_TRUE(says(refused_by_tosa({Op::reverse, {int48}, attr::Axis{}}), "not int48"));
  EXPECT_TRUE(says(refused_by_tosa({Op::cast, {boolean}, attr::Cast{float32}}), "no cast"));
  EXPECT_TRUE(says(refused_by_tosa({Op::cast, {uint8}, attr::Cast{int32}}), "no cast"));
  EXPECT_TRUE(says(refused_by_tosa({Op::slice, {int8}, attr::Slice{{0}, {1}, {2}}}), "no step"));
  EXPECT_EQ(refused_by_tosa({Op::reverse, {uint8}, attr::Axis{}}), "ok");
}

TEST(Validate, TellsWhatANodeNeedsOfTosa) {
  EXPECT_EQ(Single(Op::add, {int32, int32}).features(), 0U);
  EXPECT_EQ(Single(Op::abs, {int32}).features(), TosaFeature::integer);
  EXPECT_EQ(Single(Op::cast, {int8}, attr::Cast{float32}).features(), TosaFeature::floating);
  EXPECT_EQ(Single(Op::clamp, {int16}, attr::Clamp{}).features(), TosaFeature::int16);
  EXPECT_EQ(Single(Op::identity, {int4}).features(), TosaFeature::int4);
  EXPECT_EQ(Single(Op::rescale, {int32, int32, int8}, attr::Rescale{.rounding = Rounding::twice})
                .features(),
            TosaFeature::integer | TosaFeature::double_round);
  EXPECT_EQ(Single(Op::exp, {int8}).features(), std::nullopt);
}

}  // namespace
}  // namespace armq::testing_graphs::validation
