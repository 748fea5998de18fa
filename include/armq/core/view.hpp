#pragma once

#include <type_traits>

#include "armq/core/shape.hpp"

namespace armq {

/// Dense row-major elements that someone else owns.
template <class T>
struct View {
  T* data = nullptr;
  Shape shape;

  constexpr Index size() const { return element_count(shape); }
  constexpr T* begin() const { return data; }
  constexpr T* end() const { return data + size(); }
  constexpr T& operator[](Index at) const { return data[at]; }

  constexpr operator View<const T>() const
    requires(!std::is_const_v<T>)
  {
    return {data, shape};
  }
};

}  // namespace armq
