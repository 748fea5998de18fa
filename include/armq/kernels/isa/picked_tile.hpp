#pragma once

// AVX2's tile for bytes. A step loads a *window* of 16 inputs, of which each lane picks four with a
// shuffle. conv/pick_order.hpp chooses them so that no sum of 16 bits can saturate. A *double* step
// picks twice from one window, and adds both sets of products before it widens them.
//
// `Product::windows` holds the numbers of double and of single steps, and then where each step's
// window starts. A pick lies as the vector of its places, and then its vectors of weights.

#include <cstddef>
#include <cstdint>

#include "armq/kernels/isa/register_tile.hpp"

namespace armq::detail {
inline namespace ARMQ_ISA_NAMESPACE {
namespace simd {

template <class Dot, Index Height, Index Width>
class PickedTile;

#if defined(ARMQ_HAS_AVX2)

template <class Dot, Index Height, Index Width>
class PickedTile : public RegisterSums<Dot, Height, Width> {
  using Base = RegisterSums<Dot, Height, Width>;
  using Base::rows_, Base::sums_;

 public:
  static Lookahead lookahead(const auto& product, Index pixels) {
    const Index steps = max(product.windows[0] + product.windows[1], 1);
    return {
        reinterpret_cast<std::uintptr_t>(product.weights + product.weight_bytes),
        static_cast<std::uintptr_t>(product.weight_bytes * Height / (steps * max(pixels, Height)))};
  }

  ARMQ_INLINE PickedTile(const auto& product, Index pixel, Lookahead& ahead)
      : Base(product, pixel) {
    const std::byte* packed = product.weights;
    const std::int32_t* window = product.windows + 2;
    const std::int32_t* singles = window + product.windows[0];
    const std::int32_t* end = singles + product.windows[1];
    for (; window != singles; ++window, ahead.step()) add_step<2>(*window, packed);
    for (; window != end; ++window, ahead.step()) add_step<1>(*window, packed);
  }

 private:
  static constexpr Index pick_bytes = (Width + 1) * vector_bytes;

  template <Index Picks>
  ARMQ_INLINE void add_step(Index at, const std::byte*& packed) {
    // The registers that are left hold the places and the first weights. The rest are operands in
    // memory, read through a pointer that the compiler takes to be new for each row.
    constexpr Index spare = 16 - Height * Width - 2 * Picks - 1;
    const std::byte* fresh = packed;
    ARMQ_UNROLL
    for (Index r = 0; r < Height; ++r) {
      pin(fresh);
      const Bytes window = ByteShuffles::repeat(rows_[r] + at);
      Bytes inputs[Picks];
      ARMQ_UNROLL
      for (Index p = 0; p < Picks; ++p)
        inputs[p] = ByteShuffles::pick(
            window, load_bits<Bytes>((p < spare ? packed : fresh) + p * pick_bytes));
      ARMQ_UNROLL
      for (Index v = 1; v <= Width; ++v) {
        const std::byte* weights = ((v + 1) * Picks <= spare ? packed : fresh) + v * vector_bytes;
        __m256i products = _mm256_maddubs_epi16(inputs[0], load_256(weights));
        if constexpr (Picks == 2)
          products = _mm256_add_epi16(
              products, _mm256_maddubs_epi16(inputs[1], load_256(weights + pick_bytes)));
        sums_[r][v - 1] = dot_pairs(sums_[r][v - 1], products, _mm256_set1_epi16(1));
      }
    }
    packed = fresh + Picks * pick_bytes;
  }
};

#endif

}  // namespace simd
}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail
