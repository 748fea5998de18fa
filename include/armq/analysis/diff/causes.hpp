#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <functional>
#include <limits>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "armq/analysis/diff/errors.hpp"
#include "armq/analysis/diff/statistics.hpp"

namespace armq::detail::analysis {

inline constexpr std::string_view padding_advice = ": padding, or the value that pads";

/// Knows the patterns that usual faults leave. It names none that chance would give as easily.
class Diagnosis {
 public:
  /// There is at least one error, and `found` is whole but for its causes.
  Diagnosis(const Errors& errors, const Comparison& found) : errors_(errors), found_(found) {
    errors.for_each([&](Index) { ++count_; });
    for (Index i = 0; i < errors.count; ++i) {
      expected_.add(errors.expected[i]);
      actual_.add(errors.actual[i]);
    }
    noise_ = errors.step != 0 ? 1.01 * errors.step : 1e-5 * expected_.reach();
  }

  std::vector<Comparison::Cause> causes() && {
    if (swapped_layout()) return std::move(causes_);
    if (!not_finite() && !errors_.are_booleans && !offset() && !one_step() && !clipping()) scale();
    if (!one_slice()) borders();
    return std::move(causes_);
  }

 private:
  using Kind = Comparison::Cause::Kind;

  static constexpr double by_chance = 0.02;

  /// Of the finite values.
  struct Range {
    double low = std::numeric_limits<double>::infinity(), high = -low;

    void add(double value) {
      if (!std::isfinite(value)) return;
      low = std::min(low, value);
      high = std::max(high, value);
    }
    bool has_within(double value) const { return value > low && value < high; }
    double reach() const { return std::max({0.0, -low, high}); }
  };

  template <class... Parts>
  bool say(Kind kind, const Parts&... parts) {
    causes_.push_back({kind, words(parts...)});
    return true;
  }

  /// Whether `holds(expected, actual)` at every error.
  template <class Predicate>
  bool always(const Predicate& holds) const {
    bool all = true;
    errors_.for_each([&](Index i) { all = all && holds(errors_.expected[i], errors_.actual[i]); });
    return all;
  }

  std::string amount(double real) const {
    if (errors_.step == 0) return words(real);
    const double steps = std::round(real / errors_.step * 10) / 10;
    return words(steps, std::abs(steps) == 1 ? " step" : " steps");
  }

  bool not_finite() {
    return std::isinf(found_.largest_error) &&
           say(Kind::not_finite, "one side is NaN or infinite where the other is not");
  }

  bool swapped_layout() {
    const Shape& shape = errors_.shape;
    const double slack = std::max(noise_, errors_.tolerance);
    if (count_ < 2 || found_.largest_error <= 2 * slack) return false;
    const Probe probe(shape);
    const std::vector<Index> here = probe.offsets(dense_strides(shape));
    const Reals *expected = &errors_.expected, *actual = &errors_.actual;
    for (const Shape& order : orders_where(shape, [](const Shape&) { return true; })) {
      // Either side may be the one that was moved.
      for (const auto& [still, moved] :
           {std::pair(expected, actual), std::pair(actual, expected)}) {
        const Shape strides = strides_in(shape, order);
        const auto agree = [&, still = still, moved = moved](Index a, Index b) {
          return distance((*still)[a], (*moved)[b]) <= slack;
        };
        if (!std::ranges::equal(here, probe.offsets(strides), agree) || !everywhere(strides, agree))
          continue;
        std::string stored;
        for (const Index axis : order) stored += found_.layout[static_cast<std::size_t>(axis)];
        return say(Kind::swapped_layout, "the layout is swapped: the values agree if the ",
                   moved == actual ? "actual" : "expected", " ones are read as ", stored, ", not ",
                   found_.layout);
      }
    }
    return false;
  }

  template <class Predicate>
  bool everywhere(const Shape& strides, const Predicate& agree) const {
    Shape position = Shape::filled(strides.size(), 0);
    Index here = 0;
    do {
      Index there = 0;
      for (Index axis = 0; axis < strides.size(); ++axis) there += position[axis] * strides[axis];
      if (!agree(here++, there)) return false;
    } while (advance(position, errors_.shape));
    return true;
  }

  bool offset() {
    Range gaps;
    Index unclipped = 0;
    for (Index i = 0; i < errors_.count; ++i) {
      if (!actual_.has_within(errors_.actual[i]) || !expected_.has_within(errors_.expected[i]))
        continue;
      gaps.add(errors_.actual[i] - errors_.expected[i]);
      ++unclipped;
      if (errors_.size(i) == 0 || gaps.high - gaps.low > 2 * noise_) return false;
    }
    const double middle = (gaps.low + gaps.high) / 2, spread = gaps.high - gaps.low;
    if (unclipped < 2 || spread > std::abs(middle) / 2) return false;
    if (found_.largest_error > std::abs(middle) + 2 * noise_) return false;
    if (errors_.step != 0 && found_.largest_error <= noise_)
      return say(Kind::one_step, "everything is off by one step, too ", middle > 0 ? "high" : "low",
                 ": a zero point is one off");
    return say(Kind::offset, "everything is off by ", amount(middle),
               ": a wrong zero point or bias");
  }

  bool one_step() {
    if (errors_.step == 0 || found_.largest_error > noise_) return false;
    const bool high = always(std::less()), low = always(std::greater());
    if (count_ >= 8 && (high || low))
      return say(Kind::one_step, "nothing is off by more than one step, and always too ",
                 high ? "high" : "low", ": rounding in one direction");
    return say(Kind::one_step, "nothing is off by more than one step: another rounding");
  }

