#pragma once

// An evaluation as text and as JSON.

#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "armq/analysis/eval/wording.hpp"
#include "armq/analysis/json.hpp"
#include "armq/analysis/terminal.hpp"

namespace armq {
namespace detail::evaluating {

inline constexpr std::size_t worst_shown = 5;

inline JsonValue finite(double number) {
  return std::isfinite(number) ? JsonValue(number) : nullptr;
}

inline JsonValue json_of_class(std::int32_t label) {
  return label == no_class ? nullptr : JsonValue(label);
}

inline JsonValue json_of(const Accuracy& accuracy, const EvalReport& report) {
  JsonValue all{{"model", accuracy.model}};
  for (const char* key : {"top1", "top5", "right", "ties"}) all[key] = nullptr;
  if (!report.has_labels) return all;
  all["top1"] = report.share(accuracy.right);
  if (accuracy.in_top5) all["top5"] = report.share(*accuracy.in_top5);
  all["right"] = accuracy.right;
  all["ties"] = accuracy.ties;
  JsonValue classes = JsonValue::array(), confusions = JsonValue::array();
  for (const ClassAccuracy& one : classes_of(accuracy))
    classes.push_back({{"class", one.label},
                       {"name", report.class_name(one.label)},
                       {"samples", one.samples},
                       {"right", one.right},
                       {"mistaken_for", json_of_class(one.mistaken_for)}});
  for (const auto& [pair, count] : accuracy.confusions)
    confusions.push_back(JsonValue::array({pair.first, json_of_class(pair.second), count}));
  all["by_class"] = std::move(classes);
  all["confusions"] = std::move(confusions);
  return all;
}

inline JsonValue json_of(const std::vector<SampleDifference>& samples, const EvalReport& report) {
  JsonValue list = JsonValue::array();
  for (const SampleDifference& one : samples)
    list.push_back({{"sample", one.sample},
                    {"name", report.sample_name(one.sample)},
                    {"label", json_of_class(one.label)},
                    {"answer", json_of_class(one.ours)},
                    {"other_answer", json_of_class(one.theirs)},
                    {"sqnr_db", finite(one.noise.sqnr_db())},
                    {"largest_difference", finite(one.noise.largest)}});
  return list;
}

}  // namespace detail::evaluating

/// As `armq eval` prints it, without the warnings.
inline std::string text_of(const EvalReport& report) {
  namespace evaluating = detail::evaluating;
  std::string text;
  for (const std::string& line : evaluating::summary_of(report))
    text += detail::printable_line(line) + '\n';
  std::vector<evaluating::Listing> listings = evaluating::differences_listings(report);
  listings.insert(listings.begin(),
                  {evaluating::models_listing(report),
                   evaluating::classes_listing(report, evaluating::worst_shown, true)});
  for (const evaluating::Listing& listing : listings) {
    if (listing.rows.empty()) continue;
    detail::TextTable table(listing.headings);
    for (const std::vector<std::string>& row : listing.rows) table.add(row);
    text += detail::words('\n', listing.title, ":\n", table.text());
  }
  return text;
}

inline std::string json_of(const EvalReport& report) {
  using detail::JsonValue, detail::evaluating::finite;
  JsonValue all{{"samples", report.samples},
                {"classes", report.classes == 0 ? nullptr : JsonValue(report.classes)},
                {"output", report.output}};
  all.update(detail::evaluating::json_of(report.accuracy, report));
  if (!report.against) return detail::json_text(all);
  const Agreement& both = *report.against;
  all["against"] = detail::evaluating::json_of(both.other, report);
  all["agreement"] = both.same_answers ? JsonValue(report.share(*both.same_answers)) : nullptr;
  all["sqnr_db"] = finite(both.total().sqnr_db());
  all["outputs"] = JsonValue::array();
  for (const auto& [name, noise] : both.outputs)
    all["outputs"].push_back({{"name", name},
                              {"sqnr_db", finite(noise.sqnr_db())},
                              {"largest_difference", finite(noise.largest)}});
  all["most_different"] = detail::evaluating::json_of(both.most_different, report);
  all["changed"] = detail::evaluating::json_of(both.changed, report);
  return detail::json_text(all);
}

}  // namespace armq
