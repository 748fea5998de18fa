// A quantized network is built, lowered to integers, planned and run: a convolution that finds
// upright edges, a ReLU, and the mean of what is left.

#include <armq/armq.hpp>
#include <cmath>
#include <cstdio>
#include <utility>

namespace {

using armq::DType;
using armq::Quantization;

constexpr armq::Index side = 8;

/// In Q/DQ form and PyTorch's axis order, as a quantizer would leave it.
armq::Graph edge_detector() {
  armq::Graph graph;
  armq::Builder b(graph);
  const auto stored = [&](armq::ValueId real, double scale) {
    return b.quantized(real, DType::int8, Quantization::of(DType::int8, scale));
  };
  const armq::ValueId image = b.input("image", DType::float32, {1, 1, side, side});
  b.layer("image");
  const armq::ValueId pixels = stored(image, 1.0 / 64);

  b.layer("edges");
  const armq::Tensor sobel(DType::int8, {1, 1, 3, 3}, {-1, 0, 1, -2, 0, 2, -1, 0, 1});
  const armq::ValueId weights = b.weights(sobel, Quantization::of(DType::int8, 0.25));
  const armq::ValueId sums = b.conv(pixels, weights, armq::ValueId::none, {.channels_first = true});
  const armq::ValueId edges = stored(b.relu(sums), 1.0 / 64);

  b.layer("strength");
  b.set_outputs({stored(b.op(armq::Op::mean, {edges}, armq::attr::Axes{{2, 3}}), 1.0 / 128)});
  return graph;
}

armq::Result<float> strength_of_a_step() {
  ARMQ_LET(lowered, armq::transform(edge_detector(), armq::lower));
  ARMQ_LET(plan, armq::make_plan(std::move(lowered)));
  for (const armq::Plan::Step& step : plan.steps()) {
    const armq::Text line = armq::concat(step.layer, ": ", step.kernel, '\0');
    std::puts(line.view().data());
  }

  // The left half is black, and the right half white.
  armq::Arena arena = plan.arena();
  const armq::View<float> image = plan.input<float>(arena);
  for (armq::Index at = 0; at < image.size(); ++at) image[at] = at % side < side / 2 ? 0 : 1;
  ARMQ_TRY(plan.run(arena));
  return plan.output<float>(arena)[0];
}

}  // namespace

int main() {
  const armq::Result<float> strength = strength_of_a_step();
  if (!strength) {
    const std::string_view message = strength.error().message();
    std::fprintf(stderr, "%.*s\n", static_cast<int>(message.size()), message.data());
    return 1;
  }
  // Two of the six columns of the result see the edge.
  std::printf("strength %.3f\n", static_cast<double>(*strength));
  return std::abs(*strength - 2.0F / 6) < 1.0F / 128 ? 0 : 1;
}
