#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include "armq/analysis/diff/findings.hpp"
#include "armq/analysis/diff/tensor_matcher.hpp"

namespace armq::detail::analysis {

/// Zeros at the least code are a ReLU's, and do not count.
inline double saturated_share(const Tensor& tensor, const Quantization& codes) {
  const bool has_reals = tensor.dtype() == DType::float32;
  const double step = has_reals ? codes.scale : 1, zero = has_reals ? 0 : codes.zero_point;
  const auto above = [&](std::int64_t code, double more) {
    return zero + step * (static_cast<double>(code - codes.zero_point) + more);
  };
  const double low = above(codes.min, 0.5), high = above(codes.max, -0.5);
  const Reals numbers(tensor);
  Index count = 0;
  for (Index at = 0, size = tensor.size(); at < size; ++at)
    count += (numbers[at] < low || numbers[at] > high) && std::abs(numbers[at] - zero) > step / 2;
  return static_cast<double>(count) / static_cast<double>(tensor.size());
}

/// Holds matched layers to the rules of docs/diff.md, and sums that up over the samples.
class Tally {
 public:
  /// `tolerance` is in steps, or for float layers in real units.
  Tally(const Course& course, std::optional<double> tolerance)
      : course_(&course), tolerance_(tolerance), sums_(course.layers.size()) {
    for (const Layer& layer : course.layers)
      found_.layers.push_back({layer.name, layer.operators, layer.type, layer.output >= 0});
  }

  const std::vector<LayerFinding>& layers() const { return found_.layers; }
  bool is_strict(std::size_t layer) const { return sums_[layer].is_strict; }

  /// Whether the two sides have the same precision and scales.
  bool is_strict() const { return std::ranges::all_of(sums_, &Sums::is_strict); }

  bool has_codes() const {
    return course_->is_tosa || std::ranges::any_of(course_->layers, [](const Layer& layer) {
             return !!layer.type.quantization;
           });
  }

  bool parts() const { return std::ranges::any_of(found_.layers, &LayerFinding::parts); }

  /// What the outputs of the latest sample showed.
  struct Outputs {
    double noise = 0;  ///< Over the signal.
    bool has_nans = false, has_numbers = false;
  };

  Outputs end_sample() { return std::exchange(latest_, {}); }

  void add(Index sample, std::size_t number, const LayerMatch& match, const SoundResult& sound,
           const std::string& tensor) {
    const Layer& layer = course_->layers[number];
    LayerFinding& finding = found_.layers[number];
    Sums& sums = sums_[number];
    const CompareOptions options{layer.type.quantization, {}, tolerance_for(layer, match.expected)};
    const Errors own_errors(match.expected, match.actual, options);
    const Errors all_errors(sound.tensor, match.actual, options);
    const Comparison own = measure(own_errors), accumulated = measure(all_errors);
    const bool is_loose =
        !match.is_strict || (!course_->is_tosa && (match.follows_roundings || sound.may_drift));
    const bool parts =
        own.beyond_tolerance != 0 && (!is_loose || tolerance_ || own.sqnr_db < least_sqnr_db);

    if (!finding.is_seen ||
        (!finding.parts && (parts || own.largest_error > finding.own.largest_error))) {
      finding.own = describe(own_errors, own, layer.layout);
      finding.parts = parts;
      finding.sample = sample;
      finding.tensor = tensor;
      finding.order = match.order;
      finding.unseen_since = match.unseen_since == nullptr ? "" : match.unseen_since->name;
      if (!layer.may_pad && match.unseen_since == nullptr) drop_padding_advice(finding.own);
    }
    if (!finding.is_seen || accumulated.largest_error > finding.accumulated.largest_error)
      finding.accumulated = describe(all_errors, accumulated, layer.layout);
    finding.is_seen = true;

    ++sums.samples;
    sums.differing += static_cast<double>(own.differing) / static_cast<double>(own_errors.count);
    sums.own.add(own);
    sums.accumulated.add(accumulated);
    sums.is_strict = sums.is_strict && match.is_strict;
    if (layer.type.quantization) sums.saturated += saturated_share(match.actual, options.codes);
    if (layer.output >= 0) add_output(layer, all_errors, accumulated, sums);
  }

  /// A device should give armq's own codes, so the first that are not have parted.
  void part_at_first_unequal() {
    for (std::size_t i = 0; i < sums_.size(); ++i) {
      LayerFinding& layer = found_.layers[i];
      if (!layer.is_seen || !sums_[i].is_strict || layer.accumulated.differing == 0) continue;
      // Floats depend on the order of their sums, and so do the codes after them.
      if (layer.type.dtype == DType::float32) return;
      layer.parts = true;
      layer.own = layer.accumulated;  // Its inputs were equal, and armq's run is the finer measure.
      sums_[i].own = sums_[i].accumulated;
      return;
    }
  }

  LayerFindings finish() && {
    const bool are_twins = differ_only_in_ties();
    for (std::size_t i = 0; i < sums_.size(); ++i) {
      LayerFinding& layer = found_.layers[i];
      if (!layer.is_seen) continue;
      const Sums& sums = sums_[i];
      layer.own_sqnr_db = sums.own.sqnr_db();
      layer.accumulated_sqnr_db = sums.accumulated.sqnr_db();
      if (layer.type.quantization) layer.saturated = sums.saturated / sums.samples;
      if (layer.parts && !found_.first_parting) found_.first_parting = i;
      if (layer.is_output) found_.outputs.push_back(judge_output(i, are_twins));
    }
    return std::move(found_);
  }

