#pragma once

#include <cstddef>
#include <type_traits>

#include "armq/kernels/compact/loops.hpp"

namespace armq::detail::compact {

/// Where a fused multiply-add is not required, a processor without one need not imitate it.
template <class L, bool Fused, class Reals = typename L::Reals>
ARMQ_FOLDED inline Reals add_product(Reals sum, Reals a, float b) {
  if constexpr (Fused || !std::is_same_v<Reals, float>)
    return L::fused(sum, a, b);
  else
    return sum + a * b;
}

/// Adds `depth` products in order to each lane of `Vectors` vectors, which begin as `start`, or as
/// zeros if that is null. The weights of a vector are `Step` apart, and `gap` from the next one's.
template <class L, std::size_t Vectors, Index Step, bool Fused = true, class Start>
ARMQ_FOLDED inline void multiply_reals(float* sums, Start start, const float* inputs,
                                       const float* weights, Index gap, Index depth) {
  typename L::Reals held[Vectors];
  const float* next[Vectors];
  unrolled<Vectors>([&](Index i) ARMQ_FOLDED {
    if constexpr (std::is_null_pointer_v<Start>)
      held[i] = L::zeros();
    else
      held[i] = L::load(start + i * L::count);
    next[i] = weights + i * gap;
  });
  for_count(depth, [&]() ARMQ_FOLDED {
    const float input = *inputs++;
    unrolled<Vectors>([&](Index i) ARMQ_FOLDED {
      held[i] = add_product<L, Fused>(held[i], L::load(next[i]), input);
      if constexpr (L::count == 1)
        next[i] += Step;
      else
        advance(next[i], Step);
    });
  });
  unrolled<Vectors>([&](Index i) ARMQ_FOLDED { L::store(sums + i * L::count, held[i]); });
}

}  // namespace armq::detail::compact
