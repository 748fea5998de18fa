#pragma once

// A comparison in words, as a report's forms share them.

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "armq/analysis/comparison.hpp"
#include "armq/core/strings.hpp"

namespace armq::detail::analysis {

inline std::string percent(double share) {
  if (share > 0 && share < 0.0005) return "<0.1%";
  return share == 0 ? "0%" : fixed(100 * share, 1) + '%';
}

inline std::string decibels(double sqnr_db) {
  if (sqnr_db == HUGE_VAL) return "exact";
  return std::isfinite(sqnr_db) ? fixed(sqnr_db, 1) + " dB" : "-inf dB";
}

/// "1.5 for 2", with as many digits as tell them apart.
inline std::string pair_of(double actual, double expected) {
  if (words(actual) != words(expected)) return words(actual, " for ", expected);
  for (int digits = 7;; ++digits) {
    const std::string first = formatted(actual, std::chars_format::general, digits);
    const std::string second = formatted(expected, std::chars_format::general, digits);
    if (first != second || digits == 17) return words(first, " for ", second);
  }
}

/// "3, 5-7 (4 of 16)".
inline std::string places_of(const std::vector<Index>& counts) {
  constexpr Index most_runs = 8;
  const auto hit = std::ranges::count_if(counts, [](Index count) { return count != 0; });
  if (std::ranges::count(counts, counts[0]) == hit && hit == std::ssize(counts))
    return words("all ", hit, " alike");
  if (hit == std::ssize(counts))
    return words("all ", hit, ", most in ", std::ranges::max_element(counts) - counts.begin());
  std::string list;
  Index runs = 0;
  for (auto first = counts.begin(); first != counts.end() && runs <= most_runs;) {
    const auto end = std::find(first, counts.end(), 0);
    if (end != first) {
      list += runs++ == 0 ? "" : ", ";
      list += runs > most_runs ? "..." : words(first - counts.begin());
      if (runs <= most_runs && end - first > 1) list += words('-', end - counts.begin() - 1);
    }
    first = end == counts.end() ? end : end + 1;
  }
  return words(list, " (", hit, " of ", counts.size(), ')');
}

/// In steps, where there are any.
inline std::string amount_of(double error, const Comparison& comparison) {
  if (std::isinf(error)) return "infinite";
  if (comparison.step == 0) return words(error);
  const double steps = error / comparison.step;
  const double shown = steps < 0.1 ? steps : std::round(10 * steps) / 10;
  return words(shown, shown == 1 ? " step" : " steps");
}

inline std::string caption_of(const Comparison& comparison) {
  const Comparison::Map& map = comparison.map;
  return words("The worst slice, ", map.slice, ", with ",
               map.down.empty() ? "" : words(map.down, " down and "), map.across, " across");
}

/// A label and its text.
using Remark = std::pair<std::string, std::string>;

inline std::vector<Remark> facts_of(const Comparison& found) {
  const Index size = element_count(found.shape);
  const auto share = [&](Index count) {
    return words(grouped(count), " of ", grouped(size), " (",
                 percent(static_cast<double>(count) / static_cast<double>(size)), ')');
  };
  std::vector<Remark> facts{
      {"Shape", words(found.shape, found.layout.empty() ? "" : ", taken as ", found.layout)},
      {"Differing", share(found.differing)}};
  if (found.shared_nans != 0) facts.emplace_back("NaN on both sides", share(found.shared_nans));
  if (found.differing == 0) return facts;
  if (found.beyond_tolerance != found.differing)
    facts.emplace_back("Beyond tolerance", share(found.beyond_tolerance));
  const bool has_both = found.step != 0 && found.step != 1 && std::isfinite(found.largest_error);
  facts.emplace_back("Largest error",
                     words(amount_of(found.largest_error, found),
                           has_both ? words(" (", found.largest_error, ')') : "", " at ",
                           found.largest_at, ": ", pair_of(found.actual, found.expected)));
  facts.emplace_back("SQNR", decibels(found.sqnr_db));
  for (const Comparison::Axis& axis : found.axes)
    if (axis.counts.size() > 1) facts.emplace_back("By " + axis.name, places_of(axis.counts));
  for (const Comparison::Cause& cause : found.causes) facts.emplace_back("Pattern", cause.text);
  return facts;
}

}  // namespace armq::detail::analysis
