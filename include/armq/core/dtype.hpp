#pragma once

#include <cstdint>
#include <string_view>

#include "armq/core/inline_vector.hpp"

namespace armq {

/// Element types. In memory, `boolean` and `int4` take a byte each and `int48` takes eight.
/// TOSA has no `uint8`, `uint16` or `int64`; once lowered, only a model's ends have them.
enum class DType : std::uint8_t {
  float32,
  boolean,
  int4,
  int8,
  int16,
  int32,
  int48,
  int64,
  uint8,
  uint16,
};

namespace detail {

struct DTypeInfo {
  std::string_view name;
  Index bytes;
  std::int64_t min, max;
};

inline constexpr DTypeInfo dtype_table[] = {
    {"float32", 4, 0, 0},
    {"bool", 1, 0, 1},
    {"int4", 1, -8, 7},
    {"int8", 1, INT8_MIN, INT8_MAX},
    {"int16", 2, INT16_MIN, INT16_MAX},
    {"int32", 4, INT32_MIN, INT32_MAX},
    {"int48", 8, -(std::int64_t{1} << 47), (std::int64_t{1} << 47) - 1},
    {"int64", 8, INT64_MIN, INT64_MAX},
    {"uint8", 1, 0, UINT8_MAX},
    {"uint16", 2, 0, UINT16_MAX},
};

constexpr const DTypeInfo& info(DType type) { return dtype_table[static_cast<int>(type)]; }
constexpr std::int64_t min_of(DType type) { return info(type).min; }
constexpr std::int64_t max_of(DType type) { return info(type).max; }
constexpr bool is_integer(DType type) { return type != DType::float32 && type != DType::boolean; }
constexpr bool is_unsigned(DType type) { return type == DType::uint8 || type == DType::uint16; }

constexpr DType dtype_for(float) { return DType::float32; }
constexpr DType dtype_for(bool) { return DType::boolean; }
constexpr DType dtype_for(std::int8_t) { return DType::int8; }
constexpr DType dtype_for(std::int16_t) { return DType::int16; }
constexpr DType dtype_for(std::int32_t) { return DType::int32; }
constexpr DType dtype_for(std::int64_t) { return DType::int64; }
constexpr DType dtype_for(std::uint8_t) { return DType::uint8; }
constexpr DType dtype_for(std::uint16_t) { return DType::uint16; }

template <class T>
inline constexpr DType dtype_of = dtype_for(T{});

/// Calls `visitor` with a zero of the C++ type that holds `type` in memory.
template <class Visitor>
constexpr decltype(auto) with_storage(DType type, Visitor&& visitor) {
  switch (type) {
    case DType::float32: return visitor(float{});
    case DType::int16: return visitor(std::int16_t{});
    case DType::int32: return visitor(std::int32_t{});
    case DType::int48:
    case DType::int64: return visitor(std::int64_t{});
    case DType::uint8: return visitor(std::uint8_t{});
    case DType::uint16: return visitor(std::uint16_t{});
    default: return visitor(std::int8_t{});
  }
}

}  // namespace detail

constexpr std::string_view name_of(DType type) { return detail::info(type).name; }

/// The bytes that one element takes in memory.
constexpr Index size_of(DType type) { return detail::info(type).bytes; }

}  // namespace armq
