#pragma once

#include <optional>

#include "armq/core/assert.hpp"

namespace armq::detail {

/// `std::optional` for a type that has a default value.
template <class T>
class LeanOptional {
 public:
  constexpr LeanOptional(std::nullopt_t = std::nullopt) {}
  constexpr LeanOptional(T value) : value_(static_cast<T&&>(value)), has_value_(true) {}

  constexpr explicit operator bool() const { return has_value_; }
  constexpr bool has_value() const { return has_value_; }
  constexpr T value_or(const T& fallback) const { return has_value_ ? value_ : fallback; }
  constexpr T& operator*() { return *operator->(); }
  constexpr const T& operator*() const { return *operator->(); }

  constexpr T* operator->() {
    ARMQ_ASSERT(has_value_);
    return &value_;
  }

  constexpr const T* operator->() const {
    ARMQ_ASSERT(has_value_);
    return &value_;
  }

 private:
  T value_{};
  bool has_value_ = false;
};

}  // namespace armq::detail