  /// The ends at which one side stops while the other goes on, if that makes most of the error.
  /// The rest may be the noise of rounded weights.
  std::string cut_ends(const Reals& cut, const Range& range, const Reals& whole) const {
    constexpr double most = 0.8;
    if (!(range.low < range.high)) return {};
    double all = 0, explained = 0;
    Index below = 0, above = 0;
    errors_.for_each([&](Index i) {
      const bool is_below = cut[i] == range.low && whole[i] < range.low;
      const bool is_above = cut[i] == range.high && whole[i] > range.high;
      const double power = errors_.size(i) * errors_.size(i);
      all += power;
      if (is_below || is_above) explained += power;
      below += is_below;
      above += is_above;
    });
    // Any tensor has one largest value; only several there, or the last code, make a bound.
    const auto is_bound = [&](Index count, double real, std::int64_t last_code) {
      const auto steps = static_cast<double>(last_code - errors_.codes.zero_point);
      return count > 1 ||
             (count == 1 && errors_.codes && std::abs(real / errors_.step - steps) < 0.01);
    };
    const bool low = is_bound(below, range.low, errors_.codes.min);
    const bool high = is_bound(above, range.high, errors_.codes.max);
    if (explained < most * all || (!low && !high)) return {};
    return low && high ? words(range.low, " and ", range.high)
                       : words(low ? range.low : range.high);
  }

  bool clipping() {
    if (const std::string ends = cut_ends(errors_.actual, actual_, errors_.expected); !ends.empty())
      return is_clipped_ = say(Kind::saturation, "clipping: the actual values stop at ", ends,
                               ", where the expected ones go on");
    if (const std::string ends = cut_ends(errors_.expected, expected_, errors_.actual);
        !ends.empty())
      return is_clipped_ = say(Kind::lost_clamp, "clipping: the expected values stop at ", ends,
                               ", where the actual ones go on; ",
                               ends == "0" ? "a ReLU or clamp is lost"
                                           : "their range is too narrow, or a clamp is lost");
    return false;
  }

  void scale() {
    LineFit line;
    for (Index i = 0; i < errors_.count; ++i)
      if (actual_.has_within(errors_.actual[i]) && expected_.has_within(errors_.expected[i]))
        line.add(errors_.expected[i], errors_.actual[i]);
    if (line.count() < 4 || line.explained() < 0.98) return;
    const double slope = line.slope(), intercept = line.intercept();
    const double slack = noise_ * (1 + std::abs(slope));
    const auto is_on_line = [&](double expected, double actual) {
      return !expected_.has_within(expected) ||
             std::abs(std::clamp(slope * expected + intercept, actual_.low, actual_.high) -
                      actual) <= slack;
    };
    if (std::abs(slope - 1) * (expected_.high - expected_.low) <= slack || !always(is_on_line))
      return;
    const std::string shift =
        std::abs(intercept) <= noise_
            ? ""
            : words(intercept < 0 ? ", less " : ", plus ", amount(std::abs(intercept)));
    const double unit = std::pow(10, std::floor(std::log10(std::abs(slope))) - 2);
    say(Kind::scale, "a wrong scale: the actual values are ", std::round(slope / unit) * unit,
        " times the expected ones", shift);
  }

  bool one_slice() {
    std::string places;
    double chance = 1;
    for (const Comparison::Axis& axis : found_.axes) {
      const auto place = std::ranges::find(axis.counts, count_);
      if (axis.counts.size() == 1 || place == axis.counts.end()) continue;
      const double here =
          std::pow(static_cast<double>(axis.counts.size()), static_cast<double>(1 - count_));
      if (here > by_chance) continue;
      const bool is_edge = place == axis.counts.begin() || place + 1 == axis.counts.end();
      if (is_edge && is_spatial(&axis - found_.axes.data()) && borders()) return true;
      chance *= here;
      const auto at = place - axis.counts.begin();
      places += places.empty() ? "" : " and ";
      places += axis.name.starts_with("axis") ? words("slice ", at, " of ", axis.name)
                                              : words(axis.name, ' ', at);
    }
    return chance <= by_chance && say(Kind::one_slice, "only ", places, " is wrong");
  }

  bool is_spatial(Index axis) const {
    return std::string_view("DHW").find(found_.layout[static_cast<std::size_t>(axis)]) !=
           std::string_view::npos;
  }

  bool borders() {
    if (is_clipped_) return false;  // The largest values often lie there.
    const Shape& shape = errors_.shape;
    Shape spatial;
    for (Index axis = 0; axis < shape.size(); ++axis)
      if (is_spatial(axis) && shape[axis] > 2) spatial.push_back(axis);
    if (spatial.empty()) return false;
    Index width = 0;
    errors_.for_each_placed([&](Index, const Shape& at) {
      Index depth = std::numeric_limits<Index>::max();
      for (const Index axis : spatial)
        depth = std::min({depth, at[axis] + 1, shape[axis] - at[axis]});
      width = std::max(width, depth);
    });
    double inner = 1;  // The share of the elements that lie deeper.
    for (const Index axis : spatial)
      inner *= static_cast<double>(std::max<Index>(shape[axis] - 2 * width, 0)) /
               static_cast<double>(shape[axis]);
    // A border that is wide beside the tensor is rather a spot in its middle.
    const bool is_thin = width == 1 || inner >= 0.25;
    return is_thin && std::pow(1 - inner, static_cast<double>(count_)) <= by_chance &&
           say(Kind::borders, "only the borders are wrong, ", width, " deep", padding_advice);
  }

  const Errors& errors_;
  const Comparison& found_;
  Index count_ = 0;
  bool is_clipped_ = false;
  Range expected_, actual_;
  double noise_ = 0;  ///< The error of a rounding.
  std::vector<Comparison::Cause> causes_;
};

}  // namespace armq::detail::analysis
