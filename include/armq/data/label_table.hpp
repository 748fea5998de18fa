#pragma once

// Finds the labels in a table: below its title and header, in one of its columns, and in the order
// of the samples. Where two readings differ, it says so and takes neither.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <numeric>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "armq/data/label_options.hpp"
#include "armq/data/sample_folder.hpp"
#include "armq/data/table.hpp"

namespace armq::detail::data {

/// A file's name without its folders, which Windows may have written.
inline std::string_view base_name(std::string_view path) {
  return path.substr(path.find_last_of("/\\") + 1);
}

inline std::string_view stem_of(std::string_view name) { return name.substr(0, name.rfind('.')); }

inline bool looks_like_a_file(std::string_view cell) {
  const std::string_view suffix = cell.substr(stem_of(cell).size());
  return suffix.size() >= 3 && suffix.size() <= 5 && !number_in(cell) &&
         std::ranges::all_of(suffix.substr(1), is_word_character);
}

/// Of a column, or of an array in an archive.
inline bool is_name_of_labels(std::string_view name) {
  constexpr std::string_view known[] = {"label",    "labels",  "labelid", "class",
                                        "category", "classid", "target",  "targets",
                                        "y",        "ytrue",   "truth",   "groundtruth"};
  std::string letters = lower_case(name);
  std::erase_if(letters, [](char c) { return !is_ascii_letter(c); });
  return std::ranges::count(known, letters) != 0;
}

class LabelTable {
 public:
  LabelTable(Table table, const LabelOptions& options)
      : table_(std::move(table)), options_(options) {
    for (const std::string& name : options.class_names) {
      const auto [entry, is_new] = classes_.emplace(name, &name - options.class_names.data());
      if (!is_new) entry->second = several;
    }
    for (const std::string& name : options.sample_names) {
      const auto [entry, is_new] =
          stems_.emplace(stem_of(name), &name - options.sample_names.data());
      if (!is_new) entry->second = several;
    }
  }

  Result<Labels> read() && {
    if (table_.rows() == 0) return Error(Errc::invalid, "has no labels");
    if (is_one_list()) table_.turn_last_row();
    survey();
    if (body_rows() == 0) return Error(Errc::invalid, "has no labels");
    const std::optional<std::size_t> files = column_of_files();
    std::erase(values_, files.value_or(SIZE_MAX));
    ARMQ_LET(columns, choose_columns(files));
    ARMQ_LET(rows, files ? rows_by_file(*files) : rows_in_order(columns));
    if (is_one_hot_) return read_one_hot(columns, rows);
    ARMQ_LET(labels, read_column(columns[0], rows));
    for (const std::size_t other : std::span(columns).subspan(1))
      if (const Result<Labels> again = read_column(other, rows); !again || *again != labels)
        return Error(Errc::invalid, title_of(columns[0]), " and ", title_of(other),
                     " could each hold the labels; choose the column");
    return std::move(labels);
  }

 private:
  using Positions = std::vector<std::size_t>;
  static constexpr Index several = -1;

  bool is_value(std::string_view cell) const { return classes_.contains(cell) || number_in(cell); }

  /// All labels on one line, perhaps under a heading.
  bool is_one_list() const {
    const std::size_t last = table_.rows() - 1;
    if (last > 1 || options_.samples == 1 || (last == 1 && is_value(table_.cell(0, 0))))
      return false;
    for (std::size_t column = 0; column < table_.width(last); ++column)
      if (!is_value(table_.cell(last, column))) return false;
    return last == 0 || table_.width(0) == 1;
  }

