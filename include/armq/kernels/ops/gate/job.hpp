#pragma once

#include <cstdint>

#include "armq/core/fixed_point.hpp"
#include "armq/kernels/ops/job.hpp"

namespace armq::detail {

/// Multiplies codes `[images, pixels, channels]` by gates `[images, channels]` and rescales the
/// products, as a squeeze-and-excite block does. All three tensors have one type, int8 or int16,
/// and the output may be the codes. An item is a pixel.
struct GateJob {
  enum class Form : std::uint8_t {
    /// For int8. A third input has the `ByteFactor` of each gate's code, as three tables: of the
    /// halves, and of the rests' low and high bytes.
    byte_factors,
    raised,     ///< For int8, where `ScaleForm::raised` is exact.
    high_word,  ///< For int16 without zero points, rounded once by a shift of 33 or more.
  };

  DType dtype = DType::int8;
  Form form = Form::raised;
  Index images = 1, pixels = 1, channels = 1;
  std::int32_t zero_point = 0, gate_zero_point = 0, output_zero_point = 0;
  std::int32_t min = 0, max = 0;
  FixedPoint factor = {};
  Rounding rounding = Rounding::single;

  constexpr Index items() const { return images * pixels; }
};

}  // namespace armq::detail
