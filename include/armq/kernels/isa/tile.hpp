#pragma once

// The tile is an instruction set's main hook: the inner loop of every dense convolution and matrix
// product. It owns the sums of `Height` pixels and `Width` vectors of channels, in any form.
//
//   Tile::lookahead(product, pixels)   how to fetch the next product's weights during this one
//   Tile tile(product, pixel, ahead)   sums a `Product` (conv/tile.hpp) for pixels from `pixel` on
//   tile(row, vector)                  one vector of the finished sums
//
// A `Dot` (conv/dot.hpp) says what one lane multiplies in one step. The weights lie as
// `[step][vector][lane][depth]`. A tile adds the steps of a float sum in order, one rounding each.
// Where the instruction set has a `matrix_side` of 2, a run of quads has an even number of steps,
// and the weights lie as `[two steps][vector][lane][step][depth]`.

#include "armq/kernels/isa/picked_tile.hpp"
#include "armq/kernels/isa/register_tile.hpp"
#include ARMQ_TILE_HEADER  // NOLINT(readability-duplicate-include): it may be the one above.

namespace armq::detail {
inline namespace ARMQ_ISA_NAMESPACE {
namespace simd {

/// GCC keeps a `const` one in memory.
template <class Dot, Index Height, Index Width>
using DenseTile = ARMQ_TILE<Dot, Height, Width>;

}  // namespace simd
}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail
