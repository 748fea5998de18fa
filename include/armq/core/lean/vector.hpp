#pragma once

#include <cstddef>
#include <initializer_list>
#include <memory>
#include <span>

#include "armq/core/assert.hpp"

// Builds that check the bounds of the standard containers check these too.
#if defined(_GLIBCXX_ASSERTIONS)
#define ARMQ_CHECK_BOUNDS(at) ARMQ_ASSERT((at) < size_)
#else
#define ARMQ_CHECK_BOUNDS(at)
#endif

namespace armq::detail {

/// The part of `std::vector` that armq's own lists need. Its members call few others, since each
/// is instantiated for dozens of types.
template <class T>
class LeanVector {
 public:
  constexpr LeanVector() = default;
  constexpr LeanVector(std::initializer_list<T> items) { append(items.begin(), items.size()); }
  constexpr LeanVector(const LeanVector& other) { append(other.items_, other.size_); }

  constexpr LeanVector(LeanVector&& other) noexcept
      : items_(other.items_), size_(other.size_), capacity_(other.capacity_) {
    other.items_ = nullptr;
    other.size_ = other.capacity_ = 0;
  }

  constexpr LeanVector& operator=(LeanVector other) noexcept {
    const LeanVector old(static_cast<LeanVector&&>(*this));
    items_ = other.items_;
    size_ = other.size_;
    capacity_ = other.capacity_;
    other.size_ = other.capacity_ = 0;
    return *this;
  }

  constexpr ~LeanVector() {
    for (std::size_t i = 0; i < size_; ++i) items_[i].~T();
    if (capacity_ != 0) std::allocator<T>().deallocate(items_, capacity_);
  }

  static constexpr LeanVector filled(std::size_t count, const T& item) {
    LeanVector result;
    result.reserve(count);
    while (result.size_ < count) result.push_back(item);
    return result;
  }

  constexpr std::size_t size() const { return size_; }
  constexpr bool empty() const { return size_ == 0; }
  constexpr T* data() { return items_; }
  constexpr T* begin() { return items_; }
  constexpr T* end() { return items_ + size_; }
  constexpr T& back() { return (*this)[size_ - 1]; }
  constexpr const T* data() const { return items_; }
  constexpr const T* begin() const { return items_; }
  constexpr const T* end() const { return items_ + size_; }
  constexpr const T& back() const { return (*this)[size_ - 1]; }
  constexpr std::span<const T> span() const { return {data(), size_}; }

  constexpr T& operator[](std::size_t at) {
    ARMQ_CHECK_BOUNDS(at);
    return items_[at];
  }

  constexpr const T& operator[](std::size_t at) const {
    ARMQ_CHECK_BOUNDS(at);
    return items_[at];
  }

  /// By value, since the item may be one of its own.
  constexpr void push_back(T item) {
    if (size_ == capacity_) reserve(size_ == 0 ? 4 : 2 * size_);
    std::construct_at(items_ + size_, static_cast<T&&>(item));
    ++size_;
  }

  constexpr void pop_back() {
    --size_;  // Apart, as GCC 12 skips the operand of a scalar's destructor.
    items_[size_].~T();
  }

  constexpr void reserve(std::size_t capacity) {
    if (capacity <= capacity_) return;
    T* const room = std::allocator<T>().allocate(capacity);
    for (std::size_t i = 0; i < size_; ++i)
      std::construct_at(room + i, static_cast<T&&>(items_[i]));
    const LeanVector old(static_cast<LeanVector&&>(*this));
    items_ = room;
    size_ = old.size_;
    capacity_ = capacity;
  }

 private:
  constexpr void append(const T* first, std::size_t count) {
    reserve(size_ + count);
    for (std::size_t i = 0; i < count; ++i) push_back(first[i]);
  }

  T* items_ = nullptr;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

}  // namespace armq::detail

#undef ARMQ_CHECK_BOUNDS
