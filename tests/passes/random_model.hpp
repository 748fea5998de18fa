#pragma once

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include "armq/graph/compose.hpp"
#include "tests/passes/judge.hpp"

namespace armq::test {

/// A seeded Q/DQ network, calibrated as it is built, though badly on purpose: ranges are too wide
/// or too narrow, and never shared. Its input and its outputs, one for each layer, are codes.
class RandomModel {
 public:
  explicit RandomModel(unsigned seed)
      : random_(seed),
        dtype_(seed % 3 == 0 ? DType::int16 : DType::int8),
        is_symmetric_(seed % 6 == 0) {
    Shape shape{pick(1, 2), pick(1, 3) * 2};
    for (Index spatial = pick(1, 3); spatial > 0; --spatial) shape.push_back(pick(3, 7));
    const ValueId codes = b_.input("x", dtype_, shape);
    input_ = noise(dtype_, shape, random_);
    values_.bind(codes, input_);
    layers_.push_back(b_.dequantize(codes, codes_for(-3, 4)));
    for (int layer = 0; layer < 5; ++layer) add_layer();
    b_.set_outputs(outputs_);
  }

  const Graph& graph() const { return graph_; }
  const Tensor& input() const { return input_; }

 private:
  // The standard's distributions differ between libraries.
  Index pick(Index low, Index high) {
    return low + static_cast<Index>(random_() % static_cast<unsigned>(high - low + 1));
  }
  double real(double low, double high) {
    return low + (high - low) * static_cast<double>(pick(0, 9999)) / 9999;
  }
  bool chance() { return pick(0, 1) == 1; }

  Quantization codes_for(double low, double high) {
    const double stretch = std::exp2(real(-2, 2));
    const auto half = static_cast<double>(detail::max_of(dtype_));
    const auto scale = static_cast<float>(std::max({-low, high, 0.01}) * stretch / half);
    Quantization codes = Quantization::of(
        dtype_, scale, is_symmetric_ ? 0 : static_cast<std::int32_t>(real(-0.9, 0.5) * half));
    codes.min += pick(0, 1);
    return codes;
  }

  Quantization calibrated(ValueId value) {
    const std::vector<NodeId> nodes = graph_.nodes();
    for (; evaluated_ < nodes.size(); ++evaluated_) EXPECT_TRUE(values_.step(nodes[evaluated_]));
    const auto [low, high] = std::ranges::minmax(values_[value].view<float>());
    return codes_for(low, high);
  }

  void add_layer() {
    const ValueId x = chance() ? layers_.back() : layers_[random_() % layers_.size()];
    b_.layer(concat("layer ", outputs_.size()).view());
    bool is_table = false;
    ValueId y = any_layer(x, is_table);
    if (!is_table && pick(0, 2) == 0) y = chance() ? b_.relu(y) : b_.clamp(y, -0.75, 1.5);
    ASSERT_EQ(message_of(graph_.status()), "no error");
    const Quantization codes = calibrated(y);
    outputs_.push_back(b_.quantize(y, dtype_, codes));
    if (element_count(graph_.shape(y)) < 1500)
      layers_.push_back(b_.dequantize(outputs_.back(), codes));
  }

  ValueId any_layer(ValueId x, bool& is_table) {
    const Shape shape = graph_.shape(x);
    const Index axis = pick(0, shape.size() - 1);
    switch (pick(0, 15)) {
      case 0:
      case 1:
      case 2: return conv(x, Op::conv);
      case 3: return conv(x, Op::conv_transpose);
      case 4: return pool(x, Op::avg_pool);
      case 5: return pool(x, Op::max_pool);
      case 6:
      case 7: return binary(x);
      case 8: return b_.op(chance() ? Op::abs : Op::negate, {x});
      case 9:
        return detail::compose::reduce(b_, one_of({Op::sum, Op::mean, Op::reduce_max}), x,
                                       {axis, pick(0, shape.size() - 1)}, true);
      case 10: {
        const Shape filter{pick(1, 5), shape.back()};
        const ValueId weights = this->weights(filter, 0);
        return b_.linear(x, weights, bias(x, weights, filter[0]));
      }
      case 11: return resize(x);
      case 12: return move(x, axis);
      case 13: return chance() ? b_.op(Op::softmax, {x}, attr::Softmax{axis}) : batch_norm(x, axis);
      case 14:
        return detail::compose::matmul(
            b_, x, detail::compose::swap_axes(b_, partner(x), shape.size() - 2, shape.size() - 1));
      default:
        is_table = true;
        return b_.op(Op::function, {x},
                     attr::Apply{one_of({Function::sigmoid, Function::tanh, Function::gelu,
                                         Function::hardswish, Function::leaky_relu}),
                                 0.1});
    }
  }

  template <class T>
  T one_of(std::initializer_list<T> options) {
    return options.begin()[pick(0, std::ssize(options) - 1)];
  }

  /// The first layer of the same shape.
  ValueId partner(ValueId x) {
    return *std::ranges::find_if(
        layers_, [&](ValueId other) { return graph_.shape(other) == graph_.shape(x); });
  }

  ValueId reals(const Shape& shape, double low, double high) {
    return b_.constant(uniform_reals(shape, low, high, random_));
  }

  /// In whole steps of the accumulator, as a quantizer leaves it.
  ValueId bias(ValueId data, ValueId weights, Index channels) {
    if (chance()) return ValueId::none;
    const auto codes = [&](ValueId real) {
      return graph_.get<attr::Codes>(graph_.producer(real)).quantization;
    };
    Tensor numbers = uniform_reals({channels}, -1, 1, random_);
    for (Index c = 0; c < channels; ++c) {
      const Index channel = c % graph_.channel_count(codes(weights));
      const double step = codes(data).scale * graph_.channel(codes(weights), channel).scale;
      numbers.set(c, std::round(numbers.real(c) / step) * step);
    }
    return b_.constant(std::move(numbers));
  }

