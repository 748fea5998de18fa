#include <algorithm>
#include <map>
#include <optional>
#include <ostream>
#include <vector>

#include "armq/analysis/json.hpp"
#include "armq/analysis/terminal.hpp"
#include "armq/firmware/program_costs.hpp"
#include "cli/inspect_page.hpp"
#include "cli/planning.hpp"
#include "cli/session.hpp"

namespace armq::cli {
namespace {

using detail::JsonValue, detail::LayerLabels;
using detail::planner::Program;
using detail::planner::StepNote;

struct End {
  std::string_view name;
  Type type;
};

struct Inspection {
  const Model& tosa;
  const Graph& planned;
  const Program& program;
  Isa isa;
  std::optional<FirmwareCosts> firmware;

  /// Firmware keeps its variables apart, and equal constants once.
  Index arena_bytes() const { return firmware ? firmware->arena_bytes : program.arena_bytes; }
  Index constant_bytes() const {
    return firmware ? firmware->constant_bytes : program.constant_bytes;
  }

  std::vector<End> inputs() const {
    std::vector<End> ends;
    for (const ValueId input : tosa.graph.inputs())
      ends.push_back({tosa.graph.name(input), tosa.graph.type(input)});
    return ends;
  }

  std::vector<End> outputs() const {
    std::vector<End> ends;
    for (const ValueId output : tosa.graph.outputs())
      ends.push_back({tosa.graph.output_name(std::ssize(ends)), tosa.graph.type(output)});
    return ends;
  }

  std::map<std::string_view, Index> operators() const {
    std::map<std::string_view, Index> counts;
    for (const NodeId node : tosa.graph.nodes()) ++counts[name_of(tosa.graph.op(node))];
    return counts;
  }

