#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <random>
#include <span>

#include "armq/core/tensor.hpp"

namespace armq::fuzz {

/// Makes choices by a fuzzer's bytes. When those run out, a generator that they seed goes on.
class Dice {
 public:
  explicit Dice(std::span<const std::byte> bytes) : bytes_(bytes) {
    std::uint64_t seed = 0;
    for (const std::byte byte : bytes) seed = seed * 257 + std::to_integer<unsigned>(byte) + 1;
    random_.seed(seed);
  }

  Index between(std::int64_t low, std::int64_t high) {
    std::int64_t number = 0;
    for (std::int64_t left = high - low; left > 0; left >>= 8) number = number << 8 | next_byte();
    return low + number % (high - low + 1);
  }

  Index below(Index bound) { return between(0, bound - 1); }
  bool one_in(Index cases) { return below(cases) == 0; }

  template <class T>
  T among(std::initializer_list<T> choices) {
    return choices.begin()[below(std::ssize(choices))];
  }

  /// Whole numbers: mostly of all that range, and at times only its ends, where sums overflow.
  Tensor tensor(DType dtype, const Shape& shape, std::int64_t low, std::int64_t high) {
    const Index style = below(8);
    Tensor made(dtype, shape);
    for (Index i = 0, size = made.size(); i < size; ++i) {
      const auto number = static_cast<std::int64_t>(random_() >> 1);
      const std::int64_t end = style == 0 || number % 2 == 0 ? low : high;
      made.set(i, style < 2 ? end : low + number % (high - low + 1));
    }
    return made;
  }

  Tensor tensor(DType dtype, const Shape& shape) {
    if (dtype == DType::float32) return tensor(dtype, shape, -4, 4);
    return tensor(dtype, shape, detail::min_of(dtype), detail::max_of(dtype));
  }

 private:
  std::int64_t next_byte() {
    if (next_ < bytes_.size()) return std::to_integer<std::int64_t>(bytes_[next_++]);
    return static_cast<std::int64_t>(random_() & 0xFF);
  }

  std::span<const std::byte> bytes_;
  std::size_t next_ = 0;
  std::mt19937_64 random_;
};

}  // namespace armq::fuzz
