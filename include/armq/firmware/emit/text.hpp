#pragma once

// Names, numbers and bytes as C and C++ spell them.

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <functional>
#include <iterator>
#include <span>
#include <string>
#include <string_view>

#include "armq/core/strings.hpp"

namespace armq::detail::firmware {

/// Takes a file's text piece by piece.
using TextSink = std::function<void(std::string_view)>;

inline constexpr std::size_t line_width = 100;

/// Nothing that could end or continue a comment or a string, or be part of a trigraph.
constexpr bool is_inert(char c) {
  return is_word_character(c) || std::string_view("./:;-").find(c) != std::string_view::npos;
}

/// The end of a name from the model, for a comment.
inline std::string commented(std::string_view name) {
  constexpr std::size_t longest = 48;
  std::string text(name.size() > longest ? "..." : "");
  for (const char c : name.substr(name.size() - std::min(name.size(), longest)))
    text += is_inert(c) ? c : '_';
  return text;
}

/// A string literal of any bytes. An octal escape ends after three digits, and a hex one never.
inline std::string string_literal(std::string_view text) {
  std::string literal = "\"";
  for (const char c : text) {
    const auto code = static_cast<unsigned char>(c);
    if (is_inert(c) || std::string_view(" ,'()[]{}<>|").find(c) != std::string_view::npos)
      literal += c;
    else
      literal += words('\\', code / 64, code / 8 % 8, code % 8);
  }
  return literal += '"';
}

/// The shortest that gives the same bits.
inline std::string float_literal(float number) {
  char digits[32];
  const std::string text(digits, std::to_chars(digits, std::end(digits), number).ptr);
  return words(text, text.find_first_of(".e") == text.npos ? ".0f" : "f");
}

/// Bytes as lines of one string literal, which compilers read many times faster than numbers.
class ByteLines {
 public:
  explicit ByteLines(const TextSink& write) : write_(write) {}

  /// Zeros fill the gap before `offset`.
  void add(Index offset, std::span<const std::byte> bytes) {
    while (count_ < offset) add(std::byte{});
    for (const std::byte byte : bytes) add(byte);
  }

  void finish() {
    write_(line_ += '"');
    line_ = indent;
  }

 private:
  static constexpr std::string_view indent = "\n      \"";

  void add(std::byte byte) {
    if (line_.size() + 4 > line_width) finish();
    constexpr const char* digits = "0123456789abcdef";
    const auto code = static_cast<unsigned>(byte);
    const char escape[] = {'\\', 'x', digits[code / 16], digits[code % 16]};
    line_.append(escape, sizeof escape);
    ++count_;
  }

  const TextSink& write_;
  std::string line_{indent};
  Index count_ = 0;
};

}  // namespace armq::detail::firmware
