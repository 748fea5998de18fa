#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "armq/analysis/diff/findings.hpp"
#include "armq/analysis/diff/stages.hpp"
#include "armq/analysis/diff/tensor_matcher.hpp"

namespace armq::detail::analysis {

/// Adds one layer's own error to a run of the float side, and measures what reaches the outputs.
/// That takes a run on the kernels for each layer, so only so many of the noisiest are tried.
class EffectMeter {
 public:
  static constexpr std::size_t most_layers = 128, most_samples = 4;

  /// `pairings` say where the layers are in `graph`. If `is_ours`, the other side has the errors.
  EffectMeter(const Graph& graph, const std::vector<Pairing>& pairings,
              const std::vector<LayerFinding>& layers, bool is_ours)
      : graph_(graph), sign_(is_ours ? -1 : 1) {
    std::vector<std::size_t> noisy;
    for (std::size_t i = 0; i < layers.size(); ++i)
      if (layers[i].own.differing != 0 && pairings[i].likeness &&
          graph.dtype(pairings[i].value) == DType::float32 && !graph.is_constant(pairings[i].value))
        noisy.push_back(i);
    std::ranges::stable_sort(noisy, {}, [&](std::size_t i) { return layers[i].own_sqnr_db; });
    noisy.resize(std::min(noisy.size(), most_layers));
    for (const std::size_t i : noisy) tried_[i] = {pairings[i].value, pairings[i].likeness->order};
  }

  bool is_empty() const { return tried_.empty(); }

  Status prepare(const PlanMaker& make_plan) {
    Values places;
    places.reserve(tried_.size());
    for (const auto& [layer, place] : tried_) places.push_back(place.value);
    ARMQ_LET(stages, StageCutter(graph_, places, make_plan).cut(1));
    stages_ = std::move(stages);
    for (std::size_t i = 0; i < stages_.size(); ++i)
      for (const ValueId value : stages_[i].shown) stages_through_[value] = i + 1;
    return {};
  }

  Status start(std::vector<Tensor> inputs) {
    inputs_ = std::move(inputs);
    restart();
    sound_ = run_;
    ARMQ_TRY(sound_->finish());
    for (std::size_t i = 0; const ValueId output : graph_.outputs()) {
      signals_.resize(std::max(signals_.size(), i + 1));
      signals_[i++] += against_sound(*sound_, output).signal;
    }
    return {};
  }

  Status add(std::size_t number, const Layer& layer, const LayerMatch& match) {
    const auto tried = tried_.find(number);
    if (tried == tried_.end()) return {};
    Place& place = tried->second;
    if (run_->stages_done() > stages_through_.get(place.value)) restart();
    while (run_->stages_done() < stages_through_.get(place.value)) ARMQ_TRY(run_->step());

    const Reals expected(match.expected, layer.type.quantization),
        actual(match.actual, layer.type.quantization);
    const Tensor error =
        transposed(by_index({DType::float32, layer.type.shape},
                            [&](Index at) {
                              const float gap = math::to_float(sign_ * (expected[at] - actual[at]));
                              return std::isfinite(gap) ? gap : 0;
                            }),
                   place.order);
    StagedRun spoilt = *run_;
    const float* gap = error.view<float>().begin();
    for (float& real : spoilt[place.value].view<float>()) real += *gap++;
    // The error may drive an index out of range, or keep a loop from ending.
    if (!spoilt.finish()) return {};
    place.noises.resize(signals_.size());
    for (std::size_t i = 0; const ValueId output : graph_.outputs())
      place.noises[i++] += against_sound(spoilt, output).noise;
    return {};
  }

  /// Each output counts by its noise over its signal.
  std::vector<LayerEffect> ranking() const {
    std::vector<LayerEffect> effects;
    double total = 0;
    for (const auto& [layer, place] : tried_) {
      double noise = 0;
      for (std::size_t i = 0; i < place.noises.size(); ++i)
        if (signals_[i] > 0) noise += place.noises[i] / signals_[i];
      if (noise == 0 || !std::isfinite(noise)) continue;
      effects.push_back({layer, sqnr_of(1, noise), noise});
      total += noise;
    }
    for (LayerEffect& effect : effects) effect.share /= total;
    std::ranges::stable_sort(effects, {}, &LayerEffect::sqnr_db);
    return effects;
  }

 private:
  struct Place {
    ValueId value;
    Shape order;
    std::vector<double> noises{};  ///< At each output.
  };

  void restart() { run_.emplace(graph_, stages_, inputs_, initial_state(graph_)); }

  Comparison against_sound(StagedRun& run, ValueId output) {
    const Quantization codes = codes_held_by(graph_, stored_output(graph_, output));
    return measure(Errors(sound_->stored(output), run.stored(output), {codes}));
  }

  const Graph& graph_;
  double sign_;
  std::map<std::size_t, Place> tried_;  ///< By layer.
  std::vector<Stage> stages_;
  IdMap<ValueId, std::size_t> stages_through_;
  std::vector<Tensor> inputs_;
  std::optional<StagedRun> run_, sound_;
  std::vector<double> signals_;
};

}  // namespace armq::detail::analysis
