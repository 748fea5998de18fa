#pragma once

// A frozen model's records and constants as C++.

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "armq/firmware/emit/emission.hpp"

namespace armq::detail::firmware {

inline constexpr std::string_view long_strings_begin =
    "#pragma GCC diagnostic push\n#pragma GCC diagnostic ignored \"-Woverlength-strings\"\n\n";
inline constexpr std::string_view long_strings_end = "#pragma GCC diagnostic pop\n";

inline std::string described_end(std::string_view side, std::size_t position,
                                 const Emission::Placed& end) {
  const auto& [dtype, shape, codes] = end.type;
  return words(
      side, ' ', position, ": ", commented(end.name), ", ", dtype, shape,
      end.has_one_scale() ? words(", scale ", codes.scale, ", zero point ", codes.zero_point) : "");
}

/// Each under a comment that says what it stands for.
inline void write_records(const Emission& model, const TextSink& write) {
  std::span<const Word> rest = model.frozen.program;
  const auto write_next = [&](std::string_view title) {
    write(words("\n      // ", title));
    const auto length = static_cast<std::size_t>(rest[0]);
    std::size_t column = line_width;
    for (const Word word : rest.first(length)) {
      const std::string item = word == INT64_MIN ? " INT64_MIN," : words(' ', word, ',');
      if (column + item.size() > line_width) {
        write("\n     ");
        column = 5;
      }
      write(item);
      column += item.size();
    }
    rest = rest.subspan(length);
  };
  write_next("summary");
  for (std::size_t i = 0; i < model.inputs.size(); ++i)
    write_next(described_end("input", i, model.inputs[i]));
  for (std::size_t i = 0; i < model.outputs.size(); ++i)
    write_next(described_end("output", i, model.outputs[i]));
  for (std::size_t i = 0; i < model.resets; ++i) write_next("reset a variable");
  for (const Emission::Step& step : model.steps) write_next(step.title);
}

inline std::string section_attribute(std::string_view section) {
  return section.empty() ? "" : words("  [[gnu::section(\"", section, "\")]]\n");
}

/// Defines `Stored`. The `attributes` of its constants are whole lines.
inline void write_stored(const Emission& model, std::string_view attributes,
                         const TextSink& write) {
  write(words("struct Stored {\n  static constexpr int format = ", newest_format,
              ";\n  static constexpr std::int64_t program[] = {"));
  write_records(model, write);
  write(words("\n  };\n", attributes, "  alignas(", compact::alignment,
              ") static constexpr char constants[] ="));
  const Constants& constants = model.frozen.constants;
  ByteLines lines(write);
  constants.for_each(
      [&](Index offset, const Constants::Bytes& bytes) { lines.add(offset, bytes); });
  lines.add(constants.bytes(), {});
  lines.finish();
  write(";\n};\n\n");
}

/// GCC gives all inline variables in one section of a unit to one COMDAT group, which the linker
/// may drop with another model's. A comment makes the names differ for it, but not for its
/// assembler.
inline std::string inline_section_attribute(std::string_view section, std::string_view scope) {
  if (section.empty()) return "";
  return words("#if defined(__clang__)\n", section_attribute(section), "#else\n",
               section_attribute(words(section, " /* ", scope, " */")), "#endif\n");
}

/// The header that defines `name::Model`.
inline void write_cpp_header(const Emission& model, const TextSink& write) {
  const std::string& name = model.options->name;
  const std::string scope = words(needs_a_class(name) ? "model_" : "", name);
  write(words(model.opening(), "#pragma once\n\n", model.include_of("model.hpp"),
              "#include <cstdint>\n\n", long_strings_begin, "namespace ", scope, " {\n\n"));
  write_stored(model, inline_section_attribute(model.options->section, scope), write);
  write(words("using Model = armq::StaticModel<Stored>;\n\n}  // namespace ", scope, "\n\n"));
  if (scope != name)
    write(words("// A standard header declares `", name,
                "`, which only a class may share.\nstruct ", name, " {\n  using Model = ", scope,
                "::Model;\n};\n\n"));
  write(long_strings_end);
}

}  // namespace armq::detail::firmware
