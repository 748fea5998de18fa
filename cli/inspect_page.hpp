#pragma once

// The page of `inspect --html`, from the tables that it prints.

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "armq/analysis/page/layer_chart.hpp"

namespace armq::cli {

struct Table {
  std::vector<std::string> headings;
  std::vector<std::vector<std::string>> rows{};

  std::string text() const {
    detail::TextTable table(headings);
    for (const std::vector<std::string>& row : rows) table.add(row);
    return table.text();
  }
};

class InspectionPage {
 public:
  InspectionPage(std::string_view model, const detail::LayerLabels& labels)
      : page_("inspect", model), labels_(labels) {}

  void summary(std::string_view text, const Table& ends) {
    page_.verdict(text, Ink::first);
    std::vector<detail::page::Row> rows;
    rows.reserve(ends.rows.size());
    for (const std::vector<std::string>& cells : ends.rows) rows.push_back({cells});
    page_.table(ends.headings, rows);
  }

  /// A bar for each step, unless all are zero. `unit` is "bytes" or the like.
  void plot(std::string_view heading, std::string_view caption, std::string_view unit,
            const std::vector<std::int64_t>& figures) {
    const auto largest = std::ranges::max_element(figures);
    if (largest == figures.end() || *largest == 0) return;
    const auto top = static_cast<std::size_t>(largest - figures.begin());
    std::vector<detail::page::Mark> marks;
    marks.reserve(figures.size());
    for (std::size_t i = 0; i < figures.size(); ++i)
      marks.push_back({i, static_cast<double>(figures[i]),
                       detail::words(detail::grouped(figures[i]), ' ', unit), i == top});
    detail::page::LayerChart chart(
        labels_, figures.size(),
        detail::page::Axis::up_to(marks[top].value, 1, unit == "bytes" ? "B" : ""));
    chart.bars(marks, Ink::first, Ink::second);
    chart.key(detail::words("The most: ", marks[top].text, ", in ", labels_[top], " (#", top, ')'),
              Ink::second);
    page_.heading(heading);
    page_.figure(std::move(chart).finish(), caption);
  }

  std::string finish(const Table& layers, std::string_view operators) && {
    std::vector<detail::page::Row> rows;
    rows.reserve(layers.rows.size());
    for (std::size_t i = 0; i < layers.rows.size(); ++i)
      rows.push_back({layers.rows[i], Ink::plain, detail::page::anchor_of(i), labels_.whole(i),
                      labels_.continues(i)});
    page_.heading("Layers");
    page_.table(layers.headings, rows);
    page_.paragraph(operators);
    return std::move(page_).finish();
  }

 private:
  using Ink = detail::page::Ink;

  detail::page::Page page_;
  const detail::LayerLabels& labels_;
};

}  // namespace armq::cli
