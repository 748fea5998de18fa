#pragma once

// Panels of few channels leave lanes empty or wait for their loads. This picks a tile that helps.

#include "armq/kernels/conv/items.hpp"
#include "armq/kernels/conv/narrow_tile.hpp"
#include "armq/kernels/conv/row_tile.hpp"

namespace armq::detail {
inline namespace ARMQ_ISA_NAMESPACE {
namespace convolution {

/// Calls `visit` with such a tile as a template argument, and says whether there is one. They all
/// add in an order of their own.
template <class Dot, class Visitor>
ARMQ_INLINE bool with_thin_tile(const Product<typename Dot::Sum>& product, const Panel& panel,
                                Visitor visit) {
  if constexpr (has_thin_tiles(describe(native_isa), Dot::kind)) {
    if (product.reproducible || panel.vectors > 2) return false;
    const bool is_narrow = suits_narrow_tile(lanes, panel.channels, product.runs_end - product.runs,
                                             (product.runs->end - product.runs->begin) / 4);
    if (panel.vectors == 1 && product.slot_bytes != 0 &&
        (!is_narrow || product.slot_bytes % 8 == 0)) {
      with_constant<2>(is_narrow ? 2 : 1,
                       [&]<Index Steps>() { visit.template operator()<RowTile<Dot, Steps>>(); });
      return true;
    }
    if (is_narrow)
      with_constant<2>(panel.vectors,
                       [&]<Index Width>() { visit.template operator()<NarrowTile<Dot, Width>>(); });
    return is_narrow;
  } else {
    return false;
  }
}

/// As `multiply`, but with thin tiles for as many pixels as they suit.
template <class Dot, bool Depthwise = false, bool AllTiles = true, class Sum = typename Dot::Sum>
void multiply_panel(Product<Sum> product, Sink<Sum> sink, Index count, const Panel& panel) {
  if constexpr (!Depthwise) {
    with_thin_tile<Dot>(product, panel, [&]<class Tile>() {
      const Index done = count - count % Tile::height;
      Lookahead none{};
      multiply_tiles<Tile, Tile::height, Tile::width>(product, sink, 0, done, none);
      product.pixels += done;
      product.start.data += done * product.start.stride;
      sink.rows.data += done * sink.rows.stride;
      count -= done;
    });
  }
  multiply<Dot, Depthwise, AllTiles>(product, sink, count, panel.vectors);
}

}  // namespace convolution
}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail
