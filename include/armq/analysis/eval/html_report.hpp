#pragma once

// An evaluation as a page. Its size is bounded, however many classes there are.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "armq/analysis/eval/wording.hpp"
#include "armq/analysis/page/plots.hpp"

namespace armq {
namespace detail::evaluating {

inline constexpr std::size_t largest_matrix = 40, most_pairs = 20, most_classes = 1000;

inline void add_listing(page::Page& html, const Listing& listing) {
  if (listing.rows.empty()) return;
  std::vector<page::Row> rows;
  rows.reserve(listing.rows.size());
  for (const std::vector<std::string>& cells : listing.rows) rows.push_back({cells});
  html.heading(listing.title);
  html.table(listing.headings, rows);
}

using Confusion = std::pair<std::pair<std::int32_t, std::int32_t>, Index>;

/// The most frequent first.
inline std::vector<Confusion> mistakes_of(const Accuracy& accuracy) {
  std::vector<Confusion> mistakes;
  for (const auto& [pair, count] : accuracy.confusions)
    if (pair.first != pair.second) mistakes.emplace_back(pair, count);
  std::ranges::stable_sort(mistakes, {}, [](const Confusion& one) { return -one.second; });
  return mistakes;
}

inline page::Drawing matrix_of(const EvalReport& report, const std::vector<std::int32_t>& classes) {
  std::vector<std::string> names;
  std::vector<std::int64_t> counts;
  for (const std::int32_t label : classes) {
    names.emplace_back(abridged(report.class_name(label), 24).view());
    for (const std::int32_t answer : classes) {
      const auto found = report.accuracy.confusions.find({label, answer});
      counts.push_back(found == report.accuracy.confusions.end() ? 0 : found->second);
    }
  }
  return page::confusion_matrix(names, counts);
}

/// The classes of the most frequent mistakes, each beside the one that it is taken for.
inline std::vector<std::int32_t> most_confused(const std::vector<Confusion>& mistakes) {
  constexpr std::size_t most = 24;
  std::vector<std::int32_t> classes;
  for (const auto& [pair, count] : mistakes) {
    if (classes.size() + 2 > most) break;
    for (const std::int32_t one : {pair.first, pair.second})
      if (one != no_class && std::ranges::count(classes, one) == 0) classes.push_back(one);
  }
  return classes;
}

/// Where in the whole matrix the mistakes lie, and how the classes' accuracies are spread.
inline void add_overview(page::Page& html, const EvalReport& report, Index classes,
                         const std::vector<Confusion>& mistakes) {
  constexpr Index most_cells = 100, pixels = 352, bins = 10;
  const Index block = ceil_div(classes, most_cells), side = ceil_div(classes, block);
  std::vector<double> cells(static_cast<std::size_t>(side * side)), spread(bins);
  for (const auto& [pair, count] : mistakes)
    if (pair.second != no_class)
      cells.begin()[pair.first / block * side + pair.second / block] += static_cast<double>(count);
  for (const ClassAccuracy& one : classes_of(report.accuracy))
    ++spread.begin()[std::min(bins * one.right / one.samples, bins - 1)];
  html.side_by_side([&] {
    html.figure(page::heat_map(cells, side, pixels),
                words("The mistakes among all ", grouped(classes), " classes, ", block, " to a ",
                      "cell: labels from the top, and answers from the left."));
    html.figure(page::histogram(spread, 0, 100).finish(),
                "The number of classes, by their top-1 accuracy in percent.");
  });
}

inline void add_confusions(page::Page& html, const EvalReport& report) {
  std::set<std::int32_t> met;
  for (const auto& [pair, count] : report.accuracy.confusions)
    met.insert({pair.first, pair.second});
  met.erase(no_class);
  html.heading("Confusion matrix");
  const std::string key = "A row is a label, and a column an answer.";
  if (met.size() <= largest_matrix)
    return html.figure(matrix_of(report, {met.begin(), met.end()}), key);

  const std::vector<Confusion> mistakes = mistakes_of(report.accuracy);
  if (mistakes.empty()) return html.paragraph("Every answer is right.");
  add_overview(html, report, std::max<Index>(report.classes, Index{*met.rbegin()} + 1), mistakes);
  html.figure(matrix_of(report, most_confused(mistakes)),
              "The part with the most frequent mistakes. " + key);
  Listing pairs{"Most frequent mistakes", {"Label", "Answer", ">Samples"}};
  for (const auto& [pair, count] : mistakes)
    if (pairs.rows.size() < most_pairs)
      pairs.rows.push_back(
          {report.class_name(pair.first), report.class_name(pair.second), grouped(count)});
  add_listing(html, pairs);
}

}  // namespace detail::evaluating

inline std::string html_of(const EvalReport& report) {
  namespace evaluating = detail::evaluating;
  using detail::page::Ink;
  detail::page::Page html("eval", report.accuracy.model);
  const std::vector<std::string> summary = evaluating::summary_of(report);
  html.verdict(summary[0], Ink::first);
  for (const std::string& warning : report.warnings)
    html.verdict(detail::words("Warning: ", warning, '.'), Ink::second);
  for (std::size_t i = 1; i < summary.size(); ++i) html.paragraph(summary[i]);
  add_listing(html, evaluating::models_listing(report));
  if (report.has_labels) evaluating::add_confusions(html, report);
  for (const evaluating::Listing& listing : evaluating::differences_listings(report))
    add_listing(html, listing);
  add_listing(html, evaluating::classes_listing(report, evaluating::most_classes, false));
  return std::move(html).finish();
}

}  // namespace armq
