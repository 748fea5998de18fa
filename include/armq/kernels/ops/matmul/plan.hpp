#pragma once

// MATMUL runs as a linear layer does, on the convolution's tiles and output stage. The rows of the
// left operand are its pixels. The right operand is its weights, packed a panel at a time just
// before they are used. One item of work is one panel of columns for one block of rows.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "armq/kernels/conv/kernel_list.hpp"
#include "armq/kernels/conv/output_planning.hpp"
#include "armq/kernels/conv/plan.hpp"
#include "armq/kernels/ops/matmul/job.hpp"

namespace armq::detail {

/// The elements from each row to the next. Batches follow each other as more rows.
struct MatmulStrides {
  Index left = 0, right = 0, output = 0;
};

/// How one instruction set runs one matrix product. It is trivially copyable and holds no pointers.
struct MatmulPlan {
  static constexpr Index most_block_rows = 10 * whole_tiles;

  MatmulJob job = {};
  MatmulStrides strides = {};
  /// All the right operand stays packed in scratch memory, to serve later runs. It has one batch.
  bool keeps_right = false;
  Index items = 0;
  Index packed_bytes = 0;   ///< Of the output stage's arrays.
  Index scratch_bytes = 0;  ///< For each thread.

  Index block_rows = 1, panel_columns = 1;
  Index chunk = 1;          ///< The rows whose sums are held at once.
  Index steps = 1;          ///< Of the whole sum.
  Index segment_steps = 1;  ///< The steps of the sum that are packed at once.
  Index row_bytes = 0;      ///< Of the left operand, as the tiles read it.
  bool by_column = false;   ///< Each column has its own factor. Otherwise all panels share one's.
  bool fused = false;       ///< Whole tiles are rescaled as they leave their registers.
  /// The sums of int16's high and low bytes are rescaled without being joined in 64 bits.
  bool scales_halves = false;
  bool is_outer = false;  ///< It goes to outer.hpp, which packs all the steps at once.
  OuterPlan outer = {};
  Index half_bytes = 0;  ///< Of its transposed left operand. That of int16 has two halves.
  OutputPlan output = {};
  struct {
    Index left, right, terms;
  } scratch = {};

  struct Item {
    Index batch;
    Block rows, columns;
  };

  ARMQ_SHARED Item item(Index number) const {
    const Index down = Block::count_in(job.rows, block_rows);
    const Index across = Block::count_in(job.columns, panel_columns);
    return {number / across / down, Block::at(number / across % down, job.rows, block_rows),
            Block::at(number % across, job.columns, panel_columns)};
  }

  /// It may also be given fewer rows than it was planned for.
  ARMQ_SHARED void set_rows(Index rows) {
    job.rows = rows;
    items = job.batches * Block::count_in(rows, block_rows) *
            Block::count_in(job.columns, panel_columns);
  }
};

struct MatmulBuffers {
  const std::byte* packed;
  const std::byte* operands[2];
  std::byte* output;
  std::byte* scratch;
  bool has_right = false;  ///< The scratch memory has kept this right operand.

