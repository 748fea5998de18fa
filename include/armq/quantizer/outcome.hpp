#pragma once

// What `quantize_model` takes and gives.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "armq/graph/model.hpp"
#include "armq/kernels/isa/isa.hpp"
#include "armq/planner/options.hpp"
#include "armq/quantizer/histogram.hpp"
#include "armq/quantizer/scheme.hpp"
#include "armq/targets/target.hpp"

namespace armq {

class Executor;

/// The type of the activations. Weights are int8, with a scale for each channel.
enum class Activations : std::uint8_t { int8, int16, mixed };

/// As `--precision` has it.
constexpr std::string_view name_of(Activations activations) {
  constexpr std::string_view names[] = {"int8", "a16w8", "mixed"};
  return names[static_cast<int>(activations)];
}

struct QuantizeOptions {
  Activations activations = Activations::int8;
  /// The goals of `mixed`, which needs at least one: dB at the outputs, and the firmware's arena.
  std::optional<double> sqnr{};
  std::optional<std::int64_t> arena_bytes{};
  /// No tensor is widened so that it would refuse a layer.
  const Target* target = nullptr;
  Isa firmware = Isa::helium;  ///< For the arena and the instructions.
  Annotator annotate{};        ///< Empty: `armq::annotate`.

  PlanOptions plan{};
  Executor* executor = nullptr;  ///< For `plan.threads`, which change no result.
  std::function<void(std::string_view stage, Index done, Index total)> progress{};
};

struct Quantized {
  /// How a method did on the samples that were held out.
  struct Trial {
    std::string_view method;
    double sqnr_with = 0, sqnr_without = 0;
    bool is_kept = true;
  };

  /// One choice of the tensors that have 16 bits. Only `mixed` has more than one.
  struct Step {
    std::vector<std::string> widened;  ///< Beyond those of the step before.
    double sqnr = 0;        ///< The lower of those on held-out and on calibration samples.
    double wide_share = 0;  ///< Of the multiply-adds, those that read int16.
    /// None if the model cannot be firmware.
    std::optional<std::int64_t> arena_bytes{}, instructions{};
  };

  Scheme scheme;
  Model model;  ///< With the scheme applied, and not yet lowered.
  Activations activations = Activations::int8;
  Isa firmware = Isa::helium;
  Index calibration_samples = 0, held_out_samples = 0;
  std::vector<Trial> trials{};
  std::vector<Step> steps{};  ///< The last is that of `scheme`.
  /// Empty if the goals are met; else how near `scheme` comes.
  std::string shortfall{};
  std::vector<Histogram> histograms{};  ///< One for each of `scheme.tensors`.
  /// Layers that stay in float, and what the target has against any.
  std::vector<std::string> warnings{};
};

}  // namespace armq
