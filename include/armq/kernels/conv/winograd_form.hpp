#pragma once

// Winograd's F(M, 3) along one axis: M outputs of a 3-tap filter from M + 2 products. F(2, 3)
// evaluates at 0, 1, -1 and infinity; F(4, 3) at 0, a, -a, b, -b and infinity.
//
// For integers the filter is scaled until it is whole, so a 2D tile gives `gain^2` times each sum.
// All is exact modulo 2^32: the odd part of that factor is undone by its inverse, and the even
// part by a shift, which loses as many bits at the top.

#include <cstdint>
#include <type_traits>

#include "armq/core/inline_vector.hpp"

namespace armq::detail {

/// `Number` is `std::int32_t`, or a floating-point type.
template <Index M, class Number>
struct WinogradForm {
  static constexpr bool exact = std::is_integral_v<Number>;
  static constexpr Index points = M + 2;

  /// Integers need small whole points. These for floats give about half the error of those.
  static constexpr Number a = static_cast<Number>(exact ? 1 : 0.625);
  static constexpr Number b = static_cast<Number>(exact ? 2 : 1.5);

  static constexpr Number gain = !exact ? 1 : M == 2 ? 2 : 24;
  /// The part of the last point's gain that is applied to its products, as int16 cannot hold it.
  static constexpr Number late_gain = exact && M == 4 ? 2 : 1;
  static constexpr std::int32_t odd_inverse = M == 2 ? 1 : 0x38E38E39;  // 1/9 modulo 2^32.
  static constexpr int even_bits = M == 2 ? 2 : 6;

  /// The sums of int8 codes are exact if a filter's magnitudes add up to less than this.
  static constexpr std::int64_t magnitude_limit = std::int64_t{1} << (31 - 7 - even_bits);

  static constexpr void transform_filter(Number g0, Number g1, Number g2, Number (&to)[points]) {
    const auto evaluate = [&](Index at, Number point, Number factor) {
      to[at] = factor * (g0 + point * point * g2 + point * g1);
      to[at + 1] = factor * (g0 + point * point * g2 - point * g1);
    };
    if constexpr (M == 2) {
      to[0] = gain * g0;
      evaluate(1, 1, gain / 2);
    } else {
      to[0] = gain / (a * a * b * b) * g0;
      evaluate(1, a, gain / (2 * a * a * (a * a - b * b)));
      evaluate(3, b, gain / (2 * b * b * (b * b - a * a)));
    }
    to[points - 1] = gain / late_gain * g2;
  }
};

}  // namespace armq::detail
