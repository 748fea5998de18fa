#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "armq/data/options.hpp"

namespace armq {

/// The class of each sample, as a position among the model's scores.
using Labels = std::vector<std::int32_t>;

/// What the labels have to fit, and the choices that a file may leave open.
struct LabelOptions {
  Index samples = 0, classes = 0;               ///< 0 if it is not known.
  std::span<const std::string> sample_names{};  ///< Rows that name files are matched with these.
  std::span<const std::string> class_names{};   ///< In the order of the scores.
  std::string column{};                         ///< Its heading, or its number from 1.
  std::int32_t offset = 0;                      ///< Is added to each number.
  Inflate inflate = nullptr;
};

namespace detail::data {

inline bool is_class(double number, const LabelOptions& options) {
  const double label = number + options.offset;
  const Index end = options.classes == 0 ? INT32_MAX : options.classes;
  return label == std::floor(label) && label >= 0 && label < static_cast<double>(end);
}

inline Result<std::int32_t> label_of(double number, const LabelOptions& options) {
  const double label = number + options.offset;
  if (is_class(number, options)) return static_cast<std::int32_t>(label);
  if (label != std::floor(label))
    return Error(Errc::invalid, "the label ", number, " is not a whole number");
  Text text = concat("the label ", number);
  if (options.offset != 0) text << ", or " << label << " with its offset,";
  if (options.classes == 0) return Error(Errc::invalid, text, " is no class");
  const bool may_count_from_one =
      label == static_cast<double>(options.classes) && options.offset == 0;
  return Error(Errc::invalid, text, " is none of the model's classes, 0 to ", options.classes - 1,
               may_count_from_one ? "; if the labels count from 1, add -1 to them" : "");
}

/// Of a row with a 1 and otherwise zeros. Or with shares of 1, as smoothing leaves them, of which
/// one is over a half.
inline Result<std::int32_t> label_of_one_hot(std::span<const double> row) {
  double sum = 0;
  std::int32_t found = -1;
  for (std::size_t i = 0; i < row.size(); ++i) {
    sum += std::abs(row[i]);
    if (row[i] > 0.5) found = static_cast<std::int32_t>(i);
  }
  if (found >= 0 && std::abs(sum - 1) < 0.01) return found;
  return Error(Errc::invalid, "is not one-hot: it must have one 1, and otherwise zeros");
}

inline Status check_count(Index labels, const LabelOptions& options, const Text& hint = {}) {
  if (labels == 0) return Error(Errc::invalid, "has no labels");
  if (options.samples == 0 || labels == options.samples) return {};
  return Error(Errc::invalid, "has ", labels, labels == 1 ? " label" : " labels", ", but there ",
               options.samples == 1 ? "is " : "are ", options.samples,
               options.samples == 1 ? " sample" : " samples", hint);
}

}  // namespace detail::data
}  // namespace armq
