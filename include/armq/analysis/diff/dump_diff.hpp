#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <iterator>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "armq/analysis/diff/dump.hpp"
#include "armq/analysis/diff/other_side.hpp"
#include "armq/analysis/diff/sound_run.hpp"

namespace armq::detail::analysis {

/// A file is observed once for each type that it may hold, in a row.
inline std::vector<Observed> tensors_of(const OtherSide& dump, const DumpReader& reader) {
  std::vector<Observed> tensors;
  std::map<Index, Index> narrowest;  // By size. Beside codes, wider integers are not codes.
  for (const NamedTensor& array : dump.arrays) {
    if (!is_integer(array.tensor.dtype())) continue;
    Index& width = narrowest.try_emplace(array.tensor.size(), 4).first->second;
    width = std::min(width, size_of(array.tensor.dtype()));
  }
  for (const NamedTensor& array : dump.arrays) {
    const auto others = narrowest.find(array.tensor.size());
    const Index width = std::min<Index>(size_of(array.tensor.dtype()), 4);
    const bool has_narrower = others != narrowest.end() && others->second < width;
    Observed saved{array.name, array.tensor};
    if (has_narrower)
      tensors.push_back(std::move(saved));
    else
      std::ranges::move(reader.narrowings_of(saved), std::back_inserter(tensors));
  }
  for (const NamedTensor& file : dump.raw)
    for (Tensor& tensor : reader.readings_of(file.tensor))
      tensors.push_back({file.name, std::move(tensor)});
  return tensors;
}

/// How well the tensors of a run fit their layers, in decibels over all of them.
inline double fit_of(const LayerFindings& found) {
  double sum = 0;
  for (const LayerFinding& layer : found.layers)
    if (layer.is_seen) sum += std::clamp(layer.own.sqnr_db, 0.0, 60.0);
  return sum;
}

/// Compares one run of a model with the tensors that a device left.
class DumpDiff {
 public:
  DumpDiff(const Course& course, Side& ours, const std::vector<Tensor>& inputs,
           std::optional<double> tolerance)
      : course_(course), ours_(ours), inputs_(inputs), tolerance_(tolerance) {}

  /// Samples the sound results. Its errors are the model's.
  Status prepare(const OtherSide& dump) {
    std::set<Index> sizes;
    for (const NamedTensor& array : dump.arrays) sizes.insert(array.tensor.size());
    for (const NamedTensor& file : dump.raw)
      for (const Index width : {1, 2, 4, 8}) sizes.insert(file.tensor.size() / width);
    SoundRun sound(course_, inputs_, initial_state(course_.graph));
    ARMQ_TRY(start(sound));
    for (std::size_t i = 0; i < course_.layers.size(); ++i) {
      ARMQ_LET(result, sound.baseline().at(i));
      if (const Index size = result->tensor.size(); sizes.contains(size))
        sampled_[size].emplace_back(course_.layers[i].type, result->tensor, course_.arrangements);
    }
    return {};
  }

  /// By the model's own convention, unless another one fits clearly better.
  Result<LayerFindings> compare_with(const OtherSide& dump) {
    constexpr Convention conventions[] = {
        {false, false}, {true, false}, {false, true}, {true, true}};
    constexpr double clearly_db = 10;
    std::vector<std::vector<DType>> tried;
    std::optional<LayerFindings> best;
    for (const Convention& convention : conventions) {
      std::vector<Observed> tensors = tensors_of(dump, {course_.layers, convention});
      std::vector<DType> types;
      types.reserve(tensors.size());
      for (const Observed& seen : tensors) types.push_back(seen.dtype());
      if (std::ranges::count(tried, types) != 0) continue;
      tried.push_back(std::move(types));
      Result<LayerFindings> found = compare_with(without_misreadings(std::move(tensors)), {});
      if (!best) ARMQ_TRY(found);  // On misread numbers, a loop need not end.
      if (!best || (found && fit_of(*found) > fit_of(*best) + clearly_db)) best = std::move(*found);
      if (!best->first_parting && best->strays.empty()) break;
    }
    return *std::move(best);
  }

 private:
  Status start(SoundRun& sound) {
    ours_.reset(course_.graph);
    return sound.start(ours_);
  }

