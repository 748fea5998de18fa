#include "cli/report.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <sstream>
#include <string_view>

#include "cli/json.hpp"
#include "cli/text.hpp"

namespace armq::cli {
namespace {

std::string percent(double share) {
  if (share > 0 && share < 0.0005) return "<0.1%";
  return share == 0 ? "0%" : fixed(100 * share, 1) + '%';
}

std::string decibels(const Comparison& comparison) {
  return comparison.differing == 0 ? "exact" : fixed(comparison.sqnr_db, 1) + " dB";
}

/// "1.5 for 2", with as many digits as tell them apart.
std::string pair_of(double actual, double expected) {
  if (words(actual) != words(expected)) return words(actual, " for ", expected);
  for (int digits = 7;; ++digits) {
    std::ostringstream first, second;
    first << std::setprecision(digits) << actual;
    second << std::setprecision(digits) << expected;
    if (first.str() != second.str() || digits == 17)
      return words(first.str(), " for ", second.str());
  }
}

/// "3, 5-7 (4 of 16)".
std::string places_of(const std::vector<Index>& counts) {
  constexpr Index most_runs = 8;
  const auto hit = std::ranges::count_if(counts, [](Index count) { return count != 0; });
  if (std::ranges::count(counts, counts[0]) == hit && hit == std::ssize(counts))
    return words("all ", hit, " alike");
  if (hit == std::ssize(counts))
    return words("all ", hit, ", most in ", std::ranges::max_element(counts) - counts.begin());
  std::string list;
  Index runs = 0;
  for (auto first = counts.begin(); first != counts.end() && runs <= most_runs;) {
    const auto end = std::find(first, counts.end(), 0);
    if (end != first) {
      list += runs++ == 0 ? "" : ", ";
      list += runs > most_runs ? "..." : words(first - counts.begin());
      if (runs <= most_runs && end - first > 1) list += words('-', end - counts.begin() - 1);
    }
    first = end == counts.end() ? end : end + 1;
  }
  return words(list, " (", hit, " of ", counts.size(), ')');
}

void print_comparison(const Comparison& comparison, std::ostream& out) {
  for (const auto& [label, text] : facts_of(comparison))
    out << "  " << label << std::string(18 - label.size(), ' ') << text << '\n';
  const Comparison::Map& map = comparison.map;
  if (map.cells.empty()) return;
  const double largest = std::ranges::max(map.cells);
  out << "\n  " << caption_of(comparison) << "; 9 is " << amount_of(largest, comparison) << ":\n";
  Index at = 0;
  for (const double cell : map.cells) {
    const double ninths = cell == largest ? 9 : std::ceil(9 * cell / largest);
    out << (at % map.columns == 0 ? "    " : " ")
        << (cell == 0 ? '.' : static_cast<char>('0' + std::max(1, static_cast<int>(ninths))));
    if (++at % map.columns == 0) out << '\n';
  }
}

std::string painted(const std::string& text, bool is_bad, bool in_colour) {
  return in_colour ? words(is_bad ? "\x1b[1;31m" : "\x1b[32m", text, "\x1b[0m") : text;
}

void print_layers(const Report& report, std::ostream& out, bool in_colour) {
  Table table(headings_of(report));
  for (const LayerFinding& layer : report.layers)
    if (layer.is_seen) table.add(cells_of(layer, report));
  std::stringstream lines;
  table.print(lines);
  for (std::string line; std::getline(lines, line);)
    out << (line.starts_with('!') ? painted(line, true, in_colour) : line) << '\n';
}

template <class Numbers>
Json numbers_json(const Numbers& numbers) {
  return Json::array({numbers.begin(), numbers.end()});
}

Json name_json(const std::string& name) {
  return name.empty() ? Json() : Json(std::string_view(name));
}

Json comparison_json(const Comparison& found) {
  std::vector<Json> axes, rows, causes;
  for (const Comparison::Axis& axis : found.axes)
    axes.push_back(
        Json::object({{"name", name_json(axis.name)}, {"counts", numbers_json(axis.counts)}}));
  const Comparison::Map& map = found.map;
  for (auto row = map.cells.begin(); row != map.cells.end(); row += map.columns)
    rows.push_back(Json::array({row, row + map.columns}));
  for (const Comparison::Cause& cause : found.causes)
    causes.push_back(
        Json::object({{"kind", name_of(cause.kind)}, {"text", name_json(cause.text)}}));
  const Json picture = Json::object({{"slice", name_json(map.slice)},
                                     {"down", name_json(map.down)},
                                     {"across", name_json(map.across)},
                                     {"cells", Json::array(rows)}});
  return Json::object({{"shape", numbers_json(found.shape)},
                       {"layout", std::string_view(found.layout)},
                       {"size", element_count(found.shape)},
                       {"differing", found.differing},
                       {"beyond_tolerance", found.beyond_tolerance},
                       {"largest_error", found.largest_error},
                       {"largest_steps", found.step == 0 ? Json() : found.largest_steps()},
                       {"largest_at", found.differing ? numbers_json(found.largest_at) : Json()},
                       {"sqnr_db", found.sqnr_db},
                       {"axes", Json::array(axes)},
                       {"map", rows.empty() ? Json() : picture},
                       {"causes", Json::array(causes)}});
}

Json layer_json(const LayerFinding& layer) {
  const auto if_seen = [&](const Json& value) { return layer.is_seen ? value : Json(); };
  return Json::object({{"name", name_json(layer.name)},
                       {"operators", name_json(layer.operators)},
                       {"dtype", name_of(layer.type.dtype)},
                       {"shape", numbers_json(layer.type.shape)},
                       {"tensor", name_json(layer.tensor)},
                       {"order", if_seen(numbers_json(layer.order))},
                       {"own", if_seen(comparison_json(layer.own))},
                       {"accumulated", if_seen(comparison_json(layer.accumulated))},
                       {"saturated", layer.saturated ? *layer.saturated : Json()},
                       {"unseen_since", name_json(layer.unseen_since)},
                       {"parts", Json::boolean(layer.parts)}});
}

}  // namespace

std::string amount_of(double error, const Comparison& comparison) {
  if (std::isinf(error)) return "infinite";
  if (comparison.step == 0) return words(error);
  const double steps = error / comparison.step;
  const double shown = steps < 0.1 ? steps : std::round(10 * steps) / 10;
  return words(shown, shown == 1 ? " step" : " steps");
}

std::string caption_of(const Comparison& comparison) {
  const Comparison::Map& map = comparison.map;
  return words("The worst slice, ", map.slice, ", with ",
               map.down.empty() ? "" : words(map.down, " down and "), map.across, " across");
}

std::vector<Fact> facts_of(const Comparison& found) {
  const Index size = element_count(found.shape);
  const auto share = [&](Index count) {
    return words(grouped(count), " of ", grouped(size), " (",
                 percent(static_cast<double>(count) / static_cast<double>(size)), ')');
  };
  std::vector<Fact> facts{
      {"Shape", words(found.shape, found.layout.empty() ? "" : ", taken as ", found.layout)},
      {"Differing", share(found.differing)}};
  if (found.differing == 0) return facts;
  if (found.beyond_tolerance != found.differing)
    facts.push_back({"Beyond tolerance", share(found.beyond_tolerance)});
  const bool has_both = found.step != 0 && found.step != 1 && std::isfinite(found.largest_error);
  facts.push_back(
      {"Largest error", words(amount_of(found.largest_error, found),
                              has_both ? words(" (", found.largest_error, ')') : "", " at ",
                              found.largest_at, ": ", pair_of(found.actual, found.expected))});
  facts.push_back({"SQNR", decibels(found)});
  for (const Comparison::Axis& axis : found.axes)
    if (axis.counts.size() > 1) facts.push_back({"By " + axis.name, places_of(axis.counts)});
  for (const Comparison::Cause& cause : found.causes) facts.push_back({"Pattern", cause.text});
  return facts;
}

std::string title_of(const Report& report) {
  return words(report.actual, ", against ", report.expected);
}

std::string verdict_of(const Report& report) {
  if (const std::optional<Comparison>& found = report.arrays) {
    if (report.order && found->beyond_tolerance == 0) return "The arrays differ only in layout.";
    if (found->differing == 0)
      return words("The arrays are equal", report.had_doubles ? " as float32." : ".");
    return words(found->beyond_tolerance == 0 ? "The arrays agree within the tolerance"
                                              : "The arrays differ",
                 "; the largest error is ", amount_of(found->largest_error, *found), '.');
  }
  if (!report.first_parting) {
    for (const LayerFinding& layer : report.layers)
      if (report.names_tensors && layer.is_output && !layer.is_seen)
        return words("No layer parts, but the other side does not show the output ", layer.name,
                     '.');
    return "No layer parts.";
  }
  const LayerFinding& layer = report.layers[*report.first_parting];
  const double error = layer.own.largest_error;
  return words("The first layer that parts is ", layer.name, " (", layer.operators, "), by ",
               std::isinf(error) ? "a NaN or an infinity" : amount_of(error, layer.own),
               layer.unseen_since.empty()
                   ? "."
                   : words("; or an unseen one before it, from ", layer.unseen_since, " on."));
}

std::vector<std::string> notes_of(const Report& report) {
  constexpr std::size_t most_names = 5;
  const auto some = [&](const std::vector<std::string>& names) {
    std::string list;
    for (std::size_t i = 0; i < std::min(names.size(), most_names); ++i)
      list += words(i == 0 ? "" : ", ", names[i]);
    return names.size() <= most_names ? list
                                      : words(list, " and ", names.size() - most_names, " more");
  };
  std::vector<std::string> notes, unseen;
  if (report.order)
    notes.push_back(words("The layout is swapped: ", report.actual, " is compared as ",
                          "numpy.transpose(x, ", *report.order, ")."));
  if (report.samples > 1)
    notes.push_back(
        words("This is sample ", report.sample, " of ", report.samples, ", ",
              report.parts() ? "the first that parts." : "whose error is the largest."));
  for (const LayerFinding& layer : report.layers)
    if (!layer.is_seen) unseen.push_back(layer.name);
  if (!unseen.empty())
    notes.push_back(words(report.names_tensors ? "Layers that the other side does not show: "
                                               : "Layers that run as part of others: ",
                          some(unseen), '.'));
  if (!report.strays.empty())
    notes.push_back("Tensors that are like no layer: " + some(report.strays) + '.');
  return notes;
}

std::vector<std::string> headings_of(const Report& report) {
  std::vector<std::string> headings{"",      "Layer",        "Operators", "Shape",     ">Own error",
                                    ">SQNR", ">Accumulated", ">SQNR",     ">Saturated"};
  if (report.names_tensors) headings.emplace_back("Found as");
  return headings;
}

std::vector<std::string> cells_of(const LayerFinding& layer, const Report& report) {
  std::vector<std::string> cells{layer.parts ? "!" : "", layer.name, layer.operators,
                                 words(layer.type.shape)};
  for (const Comparison* found : {&layer.own, &layer.accumulated}) {
    cells.push_back(found->differing == 0 ? "0" : amount_of(found->largest_error, *found));
    cells.push_back(decibels(*found));
  }
  cells.push_back(layer.saturated ? percent(*layer.saturated) : "");
  if (report.names_tensors) cells.push_back(layer.tensor);
  return cells;
}

std::string text_of(const Report& report, bool in_colour) {
  std::ostringstream out;
  out << printable(title_of(report)) << "\n\n";
  if (report.arrays)
    print_comparison(*report.arrays, out);
  else
    print_layers(report, out, in_colour);
  if (report.first_parting) {
    const LayerFinding& layer = report.layers[*report.first_parting];
    print_comparison(layer.own, out << "\nThe own error of " << printable(layer.name) << ":\n");
  }
  out << '\n';
  for (const std::string& note : notes_of(report)) out << printable(note) << '\n';
  out << painted(printable(verdict_of(report)), report.parts(), in_colour) << '\n';
  return out.str();
}

std::string json_of(const Report& report) {
  Json::Members members{{"expected", name_json(report.expected)},
                        {"actual", name_json(report.actual)},
                        {"parts", Json::boolean(report.parts())},
                        {"verdict", name_json(verdict_of(report))}};
  if (report.arrays) {
    members.emplace_back("transpose", report.order ? numbers_json(*report.order) : Json());
    members.emplace_back("comparison", comparison_json(*report.arrays));
    return Json::object(members).text();
  }
  std::vector<Json> layers, strays;
  for (const LayerFinding& layer : report.layers) layers.push_back(layer_json(layer));
  for (const std::string& stray : report.strays) strays.push_back(name_json(stray));
  const auto first = report.first_parting;
  members.emplace_back("first_parting", first ? name_json(report.layers[*first].name) : Json());
  members.emplace_back("sample", report.sample);
  members.emplace_back("layers", Json::array(layers));
  members.emplace_back("strays", Json::array(strays));
  return Json::object(members).text();
}

}  // namespace armq::cli
