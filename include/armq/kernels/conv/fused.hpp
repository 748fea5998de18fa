#pragma once

// The direct integer convolution with the commonest output stage, a rescale, done in registers.
// It matters where sums are short; the processor then overlaps it with the next tile's products.

#include <cstdint>
#include <type_traits>

#include "armq/kernels/conv/epilogue.hpp"
#include "armq/kernels/conv/thin_panel.hpp"

namespace armq::detail {
inline namespace ARMQ_ISA_NAMESPACE {
namespace convolution {

template <class Precision, class Dot>
inline constexpr bool can_fuse =
    has_fused_form(describe(native_isa), dtype_of<typename Precision::Input>, Dot::kind);

template <ScaleForm Form, class Code, class Tile, class Codes, Index Height, Index Width>
ARMQ_INLINE void rescale_tile(Tile& sums, const Factors& factors, Codes (&codes)[Height][Width]) {
  ARMQ_UNROLL
  for (Index v = 0; v < Width; ++v) {
    Rescaler<Form> rescale(factors, v * lanes);
    ARMQ_UNROLL
    for (Index r = 0; r < Height; ++r)
      simd::pin(codes[r][v] = rescale.template codes<Code>(sums(r, v)));
  }
}

template <class Tile, class Code, Index Height, Index Width>
ARMQ_KERNEL Index rescale_tiles(const Line& line, const Product<std::int32_t>& given) {
  const Index count = in_whole_tiles(line.pixels, Height);
  const Index channels = simd::has_masks && Height > 1 ? line.panel.channels : Width * lanes;
  Product<std::int32_t> product = given;
  product.start.stride = 0;  // As it was, but now the compiler knows.
  Lookahead ahead = Tile::lookahead(product, line.pixels);
  Rows<Code> to = line.output<Code>();
  Factors factors(line.job, line.panel.padded);

  for (Index pixel = 0; pixel < count; pixel += Height, to.data += Height * to.stride) {
    Tile sums(product, pixel, ahead);
    // The products need every register, so the constants are loaded afresh for each tile.
    simd::pin(factors.first);
    simd::pin(factors.stride);
    simd::pin(factors.epilogue);
    decltype(simd::shift_to_codes<Code>(Ints(), Ints())) codes[Height][Width];
    if (factors.epilogue->form == ScaleForm::raised)
      rescale_tile<ScaleForm::raised, Code>(sums, factors, codes);
    else
      rescale_tile<ScaleForm::high_word, Code>(sums, factors, codes);
    Writer<Code>(factors.epilogue->range).write(to, channels, codes);
  }
  return count;
}

/// Does the whole tiles of a line, and returns the number of their pixels. `Adapted` may wrap
/// each tile. Without `AllTiles`, it leaves a thin panel undone.
template <class Dot, class Code, template <class> class Adapted = std::type_identity_t,
          bool AllTiles = true>
Index multiply_fused(const Line& line, const Product<std::int32_t>& product) {
  const Panel& panel = line.panel;
  constexpr Index widest = describe(native_isa).tile.vectors;
  Index done = 0;
  const bool is_thin = with_thin_tile<Dot>(product, panel, [&]<class Tile>() {
    if constexpr (AllTiles)
      done = rescale_tiles<Adapted<Tile>, Code, Tile::height, Tile::width>(line, product);
  });
  if (is_thin) return done;
  with_constant<widest>(panel.vectors, [&]<Index Width>() {
    constexpr Index height = tile_rows(describe(native_isa), Dot::kind, Width);
    using Tile = Adapted<RegisterTile<Dot, false, height, Width>>;
    done = rescale_tiles<Tile, Code, height, Width>(line, product);
  });
  return done;
}

}  // namespace convolution
}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail
