#include <map>
#include <optional>
#include <ostream>
#include <vector>

#include "armq/analysis/json.hpp"
#include "armq/analysis/terminal.hpp"
#include "armq/firmware/program_costs.hpp"
#include "cli/planning.hpp"
#include "cli/session.hpp"

namespace armq::cli {
namespace {

using detail::JsonValue, detail::TextTable;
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
                               {"live_bytes", costs.layers[i].live_bytes},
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
                      {"macs", note.macs}});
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

void add_ends(TextTable& table, std::string_view side, const std::vector<End>& ends) {
  Index position = 0;
  for (const auto& [name, type] : ends) {
    const Quantization& codes = type.quantization;
    const auto if_any = [known = has_one_scale(type)](const auto&... parts) {
      return known ? words(parts...) : std::string();
    };
    table.add({words(side, ' ', position++), words(name), words(type.dtype, type.shape),
               if_any(codes.scale), if_any(codes.zero_point), if_any(codes.min, "..", codes.max)});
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

TextTable layer_table(const Inspection& found) {
  const auto if_any = [](std::int64_t number) { return number == 0 ? "" : grouped(number); };
  std::vector<std::string> titles{"Layer", "Kernel", "Result", ">MACs"};
  if (found.firmware) titles.insert(titles.end(), {">Instructions", ">Flash", ">Live RAM", " "});
  TextTable table(titles);
  for (std::size_t i = 0; i < found.program.notes.size(); ++i) {
    const StepNote& note = found.program.notes[i];
    const Type result = found.planned.type(note.result);
    std::vector<std::string> cells{
        words(found.planned.name(note.layer)),
        words(note.kernel, note.bands > 1 ? words(", ", note.bands, " bands") : ""),
        note.result == ValueId::none ? "" : words(result.dtype, result.shape), if_any(note.macs)};
    if (found.firmware) {
      const FirmwareCosts::Layer& cost = found.firmware->layers[i];
      cells.insert(cells.end(),
                   {if_any(cost.instructions), if_any(cost.flash_bytes), grouped(cost.live_bytes),
                    i == found.firmware->peak ? "peak" : ""});
    }
    table.add(cells);
  }
  return table;
}

void print_inspection(const Inspection& found, std::ostream& out) {
  print_signatures(found.tosa, out);
  TextTable ends({"End", "Name", "Type", ">Scale", ">Zero point", "Range"});
  add_ends(ends, "input", found.inputs());
  add_ends(ends, "output", found.outputs());
  out << ends.text();

  out << '\n' << layer_table(found).text();

  std::string_view separator = "\nTOSA operators: ";
  for (const auto& [name, count] : found.operators())
    out << std::exchange(separator, ", ") << count << ' ' << name;
  out << "\nOn " << name_of(found.isa) << ": " << grouped(found.macs()) << " MACs, ";
  if (found.firmware) out << "about " << grouped(found.firmware->instructions) << " instructions, ";
  out << "an arena of " << grouped(found.arena_bytes()) << " bytes, ";
  if (found.program.state_bytes != 0)
    out << grouped(found.program.state_bytes) << " bytes of state, ";
  out << "and " << grouped(found.constant_bytes()) << " bytes of constants\n";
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
  if (options.json)
    console.out << detail::json_text(inspection_json(found)) << '\n';
  else
    print_inspection(found, console.out);
  return session.finish();
}

}  // namespace armq::cli
