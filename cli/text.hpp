#pragma once

// Names come from strangers' files, so they pass through here on the way to a terminal, to JSON or
// into a file's name.

#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

#include "armq/core/text.hpp"

namespace armq::cli {

/// With control characters, and bytes that are not UTF-8, as `\xNN`.
std::string printable(std::string_view text);

/// Short, and with `_` for all but ASCII letters, digits and `-`.
std::string file_name_part(std::string_view name);

template <class... Parts>
std::string words(const Parts&... parts) {
  return std::string(concat(parts...).view());
}

/// "1,234,567".
std::string grouped(std::int64_t number);
std::string fixed(double number, int decimals);

/// "a, b or c".
std::string one_of(const std::vector<std::string_view>& names);

/// Text in columns. A heading that starts with `>` is that of a column aligned to the right.
class Table {
 public:
  explicit Table(const std::vector<std::string>& headings);

  void add(std::vector<std::string> cells);
  void print(std::ostream& out) const;

 private:
  std::vector<bool> to_right_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace armq::cli
