#pragma once

// Text in rows and columns, as programs and spreadsheets write it.

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "armq/core/result.hpp"

namespace armq::detail::data {

/// Without blanks at its ends. A no-break space and a byte-order mark count as such.
inline std::string_view trimmed(std::string_view text) {
  for (std::size_t before = 0; std::exchange(before, text.size()) != text.size();) {
    for (const std::string_view blank : {" ", "\t", "\xC2\xA0", "\xEF\xBB\xBF"}) {
      if (text.starts_with(blank)) text.remove_prefix(blank.size());
      if (text.ends_with(blank)) text.remove_suffix(blank.size());
    }
  }
  return text;
}

/// Such as 3, +3, 3.0 or 3e+00; and 3,0 where a comma is no separator.
inline std::optional<double> number_in(std::string_view cell) {
  std::string text(cell.substr(cell.starts_with('+') ? 1 : 0));
  // With three digits after it, a comma may group thousands.
  if (const std::size_t comma = text.find(','); comma != text.npos && comma + 4 != text.size())
    text[comma] = '.';
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(number))
    return std::nullopt;
  return number;
}

/// Cells without their quotes and blanks. Empty rows and lines that start with `#` are left out.
class Table {
 public:
  /// In place of a separator: any run of blanks; or none, so that a line is a cell.
  static constexpr char blanks = ' ', none = '\n';

  /// It finds the separator.
  static Result<Table> parse(std::string_view text) { return parse(text, separator_of(text)); }

  static Result<Table> parse(std::string_view text, char separator, bool has_comments = true) {
    if (text.find('\0') != text.npos)
      return Error(Errc::unsupported, "has null bytes, as UTF-16 text and workbooks do; save it ",
                   "as UTF-8 text, which Excel calls CSV UTF-8");
    Table table;
    if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
    for (Index line = 1; !text.empty(); ++line) {
      if (has_comments && text.starts_with('#'))
        take_line(text);
      else
        ARMQ_TRY(table.take_row(text, separator, line));
    }
    return table;
  }

  std::size_t rows() const { return rows_.size(); }
  Index line(std::size_t row) const { return rows_[row].line; }

  /// Up to the row's last cell that is not empty.
  std::size_t width(std::size_t row) const {
    return (row + 1 < rows() ? rows_[row + 1].first : ends_.size()) - rows_[row].first;
  }

  std::string_view cell(std::size_t row, std::size_t column) const {
    if (column >= width(row)) return {};
    const std::size_t at = rows_[row].first + column, start = at == 0 ? 0 : ends_[at - 1];
    return std::string_view(text_).substr(start, ends_[at] - start);
  }

  /// Makes each cell of the last row a row.
  void turn_last_row() {
    const Row last = rows_.back();
    for (std::size_t at = last.first + 1; at < ends_.size(); ++at) rows_.push_back({at, last.line});
  }

 private:
  struct Row {
    std::size_t first;
    Index line;
  };

  static std::string_view take_line(std::string_view& text) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    // A program that writes \r\n to a text file on Windows leaves \r\r\n.
    for (const std::string_view end : {"\r\r\n", "\r\n", "\r", "\n"}) {
      if (!text.starts_with(end)) continue;
      text.remove_prefix(end.size());
      break;
    }
    return line;
  }

  static bool has_unquoted(std::string_view line, char separator) {
    bool is_quoted = false;
    return std::ranges::any_of(line, [&](char c) {
      is_quoted ^= c == '"';
      return c == separator && !is_quoted;
    });
  }

  /// Names of classes have blanks too, so these separate only a number or a file from the rest.
  static bool has_fields(std::string_view line) {
    const std::string_view first = line.substr(0, line.find_first_of(" \t"));
    return first != line && (number_in(first) || number_in(line.substr(line.rfind(' ') + 1)) ||
                             first.ends_with(".npy") || first.ends_with(".bin"));
  }

  /// The first of the usual ones that most lines have; or else that the last line has.
  static char separator_of(std::string_view text) {
    constexpr std::string_view usual = "\t;,| ";
    std::vector<Index> counts(usual.size());
    Index lines = 0;
    char in_last = none;
    while (!text.empty()) {
      const std::string_view line = trimmed(take_line(text));
      if (line.find_first_not_of(usual) == line.npos || line.starts_with('#')) continue;
      ++lines;
      in_last = none;
      for (std::size_t i = usual.size(); i-- > 0;) {
        if (usual[i] == blanks ? !has_fields(line) : !has_unquoted(line, usual[i])) continue;
        ++counts[i];
        in_last = usual[i];
      }
    }
    for (std::size_t i = 0; i < usual.size(); ++i)
      if (2 * counts[i] > lines) return usual[i];
    return lines <= 2 ? in_last : none;
  }

  /// `line` moves on by the line ends within quotes.
  Status take_row(std::string_view& text, char separator, Index& line) {
    const Row row{ends_.size(), line};
    const std::string stops{separator, separator == blanks ? '\t' : separator, '\r', '\n'};
    for (bool has_more = true; has_more;) {
      const std::size_t start = text.find_first_not_of(separator == '\t' ? " " : " \t");
      text.remove_prefix(std::min(start, text.size()));
      const std::size_t before = text_.size();
      if (text.starts_with('"')) ARMQ_TRY(take_quoted(text, line));
      const std::string_view rest = text.substr(0, text.find_first_of(stops));
      text.remove_prefix(rest.size());
      const std::string cell(trimmed(text_.substr(before).append(rest)));
      text_.replace(before, text_.npos, cell);
      ends_.push_back(text_.size());
      has_more = !text.empty() && text[0] != '\r' && text[0] != '\n';
      if (has_more) text.remove_prefix(1);
    }
    take_line(text);
    const auto last_is_empty = [&] {
      return ends_.back() == (ends_.size() > 1 ? ends_.end()[-2] : 0);
    };
    while (ends_.size() > row.first && last_is_empty()) ends_.pop_back();
    if (ends_.size() > row.first) rows_.push_back(row);
    return {};
  }

  Status take_quoted(std::string_view& text, Index& line) {
    for (bool is_doubled = false; text.starts_with('"'); is_doubled = true) {
      const std::size_t end = text.find('"', 1);
      if (end == text.npos) return Error(Errc::invalid, "line ", line, ": a quote is not closed");
      const std::string_view part = text.substr(0, end).substr(is_doubled ? 0 : 1);
      line += std::ranges::count(part, '\n');
      text_ += part;
      text.remove_prefix(end + 1);
    }
    return {};
  }

  std::string text_;               ///< All cells, one after another.
  std::vector<std::size_t> ends_;  ///< Of each in `text_`.
  std::vector<Row> rows_;
};

}  // namespace armq::detail::data
