#pragma once

// Labels as people save them: an array of numbers or of one-hot rows, or a table in a text file.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "armq/data/arguments.hpp"
#include "armq/data/label_table.hpp"

namespace armq {
namespace detail::data {

/// Of an array that holds labels: a number or a one-hot row for each sample. Axes of 1 are ignored.
struct LabelLayout {
  Index rows = 1, width = 1;

  static std::optional<LabelLayout> of(const Shape& shape, const LabelOptions& options) {
    const Index count = element_count(shape);
    const auto axes = std::ranges::count_if(shape, [](Index extent) { return extent != 1; });
    if (shape.size() > 1 && shape.back() == options.classes && options.classes > 1 &&
        count != options.samples)
      return LabelLayout{count / options.classes, options.classes};
    if (axes <= 1 || count == options.samples) return LabelLayout{count};
    return std::nullopt;
  }
};

inline Result<Labels> labels_in(const StoredArray& array, const LabelOptions& options) {
  const std::optional<LabelLayout> layout = LabelLayout::of(array.shape, options);
  if (!layout)
    return Error(
        Errc::invalid, "has the shape ", array.shape, ", which is neither a number for ",
        "each sample nor a one-hot row",
        options.classes == 0 ? "" : words(" of the model's ", options.classes, " classes"));
  ARMQ_TRY(check_count(layout->rows, options));
  Labels labels;
  Tensor row(array.dtype, {layout->width});
  std::vector<double> numbers(static_cast<std::size_t>(layout->width));
  for (Index at = 0; at < layout->rows; ++at) {
    ARMQ_TRY(array.elements->read(at * std::ssize(row.bytes()), row.bytes()));
    for (Index i = 0; double& number : numbers) number = row.real(i++);
    const Result<std::int32_t> label =
        layout->width == 1 ? label_of(numbers[0], options) : label_of_one_hot(numbers);
    if (!label) return label.error().at("row ", at);
    labels.push_back(*label);
  }
  return labels;
}

/// The one array with as many labels as there are samples; of several, the one called so.
inline Result<StoredArray> labels_array_in(const Npz& archive, const LabelOptions& options) {
  if (archive.size() == 1) return archive.array(std::size_t{0});
  std::vector<std::size_t> fitting, named;
  std::optional<std::size_t> misfit;  // It has the name of labels, but not their type or number.
  for (std::size_t i = 0; i < archive.size(); ++i) {
    const Result<StoredArray> array = archive.array(i);
    if (!array && (array.error().code() != Errc::unsupported || !archive.can_read(i)))
      return array.error();
    const auto layout = array ? LabelLayout::of(array->shape, options) : std::nullopt;
    if (!layout || (options.samples != 0 && layout->rows != options.samples)) {
      if (is_name_of_labels(archive.key(i))) misfit = i;
      continue;
    }
    fitting.push_back(i);
    if (is_name_of_labels(archive.key(i))) named.push_back(i);
  }
  if (misfit && named.empty())
    return Error(Errc::invalid, archive.name(), ": has ", archive.listed(), ", and '",
                 archive.key(*misfit), "' does not hold a number for each sample; mend it, or ",
                 "choose another with ", archive.name(), ":KEY");
  if (fitting.size() == 1 || named.size() == 1)
    return archive.array(named.empty() ? fitting[0] : named[0]);
  return Error(Errc::invalid, archive.name(), ": has ", archive.listed(), ", and ",
               fitting.empty() ? "none" : "more than one", " has a label for each sample; choose ",
               "with ", archive.name(), ":KEY");
}

inline Result<std::vector<std::byte>> text_file(ByteSource& file) {
  if (file.size() <= limits::file_bytes) return start_of(file, file.size());
  return Error(Errc::limit, "has ", file.size(), " bytes, beyond the limit of ",
               limits::file_bytes);
}

/// The items of a flat list, as Python prints it or JSON has it. Other text stays as it is.
inline std::string_view without_brackets(std::string_view text) {
  const std::size_t end = text.find_last_not_of(" \t\r\n");
  const bool is_list =
      text.starts_with('[') && text[end] == ']' && text.find_first_of("[]", 1) == end;
  return is_list ? text.substr(1, end - 1) : text;
}

/// Of a .npy or a text file.
inline Result<Labels> labels_in(const Source& file, const LabelOptions& options) {
  ARMQ_LET(start, start_of(*file, std::ssize(lfs_mark)));
  if (as_text(start).starts_with(npy::magic) || as_text(start) == lfs_mark) {
    ARMQ_LET(array, array_in(file));
    return labels_in(array, options);
  }
  ARMQ_LET(bytes, text_file(*file));
  ARMQ_LET(table, Table::parse(without_brackets(as_text(bytes))));
  bytes = {};
  return LabelTable(std::move(table), options).read();
}

/// A name a line. Where every line starts with its own position, that is no part of the name.
inline Result<std::vector<std::string>> class_names_in(ByteSource& file) {
  ARMQ_LET(bytes, text_file(file));
  ARMQ_LET(table, Table::parse(as_text(bytes), Table::none, false));
  std::vector<std::string> names, unnumbered;
  for (std::size_t row = 0; row < table.rows(); ++row) {
    const std::string_view line = names.emplace_back(table.cell(row, 0));
    const std::size_t end = std::min(line.find_first_of(" \t,;:"), line.size());
    if (end < line.size() && line.substr(0, end) == words(row))
      unnumbered.emplace_back(trimmed(line.substr(end + 1)));
  }
  if (names.empty()) return Error(Errc::invalid, "has no names");
  return unnumbered.size() == names.size() ? unnumbered : names;
}

template <class Outcome>
Outcome placed(Outcome outcome, const std::string& place) {
  if (outcome) return outcome;
  return outcome.error().at(place);
}

}  // namespace detail::data

/// From an array of numbers, or of one-hot rows. An error starts with its name.
inline Result<Labels> labels_of(const StoredArray& array, const LabelOptions& options = {}) {
  return detail::data::placed(detail::data::labels_in(array, options), array.name);
}

/// From a .npy file, an .npz file with or without `:KEY`, or text. An error starts with the path.
inline Result<Labels> read_labels(const std::string& path, const LabelOptions& options = {}) {
  namespace data = detail::data;
  const data::Argument argument = data::Argument::parse(path);
  if (data::has_suffix(argument.path, ".xlsx"))
    return Error(Errc::unsupported, path, ": is a workbook; save its sheet as CSV");
  ARMQ_LET(archive, data::archive_at(argument, options.inflate));
  if (archive) {
    ARMQ_LET(array, argument.key ? archive->array(*argument.key)
                                 : data::labels_array_in(*archive, options));
    return labels_of(array, options);
  }
  ARMQ_LET(file, data::FileSource::open(argument.path));
  return data::placed(data::labels_in(file, options), path);
}

/// A text file with the name of a class on each line; `classes` many, unless that is 0. An error
/// starts with the path.
inline Result<std::vector<std::string>> read_class_names(const std::string& path,
                                                         Index classes = 0) {
  ARMQ_LET(file, detail::data::FileSource::open(path));
  ARMQ_LET(names, detail::data::placed(detail::data::class_names_in(*file), path));
  if (classes == 0 || std::ssize(names) == classes) return std::move(names);
  return Error(Errc::invalid, path, ": has ", names.size(), " names, but the model has ", classes,
               " classes; give one a line, without a header");
}

}  // namespace armq