  /// Sorts the columns by what most of their cells are. The body starts at the first row that has
  /// all that the rest have.
  void survey() {
    std::vector<std::size_t> filled, valued;
    for (std::size_t row = 0; row < table_.rows(); ++row) {
      filled.resize(std::max(filled.size(), table_.width(row)));
      valued.resize(filled.size());
      for (std::size_t column = 0; column < table_.width(row); ++column) {
        filled[column] += !table_.cell(row, column).empty();
        valued[column] += is_value(table_.cell(row, column));
      }
    }
    for (std::size_t column = 0; column < filled.size(); ++column) {
      if (2 * valued[column] >= table_.rows())
        values_.push_back(column);
      else if (2 * filled[column] > table_.rows())
        texts_.push_back(column);
    }
    const auto is_complete = [&](std::size_t row) {
      return std::ranges::all_of(values_, [&](auto at) { return is_value(table_.cell(row, at)); });
    };
    while (first_ + 1 < table_.rows() && !is_complete(first_)) ++first_;
    while (first_ > 0 && is_damaged_sample(first_ - 1)) --first_;
    if (values_.empty() && options_.samples != 1) first_ = 1;  // So that no error blames a heading.
  }

  /// Of a row without a label: whether it has a sample's number or file, as no header does.
  bool is_damaged_sample(std::size_t row) const {
    const auto has_file = [&](std::size_t column) {
      return looks_like_a_file(table_.cell(row, column)) || sample_named(table_.cell(row, column));
    };
    return (values_.size() > 1 && is_value(table_.cell(row, 0))) ||
           std::ranges::any_of(texts_, has_file);
  }

  std::size_t body_rows() const { return table_.rows() - first_; }

  template <class Predicate>
  std::size_t count_in(std::size_t column, const Predicate& holds) const {
    std::size_t count = 0;
    for (std::size_t row = first_; row < table_.rows(); ++row)
      count += holds(table_.cell(row, column));
    return count;
  }

  std::string_view heading_of(std::size_t column) const {
    return first_ == 0 ? "" : table_.cell(first_ - 1, column);
  }

  Text title_of(std::size_t column) const {
    const std::string_view heading = heading_of(column);
    return concat("column ", column + 1, heading.empty() ? "" : words(" (", shown(heading), ')'));
  }

  static Text shown(std::string_view cell) { return concat('\'', abridged(cell, 60), '\''); }

  template <class... Parts>
  Error fault(std::size_t row, const Parts&... parts) const {
    return Error(Errc::invalid, "line ", table_.line(row), ": ", parts...);
  }

  /// a.jpg stands for a.npy, and for a.jpg.npy.
  std::optional<Index> sample_named(std::string_view cell) const {
    for (const std::string_view name : {base_name(cell), stem_of(base_name(cell))})
      if (const auto found = stems_.find(name); found != stems_.end() && found->second != several)
        return found->second;
    return std::nullopt;
  }

  /// The column that names the samples' files. Numbers do so if they name each one; or most,
  /// unless they rise as those of rows do.
  std::optional<std::size_t> column_of_files() const {
    if (stems_.empty()) return std::nullopt;
    const auto names_one = [&](std::string_view cell) { return sample_named(cell).has_value(); };
    for (const std::size_t column : texts_)
      if (count_in(column, names_one) > 0) return column;
    for (const std::size_t column : texts_)
      if (2 * count_in(column, looks_like_a_file) > body_rows()) return column;
    const auto numbers =
        std::ranges::find_if(values_, [&](std::size_t column) { return !is_marked(column); });
    if (values_.size() < 2 || numbers == values_.end()) return std::nullopt;
    std::unordered_set<Index> named;
    for (std::size_t row = first_; row < table_.rows(); ++row)
      if (const auto sample = sample_named(table_.cell(row, *numbers))) named.insert(*sample);
    if (numbers == values_.begin() && named.size() == stems_.size()) return *numbers;
    const auto could_be_label = [&](std::string_view cell) {
      return is_class(number_in(cell).value_or(0.5), options_);
    };
    if (count_in(*numbers, could_be_label) == body_rows()) return std::nullopt;
    const bool names_most = 2 * named.size() > stems_.size() && !counts_rows(*numbers, false);
    return named.size() == stems_.size() || names_most ? std::optional(*numbers) : std::nullopt;
  }

  /// Whether the caller, or else its heading, says that it has the labels.
  bool is_marked(std::size_t column) const {
    if (options_.column.empty()) return is_name_of_labels(heading_of(column));
    const Result<Positions> chosen = chosen_column();
    return chosen && chosen->front() == column;
  }

