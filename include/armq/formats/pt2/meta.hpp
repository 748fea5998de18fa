#pragma once

#include <algorithm>
#include <limits>
#include <string_view>

#include "armq/formats/common/stored.hpp"
#include "armq/formats/json_document.hpp"
#include "armq/formats/pt2/symbols.hpp"

namespace armq::detail::pt2 {

using reading::Stored;

/// One of PyTorch's element types.
struct ScalarType {
  int code = 0;
  std::string_view name;
  Stored stored = Stored::float32;

  bool is_complex() const { return name == "complex64"; }
  Index bytes() const { return info(stored).bits / 8; }
  /// The type that stands for it within a graph.
  DType dtype() const { return stored == Stored::int64 ? DType::int32 : info(stored).held; }
  /// The type that stands for it at a model's ends.
  Stored outer() const { return is_held_as_stored(stored) ? stored : Stored::float32; }
};

inline Result<ScalarType> read_scalar_type(Json code) {
  static constexpr ScalarType types[] = {
      {1, "uint8", Stored::uint8},     {2, "int8", Stored::int8},
      {3, "int16", Stored::int16},     {4, "int32", Stored::int32},
      {5, "int64", Stored::int64},     {6, "float16", Stored::float16},
      {7, "float32", Stored::float32}, {8, "float64", Stored::float64},
      {12, "bool", Stored::boolean},   {13, "bfloat16", Stored::bfloat16},
      {28, "uint16", Stored::uint16},  {10, "complex64", Stored::float32},
  };
  for (const ScalarType& type : types)
    if (code.integer() == type.code) return type;
  return Error(Errc::unsupported, "the element type has the code ", code.integer().value_or(0),
               "; armq takes real floats of 16 bits or more, integers and bool");
}

/// A plain number, or a one-key object that holds a number or a symbolic expression.
inline Result<double> read_number(Json json, const Symbols& symbols) {
  if (const Json expression = json["as_expr"])
    return symbols.evaluate(expression["expr_str"].text());
  if (json.front()) json = json.front();
  if (const auto number = json.number()) return *number;
  if (json.text() == "Infinity") return math::infinity;
  if (json.text() == "-Infinity") return -math::infinity;
  if (json.text() == "NaN") return std::numeric_limits<double>::quiet_NaN();
  return Error(Errc::invalid, "expected a number");
}

/// What the file says of a tensor. Strides and the offset count elements.
struct Meta {
  /// The offset of a loop's or branch's result that only a run would place in memory.
  static constexpr Index unknown = -1;

  ScalarType type;
  Shape shape;
  Shape strides;
  Index offset = 0;

  bool is_empty() const { return std::ranges::count(shape, 0) != 0; }

  /// Where in its storage the element lies that is `at` places from the first in row-major order.
  Index offset_of(Index at) const {
    Index found = offset;
    for (Index axis = shape.size() - 1; axis >= 0; at /= shape[axis--])
      found += at % shape[axis] * strides[axis];
    return found;
  }

  Index last_offset() const { return offset_of(element_count(shape) - 1); }

  /// Whether both have their elements at the same distances.
  bool lies_like(const Meta& other) const {
    if (type.code != other.type.code || shape != other.shape) return false;
    for (Index axis = 0; axis < shape.size(); ++axis)
      if (shape[axis] != 1 && strides[axis] != other.strides[axis]) return false;
    return true;
  }

  /// Whether PyTorch reshapes this tensor to `target` without a copy: no axis of the target may
  /// span two of ours that do not follow one another in memory.
  bool can_view_as(const Shape& target) const {
    Index inner = 1;
    Index next_stride = 0;
    for (Index axis = shape.size() - 1; axis >= 0; --axis) {
      if (shape[axis] == 1) continue;
      bool fits = inner == 1 || strides[axis] == next_stride;
      for (Index first = 0; first < target.size(); ++first)
        fits = fits || element_count(target, first, target.size()) == inner;
      if (!fits) return false;
      inner *= shape[axis];
      next_stride = strides[axis] * shape[axis];
    }
    return true;
  }
};

inline Result<Index> read_extent(Json json, const Symbols& symbols) {
  ARMQ_LET(number, read_number(json, symbols));
  if (!(number >= 0) || number != math::trunc(number))
    return Error(Errc::invalid, "a size, stride or offset is ", number);
  if (number > limits::tensor_elements)
    return Error(Errc::limit, "a size, stride or offset is ", number, ", above the limit of ",
                 limits::tensor_elements);
  return static_cast<Index>(number);
}

inline Result<Shape> read_extents(Json list, const Symbols& symbols) {
  if (!list.is_array()) return Error(Errc::invalid, "the tensor has no sizes or no strides");
  Shape extents;
  for (const Json item : list) {
    if (extents.size() == max_rank)
      return Error(Errc::limit, "a tensor has more than ", max_rank, " axes; merge some of them");
    ARMQ_LET(extent, read_extent(item, symbols));
    extents.push_back(extent);
  }
  return extents;
}

/// As `view_as_real` sees a complex tensor.
inline Result<Meta> as_pairs(Meta meta) {
  if (meta.shape.size() == max_rank ||
      (!meta.is_empty() && !has_at_most(meta.shape, limits::tensor_elements / 2)))
    return Error(Errc::limit, "a complex tensor of shape ", meta.shape, " is too large");
  meta.shape.push_back(2);
  for (Index& stride : meta.strides) stride *= 2;
  meta.strides.push_back(1);
  if (meta.offset != Meta::unknown) meta.offset *= 2;
  return meta;
}

inline Result<Meta> read_meta(Json json, const Symbols& symbols) {
  constexpr int strided_layout = 7;
  if (!json) return Error(Errc::invalid, "the file does not give the tensor's type and shape");
  if (json["layout"].integer().value_or(strided_layout) != strided_layout)
    return Error(Errc::unsupported, "the tensor is not dense; call to_dense() before the export");
  ARMQ_LET(type, read_scalar_type(json["dtype"]));
  ARMQ_LET(shape, read_extents(json["sizes"], symbols));
  Shape occupied = shape;
  std::ranges::replace(occupied, 0, 1);
  if (!has_at_most(occupied, limits::tensor_elements))
    return Error(Errc::limit, "a tensor of shape ", shape, " has more than ",
                 limits::tensor_elements, " elements");

  const Result<Shape> strides = read_extents(json["strides"], symbols);
  const Result<Index> offset =
      json["storage_offset"] ? read_extent(json["storage_offset"], symbols) : 0;
  const auto is_symbolic = [](const auto& result) {
    return !result && result.error().code() == Errc::unsupported;
  };
  const auto held = [&](const Meta& meta) { return type.is_complex() ? as_pairs(meta) : meta; };
  if (is_symbolic(strides) || is_symbolic(offset))
    return held({type, shape, dense_strides(occupied), Meta::unknown});
  ARMQ_TRY(strides);
  ARMQ_TRY(offset);
  if (strides->size() != shape.size())
    return Error(Errc::invalid, "a tensor of shape ", shape, " has the strides ", *strides);
  return held({type, shape, *strides, *offset});
}

}  // namespace armq::detail::pt2
