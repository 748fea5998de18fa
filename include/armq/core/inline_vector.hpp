#pragma once

#include <concepts>
#include <cstddef>
#include <initializer_list>

#include "armq/core/assert.hpp"

namespace armq {

/// The signed type of every extent, stride and offset.
using Index = std::ptrdiff_t;

/// A short list without a heap, so that what holds one stays trivially copyable.
template <class T, Index Capacity>
class InlineVector {
 public:
  using value_type = T;

  constexpr InlineVector() = default;
  constexpr InlineVector(std::initializer_list<T> items) {
    for (const T& item : items) push_back(item);
  }

  static constexpr InlineVector filled(Index count, const T& item) {
    InlineVector result;
    while (result.size_ < count) result.push_back(item);
    return result;
  }

  constexpr Index size() const { return size_; }
  constexpr bool empty() const { return size_ == 0; }
  constexpr T* begin() { return items_; }
  constexpr T* end() { return items_ + size_; }
  constexpr const T* begin() const { return items_; }
  constexpr const T* end() const { return items_ + size_; }
  constexpr T& operator[](std::integral auto at) { return items_[at]; }
  constexpr const T& operator[](std::integral auto at) const { return items_[at]; }
  constexpr T& back() { return items_[size_ - 1]; }
  constexpr const T& back() const { return items_[size_ - 1]; }

  constexpr void push_back(const T& item) { insert(size_, item); }

  constexpr void insert(Index at, T item) {
    ARMQ_ASSERT(size_ < Capacity && at >= 0 && at <= size_);
    for (Index i = size_++; i > at; --i) items_[i] = items_[i - 1];
    items_[at] = item;
  }

  constexpr void erase(Index at) {
    ARMQ_ASSERT(at >= 0 && at < size_);
    for (--size_; at < size_; ++at) items_[at] = items_[at + 1];
    items_[size_] = T{};
  }

  /// A copy with one item changed.
  constexpr InlineVector with(Index at, const T& item) const {
    InlineVector result = *this;
    result[at] = item;
    return result;
  }

  constexpr bool operator==(const InlineVector& other) const {
    if (size_ != other.size_) return false;
    for (Index i = 0; i < size_; ++i)
      if (!(items_[i] == other.items_[i])) return false;
    return true;
  }

 private:
  // std::array costs a call for each access in constexpr.
  T items_[static_cast<std::size_t>(Capacity)]{};
  Index size_ = 0;
};

}  // namespace armq
