#pragma once

// The sentences and tables that the text and the page of an evaluation share.

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "armq/analysis/eval/findings.hpp"

namespace armq::detail::evaluating {

/// As for `TextTable`, a heading that starts with `>` is that of numbers.
struct Listing {
  std::string title;
  std::vector<std::string> headings;
  std::vector<std::vector<std::string>> rows{};
};

/// Only all or nothing is rounded to 100% or 0%.
inline std::string percent(Index part, Index whole) {
  const double share =
      100 * static_cast<double>(part) / static_cast<double>(std::max<Index>(whole, 1));
  return fixed(part == 0 || part == whole ? share : std::clamp(share, 0.01, 99.99), 2) + '%';
}

inline std::string counted(Index count, const char* one, const char* many) {
  return words(grouped(count), ' ', count == 1 ? one : many);
}

inline std::string decibels(const Noise& noise) {
  const double ratio = noise.sqnr_db();
  if (noise.error == 0) return "equal";
  return std::isnan(ratio) ? "not finite" : fixed(ratio, 1) + " dB";
}

inline std::string significant(double number) {
  return formatted(number, std::chars_format::general, 3);
}

/// The first sentence is the verdict.
inline std::vector<std::string> summary_of(const EvalReport& report) {
  std::vector<std::string> lines;
  const Accuracy& ours = report.accuracy;
  const std::string samples = counted(report.samples, "sample", "samples");
  if (report.has_labels) {
    std::string line = words("Top-1 accuracy is ", percent(ours.right, report.samples), ": ",
                             grouped(ours.right), " of ", samples, '.');
    if (ours.in_top5 && report.classes > 5)
      line += words(" Top-5 is ", percent(*ours.in_top5, report.samples), '.');
    lines.push_back(line);
    if (report.has_more_outputs)
      lines.push_back(words("The answers are those of the output '", report.output, "'."));
    if (ours.ties != 0)
      lines.push_back(words("In ", counted(ours.ties, "sample", "samples"), " the label ties for ",
                            "the highest score, and the first of the tied classes is the answer."));
  }
  if (!report.against) return lines;
  const Agreement& both = *report.against;
  if (both.same_answers) {
    std::string line = words("The answers agree with those of ", both.other.model, " on ",
                             grouped(*both.same_answers), " of ", samples, " (",
                             percent(*both.same_answers, report.samples), ").");
    if (report.has_labels && *both.same_answers != report.samples)
      line += words(" Of the rest, this model has ", grouped(both.only_ours_right),
                    " right and the other ", grouped(both.only_theirs_right), '.');
    lines.push_back(line);
  }
  const Noise noise = both.total();
  if (both.outputs.empty())
    lines.emplace_back("The outputs have no common unit, so there is no SQNR.");
  else if (noise.error == 0)
    lines.push_back(words("The outputs are equal on ", samples, '.'));
  else if (std::isnan(noise.error))
    lines.emplace_back(
        "There is no SQNR: one model gives NaN or infinity where the other does not.");
  else
    lines.push_back(words("The outputs' SQNR is ", decibels(noise), ", and their largest ",
                          "difference ", significant(noise.largest), '.'));
  return lines;
}

inline Listing models_listing(const EvalReport& report) {
  Listing listing{"Models", {"Model", ">Right", ">Top-1", ">Top-5"}};
  if (!report.has_labels || !report.against) return listing;
  for (const Accuracy* one : {&report.accuracy, &report.against->other})
    listing.rows.push_back({one->model, grouped(one->right), percent(one->right, report.samples),
                            one->in_top5 ? percent(*one->in_top5, report.samples) : ""});
  return listing;
}

/// At most `most`, and with `only_mistaken` none that is all right.
inline Listing classes_listing(const EvalReport& report, std::size_t most, bool only_mistaken) {
  Listing listing{only_mistaken ? "Worst classes" : "Classes, the worst first",
                  {"Class", ">Samples", ">Top-1", "Most taken for"}};
  std::map<std::int32_t, Index> theirs;
  if (report.against) {
    listing.headings.insert(listing.headings.end() - 1, ">Other model");
    for (const ClassAccuracy& one : classes_of(report.against->other))
      theirs[one.label] = one.right;
  }
  for (const ClassAccuracy& one : classes_of(report.accuracy)) {
    if (listing.rows.size() == most || (only_mistaken && one.mistakes == 0)) break;
    std::vector<std::string>& row = listing.rows.emplace_back();
    row = {report.class_name(one.label), grouped(one.samples), percent(one.right, one.samples)};
    if (report.against) row.push_back(percent(theirs[one.label], one.samples));
    row.push_back(one.mistakes == 0 ? ""
                                    : words(report.class_name(one.mistaken_for), " (",
                                            counted(one.mistakes, "time", "times"), ')'));
  }
  return listing;
}

inline Listing samples_listing(const EvalReport& report, std::string title,
                               const std::vector<SampleDifference>& samples) {
  const bool has_answers = report.against->same_answers.has_value();
  const bool has_noise = !report.against->outputs.empty();
  const auto chosen = [&](const std::vector<std::string>& all) {
    const bool is_shown[] = {true,        report.has_labels, has_answers,
                             has_answers, has_noise,         has_noise};
    std::vector<std::string> cells;
    for (std::size_t i = 0; i < all.size(); ++i)
      if (is_shown[i]) cells.push_back(all[i]);
    return cells;
  };
  Listing listing{std::move(title), chosen({"Sample", "Label", "Answer", "Other model", ">SQNR",
                                            ">Largest difference"})};
  for (const SampleDifference& one : samples)
    listing.rows.push_back(chosen({report.sample_name(one.sample), report.class_name(one.label),
                                   report.class_name(one.ours), report.class_name(one.theirs),
                                   decibels(one.noise), significant(one.noise.largest)}));
  return listing;
}

/// Some may have no rows.
inline std::vector<Listing> differences_listings(const EvalReport& report) {
  if (!report.against) return {};
  const Agreement& both = *report.against;
  Listing outputs{"Outputs", {"Output", ">SQNR", ">Largest difference"}};
  for (const auto& [name, noise] : both.outputs)
    if (both.outputs.size() > 1)
      outputs.rows.push_back({name, decibels(noise), significant(noise.largest)});
  const bool are_all = report.samples - both.same_answers.value_or(0) == std::ssize(both.changed);
  return {
      outputs, samples_listing(report, "Samples that differ most", both.most_different),
      samples_listing(
          report, are_all ? "Samples with another answer" : "The first samples with another answer",
          both.changed)};
}

}  // namespace armq::detail::evaluating
