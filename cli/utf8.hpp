#pragma once

#include <cstddef>
#include <string_view>

namespace armq::cli {

struct Character {
  std::string_view bytes;
  char32_t code = 0;
  bool is_valid = false;  ///< If not, it is a single byte.

  /// Whether a terminal would act on it, or reorder the line for it.
  constexpr bool is_control() const {
    return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x2028 && code <= 0x202E) ||
           (code >= 0x2066 && code <= 0x2069);
  }
};

/// The first character of a text that is not empty.
constexpr Character first_character(std::string_view text) {
  const auto byte = [&](std::size_t at) -> char32_t {
    return static_cast<unsigned char>(text[at]);
  };
  const Character single{text.substr(0, 1), byte(0), byte(0) < 0x80};
  const std::size_t size = byte(0) >= 0xF0 ? 4 : byte(0) >= 0xE0 ? 3 : 2;
  if (byte(0) < 0xC0 || byte(0) > 0xF4 || text.size() < size) return single;

  char32_t code = byte(0) & (0x7FU >> size);
  for (std::size_t at = 1; at < size; ++at) {
    if (byte(at) >> 6 != 2) return single;
    code = code << 6 | (byte(at) & 0x3F);
  }
  constexpr char32_t least[] = {0x80, 0x800, 0x10000};
  if (code < least[size - 2] || code > 0x10FFFF || (code >= 0xD800 && code < 0xE000)) return single;
  return {text.substr(0, size), code, true};
}

template <class Visitor>
constexpr void for_each_character(std::string_view text, const Visitor& visit) {
  while (!text.empty()) {
    const Character character = first_character(text);
    visit(character);
    text.remove_prefix(character.bytes.size());
  }
}

}  // namespace armq::cli
