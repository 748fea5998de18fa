#pragma once

// Rounds a filter's weights so that its result errs least, and corrects its bias.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numeric>
#include <span>
#include <vector>

#include "armq/quantizer/moments.hpp"

namespace armq::detail::quantizer {

inline constexpr float largest_weight = INT8_MAX;

/// In lanes, which a compiler may keep in vectors.
inline float dot(std::span<const float> a, std::span<const float> b) {
  std::array<float, 8> lanes{};
  std::size_t at = 0;
  for (; at + lanes.size() <= a.size(); at += lanes.size())
    for (std::size_t i = 0; i < lanes.size(); ++i) lanes[i] += a[at + i] * b[at + i];
  for (; at < a.size(); ++at) lanes[0] += a[at] * b[at];
  return std::accumulate(lanes.begin(), lanes.end(), 0.0F);
}

inline std::int8_t nearest_code(float steps) {
  return static_cast<std::int8_t>(std::round(std::clamp(steps, -largest_weight, largest_weight)));
}

/// Rounds the weights of one block of columns. Errors `e` give the result a variance of `e'Ce`,
/// where `C` is the covariance of the data. With `C = L D L'`, each weight in turn can make up for
/// the errors of those before it, as far as its data follows theirs: Babai's nearest plane, or
/// GPTQ.
class BlockRounder {
 public:
  BlockRounder(const Moments& moments, std::size_t block, std::size_t size) : order_(size) {
    const std::size_t width = moments.width;
    const float* const given = &moments.covariances[block * width * width];
    double average = 0;
    for (std::size_t i = 0; i < size; ++i)
      average += given[i * width + i] / static_cast<double>(size);
    // Few patches for so many columns would show correlations that other samples do not have.
    const double doubt = 0.003 + 0.2 * static_cast<double>(size) /
                                     static_cast<double>(std::max<std::size_t>(moments.patches, 1));
    std::vector<double> left(size * size);
    for (std::size_t i = 0; i < size; ++i) {
      std::copy_n(given + i * width, size, &left[i * size]);
      left[i * size + i] =
          std::max(left[i * size + i], 0.0) * (1 + doubt) + std::max(average * 0.01, 1e-30);
    }
    factor(left);
  }

  /// Gives the variance of the error.
  double round(const float* weights, float scale, std::int8_t* codes) const {
    const std::size_t size = order_.size();
    std::vector<float> errors(size);
    double variance = 0;
    for (std::size_t i = size; i-- > 0;) {
      const std::size_t at = order_[i], later = size - i - 1;
      const float wanted = weights[at] - dot(std::span(feedback_).subspan(i * size + i + 1, later),
                                             std::span(errors).last(later));
      codes[at] = nearest_code(wanted / scale);
      const float rounded = static_cast<float>(codes[at]) * scale;
      errors[i] = rounded - weights[at];
      variance += pivots_[i] * (rounded - wanted) * (rounded - wanted);
    }
    return variance;
  }

 private:
  /// The column with the least variance left goes first here, and so is rounded last.
  void factor(std::vector<double>& left) {
    const std::size_t size = order_.size();
    const auto at = [&](std::size_t row, std::size_t column) -> double& {
      return left[row * size + column];
    };
    std::iota(order_.begin(), order_.end(), 0);
    for (std::size_t i = 0; i < size; ++i) {
      std::size_t least = i;
      for (std::size_t j = i + 1; j < size; ++j)
        if (at(j, j) < at(least, least)) least = j;
      std::swap(order_[i], order_[least]);
      for (std::size_t j = 0; j < size; ++j) std::swap(at(i, j), at(least, j));
      for (std::size_t j = 0; j < size; ++j) std::swap(at(j, i), at(j, least));
      pivots_.push_back(std::max(at(i, i), 1e-30));
      for (std::size_t j = i + 1; j < size; ++j) {
        const double share = at(i, j) / pivots_[i];
        for (std::size_t k = i + 1; k < size; ++k) at(j, k) -= share * at(i, k);
      }
    }
    feedback_.resize(size * size);
    for (std::size_t i = 0; i < size; ++i)
      for (std::size_t j = i + 1; j < size; ++j)
        feedback_[i * size + j] = static_cast<float>(at(i, j) / pivots_[i]);
  }

