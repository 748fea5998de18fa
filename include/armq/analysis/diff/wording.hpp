#pragma once

// The words that a report's forms share. Names in them are not yet escaped.

#include <algorithm>
#include <cmath>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "armq/analysis/diff/comparison_words.hpp"
#include "armq/analysis/diff/findings.hpp"
#include "armq/analysis/names.hpp"

namespace armq::detail::analysis {

inline std::string title_of(const DiffReport& report) {
  return words(report.actual, ", against ", report.expected);
}

/// The output that the verdict speaks of: one that is off, or else the one with the lowest SQNR.
inline const OutputFinding* worst_output(const DiffReport& report) {
  const auto worst = std::ranges::min_element(report.outputs, {}, [](const OutputFinding& output) {
    return std::tuple(!output.is_off, output.sqnr_db == HUGE_VAL, output.is_index, output.sqnr_db);
  });
  return worst == report.outputs.end() ? nullptr : &*worst;
}

class Wording {
 public:
  static constexpr std::string_view effects_title =
      "The layers by their effect: the outputs' SQNR if only that layer erred";

  explicit Wording(const DiffReport& report, bool keeps_names = false)
      : report_(report),
        labels_(
            LayerLabels::of(report.layers, [](const LayerFinding& layer) { return layer.name; })),
        keeps_names_(keeps_names) {}

  const LayerLabels& labels() const { return labels_; }

  std::string verdict() const {
    if (report_.arrays) return verdict_of_arrays();
    const std::string outputs = state_of_outputs();
    if (report_.first_parting)
      return words(first_parting(), outputs.empty() ? "" : words(" The ", outputs, '.'),
                   main_cause());
    if (report_.adds_up())
      return words("No one layer parts, but the errors add up: the ", outputs, '.', main_cause());
    const std::string start = outputs.empty() ? "" : words("The ", outputs, ". ");
    for (std::size_t i = 0; i < report_.layers.size(); ++i)
      if (report_.names_tensors && report_.layers[i].is_output && !report_.layers[i].is_seen)
        return words(start, "No layer parts, but the other side does not show the output ", name(i),
                     '.');
    return start + "No layer parts.";
  }

  std::vector<std::string> notes() const {
    std::vector<std::string> notes, unseen;
    if (report_.order)
      notes.push_back(words("The layout is swapped: ", report_.actual, " is compared as ",
                            "numpy.transpose(x, ", *report_.order, ")."));
    if (report_.samples > 1)
      notes.push_back(words("Errors are the largest of ", grouped(report_.samples),
                            " samples, and SQNRs are over all of them."));
    for (std::size_t i = 0; i < report_.layers.size(); ++i)
      if (!report_.layers[i].is_seen) unseen.push_back(words(name(i), " (#", i, ')'));
    if (!unseen.empty())
      notes.push_back(words(report_.names_tensors ? "Layers that the other side does not show: "
                                                  : "Layers that run as part of others: ",
                            some_of(unseen), '.'));
    if (!report_.strays.empty())
      notes.push_back("Tensors that are like no layer: " + some_of(report_.strays) + '.');
    if (!report_.outputs.empty() && state_of_outputs().empty())
      notes.emplace_back("The outputs are equal, so their SQNR is infinite.");
    return notes;
  }

  std::string own_title(std::size_t layer) const {
    return words("The own error of ", name(layer), " (#", layer, ')',
                 report_.samples > 1 ? words(", in sample ", report_.layers[layer].sample) : "");
  }

  /// Of the table of layers. A heading that starts with `>` is that of numbers.
  std::vector<std::string> headings() const {
    std::vector<std::string> headings{"",      ">#",         "Layer", "Operators",
                                      "Shape", ">Own error", ">SQNR", ">Accumulated",
                                      ">SQNR", ">Saturated"};
    if (report_.names_tensors) headings.emplace_back("Found as");
    return headings;
  }

  /// Calls `visit(number, cells, continues)` for each layer that is seen.
  template <class Visitor>
  void for_each_row(const Visitor& visit) const {
    const LayerLabels tensors =
        LayerLabels::of(report_.layers, [](const LayerFinding& layer) { return layer.tensor; });
    for (std::size_t i = 0, above = SIZE_MAX; i < report_.layers.size(); ++i) {
      const LayerFinding& layer = report_.layers[i];
      if (!layer.is_seen) continue;
      std::vector<std::string> cells{layer.parts ? "!" : "", words(i), labels_.cell(i, above),
                                     operators_of(layer), words(layer.type.shape)};
      add_error(cells, layer.own, layer.own_sqnr_db);
      add_error(cells, layer.accumulated, layer.accumulated_sqnr_db);
      cells.push_back(layer.saturated ? percent(*layer.saturated) : "");
      if (report_.names_tensors) cells.push_back(tensors[i]);
      visit(i, std::move(cells), labels_.continues(i, above));
      above = i;
    }
  }

