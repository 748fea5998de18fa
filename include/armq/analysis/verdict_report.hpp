#pragma once

// A `Verdict` as `armq check` prints it.

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "armq/analysis/json.hpp"
#include "armq/analysis/names.hpp"
#include "armq/analysis/terminal.hpp"
#include "armq/targets/verdict.hpp"

namespace armq {
namespace detail {

/// Only all is 100%, and only nothing 0%.
inline std::string percentage(std::int64_t part, std::int64_t whole) {
  if (part == 0 || part == whole) return part == 0 ? "0%" : "100%";
  const double percent = 100 * static_cast<double>(part) / static_cast<double>(whole);
  if (percent < 0.1) return "under 0.1%";
  return percent > 99.9 ? "over 99.9%" : fixed(percent, 1) + '%';
}

inline std::string counted(std::int64_t count, std::string_view noun) {
  return words(grouped(count), ' ', noun, count == 1 ? "" : "s");
}

inline std::string share_text(const armq::Verdict& verdict) {
  if (!verdict.share) return {};
  const auto [parts, macs] = *verdict.share;
  const std::string share =
      words(percentage(macs, verdict.macs), " of the ", counted(verdict.macs, "multiply-add"));
  if (verdict.refusals.empty()) return verdict.macs == 0 ? "" : words("It runs ", share, '\n');
  if (parts == 0)
    return words("`armq lower --split` finds no part that is worth a call",
                 verdict.macs == 0 ? "" : ", so it would run " + share, '\n');
  return words("With `armq lower --split` it would run ", verdict.macs == 0 ? "" : share + ", in ",
               counted(parts, "part"), ", and the CPU the rest\n");
}

inline std::vector<Finding> with_short_names(std::vector<Finding> findings) {
  std::vector<std::string> names;
  for (const Finding& finding : findings)
    for (const Finding::Layer& layer : finding.layers) names.push_back(layer.name);
  NameShortener shorten(names);
  for (std::size_t i = 0; Finding & finding : findings)
    for (Finding::Layer& layer : finding.layers) layer.name = shorten(names[i++]);
  return findings;
}

inline JsonValue findings_json(const std::vector<Finding>& findings, bool refusals) {
  JsonValue items = JsonValue::array();
  for (const Finding& finding : findings) {
    if (finding.refuses != refusals) continue;
    JsonValue layers = JsonValue::array();
    for (const auto& [name, kind, reason] : finding.layers) {
      layers.push_back({{"name", name}, {"kind", kind}});
      if (reason != finding.reason) layers.back()["reason"] = reason;
    }
    items.push_back({{"reason", finding.reason}, {"count", layers.size()}, {"layers", layers}});
  }
  return items;
}

}  // namespace detail

/// A line for each cause, then the verdict, and the share of the work that the target would do.
inline std::string text_of(const Verdict& verdict) {
  std::string text;
  const std::vector<Finding> findings = detail::with_short_names(verdict.findings);
  for (const bool refuses : {true, false})
    for (const Finding& finding : findings)
      if (finding.refuses == refuses)
        text += (refuses ? "" : "warning: ") + detail::printable_line(finding.line()) + '\n';
  if (!verdict.model.name.empty()) text += detail::printable_line(verdict.model.name) + ": ";
  const auto reasons = std::ranges::count_if(verdict.findings, &Finding::refuses);
  return text +=
         detail::words(verdict.target,
                       reasons == 0 ? " takes every layer"
                                    : " refuses it, for " + detail::counted(reasons, "reason"),
                       '\n', detail::share_text(verdict));
}

inline std::string json_of(const Verdict& verdict) {
  using detail::JsonValue;
  JsonValue parts, macs, share;
  if (verdict.share) {
    parts = verdict.share->parts;
    macs = verdict.share->macs;
    if (verdict.macs != 0)
      share = static_cast<double>(verdict.share->macs) / static_cast<double>(verdict.macs);
  }
  return detail::json_text({{"target", verdict.target},
                            {"takes", verdict.refusals.empty()},
                            {"refusals", detail::findings_json(verdict.findings, true)},
                            {"warnings", detail::findings_json(verdict.findings, false)},
                            {"macs", verdict.macs},
                            {"target_macs", macs},
                            {"share", share},
                            {"parts", parts}});
}

}  // namespace armq
