#pragma once

#include <algorithm>

#include "armq/graph/rules/call.hpp"

/// Convolutions, pools and matrix products.
namespace armq::detail::rules {

/// After this, no arithmetic on the axis overflows.
constexpr Status check_ranges(const WindowAxis& axis, bool transposed) {
  if (axis.size < 1) return invalid("the kernel size must be at least 1, not ", axis.size);
  if (axis.stride < 1) return invalid("the stride must be at least 1, not ", axis.stride);
  if (axis.dilation < 1) return invalid("the dilation must be at least 1, not ", axis.dilation);
  if (!transposed && (axis.before < 0 || axis.after < 0))
    return invalid("padding must not be negative, but is ", axis.before, " and ", axis.after);
  constexpr std::int64_t most = limits::window;
  if (axis.size > most || axis.stride > most || axis.dilation > most || axis.before > most ||
      axis.after > most || axis.before < -most || axis.after < -most)
    return Error(Errc::limit, "kernel size, stride, dilation and padding are limited to ", most,
                 ", but are ",
                 Shape{axis.size, axis.stride, axis.dilation, axis.before, axis.after});
  return {};
}

/// `data` with each spatial extent replaced by the number of windows along it.
constexpr Result<Shape> slide(Shape data, const Window& window, bool channels_first, bool exact) {
  Index at = channels_first ? 2 : 1;
  for (const WindowAxis& axis : window) {
    ARMQ_TRY(check_ranges(axis, false));
    const Index padded = data[at] + axis.before + axis.after;
    const Index room = padded - axis.reach();
    if (room < 0)
      return invalid("a window of ", axis.reach(), " does not fit the padded input of ", padded,
                     " on axis ", at);
    if (exact && room % axis.stride != 0)
      return invalid("the stride ", axis.stride, " must divide the padded input less the window, ",
                     padded, " - ", axis.reach(), ", on axis ", at);
    data[at++] = room / axis.stride + 1;
  }
  return data;
}

constexpr Result<Shape> spread(Shape data, const Window& window, bool channels_first, bool tosa) {
  Index at = channels_first ? 2 : 1;
  for (const WindowAxis& axis : window) {
    ARMQ_TRY(check_ranges(axis, true));
    if (tosa && axis.dilation != 1) return invalid("the dilation must be 1, not ", axis.dilation);
    if (tosa && (axis.before <= -axis.size || axis.after <= -axis.size))
      return invalid("output padding must be greater than minus the kernel size ", axis.size,
                     ", but is ", axis.before, " and ", axis.after);
    data[at] = axis.transposed_outputs(data[at]);
    ++at;
  }
  return data;
}

constexpr Status check_spatial_rank(Op op, const Shape& data, const Window& window) {
  if (info(op).has(OpInfo::tosa)) {
    const Index rank = op == Op::conv3d ? 5 : 4;
    if (data.size() != rank) return wrong_rank("the input", data, rank);
  }
  if (window.empty() || data.size() != window.size() + 2)
    return invalid("a window of ", window.size(), " axes does not suit an input of shape ", data);
  return {};
}

/// What the weights of a convolution say, whatever their layout.
struct Filter {
  Index inputs, outputs;  ///< Channels, of all groups together.
  Index first_spatial;
};

constexpr Filter filter_of(Op op, const attr::Conv& conv, const Shape& weights) {
  if (op == Op::depthwise_conv2d) return {weights[2], weights[2] * weights[3], 0};
  if (!conv.channels_first) return {weights.back() * conv.groups, weights[0], 1};
  if (op == Op::conv_transpose) return {weights[0], weights[1] * conv.groups, 2};
  return {weights[1] * conv.groups, weights[0], 2};
}

constexpr Result<Shape> conv_shape(const Call& call) {
  const auto conv = call.get<attr::Conv>();
  const bool tosa = info(call.op).has(OpInfo::tosa);
  Shape data = call.shape(0);
  const Shape weights = call.shape(1);
  ARMQ_TRY(check_spatial_rank(call.op, data, conv.window));
  if (weights.size() != data.size()) return wrong_rank("the weights", weights, data.size());
  if (tosa && (conv.groups != 1 || conv.channels_first))
    return invalid("TOSA's convolutions have one group and their channels last");

  Index& channels = conv.channels_first ? data[1] : data.back();
  if (conv.groups < 1 || channels % conv.groups != 0 || weights[0] % conv.groups != 0)
    return invalid(conv.groups, " groups do not divide the ", channels,
                   " input channels and the weights ", weights);
  const Filter filter = filter_of(call.op, conv, weights);
  if (filter.inputs != channels)
    return invalid("the weights ", weights, " take ", filter.inputs, " channels, but the input ",
                   data, " has ", channels);
  for (Index i = 0; i < conv.window.size(); ++i)
    if (conv.window[i].size != weights[filter.first_spatial + i])
      return invalid("the kernel size ", conv.window[i].size, " is not that of the weights ",
                     weights);
  if (call.inputs.size() == 3) {
    const Shape bias = call.shape(2);
    if (bias.size() != 1 || (bias[0] != filter.outputs && !(tosa && bias[0] == 1)))
      return wrong_shape("the bias", bias, {filter.outputs});
  }

  channels = filter.outputs;
  if (call.op == Op::transpose_conv2d || call.op == Op::conv_transpose)
    return spread(data, conv.window, conv.channels_first, tosa);
  return slide(data, conv.window, conv.channels_first, tosa);
}

constexpr bool every_window_meets(const WindowAxis& axis, Index inputs) {
  const Index last_start = (axis.outputs(inputs) - 1) * axis.stride - axis.before;
  if (axis.before >= axis.reach() || last_start >= inputs) return false;
  if (axis.dilation <= inputs) return true;
  // The taps are so far apart that a window which starts in the padding may step over the input.
  for (Index start = -axis.before; start < 0 && start <= last_start; start += axis.stride) {
    if (start + round_up(-start, axis.dilation) >= inputs) return false;
    if ((start + axis.stride + axis.before) % axis.dilation == 0) break;  // The pattern repeats.
  }
  return true;
}

constexpr Result<Shape> pool_shape(const Call& call) {
  const auto pool = call.get<attr::Pool>();
  const bool tosa = info(call.op).has(OpInfo::tosa);
  const Shape data = call.shape(0);
  ARMQ_TRY(check_spatial_rank(call.op, data, pool.window));
  if (tosa && (pool.channels_first || pool.divisor != 0))
    return invalid("TOSA's pools have their channels last, and no divisor");
  if (!within(pool.divisor, 0, INT32_MAX))
    return invalid("the divisor must be a positive int32, not ", pool.divisor);

  Shape kernel;
  for (const WindowAxis& axis : pool.window) {
    ARMQ_TRY(check_ranges(axis, false));
    const Index inputs = data[kernel.size() + (pool.channels_first ? 2 : 1)];
    if (tosa && axis.dilation != 1) return invalid("the dilation must be 1, not ", axis.dilation);
    if (tosa && std::max(axis.before, axis.after) >= axis.size)
      return invalid("padding must be less than the kernel size ", axis.size, ", but is ",
                     axis.before, " and ", axis.after);
    if (!every_window_meets(axis, inputs))
      return invalid("with padding of ", axis.before, " and ", axis.after, ", a window of ",
                     axis.size, " taps misses the input of ", inputs);
    kernel.push_back(axis.size);
  }
  if (!has_at_most(kernel, limits::tensor_elements)) return bad_extents("the kernel", kernel);
  return slide(data, pool.window, pool.channels_first, tosa);
}

constexpr Result<Shape> matmul_shape(const Call& call) {
  const Shape left = call.shape(0), right = call.shape(1);
  if (left.size() != 3) return wrong_rank("the first input", left, 3);
  if (right.size() != 3) return wrong_rank("the second input", right, 3);
  if (left[0] != right[0] || left[2] != right[1])
    return invalid("the inputs must be [N,H,C] and [N,C,W], not ", left, " and ", right);
  return left.with(2, right[2]);
}

constexpr Result<Shape> linear_shape(const Call& call) {
  const Shape data = call.shape(0), weights = call.shape(1);
  if (weights.size() != 2) return wrong_rank("the weights", weights, 2);
  if (data.empty() || data.back() != weights[1])
    return invalid("the input and weights must be [...,K] and [O,K], not ", data, " and ", weights);
  if (call.inputs.size() == 3 && call.shape(2) != Shape{weights[0]})
    return wrong_shape("the bias", call.shape(2), {weights[0]});
  return data.with(data.size() - 1, weights[0]);
}

}  // namespace armq::detail::rules