  ValueId weights(const Shape& shape, Index axis) {
    Quantization codes = int8_codes(real(0.001, 0.005));
    if (chance()) {
      std::vector<double> scales(static_cast<std::size_t>(shape[axis]));
      for (double& scale : scales) scale = static_cast<float>(real(0.001, 0.005));
      codes = graph_.by_channel(codes, axis, scales);
    } else {
      codes =
          int8_codes(static_cast<float>(codes.scale), static_cast<std::int32_t>(pick(-1, 1) * 9));
    }
    return b_.weights(noise(DType::int8, shape, random_), codes);
  }

  ValueId conv(ValueId x, Op op) {
    const Shape shape = graph_.shape(x);
    attr::Conv conv{.groups = one_of<Index>({1, 1, shape[1] % 2 == 0 ? 2 : 1, shape[1]}),
                    .channels_first = true};
    const Index outputs = conv.groups * pick(1, 2);
    Shape filter = op == Op::conv ? Shape{outputs, shape[1] / conv.groups}
                                  : Shape{shape[1], outputs / conv.groups};
    for (Index i = 2; i < shape.size(); ++i) {
      WindowAxis axis{pick(1, 3), pick(1, 3), pick(1, 2), pick(0, 2), pick(0, 2)};
      if (op == Op::conv_transpose)
        axis = {axis.size, std::min<Index>(axis.stride, 2), axis.dilation, -axis.before,
                1 - axis.after};
      if ((op == Op::conv ? axis.outputs(shape[i]) : axis.transposed_outputs(shape[i])) < 1 ||
          shape[i] < 3)
        axis = {};
      conv.window.push_back(axis);
      filter.push_back(axis.size);
    }
    const ValueId weights = this->weights(filter, op == Op::conv ? 0 : 1);
    return b_.conv(x, weights, bias(x, weights, outputs), conv, op);
  }

  ValueId pool(ValueId x, Op op) {
    const Shape shape = graph_.shape(x);
    attr::Pool pool{.channels_first = true,
                    .divisor = op == Op::avg_pool && pick(0, 3) == 0 ? 5 : 0};
    for (Index i = 2; i < shape.size(); ++i) {
      const Index padding = pick(0, 1);
      const WindowAxis axis{pick(2, 3), pick(1, 2), one_of<Index>({1, 1, 2}), padding, padding};
      pool.window.push_back(axis.reach() < shape[i] ? axis : WindowAxis{});
    }
    const ValueId pooled = detail::compose::pool(b_, op, x, pool, {pick(0, 3) == 0, chance()});
    if (op == Op::max_pool || chance()) return pooled;
    // An average at its input's scale is another kernel.
    const attr::Codes codes = graph_.get<attr::Codes>(graph_.producer(x));
    outputs_.push_back(b_.op(Op::quantize, {pooled}, codes));
    return b_.op(Op::dequantize, {outputs_.back()}, codes);
  }

  ValueId binary(ValueId x) {
    const Op op = one_of({Op::add, Op::sub, Op::mul, Op::minimum, Op::maximum, Op::prelu,
                          Op::squared_difference, Op::divide});
    if (op == Op::divide || (op == Op::sub && chance()))
      return b_.op(op, {x, reals({graph_.shape(x).back()}, 0.5, 2)});
    const ValueId other = partner(x);
    return b_.op(op, {x, chance() ? other : b_.slice(other, 1, 0, 1)});
  }

  ValueId batch_norm(ValueId x, Index axis) {
    const Shape shape{graph_.shape(x)[axis]};
    return b_.op(
        Op::batch_norm,
        {x, reals(shape, -2, 2), reals(shape, -1, 1), reals(shape, -1, 1), reals(shape, 0.5, 2)},
        attr::Norm{axis});
  }

  ValueId resize(ValueId x) {
    using Interpolate = attr::Interpolate;
    Interpolate resize{.grid = static_cast<Interpolate::Grid>(pick(0, 2)), .channels_first = true};
    if (chance()) resize.sample = static_cast<Interpolate::Sample>(pick(1, 4));
    const bool by_scale = chance();
    for (Index i = 2; i < graph_.rank(x); ++i) {
      if (by_scale) resize.scales.push_back(one_of({1.5, 2.0, 1.25}));
      resize.sizes.push_back(by_scale ? static_cast<Index>(static_cast<double>(graph_.shape(x)[i]) *
                                                           resize.scales.back())
                                      : pick(1, 9));
    }
    return b_.op(Op::interpolate, {x}, resize);
  }

  ValueId move(ValueId x, Index axis) {
    const Index length = graph_.shape(x)[axis];
    switch (pick(0, 4)) {
      case 0: return b_.concat({x, b_.relu(partner(x))}, axis);
      case 1: return b_.pad(x, axis, 1, 2, 0.3);
      case 2: return b_.slice(x, axis, 0, (length + 1) / 2, 2);
      case 3: return detail::compose::swap_axes(b_, x, axis, 1);
      default:
        return b_.op(Op::take,
                     {x, b_.constant(Tensor(DType::int32, {2}, std::vector<Index>{length - 1, 0}))},
                     attr::Axis{axis});
    }
  }

  std::mt19937 random_;
  DType dtype_;
  bool is_symmetric_;
  Graph graph_;
  Builder b_{graph_};
  detail::FloatEvaluator values_{graph_};
  std::size_t evaluated_ = 0;
  Tensor input_;
  Values layers_, outputs_;
};

}  // namespace armq::test
