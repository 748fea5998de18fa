#pragma once

// What an evaluation found, before it is put in words.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "armq/core/strings.hpp"

namespace armq {

/// In place of a class: there is no label, or a score was NaN.
inline constexpr std::int32_t no_class = -1;

/// How one model's answers compare with the labels. Among equal scores the first class ranks
/// highest, as with `numpy.argmax`.
struct Accuracy {
  std::string model{};
  Index right = 0;
  std::optional<Index> in_top5{};  ///< None if the model gives a class and no scores.
  Index ties = 0;                  ///< Samples whose label shares the highest score.
  /// The number of samples for each label and answer that met.
  std::map<std::pair<std::int32_t, std::int32_t>, Index> confusions{};
};

/// The energies of the other model's results, and of their difference from ours.
struct Noise {
  double signal = 0, error = 0;
  double largest = 0;  ///< Of the differences.

  /// Infinite for equal results, and NaN where only one model gave a finite number.
  double sqnr_db() const { return error == 0 ? INFINITY : 10 * std::log10(signal / error); }

  Noise& operator+=(const Noise& more) {
    signal += more.signal;
    error += more.error;
    largest = std::isnan(more.largest) ? more.largest : std::max(largest, more.largest);
    return *this;
  }
};

struct SampleDifference {
  Index sample = 0;
  std::int32_t label = no_class, ours = no_class, theirs = no_class;
  Noise noise{};
};

struct Agreement {
  Accuracy other{};
  std::optional<Index> same_answers{};  ///< None if the output is no list of scores.
  Index only_ours_right = 0, only_theirs_right = 0;
  /// By our outputs' names; without those that the two models do not have in like form.
  std::vector<std::pair<std::string, Noise>> outputs{};
  std::vector<SampleDifference> most_different{};  ///< By the energy of the error.
  std::vector<SampleDifference> changed{};         ///< The first samples whose answers differ.

  Noise total() const {
    Noise sum;
    for (const auto& output : outputs) sum += output.second;
    return sum;
  }
};

struct ClassAccuracy {
  std::int32_t label = 0;
  Index samples = 0, right = 0;
  std::int32_t mistaken_for = no_class;  ///< The most frequent wrong answer, `mistakes` times.
  Index mistakes = 0;
};

struct EvalReport {
  Index samples = 0;
  Index classes = 0;  ///< 0 if the output is no list of scores.
  std::string output{};
  bool has_more_outputs = false;
  bool has_labels = false;
  Accuracy accuracy{};
  std::optional<Agreement> against{};
  std::vector<std::string> class_names{};
  std::map<Index, std::string> sample_names{};  ///< Of the samples that `against` lists.
  std::vector<std::string> warnings{};

  double share(Index count) const {
    return static_cast<double>(count) / static_cast<double>(std::max<Index>(samples, 1));
  }
  double top1() const { return share(accuracy.right); }

  std::string class_name(std::int32_t label) const {
    if (label == no_class) return "none";
    return label < std::ssize(class_names) ? class_names.begin()[label] : detail::words(label);
  }

  std::string sample_name(Index sample) const {
    const auto found = sample_names.find(sample);
    return found == sample_names.end() ? detail::words(sample) : found->second;
  }
};

/// Each class that has samples, the worst first.
inline std::vector<ClassAccuracy> classes_of(const Accuracy& accuracy) {
  std::vector<ClassAccuracy> classes;
  for (const auto& [pair, count] : accuracy.confusions) {
    const auto [label, answer] = pair;
    if (classes.empty() || classes.back().label != label) classes.push_back({label});
    ClassAccuracy& last = classes.back();
    last.samples += count;
    if (answer == label) {
      last.right = count;
    } else if (count > last.mistakes) {
      last.mistaken_for = answer;
      last.mistakes = count;
    }
  }
  std::ranges::stable_sort(classes, {}, [](const ClassAccuracy& one) {
    return std::pair(static_cast<double>(one.right) / static_cast<double>(one.samples),
                     one.right - one.samples);
  });
  return classes;
}

}  // namespace armq
