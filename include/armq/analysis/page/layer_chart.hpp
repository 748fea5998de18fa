#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "armq/analysis/names.hpp"
#include "armq/analysis/page/chart.hpp"

namespace armq::detail::page {

inline std::string anchor_of(std::size_t layer) { return words("layer", layer); }

/// A figure of one layer.
struct Mark {
  std::size_t layer;
  double value;
  std::string text{};  ///< The value in words.
  bool stands_out = false;
};

inline std::vector<double> values_of(const std::vector<Mark>& marks) {
  std::vector<double> values;
  values.reserve(marks.size());
  for (const Mark& mark : marks) values.push_back(mark.value);
  return values;
}

/// Figures over the layers' numbers. Where layers outnumber pixels, a column shows the greatest of
/// its layers, or one that stands out.
class LayerChart {
 public:
  LayerChart(const LayerLabels& labels, std::size_t count, Axis y)
      : labels_(labels),
        per_column_(count / most_columns + 1),
        // A few bars should not fill the page.
        half_width_(
            std::min(count > most_columns / 4 ? 0.5 * static_cast<double>(per_column_) : 0.4,
                     static_cast<double>(count) / 40)),
        chart_(Axis::between(-0.5, static_cast<double>(count) - 0.5, 1), std::move(y)) {}

  /// Each leads to its layer's row.
  void bars(const std::vector<Mark>& marks, Ink ink, Ink outstanding = Ink::bad) {
    for (const Mark* mark : thinned(marks))
      chart_.bar(middle_of(*mark) - half_width_, middle_of(*mark) + half_width_, mark->value,
                 mark->stands_out ? outstanding : ink,
                 words(labels_[mark->layer], " (#", mark->layer, "): ", mark->text),
                 anchor_of(mark->layer));
  }

  void line(const std::vector<Mark>& marks, Ink ink) {
    std::vector<Chart::Point> points;
    for (const Mark* mark : thinned(marks)) points.push_back({middle_of(*mark), mark->value});
    chart_.line(points, ink);
  }

  void key(std::string_view label, Ink ink) { chart_.key(label, ink); }
  Drawing finish() && { return std::move(chart_).finish(); }

 private:
  static constexpr std::size_t most_columns = 400;

  double middle_of(const Mark& mark) const {
    return static_cast<double>(mark.layer - mark.layer % per_column_) +
           static_cast<double>(per_column_ - 1) / 2;
  }

  std::vector<const Mark*> thinned(const std::vector<Mark>& marks) const {
    const auto merit = [](const Mark& mark) { return std::pair(mark.stands_out, mark.value); };
    std::vector<const Mark*> kept;
    for (const Mark& mark : marks)
      if (kept.empty() || kept.back()->layer / per_column_ != mark.layer / per_column_)
        kept.push_back(&mark);
      else if (merit(mark) > merit(*kept.back()))
        kept.back() = &mark;
    return kept;
  }

  const LayerLabels& labels_;
  std::size_t per_column_;
  double half_width_;
  Chart chart_;
};

}  // namespace armq::detail::page