  std::int64_t macs() const {
    std::int64_t sum = 0;
    for (const StepNote& note : program.notes) sum += note.macs;
    return sum;
  }
};

std::string_view numpy_name(DType dtype) {
  return name_of(dtype == DType::int48 ? DType::int64 : dtype == DType::int4 ? DType::int8 : dtype);
}

bool has_one_scale(const Type& type) {
  return type.quantization && !type.quantization.by_channel();
}

JsonValue ends_json(const std::vector<End>& ends) {
  JsonValue items = JsonValue::array();
  for (const auto& [name, type] : ends) {
    const Quantization& codes = type.quantization;
    const auto if_any = [known = has_one_scale(type)](const JsonValue& value) {
      return known ? value : JsonValue();
    };
    items.push_back({{"name", name},
                     {"shape", detail::json_of(type.shape)},
                     {"dtype", numpy_name(type.dtype)},
                     {"scale", if_any(codes.scale)},
                     {"zero_point", if_any(codes.zero_point)},
                     {"min", if_any(codes.min)},
                     {"max", if_any(codes.max)}});
  }
  return items;
}

void add_firmware_json(JsonValue& whole, const Inspection& found) {
  const FirmwareCosts& costs = *found.firmware;
  const auto work = detail::firmware::tally_steps(found.program, found.isa);
  for (std::size_t i = 0; i < costs.layers.size(); ++i) {
    JsonValue terms = JsonValue::object();
    work[i].for_each([&](std::string_view term, double count) { terms[words(term)] = count; });
    whole["layers"][i].update({{"flash_bytes", costs.layers[i].flash_bytes},
                               {"bands", found.program.notes[i].bands},
                               {"is_peak", i == costs.peak},
                               {"instructions", costs.layers[i].instructions},
                               {"terms", terms}});
  }
  whole["instructions"] = costs.instructions;
}

JsonValue inspection_json(const Inspection& found) {
  JsonValue operators = JsonValue::object(), layers = JsonValue::array();
  for (const auto& [name, count] : found.operators()) operators[words(name)] = count;
  for (const StepNote& note : found.program.notes) {
    const auto if_any = [&](const JsonValue& value) {
      return note.result == ValueId::none ? JsonValue() : value;
    };
    const Type result = found.planned.type(note.result);
    layers.push_back({{"name", found.planned.name(note.layer)},
                      {"kernel", note.kernel},
                      {"shape", if_any(detail::json_of(result.shape))},
                      {"dtype", if_any(numpy_name(result.dtype))},
                      {"macs", note.macs},
                      {"live_bytes", note.live_bytes}});
  }
  JsonValue whole{
      {"format", name_of(found.tosa.format)},
      {"signatures", found.tosa.signatures},
      {"signature", found.tosa.signature.empty() ? JsonValue() : JsonValue(found.tosa.signature)},
      {"inputs", ends_json(found.inputs())},
      {"outputs", ends_json(found.outputs())},
      {"operators", operators},
      {"isa", name_of(found.isa)},
      {"layers", layers},
      {"macs", found.macs()},
      {"arena_bytes", found.arena_bytes()},
      {"state_bytes", found.program.state_bytes},
      {"constant_bytes", found.constant_bytes()}};
  if (found.firmware) add_firmware_json(whole, found);
  return whole;
}

void add_ends(Table& table, std::string_view side, const std::vector<End>& ends) {
  Index position = 0;
  for (const auto& [name, type] : ends) {
    const Quantization& codes = type.quantization;
    const auto if_any = [known = has_one_scale(type)](const auto&... parts) {
      return known ? words(parts...) : std::string();
    };
    table.rows.push_back({words(side, ' ', position++), words(name), words(type.dtype, type.shape),
                          if_any(codes.scale), if_any(codes.zero_point),
                          if_any(codes.min, "..", codes.max)});
  }
}

void print_signatures(const Model& model, std::ostream& out) {
  if (model.signatures.empty()) return;
  std::string_view separator = "Signatures: ";
  for (const std::string& key : model.signatures)
    out << std::exchange(separator, ", ") << detail::printable_line(key)
        << (key == model.signature ? " (shown)" : "");
  out << "\n\n";
}

Table end_table(const Inspection& found) {
  Table ends{{"End", "Name", "Type", ">Scale", ">Zero point", "Range"}};
  add_ends(ends, "input", found.inputs());
  add_ends(ends, "output", found.outputs());
  return ends;
}

Table layer_table(const Inspection& found, const LayerLabels& labels) {
  const auto if_any = [](std::int64_t number) { return number == 0 ? "" : grouped(number); };
  Table table{{">#", "Layer", "Kernel", "Result", ">MACs"}};
  if (found.firmware) table.headings.insert(table.headings.end(), {">Instructions", ">Flash"});
  table.headings.insert(table.headings.end(), {">Live RAM", " "});
  const auto& notes = found.program.notes;
  const auto peak = std::max_element(notes.begin(), notes.end(), [](const auto& a, const auto& b) {
    return a.live_bytes < b.live_bytes;
  });
  for (std::size_t i = 0; i < notes.size(); ++i) {
    const StepNote& note = notes[i];
    const Type result = found.planned.type(note.result);
    std::vector<std::string> cells{
        words(i), labels.cell(i),
        words(note.kernel, note.bands > 1 ? words(", ", note.bands, " bands") : ""),
        note.result == ValueId::none ? "" : words(result.dtype, result.shape), if_any(note.macs)};
    if (found.firmware) {
      const FirmwareCosts::Layer& cost = found.firmware->layers[i];
      cells.insert(cells.end(), {if_any(cost.instructions), if_any(cost.flash_bytes)});
    }
    cells.insert(cells.end(), {grouped(note.live_bytes), &note == &*peak ? "peak" : ""});
    table.rows.push_back(std::move(cells));
  }
  return table;
}

std::string operators_line(const Inspection& found) {
  std::string line;
  for (const auto& [name, count] : found.operators())
    line += words(line.empty() ? "TOSA operators: " : ", ", count, ' ', name);
  return line;
}

std::string totals_line(const Inspection& found) {
  std::string line = words("On ", found.isa, ": ", grouped(found.macs()), " MACs, ");
  if (found.firmware)
    line += words("about ", grouped(found.firmware->instructions), " instructions, ");
  line += words("an arena of ", grouped(found.arena_bytes()), " bytes, ");
  if (found.program.state_bytes != 0)
    line += words(grouped(found.program.state_bytes), " bytes of state, ");
  return line += words("and ", grouped(found.constant_bytes()), " bytes of constants");
}

LayerLabels labels_of(const Inspection& found) {
  return LayerLabels::of(found.program.notes,
                         [&](const StepNote& note) { return found.planned.name(note.layer); });
}

void print_inspection(const Inspection& found, std::ostream& out) {
  print_signatures(found.tosa, out);
  out << end_table(found).text() << '\n' << layer_table(found, labels_of(found)).text() << '\n';
  if (const std::string operators = operators_line(found); !operators.empty())
    out << operators << '\n';
  out << totals_line(found) << '\n';
}

std::string inspection_page(const Inspection& found, std::string_view model) {
  const auto column = [](const auto& rows, auto figure) {
    std::vector<std::int64_t> figures;
    figures.reserve(rows.size());
    for (const auto& row : rows) figures.push_back(row.*figure);
    return figures;
  };
  const LayerLabels labels = labels_of(found);
  InspectionPage page(model, labels);
  page.summary(totals_line(found), end_table(found));
  page.plot("Memory by layer",
            "The tensors and scratch that are live during each step. The arena also has the gaps "
            "between them.",
            "bytes", column(found.program.notes, &StepNote::live_bytes));
  page.plot("Work by layer", "The multiply-adds of each step, by the direct algorithm.", "MACs",
            column(found.program.notes, &StepNote::macs));
  if (found.firmware) {
    page.plot("Instructions by layer", "An estimate of what each step executes.", "instructions",
              column(found.firmware->layers, &FirmwareCosts::Layer::instructions));
    page.plot("Flash by layer", "The constants that each step is the first to read.", "bytes",
              column(found.firmware->layers, &FirmwareCosts::Layer::flash_bytes));
  }
  return std::move(page).finish(layer_table(found, labels), operators_line(found));
}

}  // namespace

Result<Exit> inspect(const Options& options, const Console& console) {
  Session session(options, console);
  const bool saves_memory = options.plan.save_memory || options.plan.input_rows;
  const std::optional<Isa> firmware =
      saves_memory && options.isa.empty() ? Isa::portable : firmware_isa(options.isa);
  if (saves_memory && !firmware)
    return Error(Errc::unsupported,
                 "--save-memory and --input-rows are for firmware, which is for ",
                 "portable or helium, not for '", options.isa, "'");
  ARMQ_LET(isa, firmware ? Result<Isa>(*firmware) : find_isa(options.isa));
  ARMQ_LET(model, session.load());
  ARMQ_TRY(session.lower(model));
  session.show_planning(model, firmware.has_value());
  Graph planned = model.graph;
  const auto outline = firmware ? outline_firmware : outline_plan;
  ARMQ_LET(program, model.named(outline(planned, isa, options.plan)));
  session.spell_if_possible(model);

  Inspection found{model, planned, program, isa, {}};
  if (firmware) found.firmware = detail::firmware::costs_of(program, planned, isa);
  if (!options.html.empty()) {
    const std::string page = inspection_page(found, options.model);
    ARMQ_TRY(session.write(options.html, std::as_bytes(std::span(page))));
  }
  if (options.json)
    console.out << detail::json_text(inspection_json(found)) << '\n';
  else
    print_inspection(found, console.out);
  return session.finish();
}

}  // namespace armq::cli
