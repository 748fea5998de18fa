#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <type_traits>
#include <vector>

#include "armq/core/dtype.hpp"
#include "armq/core/rounding.hpp"
#include "armq/core/view.hpp"

namespace armq {

static_assert(std::endian::native == std::endian::little, "armq needs a little-endian processor");

/// Dense row-major elements of any `DType`, owned. All but `view` works in constant evaluation.
class Tensor {
 public:
  constexpr Tensor() = default;

  /// All zeros.
  constexpr Tensor(DType dtype, const Shape& shape)
      : dtype_(dtype),
        shape_(shape),
        bytes_(static_cast<std::size_t>(element_count(shape) * size_of(dtype)), std::byte{}) {}

  /// From exactly as many numbers as the shape has elements, each converted to `dtype`.
  template <class Numbers = std::initializer_list<double>>
    requires requires(const Numbers& numbers) { std::ssize(numbers); }
  constexpr Tensor(DType dtype, const Shape& shape, const Numbers& numbers) : Tensor(dtype, shape) {
    ARMQ_ASSERT(std::ssize(numbers) == size());
    Index at = 0;
    for (const auto number : numbers) set(at++, number);
  }

  constexpr DType dtype() const { return dtype_; }
  constexpr const Shape& shape() const { return shape_; }
  constexpr Index size() const { return element_count(shape_); }
  constexpr std::span<std::byte> bytes() { return {bytes_.data(), bytes_.size()}; }
  constexpr std::span<const std::byte> bytes() const { return {bytes_.data(), bytes_.size()}; }

  /// The elements in place. `T` has the size of an element.
  template <class T>
  View<T> view() {
    ARMQ_ASSERT(Index{sizeof(T)} == size_of(dtype_));
    return {reinterpret_cast<T*>(bytes_.data()), shape_};
  }

  template <class T>
  View<const T> view() const {
    ARMQ_ASSERT(Index{sizeof(T)} == size_of(dtype_));
    return {reinterpret_cast<const T*>(bytes_.data()), shape_};
  }

  /// An element of a tensor of integers or booleans.
  constexpr std::int64_t integer(Index at) const {
    const Index width = size_of(dtype_);
    const std::byte* element = bytes_.data() + at * width;
    std::uint64_t bits = 0;
    for (Index i = 0; i < width; ++i) bits |= static_cast<std::uint64_t>(element[i]) << (8 * i);
    if (detail::is_unsigned(dtype_)) return static_cast<std::int64_t>(bits);
    return static_cast<std::int64_t>(bits << (64 - 8 * width)) >> (64 - 8 * width);
  }

  /// An element of any tensor.
  constexpr double real(Index at) const {
    if (dtype_ != DType::float32) return static_cast<double>(integer(at));
    return std::bit_cast<float>(static_cast<std::int32_t>(integer(at)));
  }

  /// Integers keep their low bits; a real number put into an integer tensor saturates.
  template <class Number>
  constexpr void set(Index at, Number number) {
    if (dtype_ == DType::float32) {
      store(at, std::bit_cast<std::int32_t>(detail::math::to_float(static_cast<double>(number))));
    } else if constexpr (std::is_floating_point_v<Number>) {
      store(at, detail::math::saturate(number, detail::min_of(dtype_), detail::max_of(dtype_)));
    } else {
      store(at, static_cast<std::int64_t>(+number));
    }
  }

  /// Gives the same elements another shape of the same size.
  constexpr void reshape(const Shape& shape) {
    ARMQ_ASSERT(element_count(shape) == size());
    shape_ = shape;
  }

  constexpr bool operator==(const Tensor&) const = default;

 private:
  constexpr void store(Index at, std::int64_t bits) {
    const Index width = size_of(dtype_);
    std::byte* element = bytes_.data() + at * width;
    for (Index i = 0; i < width; ++i) element[i] = static_cast<std::byte>((bits >> (8 * i)) & 0xFF);
  }

  DType dtype_ = DType::float32;
  Shape shape_{0};
  std::vector<std::byte> bytes_;
};

}  // namespace armq