  /// Whether the numbers rise from row to row, or with `in_any_order` are each of 0 or 1 up to
  /// their count once.
  bool counts_rows(std::size_t column, bool in_any_order) const {
    std::vector<double> numbers;
    for (std::size_t row = first_; row < table_.rows(); ++row)
      if (const auto number = number_in(table_.cell(row, column))) numbers.push_back(*number);
    if (numbers.size() != body_rows()) return false;
    if (in_any_order) std::ranges::sort(numbers);
    if (std::ranges::adjacent_find(numbers, std::greater_equal()) != numbers.end()) return false;
    return !in_any_order || ((numbers[0] == 0 || numbers[0] == 1) &&
                             numbers.back() - numbers[0] + 1 == static_cast<double>(body_rows()));
  }

  Result<Positions> chosen_column() const {
    Positions all = values_;
    all.insert(all.end(), texts_.begin(), texts_.end());
    for (const std::size_t column : all)
      if (lower_case(heading_of(column)) == lower_case(options_.column)) return Positions{column};
    for (const std::size_t column : all)
      if (words(column + 1) == options_.column) return Positions{column};
    return Error(Errc::invalid, "has no column '", options_.column, "'; give a heading, or a ",
                 "number from 1");
  }

  bool are_one_hot(const Positions& columns) const {
    if (columns.size() < 2 || std::ssize(columns) != options_.classes) return false;
    const auto is_share = [](std::string_view cell) {
      const double number = number_in(cell).value_or(-1);
      return number >= 0 && number <= 1;
    };
    return std::ranges::all_of(columns,
                               [&](auto at) { return count_in(at, is_share) == body_rows(); });
  }

  /// Those that could hold the labels, which then have to agree. Never none.
  Result<Positions> choose_columns(std::optional<std::size_t> files) {
    if (!options_.column.empty()) return chosen_column();
    Positions columns = values_, names = texts_;
    std::erase_if(names, [&](std::size_t column) {
      return column == files || 2 * count_in(column, looks_like_a_file) > body_rows();
    });
    const auto keep_if_any = [&](const auto& is_likely) {
      if (std::ranges::any_of(columns, is_likely)) std::erase_if(columns, std::not_fn(is_likely));
    };
    const auto is_named = [&](std::size_t column) { return is_name_of_labels(heading_of(column)); };
    // The heading is believed, also if its column turns out to hold no labels.
    if (first_ > 0 && std::ranges::none_of(columns, is_named))
      for (std::size_t column = 0; column < table_.width(first_ - 1); ++column)
        if (is_named(column) && column != files && table_.width(first_ - 1) > 1)
          return Positions{column};
    const bool has_more =
        columns.size() > 1 || (!columns.empty() && !names.empty() && names.back() > columns[0]);
    if (has_more && !is_named(columns[0]) && !(body_rows() < 3 && are_one_hot(columns)) &&
        (counts_rows(columns[0], false) || counts_rows(columns[0], true)))
      columns.erase(columns.begin());
    if (columns.empty()) {
      if (!names.empty()) return Positions{names.back()};
      return Error(Errc::invalid, "has no column of numbers, or of the names of classes");
    }
    is_one_hot_ = are_one_hot(columns);
    if (is_one_hot_) return columns;
    keep_if_any(is_named);
    keep_if_any([&](std::size_t column) {
      const auto is_label = [&](std::string_view cell) {
        const std::optional<double> number = number_in(cell);
        return classes_.contains(cell) || (number && is_class(*number, options_));
      };
      return 2 * count_in(column, is_label) > body_rows();
    });
    return columns;
  }

  Result<Positions> rows_in_order(const Positions& columns) const {
    // An index in order settles it: what follows may be a rank, or the rows' earlier places.
    for (const std::size_t column : values_) {
      if (std::ranges::binary_search(columns, column)) continue;
      if (counts_rows(column, false)) break;
      if (counts_rows(column, true))
        return Error(
            Errc::invalid, title_of(column), " numbers the rows in another order than ",
            "they have, and either could be that of the samples; sort by it, or remove it");
    }
    Positions rows(body_rows());
    std::iota(rows.begin(), rows.end(), first_);
    return rows;
  }