  std::span<const LayerEffect> top_effects() const {
    constexpr std::size_t most = 10;
    return std::span(report_.effects).first(std::min(report_.effects.size(), most));
  }

  static std::vector<std::string> effect_headings() {
    return {">#", "Layer", ">Outputs' SQNR", ">Share", ">Own SQNR", "Operators", ""};
  }

  std::vector<std::string> cells_of(const LayerEffect& effect) const {
    const LayerFinding& layer = report_.layers[effect.layer];
    return {words(effect.layer),           name(effect.layer),          decibels(effect.sqnr_db),
            percent(effect.share),         decibels(layer.own_sqnr_db), operators_of(layer),
            clips(layer) ? "clipping" : ""};
  }

 private:
  const std::string& name(std::size_t layer) const {
    return keeps_names_ ? labels_.whole(layer) : labels_[layer];
  }

  static std::string operators_of(const LayerFinding& layer) {
    constexpr std::size_t widest = 28;
    const std::string& all = layer.operators;
    if (all.size() <= widest || std::ranges::count(all, ',') < 2) return all;
    return words(all.substr(0, all.find(',')), ", ...", all.substr(all.rfind(',')));
  }

  static bool clips(const LayerFinding& layer) {
    using Kind = Comparison::Cause::Kind;
    return std::ranges::any_of(layer.own.causes, [](const Comparison::Cause& cause) {
      return cause.kind == Kind::saturation || cause.kind == Kind::lost_clamp;
    });
  }

  static void add_error(std::vector<std::string>& cells, const Comparison& found, double sqnr_db) {
    cells.push_back(found.differing == 0 ? "0" : amount_of(found.largest_error, found));
    cells.push_back(found.is_all_nan() ? "only NaN" : decibels(sqnr_db));
  }

  static std::string some_of(const std::vector<std::string>& names) {
    constexpr std::size_t most = 5;
    std::string list;
    for (std::size_t i = 0; i < std::min(names.size(), most); ++i)
      list += words(i == 0 ? "" : ", ", names[i]);
    return names.size() <= most
               ? list
               : words(list, " and ", grouped(std::ssize(names) - Index{most}), " more");
  }

  std::string verdict_of_arrays() const {
    const Comparison& found = *report_.arrays;
    if (report_.order && found.beyond_tolerance == 0) return "The arrays differ only in layout.";
    if (found.differing == 0)
      return words("The arrays are equal", report_.had_doubles ? " as float32." : ".");
    return words(
        found.beyond_tolerance == 0 ? "The arrays agree within the tolerance" : "The arrays differ",
        "; the largest error is ", amount_of(found.largest_error, found), '.');
  }

  std::string first_parting() const {
    const LayerFinding& layer = report_.layers[*report_.first_parting];
    const double error = layer.own.largest_error;
    std::string since = layer.unseen_since;
    for (std::size_t i = 0; i < report_.layers.size(); ++i)
      if (labels_.whole(i) == layer.unseen_since) since = name(i);
    return words("The first layer that parts is ", name(*report_.first_parting), " (",
                 layer.operators, "), by ",
                 std::isinf(error) ? "a NaN or an infinity" : amount_of(error, layer.own),
                 since.empty() ? "." : words("; or an unseen one before it, from ", since, " on."));
  }

  /// Without its article. Nothing, if they are equal.
  std::string state_of_outputs() const {
    const OutputFinding* worst = worst_output(report_);
    if (worst == nullptr || worst->sqnr_db == HUGE_VAL) return {};
    std::string text = words("outputs' SQNR is ", decibels(worst->sqnr_db));
    if (report_.outputs.size() > 1) text += words(" at its lowest, in ", name(worst->layer));
    for (const OutputFinding& output : report_.outputs)
      if (output.changed != 0 && output.answers > 1)
        text += words(", and the top answer changes in ", grouped(output.changed), " of ",
                      grouped(output.answers));
      else if (output.changed != 0)
        text += ", and the top answer changes";
    return text;
  }

  std::string main_cause() const {
    if (report_.effects.empty() || report_.effects[0].layer == report_.first_parting) return {};
    const LayerEffect& most = report_.effects[0];
    return words(" The largest share of their error, ", percent(most.share), ", comes from ",
                 name(most.layer), clips(report_.layers[most.layer]) ? ", by clipping." : ".");
  }

  const DiffReport& report_;
  LayerLabels labels_;
  bool keeps_names_;
};

}  // namespace armq::detail::analysis
