#pragma once

#include <cstdint>

#include "armq/core/dtype.hpp"
#include "armq/core/inline_vector.hpp"

namespace armq::detail::compact {

/// A part of a global pool, sum or maximum, whose input comes some rows at a time. Between the
/// parts each channel has a total of 32 bits.
struct FoldJob {
  enum class Phase : std::uint8_t {
    starts,     ///< Writes the totals of `[rows, channels]`.
    continues,  ///< Takes them into the totals, which are its output.
    ends,       ///< Takes the totals, and writes the result.
  };

  DType dtype = DType::int8;  ///< Of the terms.
  Phase phase = Phase::starts;
  bool is_max = false, ignore_nan = false;
  Index rows = 1, channels = 1;
  Index divisor = 0;           ///< Of an average. A plain sum has none, and gives the totals.
  std::int32_t first_sum = 0;  ///< What the zero points of all the terms come to.
  std::int32_t output_zero_point = 0;
};

}  // namespace armq::detail::compact
