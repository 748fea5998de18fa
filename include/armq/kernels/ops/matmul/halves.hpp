#pragma once

// The output stage of a product of int16 that went through as its high and its low bytes.

#include <cstdint>

#include "armq/kernels/conv/line.hpp"
#include "armq/kernels/conv/rescaler.hpp"

namespace armq::detail {
inline namespace ARMQ_ISA_NAMESPACE {
namespace convolution {

/// Rescales `256 * highs + lows`, which has at most 38 bits, to int16. The multiplier is raised by
/// up to 8 bits, until the result lies in the upper word of the product.
template <class Sum>
ARMQ_KERNEL void rescale_halves(const Line& line, Rows<Sum> highs, Rows<Sum> lows) {
  const OutputRange& range = line.job.plan.epilogue.range;
  const Factors factors(line.job, line.panel.padded);
  store_columns(line, line.output<std::int16_t>(), range, [&](Index at, Index) {
    const Ints given = factors.load(FactorArray::shifts, at), shifts = simd::max(given, Ints(32));
    const Ints low = simd::shift_left(factors.load(FactorArray::multipliers, at), shifts - given);
    const Ints high = low << 8, zero_point(range.zero_point), rest = shifts - Ints(32);
    const simd::Longs half = simd::shift_left(simd::widen(Ints(1)), shifts - Ints(1));
    return [=](Index row) {
      const simd::Longs products = simd::multiply_long(load_whole(highs, row, at), high) +
                                   simd::multiply_long(load_whole(lows, row, at), low);
      return simd::shift_right(simd::high_words(products + half), rest) + zero_point;
    };
  });
}

}  // namespace convolution
}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail
