#pragma once

// Reads a layer's constants, and proves from them which shortcuts are exact.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "armq/kernels/conv/check.hpp"
#include "armq/kernels/conv/plan.hpp"
#include "armq/kernels/conv/quick_factor.hpp"

namespace armq::detail {

/// The weights of one output channel: floats, or integers less their zero point.
template <class Value>
class ConvFilter {
 public:
  constexpr ConvFilter(const ConvLayer& layer, Index channel)
      : zero_point_(layer.geometry.weight_zero_point) {
    const Index bytes = std::ssize(layer.weights) / layer.geometry.output_channels;
    bytes_ = layer.weights.data() + channel * bytes;
    size_ = bytes / size_of(weight_type(layer));
  }

  constexpr Index size() const { return size_; }

  constexpr Value operator[](Index at) const {
    if constexpr (std::is_floating_point_v<Value>)
      return reference::read<float>(bytes_, at);
    else
      return static_cast<std::int8_t>(bytes_[at]) - zero_point_;
  }

 private:
  const std::byte* bytes_;
  Index size_;
  std::int32_t zero_point_;
};

template <class Accumulator>
constexpr Accumulator bias_of(const ConvLayer& layer, Index channel) {
  if (layer.bias.size() < sizeof(Accumulator)) return 0;
  return reference::read<Accumulator>(layer.bias.data(),
                                      layer.bias.size() < 2 * sizeof(Accumulator) ? 0 : channel);
}

constexpr std::int64_t integer_bias(const ConvLayer& layer, Index channel) {
  if (layer.input_type == DType::int8) return bias_of<std::int32_t>(layer, channel);
  return bias_of<std::int64_t>(layer, channel);
}

constexpr FixedPoint factor_of(const ConvLayer& layer, Index channel) {
  return layer.stage.factors.data()[layer.stage.factors.size() == 1 ? 0 : channel];
}

/// What one output channel's integer weights add up to.
struct FilterTotals {
  std::int64_t sum = 0, magnitudes = 0;
  bool fit_int8 = true;
  SumRange sums = {};  ///< With the bias, and as if they did not wrap.
};

constexpr FilterTotals total_filter(const ConvLayer& layer, Index channel) {
  const ConvFilter<std::int32_t> filter(layer, channel);
  std::int64_t sum = 0, magnitudes = 0;
  std::int32_t bits = 0;
  for (Index at = 0; at < filter.size(); ++at) {
    const std::int32_t weight = filter[at];
    sum += weight;
    magnitudes += weight < 0 ? -weight : weight;
    bits |= weight + 128;
  }
  const std::int64_t positive = (magnitudes + sum) / 2, negative = sum - positive;
  const std::int64_t least = min_of(layer.input_type) - layer.geometry.input_zero_point;
  const std::int64_t most = max_of(layer.input_type) - layer.geometry.input_zero_point;
  const std::int64_t bias = integer_bias(layer, channel);
  return {sum,
          magnitudes,
          bits >> 8 == 0,
          {bias + positive * least + negative * most, bias + positive * most + negative * least}};
}

/// Bounds over all the output channels of an integer layer.
struct WeightBounds {
  bool known = true;  ///< Otherwise these are the bounds of any weights.
  bool fit_int8 = true;
  std::int64_t magnitudes = 0;  ///< The sum of a filter's magnitudes.
  bool sums_fit_int32 = true;
  ScaleForm form = ScaleForm::high_word;  ///< The cheapest that rescales sums of 32 bits.
};

constexpr WeightBounds bound_weights(const ConvLayer& layer, const OutputRange& range) {
  const Index channels = layer.geometry.output_channels;
  WeightBounds bounds;
  if (layer.weights.empty()) {
    const std::int64_t size = element_count(layer.geometry.weights()) / channels;
    bounds = {false, layer.geometry.weight_zero_point == 0, 255 * size, false};
  }
  if (layer.input_type == DType::float32) return bounds;
  for (Index channel = 0; channel < channels; ++channel) {
    const FilterTotals totals = bounds.known ? total_filter(layer, channel) : FilterTotals{};
    bounds.fit_int8 &= totals.fit_int8;
    bounds.magnitudes = std::max(bounds.magnitudes, totals.magnitudes);
    bounds.sums_fit_int32 &= totals.sums.fits_int32();
    if (layer.stage.factors.empty()) continue;
    const auto quick =
        quick_factor(factor_of(layer, channel), layer.stage.rounding, range, totals.sums);
    bounds.form = std::max(bounds.form, quick ? quick->form() : ScaleForm::full);
  }
  return bounds;
}

/// Where in a filter the products of a direct or depthwise sum find their weights.
class WeightOrder {
 public:
  constexpr WeightOrder(const ConvPlan& plan, Index filter_size)
      : plan_(plan), row_size_(filter_size / plan.sum.rows) {}

  /// For product `at` of a row of the sum. Negative if that only fills up a step.
  constexpr Index operator()(Index row, Index at) const {
    if (plan_.kernel.algorithm == ConvAlgorithm::direct)
      return at < row_size_ ? row * row_size_ + at : -1;
    const Index depth = depth_of(plan_.kernel.dot), joined_rows = plan_.axes[2].size;
    const auto [height, width] = plan_.window;
    const Index step = row * plan_.sum.row_steps + at / depth;
    const Index y = step / width % joined_rows * depth + at % depth;
    return y < height ? (step / width / joined_rows * height + y) * width + step % width : -1;
  }

 private:
  const ConvPlan& plan_;
  Index row_size_;
};

/// The step at which a run starts.
constexpr Index first_step(const ConvSum& sum, Index run) {
  return run / sum.cuts * sum.row_steps + run % sum.cuts * sum.run_steps;
}

/// With int16 inputs, a sum cannot overflow while its weights' magnitudes add up to this.
inline constexpr std::int64_t int32_safe_magnitudes = 65535;

constexpr bool segments_fit_int32(const ConvLayer& layer, const ConvPlan& plan) {
  const ConvSum& sum = plan.sum;
  const Index depth = depth_of(plan.kernel.dot);
  if (sum.segment_runs * sum.run_steps * depth * 255 <= int32_safe_magnitudes) return true;
  if (layer.weights.empty()) return false;
  for (Index channel = 0; channel < layer.geometry.output_channels; ++channel) {
    const ConvFilter<std::int32_t> filter(layer, channel);
    const WeightOrder order(plan, filter.size());
    std::int64_t magnitudes = 0;
    for (Index run = 0; run < sum.rows * sum.cuts; ++run) {
      if (run % sum.segment_runs == 0) magnitudes = 0;
      const Index row = run / sum.cuts, begin = run % sum.cuts * sum.run_steps;
      const Index end = std::min(begin + sum.run_steps, sum.row_steps);
      for (Index at = begin * depth; at < end * depth; ++at) {
        const std::int32_t weight = order(row, at) < 0 ? 0 : filter[order(row, at)];
        magnitudes += weight < 0 ? -weight : weight;
      }
      if (magnitudes > int32_safe_magnitudes) return false;
    }
  }
  return true;
}

}  // namespace armq::detail
