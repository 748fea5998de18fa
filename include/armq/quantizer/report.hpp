#pragma once

// What a quantization came to: as text, as JSON, and as a page with each tensor's histogram.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "armq/analysis/json.hpp"
#include "armq/analysis/names.hpp"
#include "armq/analysis/page/plots.hpp"
#include "armq/quantizer/outcome.hpp"

namespace armq {
namespace detail::quantizer {

using Cells = std::vector<std::string>;

inline std::string in_decibels(double sqnr) { return fixed(sqnr, 1) + " dB"; }
inline std::string if_known(std::optional<std::int64_t> number) {
  return number ? grouped(*number) : "-";
}

inline std::vector<std::string> tensor_labels(const Quantized& made) {
  std::vector<std::string> names;
  names.reserve(made.scheme.tensors.size());
  for (const Scheme::Codes& codes : made.scheme.tensors) names.push_back(codes.name);
  return short_names(names);
}

inline std::string verdict_of(const Quantized& made) {
  if (!made.shortfall.empty()) return "The goal is out of reach: " + made.shortfall + '.';
  const Quantized::Step& last = made.steps.back();
  std::string text = words(made.activations, ": the outputs have an SQNR of ",
                           in_decibels(last.sqnr), ", from ", grouped(made.calibration_samples),
                           " samples and ", made.held_out_samples, " held out.");
  if (last.arena_bytes)
    text += words(" With ", made.firmware, ", the arena takes ", if_known(last.arena_bytes),
                  " bytes, and a run about ", if_known(last.instructions), " instructions.");
  return text;
}

inline const Cells trial_headings{"method", ">with it", ">without it", "kept"};
inline const Cells step_headings{">step",      "widened to int16", ">SQNR",
                                 ">wide MACs", ">arena",           ">instructions"};

inline std::vector<Cells> trial_rows(const Quantized& made) {
  std::vector<Cells> rows;
  rows.reserve(made.trials.size());
  for (const auto& [method, with, without, is_kept] : made.trials)
    rows.push_back(
        {std::string(method), in_decibels(with), in_decibels(without), is_kept ? "yes" : "no"});
  return rows;
}

inline std::vector<Cells> step_rows(const Quantized& made) {
  if (made.activations != Activations::mixed) return {};
  const std::vector<std::string> labels = tensor_labels(made);
  std::vector<Cells> rows;
  for (const Quantized::Step& step : made.steps) {
    std::string widened = "-";
    if (!step.widened.empty()) {
      const auto first =
          std::ranges::find(made.scheme.tensors, step.widened[0], &Scheme::Codes::name);
      widened = labels[static_cast<std::size_t>(first - made.scheme.tensors.begin())];
      if (step.widened.size() > 1) widened += words(" and ", step.widened.size() - 1, " more");
    }
    rows.push_back({words(rows.size()), widened, in_decibels(step.sqnr),
                    fixed(100 * step.wide_share, 1) + '%', if_known(step.arena_bytes),
                    if_known(step.instructions)});
  }
  return rows;
}

/// The values that were seen, with the ends of the codes' range.
inline void draw_tensor(page::Page& page, const std::string& label, const Scheme::Codes& codes,
                        const Histogram& seen) {
  constexpr std::size_t bars = 64;
  const Quantization steps = codes.quantization();
  const double least = dequantize(steps.min, steps), most = dequantize(steps.max, steps);
  const double low = std::min(seen.least(), least), high = std::max(seen.most(), most);
  std::vector<double> counts(bars);
  double all = 0, clipped = 0;
  for (std::size_t bin = 0; bin < Histogram::bins; ++bin) {
    const double x = std::clamp(seen.middle(bin), seen.least(), seen.most());
    const auto count = static_cast<double>(seen.count(bin));
    counts[std::min(static_cast<std::size_t>((x - low) / (high - low) * bars), bars - 1)] += count;
    all += count;
    clipped += x < least - steps.scale || x > most + steps.scale ? count : 0;
  }
  page::Chart chart = page::histogram(counts, low, high);
  for (const double end : {least, most})
    chart.mark(end, formatted(end, std::chars_format::general, 3), page::Ink::second);
  page.figure(
      std::move(chart).finish(),
      words(label, ": ", codes.dtype, ", scale ", codes.scale, ", zero point ", codes.zero_point,
            clipped == 0
                ? ""
                : words("; clips ", formatted(100 * clipped / all, std::chars_format::general, 2),
                        '%')));
}

}  // namespace detail::quantizer

inline std::string text_of(const Quantized& made) {
  using namespace detail::quantizer;
  std::string text;
  const auto add_table = [&](const Cells& headings, const std::vector<Cells>& rows) {
    detail::TextTable table(headings);
    for (const Cells& row : rows) table.add(row);
    if (!rows.empty()) text += table.text() + '\n';
  };
  add_table(trial_headings, trial_rows(made));
  add_table(step_headings, step_rows(made));
  return text + verdict_of(made) + '\n';
}

inline std::string json_of(const Quantized& made) {
  using detail::JsonValue;
  const auto if_any = [](std::optional<std::int64_t> number) {
    return number ? JsonValue(*number) : JsonValue();
  };
  JsonValue methods = JsonValue::array(), steps = JsonValue::array();
  for (const auto& [method, with, without, is_kept] : made.trials)
    methods.push_back(
        {{"name", method}, {"sqnr_with", with}, {"sqnr_without", without}, {"kept", is_kept}});
  for (const Quantized::Step& step : made.steps)
    steps.push_back({{"widened", step.widened},
                     {"sqnr", step.sqnr},
                     {"wide_share", step.wide_share},
                     {"arena_bytes", if_any(step.arena_bytes)},
                     {"instructions", if_any(step.instructions)}});
  return detail::json_text({{"precision", name_of(made.activations)},
                            {"sqnr", made.steps.back().sqnr},
                            {"meets_goal", made.shortfall.empty()},
                            {"calibration_samples", made.calibration_samples},
                            {"held_out_samples", made.held_out_samples},
                            {"methods", methods},
                            {"steps", steps},
                            {"warnings", made.warnings}});
}

inline std::string html_of(const Quantized& made) {
  using namespace detail::quantizer;
  using detail::page::Ink;
  detail::page::Page page("quantize", made.model.name);
  page.verdict(verdict_of(made), made.shortfall.empty() ? Ink::good : Ink::bad);
  for (const std::string& warning : made.warnings) page.verdict(warning, Ink::second);
  const auto add_table = [&](std::string_view title, const Cells& headings,
                             const std::vector<Cells>& all) {
    if (all.empty()) return;
    std::vector<detail::page::Row> rows;
    rows.reserve(all.size());
    for (const Cells& cells : all) rows.push_back({cells});
    page.heading(title);
    page.table(headings, rows);
  };
  add_table("Methods", trial_headings, trial_rows(made));
  add_table("Steps", step_headings, step_rows(made));

  page.heading("Tensors");
  page.paragraph("How often each value other than zero came up in calibration, after any "
                 "equalization. The dashed lines are the ends of the codes' range.");
  const std::vector<std::string> labels = tensor_labels(made);
  page.side_by_side([&] {
    for (std::size_t i = 0; i < labels.size(); ++i)
      draw_tensor(page, detail::words(i + 1, ". ", labels[i]), made.scheme.tensors[i],
                  made.histograms[i]);
  });
  return std::move(page).finish();
}

}  // namespace armq