  /// The nearest that a tensor comes to the sound result of any layer. Of very many layers of its
  /// size it tries those that lie as far into the network as it does into the dump.
  double distance_of(const std::vector<Observed>& tensors, std::size_t tensor) const {
    const auto alike = sampled_.find(tensors[tensor].tensor.size());
    if (alike == sampled_.end()) return HUGE_VAL;
    const std::size_t count = alike->second.size(), middle = count * tensor / tensors.size();
    double nearest = HUGE_VAL;
    for (std::size_t i = middle - std::min(middle, course_.reach());
         i < std::min(count, middle + course_.reach()) && nearest != 0; ++i)
      nearest = std::min(nearest, alike->second[i].distance_to(tensors[tensor]));
    return nearest;
  }

  /// If a file is near a layer in one type, its others could only be mistaken for further layers.
  std::vector<Observed> without_misreadings(std::vector<Observed> tensors) const {
    std::vector<Observed> kept;
    for (std::size_t first = 0, end = 0; first < tensors.size(); first = end) {
      for (end = first + 1; end < tensors.size() && tensors[end].name == tensors[first].name;)
        ++end;
      std::optional<std::size_t> best;
      double least = Likeness::near;
      for (std::size_t t = first; t < end && end - first > 1; ++t)
        if (const double distance = distance_of(tensors, t); distance < least) {
          best = t;
          least = distance;
        }
      for (std::size_t t = first; t < end; ++t)
        if (t == best.value_or(t)) kept.push_back(std::move(tensors[t]));
    }
    return kept;
  }

  Result<LayerFindings> compare_with(const std::vector<Observed>& tensors, const Pins& pins) {
    SoundRun sound(course_, inputs_, initial_state(course_.graph));
    ARMQ_TRY(start(sound));
    std::vector<Pairing> pairings(course_.layers.size());
    Pursuit dump(course_, inputs_, initial_state(course_.graph), sound.baseline(), Trace(tensors),
                 pins, pairings);
    Tally tally(course_, tolerance_);
    ARMQ_TRY(dump.add_to(tally, 0));

    std::set<std::string> known;
    bool is_dequantized = false;
    for (std::size_t i = 0; i < pairings.size(); ++i) {
      if (!pairings[i].likeness) continue;
      const Observed& seen = tensors[pairings[i].likeness->tensor];
      known.insert(seen.name);
      is_dequantized |= course_.layers[i].type.quantization && tally.is_strict(i) &&
                        seen.dtype() == DType::float32;
    }
    std::vector<std::string> strays;
    const bool is_blameless = pins.empty() && !tally.parts();
    for (std::size_t t = 0; t < tensors.size(); ++t) {
      if (known.contains(tensors[t].name) || distance_of(tensors, t) < Likeness::near) continue;
      known.insert(strays.emplace_back(tensors[t].name));
      // As a last resort, a stray is taken for the layer that it could be.
      if (is_blameless && strays.size() <= course_.reach())
        if (const auto layer = home_of(tensors[t], tally.layers(), is_dequantized))
          return compare_with(tensors, {{*layer, Pin{t}}});
    }
    if (is_blameless && !tolerance_) tally.part_at_first_unequal();
    LayerFindings found = std::move(tally).finish();
    found.strays = std::move(strays);
    return found;
  }

  /// The unseen layer whose shape a stray tensor has: the first behind all matches, or the last.
  /// Among dequantized codes, a float counts even if a fault has moved it off the steps.
  std::optional<std::size_t> home_of(const Observed& stray, const std::vector<LayerFinding>& found,
                                     bool is_dequantized) const {
    std::optional<std::size_t> home;
    // Without any match, the last layer's span takes in all others.
    bool has_passed_a_match = std::ranges::none_of(found, &LayerFinding::is_seen);
    for (std::size_t i = found.size(); i-- > 0;) {
      has_passed_a_match = has_passed_a_match || found[i].is_seen;
      if (home && has_passed_a_match) break;
      const Layer& layer = course_.layers[i];
      if (found[i].is_seen || layer.has_lookalikes) continue;
      const std::optional<Reading> reading = reading_of(stray, layer.type);
      const Shape shape = stray.tensor.shape();
      if (reading && (reading->is_strict || is_dequantized) &&
          (shape.size() == 1 || !orders_that_give(shape, layer.type.shape).empty()))
        home = i;
    }
    return home;
  }

  const Course& course_;
  Side& ours_;
  const std::vector<Tensor>& inputs_;
  std::optional<double> tolerance_;
  std::map<Index, std::vector<SampledResult>> sampled_;  ///< By size.
};

}  // namespace armq::detail::analysis
