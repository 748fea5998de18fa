#pragma once

#include <cstdint>

#include "armq/core/dtype.hpp"
#include "armq/core/fixed_point.hpp"
#include "armq/kernels/ops/job.hpp"

namespace armq::detail {

/// TOSA's RESIZE of `[batches, y, x, channels]`. Bilinear sums are int32 for int8 and int48 for
/// int16, not yet divided by the numerators. An item is an output row.
struct ResizeJob {
  /// The inputs on either side of an output, which lies `weight / numerator` of the way.
  struct Sample {
    Index low, high, weight;
  };

  /// Output `o` samples the input at `(o * denominator + offset) / numerator`.
  struct Axis {
    Index inputs = 1;
    Index outputs = 1;
    Index numerator = 1;  ///< At most 2048.
    Index denominator = 1;
    Index offset = 0;

    ARMQ_SHARED Index inside(Index at) const { return at < 0 ? 0 : at < inputs ? at : inputs - 1; }

    ARMQ_SHARED Sample sample(Index output) const {
      const Index scaled = output * denominator + offset;
      const Index low = scaled / numerator - (scaled % numerator < 0 ? 1 : 0);
      return {inside(low), inside(low + 1), scaled - low * numerator};
    }

    ARMQ_SHARED Index nearest(Index output) const {
      const Sample between = sample(output);
      return 2 * between.weight >= numerator ? between.high : between.low;
    }
  };

  DType dtype = DType::int8;
  bool bilinear = false;
  Index batches = 1;
  Index channels = 1;
  Axis y, x;
  bool reproducible = false;  ///< Floats get the same bits on every instruction set.

  /// Takes bilinear sums back to the input's type. For int8, `ScaleForm::raised` must be exact.
  struct {
    bool applies = false;
    FixedPoint factor = {};
    Rounding rounding = Rounding::single;
    std::int32_t zero_point = 0;
  } rescale = {};
  Index gap = 0;  ///< The elements that the nearest neighbour leaves out after each output pixel.

  constexpr Index items() const { return batches * y.outputs; }
};

}  // namespace armq::detail
