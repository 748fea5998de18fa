#include "armq/kernels/conv/reference_sums.hpp"
#include "tests/runtime/harness.hpp"

namespace armq::test {
namespace {

/// What the reference loop gives for int8 data and weights `[O, K..., I / groups]`.
Tensor plain_conv(const attr::Conv& conv, bool transposed, const Tensors& operands,
                  const Shape& shape) {
  Tensor sums(DType::int32, shape);
  detail::reference::conv<std::int8_t, std::int8_t, std::int32_t>(
      {conv.window, conv.groups, conv.input_zero_point, conv.weight_zero_point, transposed},
      operands[0].view<std::int8_t>(), operands[1].view<std::int8_t>(),
      operands[2].view<std::int32_t>(), sums.view<std::int32_t>());
  return sums;
}

/// With weights and bias as constants, and as inputs.
void expect_transposed(const attr::Conv& conv, const Tensors& given) {
  for (const bool constant : {true, false}) {
    Sketch s;
    Values operands;
    for (const Tensor& tensor : given)
      operands.push_back(constant && !operands.empty() ? s.b.constant(tensor)
                                                       : s.input(tensor.dtype(), tensor.shape()));
    const ValueId y = s.b.op(Op::conv_transpose, operands, conv);
    ASSERT_TRUE(s.graph.status()) << message_of(s.graph.status());
    expect_results(s.finish({y}), constant ? Tensors{given[0]} : given,
                   {plain_conv(conv, true, given, s.graph.shape(y))});
  }
}

TEST(ConvSteps, TransposedConvolutionsMatchTheReferenceLoop) {
  std::mt19937 random(3);
  const auto draw = [&](Index low, Index high) {
    return std::uniform_int_distribution(low, high)(random);
  };
  for (int round = 0; round < 60; ++round) {
    SCOPED_TRACE(round);
    attr::Conv conv{.groups = draw(1, 2), .input_zero_point = 3, .weight_zero_point = -2};
    Shape data{draw(1, 2)}, filter{conv.groups * draw(1, 3)};
    for (Index axis = draw(2, 3); axis > 0; --axis) {
      WindowAxis window{draw(1, 4), draw(1, 4), draw(1, 3)};
      window.before = draw(-(window.reach() - 1) / 2, 2);
      window.after = draw(-(window.reach() - 1) / 2, 2);
      conv.window.push_back(window);
      data.push_back(draw(1, 4));
      filter.push_back(window.size);
    }
    filter.push_back(draw(1, 3));
    data.push_back(filter.back() * conv.groups);
    const Tensors operands{noise(DType::int8, data, random), noise(DType::int8, filter, random),
                           noise(DType::int32, {filter[0]}, random)};
    expect_transposed(conv, operands);
  }
}

TEST(ConvSteps, ATransposedLayerWhosePatchesDoNotOverlapIsPointwise) {
  for (const DType dtype : {DType::int8, DType::int16, DType::float32}) {
    Sketch s;
    const ValueId x = s.input(dtype, {2, 3, 2, 4, 7});
    const ValueId weights =
        s.constant(dtype == DType::float32 ? dtype : DType::int8, {5, 2, 3, 2, 7});
    const attr::Conv conv{.window = {{.stride = 2}, {.stride = 3}, {.stride = 2}}};
    const ValueId bias = s.bias_for(x, 5);
    const auto layer = [&](ValueId filter) {
      const ValueId sums = s.b.conv(x, filter, bias, conv, Op::conv_transpose);
      if (dtype == DType::float32) return sums;
      return s.rescale(sums, 0.002, {.to = dtype, .per_channel = true});
    };
    // Weights that are no constant of the graph go phase by phase.
    const ValueId by_phases = layer(s.b.op(Op::identity, {weights}));
    const ValueId joined = s.b.concat({layer(weights), by_phases}, 4);
    s.finish({s.b.slice(joined, 4, 0, 5), s.b.slice(joined, 4, 5, 5)});
    EXPECT_EQ(std::ranges::count(checked_kernels(s.graph), "conv"), 2 * 3 * 2 + 1);
    const Tensors results = results_of(planned(s.graph), noise_for(s.graph));
    EXPECT_TRUE(results[0] == results[1]);
  }
}

TEST(ConvSteps, DepthwiseWeightsAreInTosasOrder) {
  std::mt19937 random(4);
  const Tensors given{noise(DType::int8, {2, 6, 5, 3}, random),
                      noise(DType::int4, {3, 2, 3, 2}, random), noise(DType::int32, {1}, random)};
  Tensors plain = given;
  plain[1] = Tensor(DType::int8, {6, 3, 2, 1});
  for (Index i = 0; i < 36; ++i) plain[1].set(i % 6 * 6 + i / 6, given[1].integer(i));

  const attr::Conv conv{.window = {{3, 1, 1, 1, 1}, {2}}, .input_zero_point = -7};
  attr::Conv grouped = conv;
  grouped.groups = 3;
  const Tensor wanted = plain_conv(grouped, false, plain, {2, 6, 4, 6});
  Sketch s;
  const Values operands{s.input(DType::int8, given[0].shape()),
                        s.input(DType::int4, given[1].shape()), s.input(DType::int32, {1})};
  expect_results(s.finish({s.b.op(Op::depthwise_conv2d, operands, conv)}), given, {wanted});
}

TEST(ConvSteps, ALocalBoundRulesOutWinogradForFloatsAlone) {
  const auto takes_winograd = [](DType dtype, bool local_bound) {
    Sketch s;
    const ValueId x = s.input(dtype, {1, 26, 26, 128});
    const ValueId weights =
        s.constant(dtype == DType::int16 ? DType::int8 : dtype, {128, 3, 3, 128});
    const ValueId y = s.b.conv(x, weights, s.bias_for(x, 128), {.local_bound = local_bound});
    return planned(s.finish({y})).steps().back().kernel.starts_with("winograd");
  };
  EXPECT_TRUE(takes_winograd(DType::float32, false));
  EXPECT_FALSE(takes_winograd(DType::float32, true));
  EXPECT_TRUE(takes_winograd(DType::int16, true));
}

TEST(ConvSteps, AGroupedConvolutionIsOneStep) {
  Sketch s;
  const ValueId x = s.input(DType::int16, {1, 4, 5, 6, 12});
  const ValueId y =
      s.b.conv(x, s.constant(DType::int8, {6, 2, 3, 3, 4}), s.bias_for(x, 6), {.groups = 3});
  EXPECT_EQ(checked_kernels(s.finish({y})), Names{"conv"});
}

}  // namespace
}  // namespace armq::test