  /// Rows for other files do no harm.
  Result<Positions> rows_by_file(std::size_t column) const {
    Positions rows(options_.sample_names.size(), SIZE_MAX);
    for (std::size_t row = first_; row < table_.rows(); ++row) {
      const std::optional<Index> sample = sample_named(table_.cell(row, column));
      if (!sample) continue;
      const std::size_t before = std::exchange(rows[static_cast<std::size_t>(*sample)], row);
      if (before != SIZE_MAX)
        return fault(row, "names the same file as line ", table_.line(before), ", ",
                     options_.sample_names[static_cast<std::size_t>(*sample)]);
    }
    if (const auto lacking = std::ranges::find(rows, SIZE_MAX); lacking != rows.end())
      return Error(Errc::invalid, "has no label for the sample ",
                   options_.sample_names.begin()[lacking - rows.begin()], " among the files of ",
                   title_of(column), ", such as ", shown(table_.cell(table_.rows() - 1, column)));
    return rows;
  }

  /// Says what a wrong count may be due to.
  Status check_rows(const Positions& rows) const {
    Text hint;
    if (first_ > 0)
      hint << "; line " << table_.line(first_ - 1) << ", " << shown(table_.cell(first_ - 1, 0))
           << ", was taken for a header";
    if (first_ == 0 && std::ssize(rows) == options_.samples + 1)
      hint << "; if line " << table_.line(0) << " is a header, give it a name such as label";
    return check_count(std::ssize(rows), options_, hint);
  }

  Result<Labels> read_one_hot(const Positions& columns, const Positions& rows) const {
    Labels labels;
    std::vector<double> shares;
    for (const std::size_t row : rows) {
      shares.clear();
      for (const std::size_t column : columns)
        shares.push_back(*number_in(table_.cell(row, column)));
      const Result<std::int32_t> label = label_of_one_hot(shares);
      if (!label) return fault(row, label.error().message());
      labels.push_back(*label);
    }
    ARMQ_TRY(check_rows(rows));
    return labels;
  }

  Result<Labels> read_column(std::size_t column, const Positions& rows) const {
    const auto all = [&](const auto& holds) {
      return std::ranges::all_of(rows, [&](auto row) { return holds(table_.cell(row, column)); });
    };
    const bool are_names = all([&](std::string_view cell) { return classes_.contains(cell); });
    const bool are_numbers = all(
        [&](std::string_view cell) { return is_class(number_in(cell).value_or(0.5), options_); });
    Labels labels;
    for (const std::size_t row : rows) {
      const std::string_view cell = table_.cell(row, column);
      const Result<std::int32_t> label = label_in(cell, are_names && !are_numbers);
      if (!label) return fault(row, label.error().message());
      if (are_names && classes_.at(cell) != *label)
        return fault(row, shown(cell), " is both the number of one class and the name of another");
      labels.push_back(*label);
    }
    ARMQ_TRY(check_rows(rows));
    return labels;
  }

  Result<std::int32_t> label_in(std::string_view cell, bool is_name) const {
    if (cell.empty()) return Error(Errc::invalid, "has no label");
    if (const auto number = number_in(cell); number && !is_name) return label_of(*number, options_);
    const auto found = classes_.find(cell);
    if (found == classes_.end() && classes_.empty())
      return Error(Errc::invalid, shown(cell),
                   " is not a number; for names of classes, give their ", "order");
    if (found == classes_.end() || found->second == several)
      return Error(Errc::invalid, shown(cell), " is the name of ",
                   found == classes_.end() ? "no class" : "more than one class");
    return static_cast<std::int32_t>(found->second);
  }

  Table table_;
  const LabelOptions& options_;
  std::unordered_map<std::string_view, Index> classes_, stems_;  ///< Positions, or `several`.
  Positions values_, texts_;  ///< The columns of numbers or classes, and those of other text.
  std::size_t first_ = 0;     ///< The first row of the body.
  bool is_one_hot_ = false;
};

}  // namespace armq::detail::data
