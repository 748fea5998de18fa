#pragma once

// Counts a model's answers against labels, and against those of another model.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "armq/analysis/eval/answers.hpp"

namespace armq {

struct EvalOptions {
  std::span<const std::int32_t>
      labels{};                        ///< One for each sample. There may be none with `against`.
  const Contender* against = nullptr;  ///< It reads the same samples from sources of its own.
  std::size_t output = 0;              ///< The one with the scores.
  std::span<const std::string> class_names{}, sample_names{};
  std::function<void(Index done)> progress{};
};

/// Fails unless the model has this output, and with `needs_classes` unless that gives classes.
inline Result<ScoreLayout> layout_of(const Contender& model, std::size_t output,
                                     bool needs_classes = true) {
  const std::size_t outputs = model.plan.outputs().size();
  if (output >= outputs)
    return Error(Errc::invalid, model.name, ": has no output ", output, "; its outputs number ",
                 outputs);
  const ScoreLayout layout = ScoreLayout::of(model, output);
  if (!needs_classes || layout.are_scores || layout.is_class) return layout;
  const Plan::Port& port = model.plan.outputs()[output];
  return Error(Errc::unsupported, model.name, ": the output '", port.name, "' is ", port.type.dtype,
               port.type.shape,
               port.type.quantization.by_channel() ? " with scales by channel" : "",
               ", which is neither a score for each class nor a class",
               outputs > 1 ? "; choose another output" : "");
}

/// Adds up one part of a data set after another.
class Evaluation {
 public:
  Status add(const Contender& model, const EvalOptions& options) {
    const bool has_labels = !options.labels.empty();
    if (!has_labels && options.against == nullptr)
      return Error(Errc::invalid, "there are neither labels nor another model to compare with");
    ARMQ_LET(layout, layout_of(model, options.output, has_labels));
    ARMQ_TRY(check_labels(layout, options));
    if (report_.samples == 0) describe(model, layout, options);
    if (has_labels != report_.has_labels ||
        (options.against != nullptr) != report_.against.has_value())
      return Error(Errc::invalid, "only a part of the samples has labels, or another model");
    if (layout.classes() != report_.classes)
      return Error(Errc::invalid, model.name, ": the number of its scores changes with the data");
    detail::evaluating::ResultReader ours(model, layout.rows);
    ARMQ_TRY(ours.start());
    std::optional<Rival> rival;
    if (options.against != nullptr) {
      ARMQ_LET(theirs, layout_of(*options.against, options.output, has_labels));
      rival.emplace(*options.against, theirs);
      ARMQ_TRY(match(model, layout, options, *rival));
      ARMQ_TRY(rival->results.start());
    }
    for (Index sample = 0; sample < layout.samples; ++sample, ++report_.samples) {
      if (options.progress) options.progress(sample);
      const std::int32_t label = has_labels ? options.labels.begin()[sample] : no_class;
      SampleDifference found{report_.samples, label};
      ARMQ_TRY(ours.advance());
      found.ours = count(report_.accuracy, ours.numbers(options.output), label, layout);
      if (!rival) continue;
      ARMQ_TRY(rival->results.advance());
      found.theirs = count(report_.against->other, rival->results.numbers(options.output), label,
                           rival->layout);
      compare(ours, *rival, found);
    }
    if (rival && std::ssize(options.sample_names) == layout.samples)
      name_samples(options.sample_names, report_.samples - layout.samples);
    return {};
  }

  EvalReport report() const {
    EvalReport report = report_;
    doubt(report.accuracy, report);
    if (report.against) doubt(report.against->other, report);
    return report;
  }

 private:
  static constexpr std::size_t most_listed = 10;

  struct Rival {
    Rival(const Contender& model, const ScoreLayout& scores)
        : layout(scores), results(model, scores.rows) {}

    ScoreLayout layout;
    detail::evaluating::ResultReader results;
    std::vector<std::size_t> outputs;  ///< Those whose numbers are compared.
  };

  static Status check_labels(const ScoreLayout& layout, const EvalOptions& options) {
    if (!options.labels.empty() && std::ssize(options.labels) != layout.samples)
      return Error(Errc::invalid, "the labels number ", options.labels.size(), ", and the samples ",
                   layout.samples);
    for (const std::int32_t label : options.labels)
      if (label < 0 || (layout.are_scores && label >= layout.width))
        return Error(Errc::invalid, "the label ", label, " is none of the model's classes");
    if (layout.are_scores && !options.class_names.empty() &&
        std::ssize(options.class_names) != layout.width)
      return Error(Errc::invalid, "there are names for ", options.class_names.size(),
                   " classes, but the model has ", layout.width);
    return {};
  }

  void describe(const Contender& model, const ScoreLayout& layout, const EvalOptions& options) {
    report_ = {.classes = layout.classes(),
               .output = std::string(model.plan.outputs()[options.output].name),
               .has_more_outputs = model.plan.outputs().size() > 1,
               .has_labels = !options.labels.empty(),
               .accuracy = {model.name},
               .class_names = {options.class_names.begin(), options.class_names.end()}};
    if (options.against != nullptr) report_.against = Agreement{{options.against->name}};
  }