  std::vector<std::size_t> order_;
  std::vector<double> pivots_;   ///< `D`.
  std::vector<float> feedback_;  ///< `L'`, above its diagonal.
};

/// A scale of which all weights are multiples, as those that a file held as int8 are; else 0.
inline float exact_scale(std::span<const float> row, float largest) {
  for (int code = INT8_MAX; code > INT8_MAX / 2; --code) {
    const float scale = largest / static_cast<float>(code);
    const auto fits = [&](float weight) {
      return std::abs(std::remainder(weight / scale, 1.0F)) < 1e-4F;
    };
    if (std::ranges::all_of(row, fits)) return scale;
  }
  return 0;
}

class FilterRounder {
 public:
  /// `data` are the codes that the filter reads.
  FilterRounder(const Graph& graph, const Filter& filter, const Moments& moments,
                const Scheme::Codes& data)
      : filter_(&filter),
        moments_(&moments),
        weights_(floats_of(graph.constant(filter.weights))),
        layer_{filter.name,
               0,
               Tensor(DType::int8, graph.shape(filter.weights)),
               {},
               filter.bias_in(graph)} {
    // A channel of next to no weights still needs steps in which the accumulator can hold its bias.
    const float finest = std::max(largest_of(weights_) * 0x1p-19F, 0x1p-60F);
    const float room = data.scale * (data.dtype == DType::int8 ? 0x1p28F : 0x1p40F);
    for (const float bias : layer_.bias)
      layer_.scales.push_back(std::max(finest, std::abs(bias) / room));
  }

  /// Without `by_result`, each weight takes its nearest code.
  Scheme::Layer round(bool by_result) && {
    const std::size_t rows = filter_->outputs / filter_->groups, width = moments_->width;
    for (std::size_t group = 0; group < filter_->groups; ++group) {
      std::vector<BlockRounder> blocks;
      for (std::size_t first = 0; by_result && first < filter_->depth(); first += width)
        blocks.emplace_back(*moments_, group * moments_->blocks + blocks.size(),
                            std::min(width, filter_->depth() - first));
      for (std::size_t row = group * rows; row < (group + 1) * rows; ++row) round_row(row, blocks);
    }
    return std::move(layer_);
  }

 private:
  static float largest_of(std::span<const float> weights) {
    float largest = 0;
    for (const float weight : weights) largest = std::max(largest, std::abs(weight));
    return largest;
  }

  void round_row(std::size_t row, const std::vector<BlockRounder>& blocks) {
    const std::size_t depth = filter_->depth();
    const std::span<const float> weights = weights_.subspan(row * depth, depth);
    std::int8_t* const codes = layer_.codes.view<std::int8_t>().data + row * depth;
    float& scale = layer_.scales[row];
    const float largest = std::max(largest_of(weights), scale * largest_weight);
    const float exact = exact_scale(weights, largest);
    scale = exact != 0 ? exact : largest / largest_weight;
    if (exact != 0 || blocks.empty()) {
      std::ranges::transform(weights, codes,
                             [&](float weight) { return nearest_code(weight / scale); });
      return;
    }
    // Few weights fall much nearer to the codes of some scales than of others.
    const std::size_t tries = std::clamp<std::size_t>(1024 / depth, 1, 64);
    std::vector<std::int8_t> tried(depth);
    double least = std::numeric_limits<double>::infinity();
    for (std::size_t attempt = 0; attempt < tries; ++attempt) {
      const float step = largest / (largest_weight - 0.37F * static_cast<float>(attempt));
      double variance = 0;
      for (std::size_t i = 0, first = 0; i < blocks.size(); ++i, first += moments_->width)
        variance += blocks[i].round(&weights[first], step, &tried[first]);
      if (attempt != 0 && !(variance < least)) continue;
      least = variance;
      scale = step;
      std::copy(tried.begin(), tried.end(), codes);
    }
  }

  const Filter* filter_;
  const Moments* moments_;
  std::span<const float> weights_;
  Scheme::Layer layer_;
};

/// For each row, the mean by which its rounded weights fall short of the float ones, on data that
/// is rounded too or that is not.
struct Shortfalls {
  std::vector<float> on_codes, on_reals;

  Shortfalls(const Graph& graph, const Filter& filter, const Moments& moments,
             const Scheme::Layer& layer) {
    const float* weight = floats_of(graph.constant(filter.weights)).data();
    const std::int8_t* code = layer.codes.view<std::int8_t>().data;
    for (std::size_t row = 0; row < filter.outputs; ++row) {
      const std::size_t first = filter.group_of(row) * moments.blocks * moments.width;
      double exact = 0, of_codes = 0, of_reals = 0;
      for (std::size_t column = first; column < first + filter.depth(); ++column, ++code) {
        exact += *weight++ * moments.means[column];
        of_codes += *code * moments.rounded_means[column];
        of_reals += *code * moments.means[column];
      }
      on_codes.push_back(static_cast<float>(exact - of_codes * layer.scales[row]));
      on_reals.push_back(static_cast<float>(exact - of_reals * layer.scales[row]));
    }
  }
};

}  // namespace armq::detail::quantizer
