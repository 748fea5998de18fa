#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "armq/analysis/diff/wording.hpp"
#include "armq/analysis/terminal.hpp"

namespace armq {
namespace detail::analysis {

inline std::string comparison_text(const Comparison& comparison) {
  std::string out;
  for (const auto& [label, text] : facts_of(comparison))
    out += words("  ", label, std::string(18 - label.size(), ' '), text, '\n');
  const Comparison::Map& map = comparison.map;
  if (map.cells.empty()) return out;
  const double largest = std::ranges::max(map.cells);
  out += words("\n  ", caption_of(comparison), "; 9 is ", amount_of(largest, comparison), ":\n");
  Index at = 0;
  for (const double cell : map.cells) {
    const double ninths = cell == largest ? 9 : std::ceil(9 * cell / largest);
    out += at % map.columns == 0 ? "    " : " ";
    out += cell == 0 ? '.' : static_cast<char>('0' + std::max(1, static_cast<int>(ninths)));
    if (++at % map.columns == 0) out += '\n';
  }
  return out;
}

inline constexpr std::string_view red = "\x1b[1;31m", yellow = "\x1b[1;33m", green = "\x1b[32m";

inline std::string painted(const std::string& text, std::string_view colour, bool in_colour) {
  return in_colour ? words(colour, text, "\x1b[0m") : text;
}

inline std::string layers_text(const Wording& wording, bool in_colour) {
  TextTable table(wording.headings());
  wording.for_each_row(
      [&](std::size_t, std::vector<std::string> cells, bool) { table.add(std::move(cells)); });
  std::string out;
  for (const std::string& line : table.lines())
    out += words(line.starts_with('!') ? painted(line, red, in_colour) : line, '\n');
  return out;
}

inline std::string effects_text(const Wording& wording) {
  if (wording.top_effects().empty()) return {};
  TextTable table(Wording::effect_headings());
  for (const LayerEffect& effect : wording.top_effects()) table.add(wording.cells_of(effect));
  return words('\n', Wording::effects_title, ":\n", table.text());
}

inline std::string report_text(const DiffReport& report, bool in_colour) {
  const Wording wording(report);
  std::string out = printable_line(title_of(report)) + "\n\n";
  out += report.arrays ? comparison_text(*report.arrays) : layers_text(wording, in_colour);
  if (const auto first = report.first_parting)
    out += words('\n', printable_line(wording.own_title(*first)), ":\n",
                 comparison_text(report.layers[*first].own));
  out += effects_text(wording) + '\n';
  for (const std::string& note : wording.notes()) out += words(printable_line(note), '\n');
  const std::string_view colour = report.adds_up() ? yellow : report.parts() ? red : green;
  return out += painted(printable_line(wording.verdict()), colour, in_colour) + '\n';
}

}  // namespace detail::analysis

/// As `armq diff` prints it.
inline std::string text_of(const DiffReport& report, bool in_colour = false) {
  return detail::analysis::report_text(report, in_colour);
}

}  // namespace armq
