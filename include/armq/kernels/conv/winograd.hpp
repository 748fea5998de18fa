#pragma once

// Winograd's convolution for 3x3 windows. A block's tiles of input are transformed once. For each
// panel, each position of the tile is then one matrix product, and the products are transformed
// back. A larger window is cut into patches of 3x3; those, and in 3D the taps of the depth axis,
// are further runs of the same products.
//
// Transformed inputs must fit int16, so an int16 input `256 * high + low + 128` goes through as its
// two int8 parts. That still halves the products of the direct convolution. Floats are not
// exact, and winograd_guard.hpp keeps each output to its own window.

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "armq/kernels/conv/epilogue.hpp"
#include "armq/kernels/conv/stage.hpp"
#include "armq/kernels/conv/thin_panel.hpp"
#include "armq/kernels/conv/winograd_form.hpp"
#include "armq/kernels/conv/winograd_guard.hpp"
#include "armq/kernels/conv/winograd_transform.hpp"

namespace armq::detail {
inline namespace ARMQ_ISA_NAMESPACE {
namespace convolution {

/// Integers are exact.
struct NoGuard {
  explicit NoGuard(const Job&) {}
};

template <class Precision, class Dot, Index M, Index Rank, class Scope>
class Winograd {
 public:
  static void run(const Job& job, Index first, Index last) {
    Guard guard(job);
    for_each_item<Rank>(
        job.plan, first, last,
        [&](const ConvBlock& block) {
          if constexpr (is_float)
            guard.inspect(block, stage_block<Dot, float, Rank, PeakWatch>(job, block));
          else
            stage_block<Dot, typename Precision::Input, Rank>(job, block);
          transform_block(job, block);
        },
        [&](const ConvBlock& block, const Panel& panel) {
          multiply_positions(job, block, panel);
          finish_block(job, guard, block, panel);
        });
  }

 private:
  using Sum = typename Dot::Sum;
  using Sums = typename Dot::Vector;
  static constexpr bool is_float = std::is_same_v<Sum, float>;
  using Guard = std::conditional_t<is_float, WinogradGuard<M, Scope>, NoGuard>;
  using Inputs = std::conditional_t<is_float, Floats, Shorts>;
  using Form = WinogradForm<M, Sum>;
  static constexpr Index points = Form::points, positions = points * points;
  static constexpr Index parts = std::is_same_v<Precision, A16W8> ? 2 : 1;
  /// The products are laid out as `[tile][part][position][channel]`.
  static constexpr Index tile_rows = parts * positions;

  template <Index Part>
  ARMQ_INLINE static Inputs part_of(Inputs inputs) {
    if constexpr (parts == 1)
      return inputs;
    else
      return Part == 0 ? (inputs & Shorts(255)) - Shorts(128) : inputs >> 8;
  }

  /// Transforms all the channels of a patch. The last vector may run into the next patch.
  template <Index Part>
  ARMQ_KERNEL static void transform_patch(const ConvPlan& plan, const std::byte* from,
                                          std::byte* to) {
    const Index row_bytes = plan.axes[2].slot_bytes, slot_bytes = plan.axes[3].slot_bytes;
    const Index position_bytes = plan.winograd.position_bytes;
    for (Index at = 0; at < slot_bytes; at += vector_bytes) {
      const std::byte* column = from + at;
      std::byte* next = to + Part * positions * position_bytes + at;
      transform_tile<Inputs, points, points, transform_inputs<Form, Inputs>>(
          [&](Index y, Index x) {
            if (y == 0 && x > 0) simd::pin(column += slot_bytes);
            return part_of<Part>(load_bits<Inputs>(column + y * row_bytes));
          },
          [&](Index y, Index x, Inputs value) {
            if (y + x > 0) simd::pin(next += position_bytes);
            store_bits(next, value);
          });
    }
  }

  static void transform_row(const ConvPlan& plan, const std::byte* from, std::byte* to,
                            Index tiles) {
    const Index row_bytes = plan.axes[2].slot_bytes, slot_bytes = plan.axes[3].slot_bytes;
    for (Index tile = 0; tile < tiles; ++tile) {
      for (Index y = 0; y < plan.winograd.patches[0]; ++y) {
        for (Index x = 0; x < plan.winograd.patches[1]; ++x, to += plan.winograd.patch_bytes) {
          const std::byte* patch = from + 3 * y * row_bytes + (M * tile + 3 * x) * slot_bytes;
          transform_patch<0>(plan, patch, to);
          if constexpr (parts == 2) transform_patch<1>(plan, patch, to);
        }
      }
    }
  }

  static void transform_block(const Job& job, const ConvBlock& block) {
    const ConvPlan& plan = job.plan;
    const BlockedAxis* axes = plan.axes;
    const Index* strides = plan.winograd.axis_bytes;
    const Index planes = has_axis(Rank, 1) ? Slots(plan, block, 1).count() : 1;
    for (Index n = 0; n < block.extent[0]; ++n) {
      for (Index z = 0; z < planes; ++z) {
        for (Index y = 0; y < block.extent[2]; ++y) {
          const std::byte* from = job.scratch(n * axes[0].slot_bytes + z * axes[1].slot_bytes +
                                              y * M * axes[2].slot_bytes);
          std::byte* to = job.scratch(plan.winograd.scratch.transformed + n * strides[0] +
                                      z * strides[1] + y * strides[2]);
          transform_row(plan, from, to, block.extent[3]);
        }
      }
    }
  }

  /// Products are kept column by column, which is how they are read back.
  static Index transposed(Index at) {
    return at - at % positions + at % points * points + at % positions / points;
  }

  static void multiply_positions(const Job& job, const ConvBlock& block, const Panel& panel) {
    const ConvPlan& plan = job.plan;
    const Index lane_bytes = plan.sum.rows * plan.sum.row_steps * Dot::weight_bytes;
    const std::byte* weights =
        job.packed(plan.packed.weights + panel.padded * positions * lane_bytes);
    const Index width = panel.vectors * lanes;
    const ConvRun* runs = job.packed<ConvRun>(plan.packed.runs);
    for (Index position = 0; position < positions; ++position) {
      for (Index at = position; at < parts * positions; at += positions) {
        const Product<Sum> product{
            job.scratch(plan.winograd.scratch.transformed + at * plan.winograd.position_bytes),
            job.packed<std::int32_t>(plan.packed.stops),
            runs,
            runs + plan.sum.rows,
            weights + position * width * lane_bytes,
            width * lane_bytes,
            {zero_sums<Sum>, 0}};
        Sum* products = job.scratch<Sum>(plan.winograd.scratch.products) + transposed(at) * width;
        multiply_panel<Dot, false, Scope::all_tiles>(product, {{products, tile_rows * width}},
                                                     block.count, panel);
      }
    }
  }

  /// Gives `sink` the sums `start + (transformed products << shift)` for one vector of channels of
  /// a tile. The strip may end after fewer rows or `columns`.
  ARMQ_INLINE static void transform_back(const Sum* products, Index width, Strip strip,
                                         Index columns, Rows<const Sum> start, int shift,
                                         Sink<Sum> sink) {
    const Sums bias = simd::load(start.data);
    const Index next_row = strip.width - (M - 1);
    transform_tile<Sums, points, M, transform_products<Form, Sums>>(
        [&](Index y, Index x) {
          if (y + x > 0) simd::pin(products += width);
          return simd::load(products);
        },
        [&](Index y, Index x, Sums sums) {
          if (y >= strip.height) return;
          if (y + x > 0) simd::pin(sink.rows.data += (x == 0 ? next_row : 1) * sink.rows.stride);
          if (x >= columns) return;
          sums = without_gain<Form>(sums);
          if constexpr (parts == 2)
            sink.put(
                0, simd::shift_left(sums, Ints(shift)) + load_whole(start, y * strip.width + x, 0),
                true);
          else if constexpr (is_float)
            sink.put(0, sink.range(sums + bias), true);
          else
            sink.put(0, sums + bias, true);
        });
  }

  ARMQ_KERNEL static void transform_strip(const Sum* products, Strip strip, Index vectors,
                                          Rows<const Sum> start, int shift, Sink<Sum> sink) {
    const Index width = vectors * lanes;
    for (Index left = 0; left < strip.width; left += M, products += tile_rows * width) {
      for (Index at = 0; at < width; at += lanes) {
        const Rows<const Sum> from{start.data + left * start.stride + at, start.stride};
        Sink<Sum> to = sink;
        if (at + lanes < width) to.last_lanes = lanes;
        to.rows.data += left * sink.rows.stride + at;
        transform_back(products + at, width, strip, strip.width - left, from, shift, to);
      }
    }
  }

  /// For the row of tiles from the block's `tile` on, whose first output is the pixel `first`.
  static void finish_strip(const Job& job, [[maybe_unused]] const Guard& guard, const Panel& panel,
                           Index tile, Index first, Strip strip) {
    const Sum* products = job.scratch<Sum>(job.plan.winograd.scratch.products) +
                          tile * tile_rows * panel.vectors * lanes;
    const Index count = strip.height * strip.width;
    const Finisher<Sum, Scope> finisher(
        job.output(), panel, first, count,
        strip.width == job.plan.output.extents[3] ? count : strip.width);
    const Sink<Sum> sink = finisher.sink();
    const Sum* high_part = products + positions * panel.vectors * lanes;
    if constexpr (parts == 2) {
      if (job.plan.output.epilogue.wide) {
        transform_strip(products, strip, panel.vectors, {zero_sums<Sum>, 0}, 0, sink);
        finisher.add_to_total(true);
        transform_strip(high_part, strip, panel.vectors, {zero_sums<Sum>, 0}, 0, sink);
        finisher.add_to_total(false, 256);
        return finisher.finish_total();
      }
    }
    transform_strip(products, strip, panel.vectors, bias_rows<Sum>(job.output(), panel), 0, sink);
    if constexpr (parts == 2)
      transform_strip(high_part, strip, panel.vectors, {sink.rows.data, sink.rows.stride}, 8, sink);
    if constexpr (is_float) guard.mend(panel, tile, strip, sink);
    finisher.finish();
  }

  static void finish_block(const Job& job, const Guard& guard, const ConvBlock& block,
                           const Panel& panel) {
    const ConvPlan& plan = job.plan;
    const Index height = plan.output.extents[2], width = plan.output.extents[3];
    const Index first_plane = block.origin[0] * plan.output.extents[1] + block.origin[1];
    const Index left = block.origin[3] * M;
    for (Index plane = 0, tile = 0; plane < block.extent[0] * block.extent[1]; ++plane) {
      for (Index y = 0; y < block.extent[2]; ++y, tile += block.extent[3]) {
        const Index top = (block.origin[2] + y) * M;
        finish_strip(job, guard, panel, tile, ((first_plane + plane) * height + top) * width + left,
                     {simd::min(M, height - top), simd::min(block.extent[3] * M, width - left)});
      }
    }
  }
};

}  // namespace convolution
}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail
