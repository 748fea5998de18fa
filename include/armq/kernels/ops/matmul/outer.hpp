#pragma once

// A matrix product as outer products, on `sme2`. The left operand is staged as for any tile and
// then transposed. The right one is packed in streaming mode, a whole panel at a time.

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "armq/kernels/conv/epilogue.hpp"
#include "armq/kernels/conv/outer_tile.hpp"
#include "armq/kernels/ops/matmul/halves.hpp"
#include "armq/kernels/ops/matmul/operands.hpp"

#if defined(ARMQ_HAS_SME2)

namespace armq::detail {
inline namespace ARMQ_ISA_NAMESPACE {
namespace convolution {

/// One panel of the right operand, to become weights. Only int8 has `terms`, as in operands.hpp.
template <class Input>
struct Interleaving {
  const Input* from;
  Index stride, depth, columns;
  std::byte* to;
  Index step_bytes;
  const std::int32_t* bias;
  std::int32_t* terms;
  std::int32_t left_zero, constant;
};

/// The words of one step, from the first `columns` of its rows. Rows from `rows` on count as zeros.
template <class Input>
ARMQ_INLINE sme::Row join_rows(const Input* from, Index stride, Index rows,
                               Index columns) ARMQ_STREAMING {
  if constexpr (sizeof(Input) == 4) {
    return sme::load(sme::first_words(columns), from);
  } else if constexpr (sizeof(Input) == 2) {
    const auto row = [&](Index at) ARMQ_STREAMING_LAMBDA {
      if (at >= rows) return svcreate2(svdup_s16(0), svdup_s16(0));
      return svld1_x2(svwhilelt_c16_s64(0, columns, 2), from + at * stride);
    };
    const svint16x2_t a = row(0), b = row(1);
    return svreinterpret_s32(
        svcreate4(svzip1(svget2(a, 0), svget2(b, 0)), svzip2(svget2(a, 0), svget2(b, 0)),
                  svzip1(svget2(a, 1), svget2(b, 1)), svzip2(svget2(a, 1), svget2(b, 1))));
  } else {
    const auto row = [&](Index at) ARMQ_STREAMING_LAMBDA {
      return at < rows ? svld1(sme::first_bytes(columns), from + at * stride) : svdup_s8(0);
    };
    return svreinterpret_s32(svzip(svcreate4(row(0), row(1), row(2), row(3))));
  }
}

template <class Input>
void interleave_rows(const Interleaving<Input>& __restrict job) ARMQ_STREAMING {
  constexpr Index depth = 4 / sizeof(Input);
  const auto add_bytes = [](svint32_t sums, svint32_t words) ARMQ_STREAMING_LAMBDA {
    return svdot(sums, svreinterpret_s8(words), svdup_s8(1));
  };
  const auto term = [&](svint32_t bias, svint32_t sums) ARMQ_STREAMING_LAMBDA {
    return svmls_x(svptrue_b8(), svadd_x(svptrue_b8(), bias, job.constant), sums, job.left_zero);
  };
  for (Index column = 0; column < job.columns; column += 4 * sme::side()) {
    const Index columns = job.columns - column;
    const svcount_t words = sme::first_words(columns);
    sme::Row sums = svcreate4(svdup_s32(0), svdup_s32(0), svdup_s32(0), svdup_s32(0));
    std::byte* to = job.to + 4 * column;
    const auto pack = [&](Index row, Index rows) ARMQ_STREAMING_LAMBDA {
      const sme::Row step =
          join_rows(job.from + row * job.stride + column, job.stride, rows, columns);
      sme::store(words, to, step);
      to += job.step_bytes;
      if constexpr (sizeof(Input) == 1) sums = sme::each(add_bytes, sums, step);
    };
    Index row = 0;
    for (; row + depth <= job.depth; row += depth) pack(row, depth);
    if (row < job.depth) pack(row, job.depth - row);
    if constexpr (sizeof(Input) == 1)
      sme::store(words, job.terms + column,
                 sme::each(term, sme::load(words, job.bias + column), sums));
  }
}

/// Runs items of a plan for outer products.
template <class Input, class Scope>
class OuterMatmul {
 public:
  OuterMatmul(const MatmulPlan& plan, const MatmulBuffers& buffers)
      : plan_(plan),
        buffers_(buffers),
        stage_buffers_(buffers.of_output_stage()),
        left_(plan, buffers) {}

  void run(const MatmulPlan::Item& item) {
    move_to(item.batch * plan_.job.rows + item.rows.first, item.rows.count);
    panel_ = {0, item.columns.first, plan_.by_column ? item.columns.first : 0, item.columns.count,
              pieces_of(item.columns.count, lanes)};
    pack_right(item.batch);
    if (plan_.outer.streams) return multiply(0, 0, plan_.steps, OuterStage<Input>(line()));
    const Finisher<Sum, Scope> finisher(output(), panel_, first_row_, rows_, rows_);
    if constexpr (sizeof(Input) == 2)
      if (left_.is_split()) return multiply_halves(finisher);
    multiply(0, 0, plan_.steps, stage_into(finisher.buffer()));
    finisher.finish();
  }

 private:
  using Step = MatmulDot<Input>;
  using Sum = typename Step::Sum;

  OutputJob output() const { return {plan_.output, stage_buffers_}; }

  Line line() const {
    return {output(), panel_, first_row_ * plan_.strides.output + panel_.channel, rows_};
  }

  OuterStage<Input> stage_into(Rows<Sum> rows) const {
    return {output(), panel_, rows.data, rows.stride};
  }

  /// The first `half` is the whole operand, or the high bytes of one that is split.
  std::byte* transposed(Index half) const {
    return buffers_.scratch + plan_.outer.transposed + half * plan_.half_bytes;
  }

  std::byte* weights() const {
    return buffers_.scratch + plan_.scratch.right +
           (plan_.keeps_right ? 4 * panel_.channel * plan_.steps : 0);
  }

  std::int32_t* terms() const {
    return output().template scratch<std::int32_t>(plan_.scratch.terms) +
           (plan_.keeps_right ? panel_.channel : 0);
  }

  void move_to(Index first_row, Index rows) {
    if (first_row == first_row_) return;
    first_row_ = first_row;
    rows_ = rows;
    left_.move_to(first_row, rows);
    const ConvRun run{0, static_cast<std::int32_t>(4 * plan_.steps), 0};
    for (Index half = 0; half < (left_.is_split() ? 2 : 1); ++half)
      sme::stream(transpose_runs, {left_.inputs() + half * left_.bytes_to_low_bytes(),
                                   left_.offsets(), rows, &run, &run + 1, transposed(half)});
  }

  void pack_right(Index batch) const {
    if (buffers_.has_right) return;
    const MatmulJob& job = plan_.job;
    const Index stride = plan_.strides.right;
    const std::int64_t constant = job.depth * job.left_zero_point * job.right_zero_point;
    sme::stream(interleave_rows<Input>,
                {simd::ops::elements<Input>(buffers_.operands[1]) + batch * job.depth * stride +
                     panel_.channel,
                 stride, job.depth, panel_.channels, weights(), panel_.vectors * vector_bytes,
                 bias_rows<std::int32_t>(output(), panel_).data, terms(), job.left_zero_point,
                 static_cast<std::int32_t>(constant)});
  }

  void multiply(Index half, Index first_step, Index steps, const OuterStage<Input>& stage) const {
    // The packed bias of floats is zero.
    const void* start = sizeof(Input) == 1   ? terms()
                        : sizeof(Input) == 4 ? bias_rows<std::int32_t>(output(), panel_).data
                                             : nullptr;
    sme::stream(multiply_strips<Step::depth, Input>,
                {transposed(half), rows_, panel_.channels, plan_.steps, first_step, steps,
                 weights(), panel_.vectors * vector_bytes, start, left_.terms(), stage});
  }

  void multiply_halves(const Finisher<Sum, Scope>& finisher) const {
    const Rows<Sum> sums = finisher.buffer();
    if (plan_.scales_halves) {
      const Rows<Sum> lows{output().template scratch<Sum>(plan_.output.scratch.wide_sums),
                           sums.stride};
      multiply(0, 0, plan_.steps, stage_into(sums));
      multiply(1, 0, plan_.steps, stage_into(lows));
      return rescale_halves(line(), sums, lows);
    }
    constexpr Index segment = matmul_planning::most_segment_steps(DType::int16);
    for (Index step = 0; step < plan_.steps; step += segment) {
      for (Index half = 0; half < 2; ++half) {
        multiply(half, step, simd::min(segment, plan_.steps - step), stage_into(sums));
        finisher.add_to_total(step == 0 && half == 0, half == 0 ? 256 : 1);
      }
    }
    finisher.finish_total();
  }

  const MatmulPlan& plan_;
  const MatmulBuffers& buffers_;
  ConvBuffers stage_buffers_;
  LeftBlock<Input> left_;
  Index first_row_ = -1, rows_ = 0;
  Panel panel_ = {};
};

}  // namespace convolution
}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail

#endif
