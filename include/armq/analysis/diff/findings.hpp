#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "armq/analysis/comparison.hpp"
#include "armq/graph/ids.hpp"

namespace armq {

/// How one layer fared in the run that is compared.
struct LayerFinding {
  std::string name, operators;
  Type type;
  bool is_output = false;
  bool is_seen = false;  ///< If not, the rest is empty.

  std::string tensor{};  ///< The run's name for its result.
  Shape order{};         ///< Of the layer's axes in that tensor.
  /// Given the same inputs; in the first sample where it parts, or else where its error is largest.
  Comparison own{};
  Comparison accumulated{};           ///< In the sample where it is largest.
  std::optional<double> saturated{};  ///< The share of values at the ends of the codes' range.
  std::string unseen_since{};         ///< The first layer whose error counts as this one's.
  bool parts = false;
  Index sample = 0;                                 ///< That of `own`.
  double own_sqnr_db = 0, accumulated_sqnr_db = 0;  ///< Over all samples.
};

/// How an output of the model fared, over all samples.
struct OutputFinding {
  std::size_t layer = 0;
  double sqnr_db = 0;
  /// If it holds a score for each class, or a class: its rows, and those with another top answer.
  Index answers = 0, changed = 0;
  bool is_index = false;  ///< It holds classes, counts or truth values, whose SQNR says little.
  bool is_off = false;    ///< By more than docs/diff.md allows.
};

/// What a layer's own error does to the outputs of the float original.
struct LayerEffect {
  std::size_t layer = 0;
  double sqnr_db = 0;  ///< Of the outputs, if only this layer errs.
  double share = 0;    ///< Of the noise of all ranked layers.
};

struct LayerFindings {
  std::vector<LayerFinding> layers;
  std::optional<std::size_t> first_parting;
  std::vector<std::string> strays;  ///< The tensors of a dump that are like no layer's result.
  std::vector<OutputFinding> outputs;
  std::vector<LayerEffect> effects;  ///< The greatest first. Only against another precision.

  /// No layer parts, but the outputs are off.
  bool adds_up() const {
    return !first_parting && std::ranges::any_of(outputs, &OutputFinding::is_off);
  }
};

/// What `diff` finds: of two arrays, or of two runs layer by layer.
struct DiffReport : LayerFindings {
  std::string expected, actual;  ///< What the two sides are called.
  std::optional<Comparison> arrays;
  std::optional<Shape> order;  ///< Of the axes of the actual array, if they had to be turned.
  bool names_tensors = false;  ///< The run has names of its own.
  bool had_doubles = false;    ///< An array was rounded to float32.
  /// Where the first layer parts, or else where the outputs' error is largest.
  Index sample = 0;
  Index samples = 1;

  bool parts() const {
    return arrays ? order || arrays->beyond_tolerance != 0 : first_parting || adds_up();
  }
};

}  // namespace armq
