// Four steps of the lowering, each shown on a small Q/DQ graph, before and after.

#include <armq/armq.hpp>
#include <cstdio>
#include <string_view>

namespace {

using armq::Builder;
using armq::DType;
using armq::Graph;
using armq::Op;
using armq::ValueId;
using armq::Values;

/// A quantize and its dequantize, as a quantizer leaves them.
ValueId stored(Builder& b, ValueId real, double scale, int zero_point = 0) {
  return b.quantized(real, DType::int8, armq::Quantization::of(DType::int8, scale, zero_point));
}

ValueId input(Builder& b, std::string_view name, const armq::Shape& shape, double scale) {
  return stored(b, b.layer(name).input(name, DType::float32, shape), scale);
}

/// A convolution in PyTorch's axis order, with no bias and no quantize after it.
ValueId conv(Builder& b, std::string_view name, ValueId data, const armq::Shape& filter) {
  armq::Tensor ones(DType::int8, filter);
  for (armq::Index i = 0; i < ones.size(); ++i) ones.set(i, 1);
  const ValueId weights = b.layer(name).weights(ones, armq::Quantization::of(DType::int8, 0.25));
  return b.conv(data, weights, ValueId::none, {.channels_first = true});
}

/// The ReLU shares its range with the concat, so its zero point is not the least code. The
/// convolution takes that range, and the ReLU stays as a clamp at the zero point.
Graph conv_relu_cat() {
  Graph graph;
  Builder b(graph);
  const ValueId x = input(b, "x", {1, 2, 4, 4}, 0.06);
  const ValueId sums = conv(b, "conv", x, {2, 2, 1, 1});
  const ValueId positive = b.layer("relu").relu(sums);
  b.set_outputs({stored(b, b.layer("cat").concat({positive, x}, 1), 0.06, -20)});
  return graph;
}

/// while (x < limit) x += x. The captured limit becomes a carried value with its own scale, and x
/// is carried in int32, since the body returns another scale than the loop is given.
Graph doubling_loop() {
  Graph graph;
  Builder b(graph);
  const Values operands{input(b, "x", {1}, 0.01), input(b, "limit", {1}, 0.5)};
  const auto is_below = [](Builder& in, const Values& given) {
    const ValueId x = stored(in, given[0], 0.9);
    return Values{in.op(Op::greater, {stored(in, given[1], 0.5), x})};
  };
  const auto doubled = [](Builder& in, const Values& given) {
    const ValueId x = stored(in, given[0], 0.45);
    return Values{stored(in, in.op(Op::add, {x, x}), 0.9)};
  };
  const armq::BlockId condition = b.layer("loop").block(operands, is_below);
  const armq::BlockId body = b.block(operands, doubled);
  b.set_outputs({stored(b, b.while_loop(operands, condition, body)[0], 1)});
  return graph;
}

/// NCDHW becomes NDHWC at the two ends. The pad between the layers follows it.
Graph two_conv3d() {
  Graph graph;
  Builder b(graph);
  ValueId x = input(b, "video", {1, 2, 4, 6, 6}, 0.05);
  x = stored(b, conv(b, "first", x, {4, 2, 3, 3, 3}), 0.2);
  x = b.layer("pad").pad(x, 2, 1, 0);
  b.set_outputs({stored(b, conv(b, "second", x, {3, 4, 3, 3, 3}), 2)});
  return graph;
}

/// abs(maximum(x * y, y)) > x. TOSA has each of these only in int32.
Graph arithmetic() {
  Graph graph;
  Builder b(graph);
  const ValueId x = input(b, "x", {8}, 0.047);
  const ValueId y = input(b, "y", {8}, 0.064);
  ValueId z = stored(b, b.layer("mul").op(Op::mul, {x, y}), 0.051);
  z = stored(b, b.layer("maximum").op(Op::maximum, {z, y}), 0.059, -37);
  z = stored(b, b.layer("abs").op(Op::abs, {z}), 0.043, -82);
  b.set_outputs({b.layer("gt").op(Op::greater, {z, x})});
  return graph;
}

void say(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stdout); }

/// Prints a graph before and after a pipeline. Gives how many nodes of one kind it then has.
template <armq::Pass Pipeline>
armq::Index show(std::string_view title, const Graph& source, const Pipeline& pipeline, Op kind) {
  say(armq::concat("== ", title, '\n', armq::print(source).view(), "-- becomes\n").view());
  const armq::Result<Graph> lowered = armq::transform(source, pipeline);
  say(lowered ? armq::print(*lowered).view() : lowered.error().message());
  return lowered ? lowered->count(kind) : -1;
}

}  // namespace

int main() {
  constexpr auto to_int32 = armq::fold_qdq | armq::InsertInt32Rescales{};
  const bool as_described =
      show("A range from a clamp", conv_relu_cat(), armq::lower, Op::clamp) == 1 &&
      show("A loop", doubling_loop(), armq::lower, Op::while_loop) == 1 &&
      show("Three spatial axes", two_conv3d(), armq::lower, Op::transpose) == 2 &&
      show("Int32 rescales", arithmetic(), to_int32, Op::rescale) == 10 &&
      show("Fused rescales", arithmetic(), to_int32 | armq::FuseRescales{}, Op::rescale) == 6;
  return as_described ? 0 : 1;
}
