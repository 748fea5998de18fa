#pragma once

// Winograd's convolution for 3x3 windows. A block's tiles of input are transformed once. For each
// panel, each position of the tile is then one matrix product, and the products are transformed
// back. In 3D the taps of the depth axis are further runs of those products.
//
// Transformed inputs must fit int16, so an int16 input `256 * high + low + 128` goes through as its
// two int8 parts. That still halves the products of the direct convolution.

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "armq/kernels/conv/epilogue.hpp"
#include "armq/kernels/conv/stage.hpp"
#include "armq/kernels/conv/tile.hpp"
#include "armq/kernels/conv/winograd_transform.hpp"

namespace armq::detail {
inline namespace ARMQ_ISA_NAMESPACE {
namespace convolution {

template <class Precision, class Dot, Index M>
class Winograd {
 public:
  static void run(const Job& job, Index first, Index last) {
    for_each_item(
        job.plan, first, last,
        [&](const Block& block) {
          stage_block<Dot, typename Precision::Input>(job, block);
          transform_block(job, block);
        },
        [&](const Block& block, const Panel& panel) {
          multiply_positions(job, block, panel);
          finish_block(job, block, panel);
        });
  }

 private:
  using Sum = typename Dot::Sum;
  using Sums = typename Dot::Vector;
  using Inputs = std::conditional_t<std::is_same_v<Sum, float>, Floats, Shorts>;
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

  /// Transforms a row of tiles. Writing in order lets a last vector run into the next tile.
  template <Index Part>
  ARMQ_KERNEL static void transform_row(const ConvPlan& plan, const std::byte* from, std::byte* to,
                                        Index tiles) {
    const Index row_bytes = plan.axes[2].staged_bytes, slot_bytes = plan.axes[3].staged_bytes;
    const Index tile_bytes = plan.axes[3].transformed_bytes, position_bytes = plan.position_bytes;
    to += Part * positions * position_bytes;
    for (Index tile = 0; tile < tiles; ++tile, from += M * slot_bytes, to += tile_bytes) {
      for (Index at = 0; at < slot_bytes; at += vector_bytes) {
        std::byte* next = to + at;
        transform_tile<Inputs, points, points>(
            [](const auto& in, auto& out) { transform_inputs<Form>(in, out); },
            [&](Index y, Index x) {
              return part_of<Part>(load_bits<Inputs>(from + at + x * slot_bytes + y * row_bytes));
            },
            [&](Index y, Index x, Inputs value) {
              if (y + x > 0) next += position_bytes;
              store_bits(next, value);
            });
      }
    }
  }

  static void transform_block(const Job& job, const Block& block) {
    const ConvPlan& plan = job.plan;
    const Index planes = Slots(plan, block, 1).count();
    for (Index n = 0; n < block.extent[0]; ++n) {
      for (Index z = 0; z < planes; ++z) {
        for (Index y = 0; y < block.extent[2]; ++y) {
          const ConvAxis* axes = plan.axes;
          const std::byte* from = job.scratch(n * axes[0].staged_bytes + z * axes[1].staged_bytes +
                                              y * M * axes[2].staged_bytes);
          std::byte* to =
              job.scratch(plan.scratch.transformed + n * axes[0].transformed_bytes +
                          z * axes[1].transformed_bytes + y * axes[2].transformed_bytes);
          transform_row<0>(plan, from, to, block.extent[3]);
          if constexpr (parts == 2) transform_row<1>(plan, from, to, block.extent[3]);
        }
      }
    }
  }

  static void multiply_positions(const Job& job, const Block& block, const Panel& panel) {
    const ConvPlan& plan = job.plan;
    const Index lane_bytes = plan.sum.rows * plan.sum.row_steps * Dot::weight_bytes;
    const std::byte* weights =
        job.packed(plan.packed.weights + panel.padded * positions * lane_bytes);
    const Index width = panel.vectors * lanes;
    const ConvRun* runs = job.packed<ConvRun>(plan.packed.runs);
    for (Index position = 0; position < positions; ++position) {
      for (Index at = position; at < parts * positions; at += positions) {
        multiply<Dot>({job.scratch(plan.scratch.transformed + at * plan.position_bytes),
                       job.packed<std::int32_t>(plan.packed.pixels),
                       runs,
                       runs + plan.sum.rows,
                       weights + position * width * lane_bytes,
                       {zero_sums<Sum>, 0},
                       {{job.scratch<Sum>(plan.scratch.products) + at * width, tile_rows * width}}},
                      block.count, panel.vectors);
      }
    }
  }

  /// The outputs of one row of tiles.
  struct Strip {
    Index height, width;
  };

  /// Gives `sink` the sums `start + (transformed products << shift)` of a strip.
  ARMQ_KERNEL static void transform_back(const Sum* products, Strip strip, Index vectors,
                                         Rows<const Sum> start, int shift, Sink<Sum> sink) {
    const Index width = vectors * lanes;
    for (Index left = 0; left < strip.width; left += M, products += tile_rows * width) {
      for (Index at = 0; at < width; at += lanes) {
        transform_tile<Sums, points, M>(
            [](const auto& in, auto& out) { transform_products<Form>(in, out); },
            [&](Index y, Index x) { return simd::load(products + at + (y * points + x) * width); },
            [&](Index y, Index x, Sums sums) {
              if (y >= strip.height || left + x >= strip.width) return;
              const Index pixel = y * strip.width + left + x;
              sums = without_gain<Form>(sums);
              if constexpr (parts == 2) sums = simd::shift_left(sums, Ints(shift));
              sink.put(pixel, at, load_at(start, parts == 2 ? pixel : 0, at) + sums);
            });
      }
    }
  }

  static void finish_strip(const Job& job, const Panel& panel, const Sum* products, Index first,
                           Strip strip) {
    const Index count = strip.height * strip.width;
    const Finisher<Sum> finisher(job, panel, first, count,
                                 strip.width == job.plan.output_extents[3] ? count : strip.width);
    const Sink<Sum> sink = finisher.sink();
    const Sum* high_part = products + positions * panel.vectors * lanes;
    if constexpr (parts == 2) {
      if (job.plan.epilogue.wide) {
        transform_back(products, strip, panel.vectors, {zero_sums<Sum>, 0}, 0, sink);
        finisher.add_to_total(true);
        transform_back(high_part, strip, panel.vectors, {zero_sums<Sum>, 0}, 0, sink);
        finisher.add_to_total(false, 256);
        return finisher.finish_total();
      }
    }
    const Sum* bias = job.packed<Sum>(job.plan.packed.bias) + panel.padded;
    transform_back(products, strip, panel.vectors, {bias, 0}, 0, sink);
    if constexpr (parts == 2)
      transform_back(high_part, strip, panel.vectors, {sink.rows.data, sink.rows.stride}, 8, sink);
    finisher.finish();
  }

  static void finish_block(const Job& job, const Block& block, const Panel& panel) {
    const ConvPlan& plan = job.plan;
    const Index height = plan.output_extents[2], width = plan.output_extents[3];
    const Index first_plane = block.origin[0] * plan.output_extents[1] + block.origin[1];
    const Index left = block.origin[3] * M;
    const Sum* products = job.scratch<Sum>(plan.scratch.products);
    for (Index plane = 0; plane < block.extent[0] * block.extent[1]; ++plane) {
      for (Index y = 0; y < block.extent[2];
           ++y, products += block.extent[3] * tile_rows * panel.vectors * lanes) {
        const Index top = (block.origin[2] + y) * M;
        finish_strip(job, panel, products, ((first_plane + plane) * height + top) * width + left,
                     {simd::min(M, height - top), simd::min(block.extent[3] * M, width - left)});
      }
    }
  }
};

}  // namespace convolution
}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail
