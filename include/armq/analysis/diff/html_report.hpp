#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "armq/analysis/diff/wording.hpp"
#include "armq/analysis/page/layer_chart.hpp"
#include "armq/analysis/page/plots.hpp"

namespace armq {
namespace detail::analysis {

class DiffPage {
 public:
  explicit DiffPage(const DiffReport& report)
      : report_(report), wording_(report), page_("diff", title_of(report)) {}

  std::string write() && {
    page_.verdict(wording_.verdict(), report_.adds_up() ? Ink::second
                                      : report_.parts() ? Ink::bad
                                                        : Ink::good);
    for (const std::string& note : wording_.notes()) page_.paragraph(note);
    if (report_.arrays) {
      detail(*report_.arrays);
    } else {
      errors();
      effects();
      details();
      table();
    }
    return std::move(page_).finish();
  }

 private:
  using Ink = page::Ink;

  page::LayerChart chart(page::Axis y) const {
    return {wording_.labels(), report_.layers.size(), std::move(y)};
  }

  void errors() {
    const auto percent_of = [](double sqnr_db) { return 100 * std::pow(10, -sqnr_db / 20); };
    std::vector<page::Mark> own, accumulated;
    for (std::size_t i = 0; i < report_.layers.size(); ++i) {
      const LayerFinding& layer = report_.layers[i];
      if (!layer.is_seen) continue;
      own.push_back({i, percent_of(layer.own_sqnr_db), decibels(layer.own_sqnr_db), layer.parts});
      accumulated.push_back({i, percent_of(layer.accumulated_sqnr_db)});
    }
    std::vector<double> values = page::values_of(own);
    for (const page::Mark& mark : accumulated) values.push_back(mark.value);
    if (std::ranges::all_of(values, [](double value) { return value == 0; })) return;
    page::LayerChart errors = chart(page::Axis::decades(values, "%"));
    errors.bars(own, Ink::first);
    errors.line(accumulated, Ink::second);
    errors.key("Own error", Ink::first);
    if (report_.first_parting) errors.key("Own error of a layer that parts", Ink::bad);
    errors.key("Accumulated error", Ink::second);
    page_.heading("Error by layer");
    page_.figure(std::move(errors).finish(),
                 "The RMS error as a share of the signal, by the layer's number. 10% is 20 dB, and "
                 "1% is 40 dB. An exact layer has no bar.");
  }

  void effects() {
    if (report_.effects.empty()) return;
    std::vector<page::Mark> shares;
    shares.reserve(report_.effects.size());
    for (const LayerEffect& effect : report_.effects)
      shares.push_back({effect.layer, 100 * effect.share, percent(effect.share),
                        report_.layers[effect.layer].parts});
    page::LayerChart effects = chart(page::Axis::up_to(shares[0].value, 0, "%"));
    std::ranges::sort(shares, {}, &page::Mark::layer);
    effects.bars(shares, Ink::first);
    page_.heading("Effect on the outputs");
    page_.figure(std::move(effects).finish(), "Each layer's share of the outputs' noise.");
    std::vector<page::Row> rows;
    for (const LayerEffect& effect : wording_.top_effects())
      rows.push_back(
          {.cells = wording_.cells_of(effect), .tip = report_.layers[effect.layer].name});
    page_.paragraph(words(Wording::effects_title, ':'));
    page_.table(Wording::effect_headings(), rows);
  }

  /// Those that part, in order, and then those with the most effect, or else the most error.
  void details() {
    constexpr std::size_t most = 6;
    std::vector<double> badness(report_.layers.size(), HUGE_VAL);
    for (const LayerEffect& effect : report_.effects) badness[effect.layer] = effect.sqnr_db;
    std::vector<std::size_t> shown;
    for (std::size_t i = 0; i < report_.layers.size(); ++i) {
      const LayerFinding& layer = report_.layers[i];
      if (report_.effects.empty()) badness[i] = layer.own_sqnr_db;
      if (layer.parts || std::isnan(badness[i])) badness[i] = -HUGE_VAL;
      if (layer.own.differing != 0) shown.push_back(i);
    }
    std::ranges::stable_sort(shown, {}, [&](std::size_t i) { return badness[i]; });
    shown.resize(std::min(shown.size(), most));
    for (const std::size_t i : shown) {
      page_.heading(wording_.own_title(i));
      detail(report_.layers[i].own);
    }
  }

  void detail(const Comparison& found) {
    page_.side_by_side([&] {
      page_.facts(facts_of(found));
      const Comparison::Map& map = found.map;
      if (map.cells.empty()) return;
      page_.figure(page::heat_map(map.cells, map.columns,
                                  std::clamp<Index>(280 * map.rows / map.columns, 16, 280)),
                   words(caption_of(found), "; full red is ",
                         amount_of(std::ranges::max(map.cells), found), '.'));
      page::Drawing strips;
      for (const Comparison::Axis& axis : found.axes)
        if (axis.counts.size() > 1) strips.html += strip(axis);
      page_.figure(strips, "");
    });
  }

  static std::string strip(const Comparison::Axis& axis) {
    constexpr std::size_t most = 160;
    std::vector<double> cells(std::min(axis.counts.size(), most), 0.0);
    for (std::size_t i = 0; i < axis.counts.size(); ++i) {
      double& cell = cells[i * cells.size() / axis.counts.size()];
      cell = std::max(cell, static_cast<double>(axis.counts[i]));
    }
    return words("<small>Errors by ", page::markup(axis.name), ", 0 to ", axis.counts.size() - 1,
                 "</small>", page::heat_map(cells, std::ssize(cells), 16).html);
  }

  void table() {
    std::vector<page::Row> rows;
    wording_.for_each_row([&](std::size_t i, std::vector<std::string> cells, bool continues) {
      const LayerFinding& layer = report_.layers[i];
      rows.push_back({std::move(cells), layer.parts ? Ink::bad : Ink::plain, page::anchor_of(i),
                      layer.name, continues});
    });
    page_.heading("Layers");
    page_.table(wording_.headings(), rows);
  }

  const DiffReport& report_;
  Wording wording_;
  page::Page page_;
};

}  // namespace detail::analysis

/// One page, which loads nothing and runs no script.
inline std::string html_of(const DiffReport& report) {
  return detail::analysis::DiffPage(report).write();
}

}  // namespace armq
