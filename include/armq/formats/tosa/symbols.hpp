#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "armq/formats/flatbuffer.hpp"
#include "armq/formats/tosa/encoding.hpp"

namespace armq::detail::tosa {

/// A tensor or a shape that a block declares by name, and what is known of it so far.
struct Symbol {
  std::string_view name;
  FlatTable table;
  Type type;  ///< A shape is a list of int64.
  int data_slot = TensorSlot::data;
  Index producer = -1;  ///< The position of its operator in the block.
  Index variable = -1;
  ValueId value{};
  ValueId constant{};  ///< The constant that it is, or that it copies.

  bool is_shape() const { return type.dtype == DType::int64; }
};

inline Result<Symbol> tensor_symbol(const FlatTable& table) {
  const std::string_view name = table.string(TensorSlot::name);
  const auto refuse = [&](const Error& error) { return error.at("tensor ", name); };
  const std::vector<std::int32_t> extents = table.numbers<std::int32_t>(TensorSlot::shape);
  if (std::ssize(extents) > max_rank)
    return refuse(Error(Errc::limit, "the rank is ", extents.size(), ", beyond ", max_rank));
  Shape shape;
  for (const std::int32_t extent : extents) shape.push_back(extent);
  if (table.scalar<bool>(TensorSlot::unranked) || std::ranges::count(shape, -1) != 0)
    return refuse(Error(Errc::unsupported, "the shape is dynamic; give the model fixed input "
                                           "shapes, and run TOSA's shape inference on it"));

  const auto code = table.scalar<std::uint32_t>(TensorSlot::type);
  if (code == shape_type_code && shape.size() == 1)
    return Symbol{name, table, {DType::int64, shape}};
  const std::optional<DType> dtype = dtype_of_code(code);
  if (!dtype) return refuse(invalid("the type code ", code, " is not a tensor's"));
  if (!has_at_most(shape, limits::tensor_elements)) return refuse(rules::bad_extents("it", shape));
  return Symbol{name, table, {*dtype, shape}};
}

inline Symbol shape_symbol(const FlatTable& table) {
  const Shape count{table.scalar<std::int32_t>(ShapeSlot::count)};
  return {table.string(ShapeSlot::name), table, {DType::int64, count}, ShapeSlot::data};
}

/// The data of a symbol: within the FlatBuffer or, if it has an offset, elsewhere in the file.
inline Result<std::span<const std::byte>> data_of(const Symbol& symbol, FlatFile& flat,
                                                  std::span<const std::byte> file) {
  const std::span<const std::byte> data = symbol.table.bytes(symbol.data_slot);
  if (!data.empty() || symbol.is_shape()) return data;
  const auto offset = symbol.table.scalar<std::uint64_t>(TensorSlot::offset);
  const auto size = symbol.table.scalar<std::uint64_t>(TensorSlot::size);
  if (offset <= 1) return data;
  if (offset > file.size() || size > file.size() - offset)
    return invalid("the data, ", size, " bytes at ", offset, ", lies beyond the end of the file");
  if (!flat.charge(static_cast<std::size_t>(size))) return flat.status().error();
  return file.subspan(static_cast<std::size_t>(offset), static_cast<std::size_t>(size));
}

/// The value of a CONST or a CONST_SHAPE.
inline Result<Tensor> constant_of(const Symbol& symbol, std::span<const std::byte> data) {
  const Index count = element_count(symbol.type.shape);
  if (symbol.is_shape() && !rules::within(count, 0, 2 * max_rank))
    return Error(Errc::limit, "a shape has ", count, " numbers, beyond ", 2 * max_rank);
  return unpack(symbol.type.dtype, symbol.type.shape, data);
}

}  // namespace armq::detail::tosa