  ARMQ_SHARED ConvBuffers of_output_stage() const {
    return {packed, nullptr, nullptr, output, scratch};
  }
};

constexpr DotKind matmul_dot(DType dtype, Isa isa) {
  if (dtype == DType::float32) return DotKind::floats;
  return dtype == DType::int8 && describe(isa).has_quad_dot ? DotKind::quads : DotKind::pairs;
}

namespace matmul_planning {

/// A segment of a panel is at most 128 KB. With int16, the left operand goes through as its high
/// and its low bytes, of whose products 256 fit in int32.
constexpr Index most_segment_steps(DType dtype) { return dtype == DType::int16 ? 128 : 512; }

/// What a block's segment may take of the second-level cache, and a whole block of memory.
inline constexpr Index cached_budget = 384 << 10, staged_budget = 16 << 20;

/// For int8.
constexpr SumRange sums_of(const MatmulJob& job) {
  const auto reach = [](std::int64_t zero_point) {
    return std::max(INT8_MAX - zero_point, zero_point - INT8_MIN);
  };
  const std::int64_t most = job.depth * reach(job.left_zero_point) * reach(job.right_zero_point);
  return {-most, most};
}

constexpr void choose_blocks(MatmulPlan& plan, Isa isa) {
  const MatmulJob& job = plan.job;
  const Index lanes = describe(isa).lanes;
  const DotKind dot = matmul_dot(job.dtype, isa);
  const Index unit = matrix_side(describe(isa), dot);
  const Index steps = plan.steps = round_up(ceil_div(job.depth, depth_of(dot)), unit);
  const Index segments = ceil_div(steps, most_segment_steps(job.dtype));
  plan.segment_steps = round_up(ceil_div(steps, segments), unit);
  // Floats are read in place.
  plan.row_bytes = 4 * (job.dtype == DType::float32 ? steps : round_up(steps, lanes));
  const Index most_rows =
      std::max<Index>(std::min({MatmulPlan::most_block_rows, staged_budget / plan.row_bytes,
                                cached_budget / (4 * plan.segment_steps)}),
                      1);
  const Index even_rows = ceil_div(job.rows, ceil_div(job.rows, most_rows));
  plan.block_rows = std::min({round_up(even_rows, whole_tiles), most_rows, job.rows});
  plan.panel_columns = std::min(lanes * describe(isa).tile.vectors, round_up(job.columns, lanes));
  // A segment is packed once for the whole block, so between segments all its sums must wait.
  plan.chunk = segments > 1 ? plan.block_rows : std::min(3 * whole_tiles, plan.block_rows);
  plan.set_rows(job.rows);

  const ConvEpilogue& epilogue = plan.output.epilogue;
  plan.fused = segments == 1 && epilogue.output_type == DType::int8 &&
               epilogue.form != ScaleForm::full && !epilogue.has_table;
  plan.scales_halves &= segments == 1;
}

/// An item has to pay for the changes of mode.
constexpr bool suits_outer_products(const MatmulPlan& plan, Isa isa) {
  const MatmulJob& job = plan.job;
  return describe(isa).has_outer_products && plan.steps <= most_outer_steps &&
         plan.block_rows * job.depth * std::min(job.columns, outer_side) >= 16 << 10;
}

constexpr void choose_outer_blocks(MatmulPlan& plan, Isa isa) {
  const MatmulJob& job = plan.job;
  plan.is_outer = true;
  plan.outer.streams = streams_stage(plan.output, job.dtype);
  plan.segment_steps = plan.steps = ceil_div(job.depth, depth_of(matmul_dot(job.dtype, isa)));
  const Index most_rows = outer_block(plan.steps, MatmulPlan::most_block_rows);
  const Index even_rows = ceil_div(job.rows, ceil_div(job.rows, most_rows));
  plan.block_rows = std::min(round_up(even_rows, usual_outer_side), job.rows);
  plan.panel_columns = std::min(outer_side, round_up(job.columns, describe(isa).lanes));
  plan.chunk = plan.outer.streams ? 0 : plan.block_rows;
  plan.half_bytes = transposed_bytes(plan.block_rows, plan.steps);
  plan.outer.transposed = conv_planning::reserve(
      plan.scratch_bytes, (job.dtype == DType::int16 ? 2 : 1) * plan.half_bytes);
  plan.set_rows(job.rows);
}

constexpr void place_scratch(MatmulPlan& plan) {
  using conv_planning::reserve;
  const DType dtype = plan.job.dtype;
  const Index copies = dtype == DType::float32 ? 0 : size_of(dtype);
  plan.scratch.left = reserve(plan.scratch_bytes, copies * plan.block_rows * plan.row_bytes);
  const Index columns = round_up(plan.keeps_right ? plan.job.columns : 1, plan.panel_columns);
  const Index steps = plan.keeps_right ? plan.steps : plan.segment_steps;
  plan.scratch.right = reserve(plan.scratch_bytes, 4 * steps * columns);
  plan.scratch.terms = reserve(plan.scratch_bytes, 4 * columns);
  conv_planning::place_sums(plan.output, plan.chunk, plan.panel_columns, plan.scratch_bytes);
}

}  // namespace matmul_planning

/// The stage is one that a convolution would take, without a residual add.
constexpr MatmulPlan plan_matmul(const MatmulJob& job, const OutputStage& stage, Isa isa,
                                 const MatmulStrides& strides, bool keeps_right) {
  using namespace matmul_planning;
  MatmulPlan plan{.job = job,
                  .strides = strides,
                  .keeps_right = keeps_right,
                  .by_column = stage.factors.size() > 1};
  ConvEpilogue& epilogue = plan.output.epilogue;
  epilogue = conv_planning::plain_epilogue({job.dtype, {}, {}, {}, stage});
  if (job.dtype == DType::int8 && epilogue.rescales && isa != Isa::reference) {
    epilogue.form = ScaleForm::high_word;
    for (const FixedPoint factor : stage.factors) {
      const auto quick = quick_factor(factor, stage.rounding, epilogue.range, sums_of(job));
      epilogue.form = std::max(epilogue.form, quick ? quick->form() : ScaleForm::full);
    }
  }
  plan.scales_halves = job.dtype == DType::int16 && epilogue.output_type == DType::int16 &&
                       stage.rounding != Rounding::twice;
  for (const FixedPoint factor : stage.factors)
    plan.scales_halves &= factor.shift >= 24 && factor.multiplier <= INT16_MAX;
  plan.output.strides[conv_axes - 1] = strides.output;
  choose_blocks(plan, isa);
  if (suits_outer_products(plan, isa)) choose_outer_blocks(plan, isa);
  const Index columns = round_up(job.columns, describe(isa).lanes);
  conv_planning::place_arrays(plan.output, plan.by_column ? columns : plan.panel_columns,
                              plan.packed_bytes);
  if (isa != Isa::reference) place_scratch(plan);
  return plan;
}

/// For dense tensors.
constexpr MatmulPlan plan_matmul(const MatmulJob& job, const OutputStage& stage, Isa isa) {
  return plan_matmul(job, stage, isa, {job.depth, job.columns, job.columns}, false);
}

/// `packed` has `plan.packed_bytes` of zeros.
constexpr void pack_matmul(const MatmulPlan& plan, const OutputStage& stage, std::byte* packed) {
  const OutputPlan& output = plan.output;
  conv_planning::start_arrays(output, stage, packed);
  if (!output.epilogue.rescales) return;
  for (Index at = 0; at < (plan.by_column ? plan.job.columns : plan.panel_columns); ++at) {
    const std::int32_t nudge =
        conv_planning::pack_factor(output, at, stage.factors.data()[plan.by_column ? at : 0],
                                   matmul_planning::sums_of(plan.job), packed);
    if (nudge != 0) reference::write(packed + output.packed.bias, at, nudge);
  }
}

}  // namespace armq::detail
