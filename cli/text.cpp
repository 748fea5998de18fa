#include "cli/text.hpp"

#include <algorithm>
#include <iomanip>
#include <ostream>
#include <sstream>
#include <utility>

#include "cli/utf8.hpp"

namespace armq::cli {
namespace {

std::size_t width_of(std::string_view text) {
  std::size_t width = 0;
  for_each_character(text, [&](const Character&) { ++width; });
  return width;
}

/// The end of a long name tells most about it.
std::string shortened(const std::string& cell) {
  constexpr std::size_t widest = 60;
  if (width_of(cell) <= widest) return cell;
  std::string_view rest = cell;
  for (std::size_t width = width_of(cell); width > widest - 3; --width)
    rest.remove_prefix(first_character(rest).bytes.size());
  return words("...", rest);
}

}  // namespace

std::string printable(std::string_view text) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string result;
  for_each_character(text, [&](const Character& character) {
    if (character.is_valid && !character.is_control()) {
      result += character.bytes;
      return;
    }
    for (const char byte : character.bytes) {
      const auto code = static_cast<unsigned char>(byte);
      result += {'\\', 'x', digits[code / 16], digits[code % 16]};
    }
  });
  return result;
}

std::string file_name_part(std::string_view name) {
  constexpr std::size_t longest = 100;
  std::string result(name.substr(0, longest));
  for (char& c : result)
    if (!(c >= 'a' && c <= 'z') && !(c >= 'A' && c <= 'Z') && !(c >= '0' && c <= '9') && c != '-')
      c = '_';
  return result;
}

std::string grouped(std::int64_t number) {
  if (number < 1000) return words(number);
  return words(grouped(number / 1000), ',', words(1000 + number % 1000).substr(1));
}

std::string fixed(double number, int decimals) {
  std::ostringstream text;
  text << std::fixed << std::setprecision(decimals) << number;
  return text.str();
}

std::string one_of(const std::vector<std::string_view>& names) {
  std::string list;
  for (std::size_t i = 0; i < names.size(); ++i)
    list += words(i == 0 ? "" : i + 1 == names.size() ? " or " : ", ", names[i]);
  return list;
}

Table::Table(const std::vector<std::string>& headings) : rows_(1) {
  for (const std::string& heading : headings) {
    to_right_.push_back(heading.starts_with('>'));
    rows_[0].push_back(heading.substr(to_right_.back() ? 1 : 0));
  }
}

void Table::add(std::vector<std::string> cells) {
  ARMQ_ASSERT(cells.size() == to_right_.size());
  for (std::string& cell : cells) cell = shortened(printable(cell));
  rows_.push_back(std::move(cells));
}

void Table::print(std::ostream& out) const {
  std::vector<std::size_t> widths(to_right_.size());
  for (const auto& row : rows_)
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], width_of(row[i]));
  for (const auto& row : rows_) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string gap(widths[i] - width_of(row[i]), ' ');
      line += to_right_[i] ? gap + row[i] : row[i] + gap;
      line += "  ";
    }
    out << line.substr(0, line.find_last_not_of(' ') + 1) << '\n';
  }
}

}  // namespace armq::cli
