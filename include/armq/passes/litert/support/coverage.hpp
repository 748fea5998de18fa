#pragma once

#include <numeric>

#include "armq/core/lean/optional.hpp"
#include "armq/graph/graph.hpp"

/// The layers that LiteRT's algorithms take on integers, where the general lowering may not.
namespace armq::detail::litert {

/// Whether a softmax has codes for which LiteRT has a kernel, and sums that fit int32.
constexpr bool covers_softmax(const Graph& graph, NodeId node, const attr::Codes& from,
                              const attr::Codes& to) {
  const auto softmax = graph.get<attr::Softmax>(node);
  const bool is_wide = from.dtype == DType::int16;
  const std::int64_t zero_point = is_wide ? 0 : min_of(to.dtype);
  const auto unit = static_cast<double>(max_of(to.dtype) + 1 - zero_point);
  const double step = softmax.beta * from.quantization.scale;
  return graph.recipe().litert_kernels && !softmax.log && (!is_wide || to.dtype == DType::int16) &&
         to.quantization.zero_point == zero_point &&
         math::abs(math::unfused(to.quantization.scale * unit) - 1) <= 1e-3 && step > 0x1p-26 &&
         step < (is_wide ? 0.5 : 7.9) &&
         graph.shape(graph.input(node))[softmax.axis] < (is_wide ? 65536 : 4096);
}

/// LiteRT walks along an axis in steps that it rounds to 1/1024 of an input.
constexpr LeanOptional<attr::ResizeAxis> bilinear_axis(Index inputs, Index outputs,
                                                       attr::Interpolate::Grid grid) {
  using enum attr::Interpolate::Grid;
  if (inputs >= 16384 || outputs >= 16384) return {};
  const Index corner = grid == align_corners && outputs > 1 ? 1 : 0;
  Index step = (1024 * (inputs - corner) + (outputs - corner) / 2) / (outputs - corner);
  Index offset = grid == half_pixel ? step / 2 - 512 : 0;
  const Index common = std::gcd(std::gcd(step, offset), 1024);
  const Index whole = 1024 / common;
  step /= common;
  offset /= common;
  const Index border = step * (outputs - 1) - whole * (inputs - 1) + offset;
  if (whole > 256 * step || step >= 16 * whole || border < -16 * whole || border >= whole)
    return {};
  return attr::ResizeAxis{whole, step, offset, border};
}

/// The RESIZE for a bilinear `interpolate` that keeps its codes. One that states its scales steps
/// in float, as LiteRT does for uint8.
constexpr LeanOptional<attr::Resize> bilinear_resize(const Graph& graph, NodeId node,
                                                     const attr::Codes& from,
                                                     const attr::Codes& to) {
  const auto resize = graph.get<attr::Interpolate>(node);
  if (!graph.recipe().litert_kernels || resize.sample != attr::Interpolate::Sample::linear ||
      resize.channels_first || resize.sizes.size() != 2 || !resize.scales.empty() || from != to)
    return {};
  const Shape image = graph.shape(graph.input(node));
  const auto y = bilinear_axis(image[1], resize.sizes[0], resize.grid);
  const auto x = bilinear_axis(image[2], resize.sizes[1], resize.grid);
  if (!y || !x) return {};
  return attr::Resize{true, *y, *x};
}

}  // namespace armq::detail::litert