 private:
  static constexpr double least_sqnr_db = 20, float_tolerance = 1e-3;
  static constexpr double steps_of_8_bits = 1, steps_of_16_bits = 16;

  struct Power {
    double signal = 0, noise = 0;

    void add(const Comparison& found) {
      signal += found.signal;
      noise += found.noise;
    }
    double sqnr_db() const { return sqnr_of(signal, noise); }
  };

  struct Sums {
    Power own, accumulated;
    double samples = 0;
    double saturated = 0, differing = 0;  ///< Shares of each sample.
    bool is_strict = true;
    bool is_far = false;  ///< An output has been further off than roundings take it.
    Index answers = 0, changed = 0;
  };

  /// Whether both sides have the same codes, and given the same inputs seldom differ.
  bool differ_only_in_ties() const {
    constexpr double seldom = 0.1;
    double layers = 0, differing = 0;
    for (std::size_t i = 0; i < sums_.size(); ++i)
      if (found_.layers[i].is_seen && found_.layers[i].type.dtype != DType::float32) {
        ++layers;
        differing += sums_[i].is_strict ? sums_[i].differing / sums_[i].samples : 1;
      }
    return has_codes() && differing <= seldom * layers;
  }

  static bool holds_indices(const Type& type) {
    return !type.quantization && (is_wide(type.dtype) || type.dtype == DType::boolean);
  }

  double tolerance_for(const Layer& layer, const Tensor& expected) const {
    if (tolerance_) return *tolerance_;
    if (layer.type.quantization && !course_->is_tosa)
      return size_of(layer.type.dtype) == 1 ? steps_of_8_bits : steps_of_16_bits;
    if (layer.type.dtype != DType::float32) return 0;
    double reach = 0;
    for (const float real : expected.view<float>())
      if (std::isfinite(real)) reach = std::max<double>(reach, std::abs(real));
    return float_tolerance * reach;
  }

  static void drop_padding_advice(Comparison& found) {
    for (Comparison::Cause& cause : found.causes)
      if (cause.text.ends_with(padding_advice))
        cause.text.resize(cause.text.size() - padding_advice.size());
  }

  void add_output(const Layer& layer, const Errors& errors, const Comparison& found, Sums& sums) {
    constexpr double roundings = 4;
    sums.is_far =
        sums.is_far || found.largest_error > (tolerance_ ? 1 : roundings) * errors.tolerance;
    (found.is_all_nan() ? latest_.has_nans : latest_.has_numbers) = true;
    if (found.noise != 0) latest_.noise += found.noise / found.signal;

    const Shape& shape = layer.type.shape;
    if (layer.output != 0) return;  // The others may be a state.
    if (holds_indices(layer.type)) {
      if (squeezed(shape).size() > 1 || (errors.count != 1 && errors.count != shape[0])) return;
      sums.answers += errors.count;
      sums.changed += found.differing;
      return;
    }
    // Scores are [classes] or [batch, classes], perhaps with axes of 1. What has the shape of the
    // input is rather a cleaned or rebuilt signal.
    const Index rows = shape.size() < 2 ? 1 : shape[0], classes = errors.count / rows;
    const Values inputs = course_->graph.inputs();
    const bool is_like_input = !inputs.empty() && course_->graph.shape(inputs[0]) == shape &&
                               !layer.operators.ends_with("softmax");
    if (classes < 2 || is_like_input || std::count(shape.begin(), shape.end(), classes) == 0)
      return;
    sums.answers += rows;
    for (Index first = 0; first < errors.count; first += classes)
      sums.changed += !share_a_top(errors, first, first + classes);
  }

  /// Codes often tie, and then each of those classes is the answer.
  static bool share_a_top(const Errors& errors, Index first, Index end) {
    double expected = -HUGE_VAL, actual = -HUGE_VAL;
    for (Index at = first; at < end; ++at) {
      expected = std::max(expected, errors.expected[at]);
      actual = std::max(actual, errors.actual[at]);
    }
    for (Index at = first; at < end; ++at)
      if (!(errors.expected[at] < expected) && !(errors.actual[at] < actual)) return true;
    return false;
  }

  /// Two sound runs with the same codes break ties apart, and each spreads to more. So twins get
  /// more room.
  OutputFinding judge_output(std::size_t number, bool are_twins) const {
    constexpr double margin_db = 10;
    constexpr Index fewest_changes = 3;
    const Sums& sums = sums_[number];
    const Layer& layer = course_->layers[number];
    OutputFinding output{number, sums.accumulated.sqnr_db(), sums.answers, sums.changed,
                         holds_indices(layer.type)};
    const bool changes =
        sums.changed >= fewest_changes && sums.changed * (are_twins ? 10 : 20) > sums.answers;
    const double least_db = least_sqnr_db - (are_twins ? margin_db : 0) + (changes ? margin_db : 0);
    const bool is_noisy = !(output.sqnr_db >= least_db) && !(are_twins && layer.follows_ranking);
    output.is_off = sums.is_far && (output.is_index ? changes : is_noisy);
    return output;
  }

  const Course* course_;
  std::optional<double> tolerance_;
  LayerFindings found_;
  std::vector<Sums> sums_;
  Outputs latest_;
};

}  // namespace armq::detail::analysis
