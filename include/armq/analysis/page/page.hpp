#pragma once

// The skeleton of every HTML report: one file, light or dark, that loads nothing and runs no
// script.

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "armq/analysis/terminal.hpp"

namespace armq::detail::page {

inline constexpr std::string_view head = R"(<!DOCTYPE html>
<html lang="en"><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
:root { color-scheme: light dark; --line: #8884; --first: #3573b9; --second: #c2710c;
        --good: #23863f; --bad: #d1342f }
@media (prefers-color-scheme: dark) {
  :root { --first: #6aa5e8; --second: #eba43f; --good: #4cbb6c; --bad: #f4756f } }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 76rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.25rem } h2 { font-size: 1.05rem; margin-top: 2rem }
h1, h2, p, figcaption, .facts td { overflow-wrap: anywhere }
.first { color: var(--first) } .second { color: var(--second) } .faint { color: #888 }
.good { color: var(--good) } .bad { color: var(--bad) }
.verdict { padding: .6rem 1rem; border-left: 4px solid; background: #8881 }
.verdict span { color: CanvasText }
table { border-collapse: collapse; font-size: .9em; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .6rem; text-align: left; vertical-align: top;
         border-bottom: 1px solid var(--line) }
th, .wide td { white-space: nowrap } .number { text-align: right } .wide { overflow-x: auto }
tr.bad, tr.second { font-weight: 600 } tr:target { background: #8883 }
tr.continued td { border-top: hidden }
.row { display: flex; flex-wrap: wrap; gap: 1rem 2rem; align-items: flex-start }
.row > table { flex: 1 1 24rem } .row > figure { flex: 0 1 22rem; min-width: 0 }
figure { margin: 0 0 1rem } figcaption { font-size: .85em; margin-top: .2rem }
svg { display: block; width: 100%; fill: currentColor; overflow: visible }
svg text { font-size: 12px } .chart { margin: 1.2rem 1rem 1.6rem 3.6rem }
line, polyline { fill: none; stroke: currentColor; vector-effect: non-scaling-stroke }
polyline { stroke-width: 2; stroke-linejoin: round; pointer-events: none }
line.grid { stroke: var(--line) } line.rule { stroke-dasharray: 4 3 }
.heat { background: #8882; shape-rendering: crispEdges }
.matrix td, .matrix th { padding: .2rem .4rem; text-align: right; border: 0 }
.matrix td { min-width: 1.6em; border: 1px solid var(--line) }
.matrix .turned th { writing-mode: vertical-rl; text-align: end; vertical-align: middle }
</style>
)";

/// Text as it may stand between tags, or within an attribute's quotes.
inline std::string markup(std::string_view text) {
  std::string safe;
  for (const char c : printable_line(text))
    if (std::string_view("&<>\"'").find(c) == std::string_view::npos)
      safe += c;
    else
      safe += words("&#", int{c}, ';');
  return safe;
}

/// A colour that reads on a light page and on a dark one. `second` also serves as a warning.
enum class Ink : std::uint8_t { plain, faint, first, second, good, bad };

constexpr std::string_view name_of(Ink ink) {
  constexpr std::string_view names[] = {"plain", "faint", "first", "second", "good", "bad"};
  return names[static_cast<int>(ink)];
}

/// Markup, in which all text has been escaped.
struct Drawing {
  std::string html;
};

struct Row {
  std::vector<std::string> cells;
  Ink ink = Ink::plain;
  std::string anchor{};    ///< For links from a chart.
  std::string tip{};       ///< Shown under the pointer, such as a whole name.
  bool continues = false;  ///< It belongs to the row before it.
};

/// Every string that it takes is text, and is escaped here.
class Page {
 public:
  Page(std::string_view command, std::string_view title) {
    add(head, "<title>armq ", command, ": ", markup(title), "</title>\n<h1>", markup(title),
        "</h1>\n");
  }

  void verdict(std::string_view text, Ink ink) {
    add("<p class='verdict ", ink, "'><span>", markup(text), "</span></p>\n");
  }
  void heading(std::string_view text) { add("<h2>", markup(text), "</h2>\n"); }
  void paragraph(std::string_view text) { add("<p>", markup(text), "</p>\n"); }

  /// Labels, each beside its text.
  void facts(const std::vector<std::pair<std::string, std::string>>& facts) {
    add("<table class='facts'>\n");
    for (const auto& [label, text] : facts)
      add("<tr><th>", markup(label), "<td>", markup(text), '\n');
    add("</table>\n");
  }

  /// As in `TextTable`, a heading that starts with `>` is that of numbers.
  void table(const std::vector<std::string>& headings, const std::vector<Row>& rows) {
    const auto style = [&](std::size_t i) {
      return headings[i].starts_with('>') ? " class='number'>" : ">";
    };
    add("<div class='wide'><table>\n<tr>");
    for (std::size_t i = 0; i < headings.size(); ++i)
      add("<th", style(i), markup(headings[i].substr(headings[i].starts_with('>') ? 1 : 0)));
    for (const Row& row : rows) {
      ARMQ_ASSERT(row.cells.size() == headings.size());
      add("\n<tr class='", row.ink, row.continues ? " continued'" : "'");
      if (!row.anchor.empty()) add(" id='", markup(row.anchor), '\'');
      if (!row.tip.empty()) add(" title='", markup(row.tip), '\'');
      add('>');
      for (std::size_t i = 0; i < headings.size(); ++i) add("<td", style(i), markup(row.cells[i]));
    }
    add("\n</table></div>\n");
  }

  void figure(const Drawing& drawing, std::string_view caption) {
    add("<figure>", drawing.html, "<figcaption>", markup(caption), "</figcaption></figure>\n");
  }

  /// The facts and figures that `fill` adds stand side by side, as far as there is room.
  template <class Filler>
  void side_by_side(const Filler& fill) {
    add("<div class='row'>\n");
    fill();
    add("</div>\n");
  }

  std::string finish() && { return std::move(html_) + "</html>\n"; }

 private:
  template <class... Parts>
  void add(const Parts&... parts) {
    html_ += words(parts...);
  }

  std::string html_;
};

}  // namespace armq::detail::page
