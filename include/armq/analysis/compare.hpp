#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "armq/analysis/diff/causes.hpp"
#include "armq/core/result.hpp"

namespace armq {
namespace detail::analysis {

inline std::string layout_of(Index rank, bool channels_first) {
  if (rank < 3) return std::string("NC").substr(static_cast<std::size_t>(2 - rank));
  const std::string spatial = std::string("?DHW").substr(static_cast<std::size_t>(6 - rank));
  return channels_first ? words("NC", spatial) : words('N', spatial, 'C');
}

/// Images tend to be square, and to have few channels if they are large. PyTorch's order otherwise.
inline std::string guess_layout(const Shape& shape) {
  const Index last = shape.size() - 1;
  if (last == 2 && shape[1] > 4) {  // Perhaps one image, without a batch.
    if (shape[1] == shape[2]) return "CHW";
    if (shape[0] == shape[1] || (shape[0] > 4 && shape[2] <= 4)) return "HWC";
  }
  if (last < 3 || shape[last] == shape[last - 1]) return layout_of(last + 1, true);
  const bool ends_in_colours = shape[last] <= 4 && shape[1] > 4;
  return layout_of(last + 1, shape[last - 1] != shape[last - 2] && !ends_in_colours);
}

inline std::string axis_name(std::string_view layout, Index axis) {
  constexpr std::string_view names[] = {"batch", "channel", "depth", "row", "column"};
  const std::size_t at = std::string_view("NCDHW").find(layout[static_cast<std::size_t>(axis)]);
  return at == std::string_view::npos ? words("axis ", axis) : std::string(names[at]);
}

inline Status check_options(const CompareOptions& options, const Shape& shape) {
  if (!(options.tolerance >= 0)) return Error(Errc::invalid, "the tolerance must be 0 or more");
  if (!(options.codes.scale >= 0) || std::isinf(options.codes.scale) || options.codes.by_channel())
    return Error(Errc::invalid, "the codes need one positive scale");
  const std::string_view layout = options.layout;
  const auto is_sound = [&](char letter) {
    return letter == '?' || (std::string_view("NCDHW").find(letter) != std::string_view::npos &&
                             std::ranges::count(layout, letter) == 1);
  };
  if (layout.empty() ||
      (std::ssize(layout) == shape.size() && std::ranges::all_of(layout, is_sound)))
    return {};
  return Error(Errc::invalid, "the layout '", layout, "' does not fit the shape ", shape,
               "; give one of N, C, D, H, W and ? for each axis");
}

/// All of a comparison but where the errors lie and why.
inline Comparison measure(const Errors& errors) {
  Comparison found;
  found.shape = errors.shape;
  found.step = errors.step;
  Index largest_at = 0;
  for (Index at = 0; at < errors.count; ++at) {
    const double size = errors.size(at), expected = errors.expected[at];
    if (std::isfinite(expected)) found.signal += expected * expected;
    found.noise += size * size;
    found.differing += size != 0;
    found.shared_nans += std::isnan(expected) && size == 0;
    found.beyond_tolerance += size > errors.tolerance;
    if (size <= found.largest_error) continue;
    found.largest_error = size;
    largest_at = at;
  }
  found.largest_at = Shape::filled(found.shape.size(), 0);
  found.sqnr_db = sqnr_of(found.signal, found.noise);
  if (found.differing == 0) return found;
  found.largest_at = position_of(largest_at, found.shape);
  found.expected = errors.expected[largest_at];
  found.actual = errors.actual[largest_at];
  return found;
}

inline void count_along_axes(const Errors& errors, Comparison& found) {
  for (Index axis = 0; axis < found.shape.size(); ++axis)
    found.axes.push_back({axis_name(found.layout, axis),
                          std::vector<Index>(static_cast<std::size_t>(found.shape[axis]), 0)});
  errors.for_each_placed([&](Index, const Shape& at) {
    for (std::size_t axis = 0; axis < found.axes.size(); ++axis)
      ++found.axes[axis].counts[static_cast<std::size_t>(at[axis])];
  });
}

/// At most two axes to draw, in order: rows and columns before depth, and those before the rest.
inline Shape axes_to_map(const Shape& shape, std::string_view layout) {
  Shape chosen;
  for (const char letter : std::string_view("WHDC?N"))
    for (Index axis = shape.size() - 1; axis >= 0; --axis)
      if (chosen.size() < 2 && layout[static_cast<std::size_t>(axis)] == letter && shape[axis] > 1)
        chosen.insert(!chosen.empty() && chosen[0] < axis ? 1 : 0, axis);
  return chosen;
}

inline Comparison::Map map_worst_slice(const Errors& errors, std::string_view layout) {
  const Shape& shape = errors.shape;
  const Shape drawn = axes_to_map(shape, layout);
  if (drawn.empty()) return {};
  Shape slices = shape;
  for (const Index axis : drawn) slices[axis] = 1;
  const auto slice_of = [&](const Shape& at) {
    Index slice = 0;
    for (Index axis = 0; axis < at.size(); ++axis)
      if (slices[axis] != 1) slice = slice * slices[axis] + at[axis];
    return static_cast<std::size_t>(slice);
  };
  std::vector<double> sums(static_cast<std::size_t>(element_count(slices)), 0.0);
  errors.for_each_placed([&](Index i, const Shape& at) { sums[slice_of(at)] += errors.size(i); });
  const auto worst = static_cast<std::size_t>(std::ranges::max_element(sums) - sums.begin());

  Comparison::Map map;
  const Index across = drawn.back(), down = drawn[0], height = down == across ? 1 : shape[down];
  map.across = axis_name(layout, across);
  if (down != across) map.down = axis_name(layout, down);
  map.rows = std::min(height, Comparison::Map::side);
  map.columns = std::min(shape[across], Comparison::Map::side);
  map.cells.assign(static_cast<std::size_t>(map.rows * map.columns), 0.0);
  Shape within;
  errors.for_each_placed([&](Index i, const Shape& at) {
    if (slice_of(at) != worst) return;
    within = at;
    const Index row = at[down] % height * map.rows / height;
    const Index column = at[across] * map.columns / shape[across];
    double& cell = map.cells[static_cast<std::size_t>(row * map.columns + column)];
    cell = std::max(cell, errors.size(i));
  });
  for (Index axis = 0; axis < shape.size(); ++axis)
    map.slice +=
        words(axis == 0 ? "[" : ", ", axis == down || axis == across ? ":" : words(within[axis]));
  map.slice += ']';
  return map;
}

/// Adds the rest to what `measure` found.
inline Comparison describe(Errors errors, Comparison found, std::string_view layout) {
  found.layout = layout.empty() ? guess_layout(found.shape) : layout;
  if (found.differing == 0) return found;
  if (found.beyond_tolerance == 0) errors.tolerance = 0;
  errors.mark();
  count_along_axes(errors, found);
  found.map = map_worst_slice(errors, found.layout);
  found.causes = Diagnosis(errors, found).causes();
  return found;
}

}  // namespace detail::analysis

/// How `actual` differs from `expected`. They have one shape, and any types. NaN equals NaN.
inline Result<Comparison> compare(const Tensor& expected, const Tensor& actual,
                                  const CompareOptions& options = {}) {
  namespace analysis = detail::analysis;
  if (expected.shape() != actual.shape())
    return Error(Errc::invalid, "the shapes ", expected.shape(), " and ", actual.shape(),
                 " differ");
  ARMQ_TRY(analysis::check_options(options, expected.shape()));

  const analysis::Errors errors(expected, actual, options);
  return analysis::describe(errors, analysis::measure(errors), options.layout);
}

}  // namespace armq