  /// Finds the outputs that both models have, with as many numbers, in real units or in none.
  Status match(const Contender& ours, const ScoreLayout& layout, const EvalOptions& options,
               Rival& rival) {
    const Contender& theirs = *options.against;
    const auto is_real = [](const Contender& model, std::size_t i) {
      return model.plan.outputs()[i].type.dtype == DType::float32 ||
             ScoreLayout::has_scale(model, i);
    };
    if (rival.layout.samples != layout.samples ||
        (rival.layout.width != layout.width && !rival.layout.is_class && !layout.is_class))
      return Error(Errc::invalid, theirs.name, ": gives ", rival.layout.width,
                   " numbers for each of ", rival.layout.samples, " samples, but ", ours.name, " ",
                   layout.width, " for each of ", layout.samples);
    for (std::size_t i = 0; i < std::min(ours.plan.outputs().size(), theirs.plan.outputs().size());
         ++i) {
      const ScoreLayout mine = ScoreLayout::of(ours, i), other = ScoreLayout::of(theirs, i);
      if (mine.rows == layout.rows && other.rows == rival.layout.rows &&
          mine.width == other.width && !mine.is_class && is_real(ours, i) == is_real(theirs, i))
        rival.outputs.push_back(i);
    }
    Agreement& agreement = *report_.against;
    if (report_.samples == 0) {
      for (const std::size_t i : rival.outputs)
        agreement.outputs.emplace_back(ours.plan.outputs()[i].name, Noise());
      if ((layout.are_scores || layout.is_class) &&
          (rival.layout.are_scores || rival.layout.is_class))
        agreement.same_answers = 0;
    }
    if (agreement.outputs.size() == rival.outputs.size() &&
        (agreement.same_answers || !rival.outputs.empty()))
      return {};
    return Error(Errc::invalid, theirs.name, ": has no outputs like those of ", ours.name);
  }

  /// Gives the answer.
  static std::int32_t count(Accuracy& accuracy, std::span<const double> scores, std::int32_t label,
                            const ScoreLayout& layout) {
    if (!layout.are_scores && !layout.is_class) return no_class;
    const auto [top, rank, is_tie] = detail::evaluating::answer_of(scores, label, layout.is_class);
    if (label == no_class) return top;
    accuracy.right += rank == 0;
    accuracy.ties += is_tie;
    if (layout.are_scores) accuracy.in_top5 = accuracy.in_top5.value_or(0) + (rank < 5);
    ++accuracy.confusions[{label, top}];
    return top;
  }

  static Noise noise_between(std::span<const double> ours, std::span<const double> theirs) {
    Noise noise;
    for (std::size_t i = 0; i < ours.size(); ++i) {
      const bool are_same = ours[i] == theirs[i] || (std::isnan(ours[i]) && std::isnan(theirs[i]));
      if (are_same && !std::isfinite(ours[i])) continue;
      const double error = std::isfinite(ours[i] - theirs[i]) ? ours[i] - theirs[i] : NAN;
      noise += {theirs[i] * theirs[i], error * error, std::abs(error)};
    }
    return noise;
  }

  void compare(detail::evaluating::ResultReader& ours, Rival& rival, SampleDifference& found) {
    Agreement& agreement = *report_.against;
    for (std::size_t i = 0; i < rival.outputs.size(); ++i) {
      const Noise noise =
          noise_between(ours.numbers(rival.outputs[i]), rival.results.numbers(rival.outputs[i]));
      agreement.outputs[i].second += noise;
      found.noise += noise;
    }
    if (agreement.same_answers) *agreement.same_answers += found.ours == found.theirs;
    if (found.ours != found.theirs) {
      agreement.only_ours_right += report_.has_labels && found.ours == found.label;
      agreement.only_theirs_right += report_.has_labels && found.theirs == found.label;
      if (agreement.changed.size() < most_listed) agreement.changed.push_back(found);
    }
    if (found.noise.error == 0) return;
    const auto size_of_error = [](const SampleDifference& one) {
      return std::isnan(one.noise.error) ? HUGE_VAL : one.noise.error;
    };
    std::vector<SampleDifference>& worst = agreement.most_different;
    worst.insert(
        std::ranges::upper_bound(worst, size_of_error(found), std::greater(), size_of_error),
        found);
    if (worst.size() > most_listed) worst.pop_back();
  }

  void name_samples(std::span<const std::string> names, Index first) {
    for (const auto* list : {&report_.against->most_different, &report_.against->changed})
      for (const SampleDifference& one : *list)
        if (one.sample >= first)
          report_.sample_names[one.sample] = names.begin()[one.sample - first];
  }

  /// Labels that count from 1, and models whose first class is a background, pass every check.
  static void doubt(const Accuracy& accuracy, EvalReport& report) {
    using detail::words, detail::grouped;
    Index lower = 0, higher = 0, unanswered = 0;
    for (const auto& [pair, count] : accuracy.confusions) {
      const auto [label, answer] = pair;
      unanswered += answer == no_class ? count : 0;
      lower += answer != no_class && answer == label - 1 ? count : 0;
      higher += answer - 1 == label ? count : 0;
    }
    const std::string whose =
        &accuracy == &report.accuracy ? "" : words("with ", accuracy.model, ", ");
    if (unanswered != 0)
      report.warnings.push_back(words(whose, grouped(unanswered),
                                      " of the samples have a NaN or no ",
                                      "class for an answer, and count as wrong"));
    const Index shifted = std::max(lower, higher);
    if (shifted >= 5 && 3 * shifted > report.samples && shifted > 4 * accuracy.right &&
        report.classes != 2)
      report.warnings.push_back(words(whose, grouped(shifted), " answers would be right if the ",
                                      "labels counted from another number; to try that, add ",
                                      lower > higher ? -1 : 1, " to them"));
  }

  EvalReport report_;
};

inline Result<EvalReport> evaluate(const Contender& model, const EvalOptions& options) {
  Evaluation evaluation;
  ARMQ_TRY(evaluation.add(model, options));
  return evaluation.report();
}

}  // namespace armq
