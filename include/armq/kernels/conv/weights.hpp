#pragma once

// Reads a layer's constants, and proves from them which shortcuts are exact.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "armq/kernels/conv/check.hpp"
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
  /// The mean magnitude of a weight, if each filter's lighter sign weighed as much as the other.
  double mean_load = 0;
};

constexpr WeightBounds bound_weights(const ConvLayer& layer, const OutputRange& range) {
  const Index channels = layer.geometry.output_channels;
  WeightBounds bounds;
  if (layer.weights.empty()) {
    const std::int64_t size = element_count(layer.geometry.weights()) / channels;
    bounds = {false, layer.geometry.weight_zero_point == 0, 255 * size, false};
  }
  if (layer.input_type == DType::float32) return bounds;
  std::int64_t loads = 0;
  for (Index channel = 0; channel < channels; ++channel) {
    const FilterTotals totals = bounds.known ? total_filter(layer, channel) : FilterTotals{};
    bounds.fit_int8 &= totals.fit_int8;
    bounds.magnitudes = std::max(bounds.magnitudes, totals.magnitudes);
    loads += totals.magnitudes + std::max(totals.sum, -totals.sum);
    bounds.sums_fit_int32 &= totals.sums.fits_int32();
    if (layer.stage.factors.empty()) continue;
    const auto quick =
        quick_factor(factor_of(layer, channel), layer.stage.rounding, range, totals.sums);
    bounds.form = std::max(bounds.form, quick ? quick->form() : ScaleForm::full);
  }
  if (bounds.known)
    bounds.mean_load = static_cast<double>(loads) / static_cast<double>(layer.weights.size());
  return bounds;
}

}  // namespace armq::detail
