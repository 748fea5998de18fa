#pragma once

// All that the output stage knows: what becomes of finished sums, and where the results go.

#include <cstddef>
#include <cstdint>

#include "armq/kernels/conv/layer.hpp"
#include "armq/kernels/conv/residual_estimate.hpp"
#include "armq/kernels/isa/scale_form.hpp"

namespace armq::detail {

/// Batch, depth, height and width. A lower rank leaves axes of extent 1.
inline constexpr Index conv_axes = 4;

/// An `OutputStage`, without its arrays.
struct ConvEpilogue {
  DType output_type = DType::float32;
  bool wide = false;  ///< The sums need 64 bits.
  bool rescales = false, adds_residual = false, has_table = false;
  Rounding rounding = Rounding::single;
  ScaleForm form = ScaleForm::full, residual_form = ScaleForm::full;
  OutputRange range = {};
  ResidualAdd residual = {};
  ResidualEstimate estimate = {};
};

/// The packed arrays of a rescale, in order. Each form has as many as it needs.
enum class FactorArray : std::uint8_t { multipliers, shifts, offsets, negative_offsets, raises };

struct OutputPlan {
  ConvEpilogue epilogue = {};
  Index extents[conv_axes] = {1, 1, 1, 1};
  Index strides[conv_axes] = {};  ///< In elements.
  bool even = true;               ///< One stride leads from each pixel to the next.
  bool table_waits = false;       ///< The algorithm applies it in place, once a block is written.

  /// Where each array starts. Those by channel fill up each group to whole vectors.
  struct {
    Index bias, factors, table;
    Index factor_stride;  ///< The elements from one `FactorArray` to the next.
  } packed = {};
  /// Where results wait between the parts of the stage, in a row for each pixel.
  struct {
    Index sums, wide_sums, codes;
    Index row_length;
  } scratch = {};
};

struct ConvBuffers {
  const std::byte* packed;
  const void* input;
  const void* residual;  ///< Null without a `ResidualAdd`. It may be the output itself.
  void* output;          ///< It does not overlap the input.
  std::byte* scratch;
};

}  // namespace armq::detail
