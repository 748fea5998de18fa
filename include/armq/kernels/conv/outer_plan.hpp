#pragma once

// What convolutions and matrix products share in planning for outer products. A plan holds for any
// length of streaming vector.

#include "armq/kernels/conv/output_plan.hpp"

namespace armq::detail {

/// The words in the longest streaming vector. It is also the width of a panel, which is one row
/// through ZA at the usual 512 bits.
inline constexpr Index outer_side = 64;

/// Blocks and costs are fitted to these words in a vector.
inline constexpr Index usual_outer_side = 16;

/// A longer sum is left to the other kernels, as a block's transposed input has all of it.
inline constexpr Index most_outer_steps = 16384;

struct OuterPlan {
  bool streams = false;  ///< The output stage runs in streaming mode too.
  Index transposed = 0;  ///< In scratch memory.
};

/// The pixels of a block, so that its transposed input stays in the second-level cache.
constexpr Index outer_block(Index steps, Index most) {
  const Index fitting = (512 << 10) / (4 * steps);
  return fitting < outer_side ? outer_side : fitting < most ? fitting : most;
}

/// Transposing may overrun by three vectors.
constexpr Index transposed_bytes(Index pixels, Index steps) {
  return 4 * (round_up(pixels, outer_side) * steps + 3 * outer_side);
}

/// Whether outer_stage.hpp has this stage. Other sums go through scratch memory to a `Finisher`.
constexpr bool streams_stage(const OutputPlan& output, DType input_type) {
  const ConvEpilogue& epilogue = output.epilogue;
  if (!output.even || epilogue.wide) return false;
  if (!epilogue.rescales) return true;
  return epilogue.output_type == input_type && epilogue.form != ScaleForm::full &&
         (!epilogue.adds_residual || epilogue.residual_form != ScaleForm::full);
}

}  // namespace armq::detail
