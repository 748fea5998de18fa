#pragma once

// The direct integer convolution with the commonest output stage, a rescale, done in registers.
// It matters where sums are short; the processor then overlaps it with the next tile's products.

#include <cstdint>
#include <utility>

#include "armq/kernels/conv/epilogue.hpp"
#include "armq/kernels/conv/tile.hpp"

namespace armq::detail {
inline namespace ARMQ_ISA_NAMESPACE {
namespace convolution {

template <class Precision, class Dot>
inline constexpr bool can_fuse =
    has_fused_form(describe(native_isa), dtype_of<typename Precision::Input>, Dot::kind);

template <class Dot, class Rescale, class Code, Index... Vectors>
ARMQ_KERNEL Index rescale_tiles(const Line& line, const Product<std::int32_t>& given,
                                std::integer_sequence<Index, Vectors...>) {
  constexpr Index width = sizeof...(Vectors), height = tile_rows(describe(native_isa), width);
  using Sums = RegisterTile<Dot, false, height, width>;
  const Rescale rescale[] = {Rescale(line.job, line.panel.padded + Vectors * lanes)...};
  const Index count = in_whole_tiles(line.pixels, height);
  Product<std::int32_t> product = given;
  product.start.stride = 0;  // As it was, but now the compiler knows.
  Lookahead ahead = Sums::lookahead(product, line.pixels);
  Rows<Code> to = line.output<Code>();

  for (Index pixel = 0; pixel < count; pixel += height, to.data += height * to.stride) {
    Sums sums(product, pixel, ahead);
    ARMQ_UNROLL
    for (Index v = 0; v < width; v += 2) {
      Code* row = to.data + v * lanes;
      ARMQ_UNROLL
      for (Index r = 0; r < height; ++r, simd::pin(row += to.stride)) {
        if (v + 1 < width)
          simd::store(row, rescale[v](sums(r, v)), rescale[v + 1](sums(r, v + 1)));
        else
          simd::store(row, rescale[v](sums(r, v)));
      }
    }
  }
  return count;
}

/// Does the whole tiles of a block for one panel, and returns the number of their pixels.
template <class Dot, class Code>
Index multiply_fused(const Job& job, const Block& block, const Panel& panel,
                     const Product<std::int32_t>& product) {
  const Line line{job, panel, block.first * job.plan.output_strides[3] + panel.channel,
                  block.count};
  constexpr Index widest = describe(native_isa).tile.vectors;
  Index done = 0;
  with_quick_rescaler(job.plan.epilogue, [&]<class Rescale>() {
    with_constant<widest>(panel.vectors, [&]<Index Width>() {
      done = rescale_tiles<Dot, Rescale, Code>(line, product,
                                               std::make_integer_sequence<Index, Width>{});
    });
  });
  return done;
}

}  // namespace convolution
}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail
