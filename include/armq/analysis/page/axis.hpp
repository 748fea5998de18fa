#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <string_view>
#include <vector>

#include "armq/core/strings.hpp"

namespace armq::detail::page {

/// The numbers along one side of a chart. It has round ticks, and just holds its data.
class Axis {
 public:
  struct Tick {
    double value;
    std::string label;
  };

  /// From `low` to `high` exactly. Its ticks are at least `finest` apart.
  static Axis between(double low, double high, double finest = 0, std::string_view unit = "") {
    if (!std::isfinite(high - low)) low = high = 0;
    if (!(high > low)) high = low + std::max(std::abs(low), 1.0);
    Axis axis(low, high, false);
    const double step = std::max(round_step(high - low), finest), first = std::ceil(low / step);
    for (int i = 0; i <= most_steps && (first + i) * step <= high + step / 1e6; ++i)
      axis.add_tick((first + i) * step, unit);
    return axis;
  }

  /// From zero to the first tick at or above `most`.
  static Axis up_to(double most, double finest = 0, std::string_view unit = "") {
    if (!(most > 0) || std::isinf(most)) most = 1;
    const double step = std::max(round_step(most), finest);
    return between(0, std::ceil(most / step) * step, step, unit);
  }

  /// Logarithmic, over the powers of ten around the positive finite `values`.
  static Axis decades(const std::vector<double>& values, std::string_view unit = "") {
    double least = HUGE_VAL, most = 0;
    for (const double value : values) {
      if (!(value > 0) || std::isinf(value)) continue;
      least = std::min(least, value);
      most = std::max(most, value);
    }
    if (most == 0) least = most = 1;
    // The least value must still rise above the foot of the chart.
    const auto low = static_cast<int>(std::floor(std::log10(least) - 0.1));
    const auto high = static_cast<int>(std::ceil(std::log10(most)));
    Axis axis(low, high, true);
    for (int power = high; power >= low; power -= (high - low - 1) / most_steps + 1) {
      axis.add_tick(std::pow(10, power), unit);
      if (high - low <= 2 && power < high) axis.add_tick(3 * std::pow(10, power), unit);
    }
    return axis;
  }

  /// From 0 at its start to 100 at its end. What lies beyond stops there, and NaN at the end.
  double percent_of(double value) const {
    if (is_logarithmic_) value = std::log10(std::max(value, 0.0));
    return std::isnan(value) ? 100 : 100 * std::clamp((value - low_) / (high_ - low_), 0.0, 1.0);
  }

  const std::vector<Tick>& ticks() const { return ticks_; }

 private:
  static constexpr int most_steps = 6;

  Axis(double low, double high, bool is_logarithmic)
      : low_(low), high_(high), is_logarithmic_(is_logarithmic) {}

  /// 1, 2 or 5 times a power of ten.
  static double round_step(double span) {
    const double least = span / most_steps, power = std::pow(10, std::floor(std::log10(least)));
    for (const double factor : {1, 2, 5})
      if (factor * power >= least) return factor * power;
    return 10 * power;
  }

  void add_tick(double value, std::string_view unit) {
    constexpr std::string_view prefixes[] = {"", "k", "M", "G", "T"};
    double shown = value;
    int thousands = 0;
    for (; unit != "%" && std::abs(shown) >= 1000 && thousands < 4; ++thousands) shown /= 1000;
    ticks_.push_back({value, words(shown, prefixes[thousands], unit)});
  }

  double low_, high_;
  bool is_logarithmic_;
  std::vector<Tick> ticks_;
};

}  // namespace armq::detail::page
