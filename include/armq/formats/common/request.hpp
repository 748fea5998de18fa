#pragma once

#include <algorithm>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "armq/core/format.hpp"
#include "armq/core/result.hpp"
#include "armq/formats/options.hpp"

namespace armq::detail::reading {

/// An extent that only the caller can give.
inline constexpr Index dynamic = -1;

/// An input or an output as the file declares it.
struct DeclaredEnd {
  std::string name;
  DType dtype = DType::float32;
  std::optional<Shape> shape{};  ///< None if even the rank is open.
  std::string alias{};           ///< Its name in a signature.

  bool is_dynamic() const { return !shape || std::ranges::count(*shape, dynamic) != 0; }
  /// Whether `batch` alone cannot size it.
  bool needs_a_shape() const {
    return !shape || (!shape->empty() && std::ranges::count(shape->with(0, 1), dynamic) != 0);
  }

  /// Such as [?,3,8,8].
  Text spelled() const {
    Text text = concat('[');
    std::string_view separator;
    for (const Index extent : shape.value_or(Shape{})) {
      text << std::exchange(separator, ",");
      text << (extent == dynamic ? concat('?') : concat(extent));
    }
    return concat(text, ']');
  }

  bool allows(const Shape& given) const {
    const auto fits = [](Index own, Index other) { return own == dynamic || own == other; };
    return !shape || std::ranges::equal(*shape, given, fits);
  }
};

/// What a reader found out besides the graph. It is good also when the shapes did not work.
struct Findings {
  Format format{};
  std::vector<DeclaredEnd> inputs, outputs;
  std::vector<std::string> signatures;
  std::string signature;
  std::vector<std::filesystem::path> data_files;
  /// An axis other than the batch is dynamic, and the caller did not size it.
  bool lacks_sizes = false;
};

/// One call of a reader.
struct Request {
  const LoadOptions& options;
  Findings& findings;
};

/// The input with the sizes of an array, which may have an axis of samples more or a batch less.
/// Where only the batch is open, `Samples::fit` is left to say why an array does not fit.
inline Result<Shape> shape_for(const DeclaredEnd& input, const InputShape& array) {
  Shape given = array.shape;
  if (!input.shape) return given;
  Shape shape = *input.shape;
  if (given.size() == shape.size() + 1) given.erase(0);
  if (given.size() + 1 == shape.size()) given.insert(0, 1);
  if (!given.empty() && !shape.empty() && shape[0] == 1) given[0] = 1;
  if (input.allows(given)) return given;
  if (input.needs_a_shape())
    return Error(Errc::invalid, array.name, ": has the shape ", array.shape, ", but the input '",
                 input.name, "' is ", input.spelled());
  if (input.is_dynamic() && given.size() == shape.size()) shape[0] = given[0];
  return shape;
}

inline Error no_such_input(const std::vector<DeclaredEnd>& inputs, std::string_view name) {
  Text names;
  for (const DeclaredEnd& input : inputs)
    names << (names.empty() ? "" : ", ") << input.name << input.spelled();
  return Error(Errc::invalid, "a shape is given for '", name, "', but ",
               inputs.empty() ? "there are no inputs" : "the inputs are ", names);
}

/// The shape of each of the declared inputs, as far as the caller has given it. `batch` is left to
/// the reader, since one size may follow from another.
inline Result<std::vector<DeclaredEnd>> sized_inputs(const Request& request) {
  const LoadOptions& options = request.options;
  const std::vector<DeclaredEnd>& declared = request.findings.inputs;
  if (options.batch < 1)
    return Error(Errc::invalid, "the batch must be 1 or more, not ", options.batch);
  std::vector<InputShape> arrays = options.input_shapes;
  for (const NamedTensor& array : options.inputs)
    arrays.push_back({array.name, array.tensor.shape()});
  if (!arrays.empty() && arrays.size() != declared.size() &&
      std::ranges::any_of(declared, &DeclaredEnd::needs_a_shape))
    return Error(Errc::invalid, "takes ", declared.size(),
                 declared.size() == 1 ? " input" : " inputs", ", but got ", arrays.size());

  std::vector<DeclaredEnd> sized = declared;
  std::vector<char> is_named(sized.size());
  for (const auto& [name, shape] : options.shapes) {
    auto found = std::ranges::find(declared, name, &DeclaredEnd::name);
    if (found == declared.end() && !name.empty())
      found = std::ranges::find(declared, name, &DeclaredEnd::alias);
    if (found == declared.end()) return no_such_input(declared, name);
    const auto position = static_cast<std::size_t>(found - declared.begin());
    if (std::exchange(is_named[position], char{1}) != 0)
      return Error(Errc::invalid, name, ": two shapes are given for it");
    if (std::ranges::any_of(shape, [](Index extent) { return extent < 0; }))
      return Error(Errc::invalid, name, ": the shape ", shape, " has a negative extent");
    if (!found->allows(shape))
      return Error(Errc::invalid, name, ": the input is ", found->spelled(),
                   ", so it cannot have the shape ", shape);
    sized[position].shape = shape;
  }
  for (std::size_t i = 0; i < std::min(sized.size(), arrays.size()); ++i) {
    if (!sized[i].is_dynamic()) continue;
    ARMQ_LET(shape, shape_for(sized[i], arrays[i]));
    sized[i].shape = shape;
  }
  request.findings.lacks_sizes = std::ranges::any_of(sized, &DeclaredEnd::needs_a_shape);
  return sized;
}

}  // namespace armq::detail::reading
