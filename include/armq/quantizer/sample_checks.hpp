#pragma once

// Refuses samples from which no ranges can be learnt, and sets some aside to judge by.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "armq/quantizer/probes.hpp"

namespace armq::detail::quantizer {

inline constexpr Index fewest_samples = 8;

/// How large one float input is in each sample.
class InputPeaks {
 public:
  explicit InputPeaks(std::string_view name) : name_(name) {}

  Status add(const Tensor& input, Index sample) {
    if (input.dtype() != DType::float32 || input.size() == 0) return {};
    float peak = 0;
    for (Index at = 0; const float x : floats_of(input)) {
      if (!std::isfinite(x))
        return Error(Errc::invalid, "calibration sample ", sample, " has ", x, " at position ", at,
                     " of the input '", name_, "'; leave that sample out");
      peak = std::max(peak, std::abs(x));
      ++at;
    }
    ++samples_;
    second_ = std::max(second_, std::min(peak, highest_));
    if (peak > highest_) std::tie(highest_, loudest_) = std::pair(peak, sample);
    return {};
  }

  /// Empty if there is nothing to doubt.
  std::string doubt() const {
    if (samples_ != 0 && highest_ == 0)
      return words("the input '", name_,
                   "' is zero in every sample, so its range is a guess; if it ",
                   "is a state, calibrate on the values that a stream gives it");
    if (second_ == 0 || highest_ < 8 * second_) return {};
    return words("calibration sample ", loudest_, " reaches ", highest_, " in the input '", name_,
                 "', and no other more than ", second_,
                 "; it widens every range, so leave it out if it is a fault");
  }

 private:
  std::string name_;
  Index samples_ = 0, loudest_ = 0;
  float highest_ = 0, second_ = 0;
};

/// Gives the doubts about samples that can be used.
inline Result<std::vector<std::string>> check_samples(const Graph& graph, const Bench& bench) {
  const Index count = bench.samples.count();
  ARMQ_TRY(bench.samples.check_fit(graph));
  if (count < fewest_samples)
    return Error(Errc::invalid, "has ", count,
                 count == 1 ? " calibration sample" : " calibration samples",
                 ", but needs at least ", fewest_samples, "; a hundred or more are best");
  std::vector<InputPeaks> peaks;
  for (const ValueId input : graph.inputs()) peaks.emplace_back(graph.name(input));
  ARMQ_LET(first, bench.samples.read(0));
  bool differ = false;
  for (Index run = 0; run < count; ++run) {
    ARMQ_LET(inputs, bench.samples.read(run));
    differ = differ || inputs != first;
    for (std::size_t i = 0; i < inputs.size(); ++i) ARMQ_TRY(peaks[i].add(inputs[i], run));
    bench.report("samples checked", static_cast<std::size_t>(run + 1),
                 static_cast<std::size_t>(count));
  }
  if (!differ)
    return Error(Errc::invalid, "all ", count, " calibration samples are the same; give ",
                 "different ones, like those that the model will see");
  std::vector<std::string> doubts;
  for (std::size_t i = 0; i < peaks.size(); ++i)
    if (std::string doubt = peaks[i].doubt(); !doubt.empty() && graph.is_used(graph.inputs()[i]))
      doubts.push_back(std::move(doubt));
  return doubts;
}

struct Division {
  Runs calibration, held_out;
};

/// A quarter is held out, as far as that is of use and their outputs are small enough to keep: from
/// all over the set, or from the end of a stream.
inline Division divide(const Graph& graph, Index count) {
  constexpr Index most_held_out = 256, most_elements = Index{1} << 24;
  Index elements = 1;
  for (const ValueId output : graph.outputs()) elements += element_count(graph.shape(output));
  const Index wanted =
      std::min({count / 4, most_held_out, std::max<Index>(most_elements / elements, 2)});
  std::set<Index> held;
  for (Index draw = 1; std::ssize(held) < wanted; ++draw)
    held.insert(graph.variables().empty() ? scattered(static_cast<std::size_t>(draw), count)
                                          : count - draw);
  Division division;
  for (Index run = 0; run < count; ++run)
    (held.contains(run) ? division.held_out : division.calibration).push_back(run);
  return division;
}

}  // namespace armq::detail::quantizer
