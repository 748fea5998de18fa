#pragma once

#include <cstddef>
#include <cstdint>
#include <tuple>

#include "armq/core/dtype.hpp"

namespace armq::detail::compact {

/// The C++ type that holds an element in memory.
template <DType Type>
using Storage = std::tuple_element_t<
    static_cast<std::size_t>(Type),
    std::tuple<float, std::int8_t, std::int8_t, std::int8_t, std::int16_t, std::int32_t,
               std::int64_t, std::int64_t, std::uint8_t, std::uint16_t>>;

}  // namespace armq::detail::compact
