#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "armq/analysis/page/chart.hpp"

namespace armq::detail::page {

/// Equal bins from `low` to `high`. The counts are on a logarithmic axis, so that tails show. Add
/// marks to it, and finish it.
inline Chart histogram(const std::vector<double>& counts, double low, double high) {
  constexpr int pixels = 100;
  if (!(high > low)) high = low + std::max(std::abs(low), 1.0);
  Chart chart(Axis::between(low, high), Axis::decades(counts), pixels);
  const double width = (high - low) / static_cast<double>(counts.size());
  for (double bin = 0; const double count : counts) {
    chart.bar(low + bin * width, low + (bin + 1) * width, count, Ink::first);
    ++bin;
  }
  return chart;
}

/// Even the least cell that is not zero can be seen.
inline double opacity_of(double cell, double largest) {
  return cell == largest ? 1 : 0.15 + 0.85 * cell / largest;
}

/// Cells row by row, the largest in full colour.
inline Drawing heat_map(const std::vector<double>& cells, Index columns, Index pixels,
                        Ink ink = Ink::bad) {
  const double largest = std::ranges::max(cells);
  std::string html =
      words("<svg class='heat ", ink, "' role='img' preserveAspectRatio='none' ", "height='",
            pixels, "' viewBox='0 0 ", columns, ' ', std::ssize(cells) / columns, "'>");
  for (Index at = 0; const double cell : cells) {
    if (cell != 0)
      html += words("<rect x='", at % columns, "' y='", at / columns, "' width='1' height='1' ",
                    "opacity='", fixed(opacity_of(cell, largest), 2), "'/>");
    ++at;
  }
  return {html += "</svg>\n"};
}

/// A square of counts, row by row, for up to some forty classes. A cell's shade is its share of its
/// row: green on the diagonal, and red off it.
inline Drawing confusion_matrix(const std::vector<std::string>& classes,
                                const std::vector<std::int64_t>& counts) {
  const std::size_t side = classes.size();
  ARMQ_ASSERT(counts.size() == side * side);
  const auto is_long = [](const std::string& name) { return name.size() > 3; };
  std::string html = words("<div class='wide'><table class='matrix'>\n<tr",
                           std::ranges::any_of(classes, is_long) ? " class='turned'" : "", "><th>");
  for (const std::string& name : classes) html += "<th>" + markup(name);
  for (std::size_t row = 0; row < side; ++row) {
    double total = 0;
    for (std::size_t i = 0; i < side; ++i) total += static_cast<double>(counts[row * side + i]);
    html += "\n<tr><th>" + markup(classes[row]);
    for (std::size_t column = 0; column < side; ++column) {
      const std::int64_t count = counts[row * side + column];
      html += count == 0
                  ? "<td>"
                  : words("<td style='background: rgb(", row == column ? "46 153 80" : "220 60 50",
                          " / ", fixed(0.7 * opacity_of(static_cast<double>(count), total), 2),
                          ")'>", grouped(count));
    }
  }
  return {html += "\n</table></div>\n"};
}

}  // namespace armq::detail::page
