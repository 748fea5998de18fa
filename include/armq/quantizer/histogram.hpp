#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <set>
#include <span>
#include <utility>
#include <vector>

namespace armq {

/// How a tensor's finite values are spread. The bins reach a power of two either side of zero, and
/// merge in pairs when larger values come, so one pass is enough and its order does not matter.
class Histogram {
 public:
  static constexpr std::size_t bins = 2048;

  void add(std::span<const float> values) {
    float least = 0, most = 0, sum = 0;
    for (const float value : values) {
      least = std::min(least, value);
      most = std::max(most, value);
      sum += value * 0;
    }
    if (sum != 0) return add_finite(values);  // NaN, if any value is not finite.
    least_ = std::min(least_, least);
    most_ = std::max(most_, most);
    peaks_ += std::max(-least, most);
    ++tensors_;
    while (std::max(-least_, most_) >= reach_) widen();
    const double per_unit = half / reach_;
    for (const float value : values) {
      ++counts_[std::min(static_cast<std::size_t>(static_cast<int>(value * per_unit + half)),
                         bins - 1)];
      zeros_ += value == 0 ? 1 : 0;
    }
    total_ += std::ssize(values);
    note_distinct(values);
  }

  bool is_empty() const { return total_ == 0; }
  bool has_nan() const { return has_nan_; }
  /// These count zero among the values.
  double least() const { return least_; }
  double most() const { return most_; }

  /// How many times the usual peak of one tensor the highest peak is.
  double unevenness() const {
    return peaks_ == 0 ? 1 : std::max(-least_, most_) * static_cast<double>(tensors_) / peaks_;
  }

  double width() const { return reach_ / half; }
  double middle(std::size_t bin) const { return (static_cast<double>(bin) + 0.5 - half) * width(); }
  /// Without the zeros, which any range holds exactly.
  std::int64_t count(std::size_t bin) const {
    return counts_[bin] - (bin == bins / 2 ? zeros_ : 0);
  }

  /// The step of which all values are multiples, as pixels and counters are; else 0.
  double lattice() const {
    if (distinct_.size() < 2 || distinct_.size() > most_distinct) return 0;
    double gap = std::numeric_limits<double>::infinity(), last = -gap;
    for (const double value : distinct_) gap = std::min(gap, value - std::exchange(last, value));
    const double span = most() - least(), step = span / std::round(span / gap);
    const auto fits = [&](double value) {
      return std::abs(std::remainder(value / step, 1)) < 1e-3;
    };
    return std::ranges::all_of(distinct_, fits) ? step : 0;
  }

 private:
  static constexpr double half = bins / 2.0;
  static constexpr std::size_t most_distinct = 257;

  void add_finite(std::span<const float> values) {
    std::vector<float> finite;
    for (const float value : values) {
      has_nan_ = has_nan_ || std::isnan(value);
      if (std::isfinite(value)) finite.push_back(value);
    }
    add(finite);
  }

  void widen() {
    std::vector<std::int64_t> merged(bins);
    for (std::size_t bin = 0; bin < bins; ++bin) merged[bins / 4 + bin / 2] += counts_[bin];
    counts_ = std::move(merged);
    reach_ *= 2;
  }

  void note_distinct(std::span<const float> values) {
    for (std::size_t at = 0; at < values.size() && distinct_.size() <= most_distinct; ++at)
      if (values[at] != 0) distinct_.insert(values[at]);
  }

  std::vector<std::int64_t> counts_ = std::vector<std::int64_t>(bins);
  std::int64_t zeros_ = 0, total_ = 0, tensors_ = 0;
  double reach_ = 0x1p-40, peaks_ = 0;
  float least_ = 0, most_ = 0;
  bool has_nan_ = false;
  std::set<float> distinct_{0};
};

}  // namespace armq
