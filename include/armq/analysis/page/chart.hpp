#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "armq/analysis/page/axis.hpp"
#include "armq/analysis/page/page.hpp"

namespace armq::detail::page {

/// Bars and lines over two axes. It takes the width that it gets, and its text keeps its size.
class Chart {
 public:
  struct Point {
    double x, y;
  };

  Chart(Axis x, Axis y, int pixels = 200) : x_(std::move(x)), y_(std::move(y)) {
    add("<div class='chart'><svg role='img' height='", pixels, "'>\n");
    for (const auto& [value, label] : y_.ticks())
      add("<line class='grid' x2='100%' y1='", down(value), "%' y2='", down(value), "%'/>",
          "<text dx='-6' dy='4' text-anchor='end' y='", down(value), "%'>", markup(label),
          "</text>\n");
    for (const auto& [value, label] : x_.ticks())
      add("<text y='100%' dy='16' text-anchor='middle' x='", across(value), "%'>", markup(label),
          "</text>\n");
  }

  /// From the foot of the chart. A click on it leads to the row with that `anchor`.
  void bar(double from, double to, double height, Ink ink, std::string_view tip = "",
           std::string_view anchor = "") {
    if (y_.percent_of(height) == 0) return;
    if (!anchor.empty()) add("<a href='#", markup(anchor), "'>");
    add("<rect class='", ink, "' x='", across(from), "%' y='", down(height), "%' width='",
        fixed(x_.percent_of(to) - x_.percent_of(from), 3), "%' height='",
        fixed(y_.percent_of(height), 2), "%'");
    add(tip.empty() ? "/>" : words("><title>", markup(tip), "</title></rect>"),
        anchor.empty() ? "\n" : "</a>\n");
  }

  /// With a dot at each point, if they are few.
  void line(const std::vector<Point>& points, Ink ink) {
    constexpr std::size_t most_dots = 60;
    add("<svg viewBox='0 0 100 100' preserveAspectRatio='none'><polyline class='", ink,
        "' points='");
    for (const auto& [x, y] : points) add(across(x), ',', down(y), ' ');
    add("'/></svg>\n");
    if (points.size() > most_dots) return;
    for (const auto& [x, y] : points)
      add("<circle class='", ink, "' r='2.5' cx='", across(x), "%' cy='", down(y), "%'/>");
  }

  /// A dashed upright line, with a label above it.
  void mark(double x, std::string_view label, Ink ink) {
    add("<line class='rule ", ink, "' y2='100%' x1='", across(x), "%' x2='", across(x), "%'/>",
        "<text class='", ink, "' dy='-4' text-anchor='middle' x='", across(x), "%'>", markup(label),
        "</text>\n");
  }

  /// Says under the chart what a colour stands for.
  void key(std::string_view label, Ink ink) {
    keys_ += words("<span class='", ink, "'>&#9632;</span>&nbsp;", markup(label), " &ensp;");
  }

  Drawing finish() && {
    add("</svg></div>", keys_.empty() ? "" : words("<small>", keys_, "</small>"), '\n');
    return {std::move(html_)};
  }

 private:
  template <class... Parts>
  void add(const Parts&... parts) {
    html_ += words(parts...);
  }

  std::string across(double x) const { return fixed(x_.percent_of(x), 3); }
  std::string down(double y) const { return fixed(100 - y_.percent_of(y), 2); }

  Axis x_, y_;
  std::string html_, keys_;
};

}  // namespace armq::detail::page
