#pragma once

#include <string>
#include <vector>

#include "armq/analysis/diff/wording.hpp"
#include "armq/analysis/json.hpp"

namespace armq {
namespace detail::analysis {

inline JsonValue name_json(const std::string& name) {
  return name.empty() ? JsonValue() : JsonValue(name);
}

inline JsonValue map_json(const Comparison::Map& map) {
  if (map.cells.empty()) return {};
  JsonValue::array_t rows;
  for (auto row = map.cells.begin(); row != map.cells.end(); row += map.columns)
    rows.emplace_back(JsonValue::array_t(row, row + map.columns));
  return {{"slice", name_json(map.slice)},
          {"down", name_json(map.down)},
          {"across", name_json(map.across)},
          {"cells", rows}};
}

inline JsonValue comparison_json(const Comparison& found) {
  JsonValue axes = JsonValue::array(), causes = JsonValue::array();
  for (const Comparison::Axis& axis : found.axes)
    axes.push_back({{"name", name_json(axis.name)}, {"counts", axis.counts}});
  for (const Comparison::Cause& cause : found.causes)
    causes.push_back({{"kind", name_of(cause.kind)}, {"text", name_json(cause.text)}});
  return {{"shape", json_of(found.shape)},
          {"layout", found.layout},
          {"size", element_count(found.shape)},
          {"differing", found.differing},
          {"beyond_tolerance", found.beyond_tolerance},
          {"shared_nans", found.shared_nans},
          {"largest_error", found.largest_error},
          {"largest_steps", found.step == 0 ? JsonValue() : JsonValue(found.largest_steps())},
          {"largest_at", found.differing == 0 ? JsonValue() : json_of(found.largest_at)},
          {"sqnr_db", found.sqnr_db},
          {"axes", axes},
          {"map", map_json(found.map)},
          {"causes", causes}};
}

inline JsonValue layer_json(const LayerFinding& layer) {
  const auto if_seen = [&](const JsonValue& value) { return layer.is_seen ? value : JsonValue(); };
  return {{"name", name_json(layer.name)},
          {"operators", name_json(layer.operators)},
          {"dtype", name_of(layer.type.dtype)},
          {"shape", json_of(layer.type.shape)},
          {"tensor", name_json(layer.tensor)},
          {"order", if_seen(json_of(layer.order))},
          {"own", if_seen(comparison_json(layer.own))},
          {"accumulated", if_seen(comparison_json(layer.accumulated))},
          {"saturated", layer.saturated ? JsonValue(*layer.saturated) : JsonValue()},
          {"unseen_since", name_json(layer.unseen_since)},
          {"parts", layer.parts},
          {"sample", if_seen(layer.sample)},
          {"own_sqnr_db", if_seen(layer.own_sqnr_db)},
          {"accumulated_sqnr_db", if_seen(layer.accumulated_sqnr_db)}};
}

inline void add_outputs_json(JsonValue& all, const DiffReport& report) {
  const OutputFinding* worst = worst_output(report);
  all["adds_up"] = report.adds_up();
  all["sqnr_db"] = worst == nullptr ? JsonValue() : JsonValue(worst->sqnr_db);
  all["outputs"] = JsonValue::array();
  all["effects"] = JsonValue::array();
  for (const OutputFinding& output : report.outputs)
    all["outputs"].push_back({{"layer", output.layer},
                              {"name", report.layers[output.layer].name},
                              {"sqnr_db", output.sqnr_db},
                              {"answers", output.answers},
                              {"changed", output.changed}});
  for (const LayerEffect& effect : report.effects)
    all["effects"].push_back({{"layer", effect.layer},
                              {"name", report.layers[effect.layer].name},
                              {"sqnr_db", effect.sqnr_db},
                              {"share", effect.share}});
}

/// All but the layers.
inline JsonValue report_json(const DiffReport& report) {
  JsonValue all{{"expected", name_json(report.expected)},
                {"actual", name_json(report.actual)},
                {"parts", report.parts()},
                {"verdict", Wording(report, true).verdict()}};
  if (report.arrays) {
    all["transpose"] = report.order ? json_of(*report.order) : JsonValue();
    all["comparison"] = comparison_json(*report.arrays);
    return all;
  }
  const auto first = report.first_parting;
  all["first_parting"] = first ? name_json(report.layers[*first].name) : JsonValue();
  all["sample"] = report.sample;
  all["samples"] = report.samples;
  add_outputs_json(all, report);
  all["strays"] = report.strays;
  return all;
}

}  // namespace detail::analysis

/// As `armq diff --json` prints it.
inline std::string json_of(const DiffReport& report) {
  std::string text = detail::json_text(detail::analysis::report_json(report));
  if (report.arrays) return text;
  // One layer at a time: as a tree, a layer's maps take ten times their text.
  text.back() = ',';
  text += "\"layers\":[";
  for (const LayerFinding& layer : report.layers)
    text.append(&layer == report.layers.data() ? "" : ",")
        .append(detail::json_text(detail::analysis::layer_json(layer)));
  return text += "]}";
}

}  // namespace armq
