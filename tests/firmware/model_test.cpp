#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <type_traits>
#include <vector>

#include "armq/firmware/compile.hpp"
#include "cli/lowering.hpp"
#include "tests/firmware/blocks.hpp"
#include "tests/firmware/data/format1.hpp"
#include "tests/firmware/data/format1_helium.hpp"
#include "tests/firmware/host.hpp"

namespace armq::test {
namespace {

/// Expects a compiled model to have the plan and the results that it has at run time.
template <class Model, std::size_t... I>
void expect_as_on_host(const Graph& source, std::index_sequence<I...>) {
  armq::Model host{Format::pt2, source};
  ASSERT_TRUE(cli::lower_model(host));
  ASSERT_TRUE(DetachEnds{}(host.graph));
  Graph planned = host.graph;
  EXPECT_EQ(cli::outline_firmware(planned, Model::isa, {})->arena_bytes, Model::arena_bytes);

  typename Model::Arena arena;
  const std::vector<Tensor> inputs{ramp(Model::inputs[I].dtype, Model::inputs[I].shape, 127)...};
  (std::ranges::copy(inputs[I].bytes(),
                     std::as_writable_bytes(Model::template input<I>(arena)).begin()),
   ...);
  ASSERT_TRUE(Model::run(arena));
  EXPECT_TRUE(std::ranges::equal(std::as_bytes(Model::output(arena)),
                                 host_results(host.graph, inputs)[0].bytes()));
}

constexpr Graph one_block() { return residual_blocks(1); }
using Block = CompiledModel<one_block, Isa::helium, targets::u55>;

static_assert(Block::inputs.size() == 1 && Block::inputs[0].shape == Shape{1, 4, 6, 6});
static_assert(Block::inputs[0].quantization == int8_codes(0.05, 3));
static_assert(Block::outputs[0].quantization == int8_codes(0.07, -2));
static_assert(std::is_same_v<decltype(Block::output(std::declval<Block::Arena&>())),
                             std::span<const std::int8_t, 144>>);

TEST(CompiledModel, RunsLayers) {
  expect_as_on_host<Block>(one_block(), std::make_index_sequence<1>{});
}

/// A wide middle between a narrow input and a mean.
constexpr Graph wide_middle() {
  QdqModel m;
  const WindowAxis same{3, 1, 1, 1, 1};
  const attr::Conv conv{.window = {same, same}, .channels_first = true};
  ValueId x = m.input({1, 2, 6, 4}, 0.05, 3);
  x = m.stored(m.b.conv(x, m.weights({8, 2, 3, 3}), ValueId::none, conv), 0.2, -5);
  return m.finish({m.stored(m.b.op(Op::mean, {x}, attr::Axes{{2, 3}}), 0.01)});
}

TEST(CompiledModel, AsksForRowsOfPixelsAndStopsAtAFailure) {
  using Rows =
      CompiledModel<wide_middle, CompileOptions{.input_rows = true, .overhead_percent = 1000}>;
  static_assert(Rows::inputs[0].shape == Shape{1, 6, 4, 2});
  static_assert(Rows::input_rows == 6 && Rows::input_row_bytes == 8);
  static_assert(Rows::arena_bytes < 6 * 4 * 8);
  armq::Model host{Format::pt2, wide_middle()};
  ASSERT_TRUE(cli::lower_model(host));
  ASSERT_TRUE(DetachEnds{}(host.graph));
  const Tensor planes = ramp(DType::int8, {1, 2, 6, 4}, 127);

  Rows::Arena arena;
  Index calls = 0;
  ASSERT_TRUE(Rows::run(arena, [&](const RowCall& call) {
    for (std::size_t at = 0; at < call.bytes.size(); ++at)
      call.bytes[at] =
          planes.bytes()[at % 2 * 24 + static_cast<std::size_t>(call.row) * 4 + at / 2];
    return call.row == calls++;
  }));
  EXPECT_EQ(calls, 6);
  EXPECT_TRUE(std::ranges::equal(std::as_bytes(Rows::output(arena)),
                                 host_results(host.graph, {planes})[0].bytes()));
  calls = 0;
  EXPECT_FALSE(Rows::run(arena, [&](const RowCall&) { return ++calls < 3; }));
  EXPECT_EQ(calls, 3);
}

/// Its output is of floats, which show every last bit.
constexpr Graph float_layers() {
  Graph graph;
  Builder b(graph);
  const auto sevenths = [&](const Shape& shape) {
    Tensor tensor(DType::float32, shape);
    for (Index i = 0; i < tensor.size(); ++i) tensor.set(i, static_cast<double>(i % 9 - 4) / 7);
    return b.constant(tensor);
  };
  const ValueId x =
      b.quantized(b.input("x", DType::float32, {1, 3, 20, 2}), DType::int8, int8_codes(0.013, 3));
  const WindowAxis axis{3, 1, 1, 1, 1};
  ValueId y = b.conv(x, sevenths({2, 3, 3, 2}), sevenths({2}), {{axis, axis}});
  y = b.reshape(b.op(Op::tanh, {b.op(Op::add, {b.op(Op::mul, {y, y}), y})}), {1, 6, 20});
  y = b.op(Op::add, {y, b.op(Op::reduce_sum, {y}, attr::Axis{2})});
  b.set_outputs({b.op(Op::matmul, {y, b.transpose(y, {0, 2, 1})}, attr::ZeroPoints{})});
  return graph;
}

TEST(CompiledModel, GivesFloatLayersTheBitsOfTheHost) {
  expect_as_on_host<CompiledModel<float_layers>>(float_layers(), std::make_index_sequence<1>{});
}

/// A softmax of codes with a mask, and then one of floats.
constexpr Graph softmaxes() {
  Graph graph;
  Builder b(graph);
  const ValueId x = b.dequantize(b.input("x", DType::int8, {2, 2, 3}), int8_codes(0x1p-6, 3));
  const ValueId mask = b.constant(Tensor(DType::float32, {2, 1, 3}, {0., -1e9, 0., 0., 0., -1e9}));
  const ValueId shares = b.op(Op::softmax, {b.op(Op::add, {x, mask})}, attr::Softmax{2});
  const ValueId stored = b.quantized(shares, DType::int8, int8_codes(0x1p-8, -128));
  b.set_outputs({b.op(Op::softmax, {stored}, attr::Softmax{2, 0.7, true})});
  return graph;
}

TEST(CompiledModel, RunsSoftmaxes) {
  expect_as_on_host<CompiledModel<softmaxes>>(softmaxes(), std::make_index_sequence<1>{});
}

constexpr Graph looping() { return loop_to_limit(); }
using Loop = CompiledModel<looping>;

TEST(CompiledModel, RunsALoop) {
  expect_as_on_host<Loop>(looping(), std::make_index_sequence<3>{});
}

/// The digest of two runs, between which a variable lasts.
template <class Model>
std::uint32_t stored_digest() {
  typename Model::Arena arena;
  Model::reset(arena);
  std::uint32_t seed = 1, digest = 0;
  for (int run = 0; run < 2; ++run) {
    for (std::int8_t& code : Model::input(arena))
      code = static_cast<std::int8_t>((seed *= 69069) >> 24);
    EXPECT_TRUE(Model::run(arena));
    for (const std::int8_t code : Model::output(arena))
      digest = digest * 31 + static_cast<std::uint8_t>(code);
  }
  return digest;
}

// Release 0.1 wrote these headers, of one graph with every kind of record. They stand for those in
// users' projects, so never write them again. The digest is that of the reference loops.
TEST(StoredModel, OfFormat1StillRuns) {
  EXPECT_EQ(stored_digest<model::Model>(), 693576121U);
  EXPECT_EQ(stored_digest<helium_model::Model>(), 693576121U);
}

// Its loop makes 1, 3 and then 5 trips, and it was emitted with a limit of 4.
TEST(StoredModel, StopsALoopAtItsLimit) {
  StaticArena<model::Model::arena_bytes + 100> arena{};
  model::Model::reset(arena);
  for (const bool ends : {true, true, false}) EXPECT_EQ(model::Model::run(arena), ends);
}

}  // namespace
}  // namespace armq::test
