#pragma once

// Runs a `MatmulPlan` on the native instruction set.

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "armq/kernels/conv/epilogue.hpp"
#include "armq/kernels/conv/fused.hpp"
#include "armq/kernels/ops/matmul/halves.hpp"
#include "armq/kernels/ops/matmul/operands.hpp"
#include "armq/kernels/ops/matmul/outer.hpp"

namespace armq::detail {
inline namespace ARMQ_ISA_NAMESPACE {
namespace convolution {

/// A tile that adds the `row_terms` of its product to its sums.
template <class Tile>
class WithRowTerms : public Tile {
 public:
  ARMQ_INLINE WithRowTerms(const Product<std::int32_t>& product, Index pixel, Lookahead& ahead)
      : Tile(product, pixel, ahead), terms_(product.row_terms + pixel) {}

  ARMQ_INLINE Ints operator()(Index row, Index vector) const {
    return Tile::operator()(row, vector) + Ints(terms_[row]);
  }

 private:
  const std::int32_t* terms_;
};

/// Multiplies a block of the left operand by a panel of the right.
template <class Input, class Scope>
class MatmulItem {
 public:
  MatmulItem(const MatmulPlan& plan, const MatmulBuffers& buffers, const MatmulPlan::Item& item,
             const LeftBlock<Input>& left)
      : plan_(plan),
        buffers_(buffers.of_output_stage()),
        first_row_(item.batch * plan.job.rows + item.rows.first),
        rows_(item.rows.count),
        panel_{0, item.columns.first, plan.by_column ? item.columns.first : 0, item.columns.count,
               pieces_of(item.columns.count, lanes)},
        left_(left),
        right_(plan, buffers, item.batch, panel_,
               sizeof(Input) == 1 ? bias_rows<Sum>(output(), panel_).data : zero_sums<Sum>) {}

  void run() {
    const Index steps = plan_.steps;
    for (Index step = 0; step < steps; step += plan_.segment_steps) {
      const Index count = simd::min(plan_.segment_steps, steps - step);
      const ConvRun run{0, static_cast<std::int32_t>(4 * count), 0};
      const Product<Sum> product{
          .inputs = left_.inputs() + 4 * step,
          .pixels = left_.offsets(),
          .runs = &run,
          .runs_end = &run + 1,
          .weights = right_.pack(step, count),
          .weight_bytes = count * panel_.vectors * vector_bytes,
          .start = {right_.terms(), 0},
          .reproducible = plan_.job.reproducible && std::is_same_v<Input, float>,
          .row_terms = left_.terms()};
      for (Index row = rescale_whole_tiles(product); row < rows_;) {
        const Index rows = chunk_pixels(rows_ - row, plan_.chunk);
        add_segment(product, row, rows, step == 0, step + count == steps);
        row += rows;
      }
    }
  }

 private:
  using Step = MatmulDot<Input>;
  using Sum = typename Step::Sum;

  OutputJob output() const { return {plan_.output, buffers_}; }

  Line line_of(Index first, Index count) const {
    return {output(), panel_, (first_row_ + first) * plan_.strides.output + panel_.channel, count};
  }

  /// Returns the number of rows that it has finished.
  Index rescale_whole_tiles([[maybe_unused]] const Product<Sum>& product) const {
    if constexpr (sizeof(Input) == 1) {
      if (plan_.fused && (simd::has_masks || panel_.channels % lanes == 0)) {
        const Line line = line_of(0, rows_);
        if constexpr (Step::kind == DotKind::quads)
          if (product.row_terms != nullptr)
            return multiply_fused<Step, Input, WithRowTerms>(line, product);
        return multiply_fused<Step, Input>(line, product);
      }
    }
    return 0;
  }

  /// Adds a segment to the sums of `count` rows from `first`, and after the last finishes them.
  void add_segment(Product<Sum> product, Index first, Index count, bool is_first,
                   bool is_last) const {
    const Finisher<Sum, Scope> finisher(output(), panel_, first_row_ + first, count, count);
    product.pixels += first;
    if constexpr (sizeof(Input) == 2) {
      if (left_.is_split()) {
        add_halves(product, first, count, is_first);
        if (is_last && !plan_.scales_halves) finisher.finish_total();
        return;
      }
    }
    const Rows<Sum> buffer = finisher.buffer();
    const Rows<const Sum> sums{buffer.data, buffer.stride};
    product.start = is_first ? Rows<const Sum>{zero_sums<Sum>, 0} : sums;
    if constexpr (sizeof(Input) == 1) {
      if (is_last && is_first && product.row_terms == nullptr) {
        product.start = {right_.terms(), 0};
      } else if (is_last) {
        add_terms(product.start, buffer, first, count);
        product.start = sums;
      }
    }
    multiply_panel<Step>(product, is_last ? finisher.sink() : Sink<Sum>{buffer}, count, panel_);
    if (is_last) finisher.finish();
  }

  /// For int16: multiplies the high and the low bytes, and rescales both or adds them to the
  /// sums of 64 bits.
  void add_halves(Product<Sum> high, Index first, Index count, bool is_first) const {
    constexpr Index stride = describe(native_isa).tile.vectors * lanes, most_rows = whole_tiles;
    alignas(kernel_alignment) Sum highs[most_rows * stride], lows[most_rows * stride];
    const Index length = plan_.output.scratch.row_length, channels = panel_.channels;
    auto* totals = output().template scratch<std::int64_t>(plan_.output.scratch.wide_sums);
    for (Index done = 0; done < count; done += most_rows, high.pixels += most_rows) {
      const Index rows = simd::min(most_rows, count - done);
      Product<Sum> low = high;
      low.inputs += left_.bytes_to_low_bytes();
      multiply_panel<Step>(high, {{highs, stride}}, rows, panel_);
      multiply_panel<Step>(low, {{lows, stride}}, rows, panel_);
      if (plan_.scales_halves) {
        rescale_halves<Sum>(line_of(first + done, rows), {highs, stride}, {lows, stride});
        continue;
      }
      for (Index row = 0; row < rows; ++row, totals += length) {
        for (Index at = 0; at < channels; at += lanes) {
          const Index from = row * stride + at;
          const simd::Longs sums = simd::multiply_long(simd::load(highs + from), Ints(256)) +
                                   simd::widen(simd::load(lows + from));
          simd::store(totals + at, is_first ? sums : sums + simd::load(totals + at));
        }
      }
    }
  }

  ARMQ_KERNEL void add_terms(Rows<const Sum> from, Rows<Sum> to, Index first, Index count) const {
    const Sum *columns = right_.terms(), *rows = left_.terms();
    for (Index at = 0, end = panel_.channels; at < end; at += lanes) {
      const Ints terms = simd::load(columns + at);
      for (Index row = 0; row < count; ++row)
        simd::store(
            to.data + row * to.stride + at,
            load_whole(from, row, at) + terms + Ints(rows != nullptr ? rows[first + row] : 0));
    }
  }

  const MatmulPlan& plan_;
  ConvBuffers buffers_;
  Index first_row_, rows_;
  Panel panel_;
  const LeftBlock<Input>& left_;
  RightPanel<Input> right_;
};

template <class Scope>
void run_matmul(const MatmulPlan& plan, const MatmulBuffers& buffers, Index first, Index last) {
  with_activation(plan.job.dtype, [&]<class Input>(Input) {
#if defined(ARMQ_HAS_SME2)
    if (plan.is_outer) {
      for (OuterMatmul<Input, Scope> outer(plan, buffers); first < last; ++first)
        outer.run(plan.item(first));
      return;
    }
#endif
    LeftBlock<Input> left(plan, buffers);
    for (; first < last; ++first) {
      const MatmulPlan::Item item = plan.item(first);
      left.move_to(item.batch * plan.job.rows + item.rows.first, item.rows.count);
      MatmulItem<Input, Scope>(plan, buffers, item, left).run();
    }
  });
}

}  // namespace convolution
}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail
