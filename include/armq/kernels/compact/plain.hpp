#pragma once

// The hooks of the compact kernels in plain C++. These definitions say what each hook means.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "armq/kernels/compact/jobs.hpp"
#include "armq/kernels/compact/loops.hpp"
#include "armq/kernels/compact/reals.hpp"
#include "armq/kernels/ops/copy_bytes.hpp"
#include "armq/kernels/ops/elements.hpp"
#include "armq/kernels/ops/reduce/job.hpp"

namespace armq::detail::compact {

template <class Input>
using SumOf = std::conditional_t<std::is_integral_v<Input>, std::int32_t, float>;

template <Reduction How, class L>
ARMQ_FOLDED inline typename L::Ints fold(L, typename L::Ints a, typename L::Ints b) {
  return How == Reduction::sum ? L::add(a, b) : How == Reduction::min ? L::min(a, b) : L::max(a, b);
}

/// The products of one row with a few others, and the row's own sum if it is of int8.
template <class T>
struct RowProducts {
  static constexpr Index most = sizeof(T) == 1 ? 4 : 2;

  reference::AccumulatorOf<T> with[most];
  std::int32_t sum;
};

/// For weights that are packed for `Layout`.
template <Isa Layout, bool Fused = false>
struct Plain {
  using Lanes = Scalar;
  using Reproducible = Plain<Layout, true>;  ///< Adds float products as every processor does.
  static constexpr Isa layout = Layout;

  template <class T>
  static void copy(T* to, const T* from, Index count) {
    reference::copy_bytes(reinterpret_cast<std::byte*>(to),
                          reinterpret_cast<const std::byte*>(from), count * Index{sizeof(T)});
  }

  template <class T>
  static void fill(T* to, T value, Index count) {
    std::fill_n(to, count, value);
  }

  template <Index Bytes>
  ARMQ_FOLDED static void copy_run(std::byte* to, const std::byte* from) {
    reference::copy_bytes(to, from, Bytes);
  }

  /// Copies runs that are `To` and `From` bytes apart, or says that it is no faster at it than a
  /// loop over `copy_run`.
  template <Index Bytes, Index To, Index From>
  static bool copy_runs(std::byte*, const std::byte*, Index) {
    return false;
  }

  /// The sum, which wraps, the least or the largest of adjacent integers.
  template <Reduction How, Index Count, class T>
  ARMQ_FOLDED static std::int32_t fold_row(const T* row) {
    std::int32_t result = How == Reduction::sum ? 0 : *row;
#pragma GCC unroll 4
    for (Index at = 0; at < Count; ++at) result = fold<How>(Scalar{}, result, row[at]);
    return result;
  }

  /// The `Width` other rows follow each other.
  template <Index Depth, Index Width, class T>
  ARMQ_FOLDED static RowProducts<T> multiply_rows(const T* row, const T* others) {
    RowProducts<T> made{};
    for (Index at = 0; at < Depth; ++at) {
      if constexpr (sizeof(T) == 1) made.sum = Scalar::add(made.sum, row[at]);
      unrolled<Width>([&](Index i) ARMQ_FOLDED {
        if constexpr (sizeof(T) == 1)
          made.with[i] = add_product(made.with[i], row[at], others[i * Depth + at]);
        else
          made.with[i] = Scalar::add_across(made.with[i], row[at], others[i * Depth + at]);
      });
    }
    return made;
  }

  /// The sums of the blocks that hold `channels`: `start`, and `depth_blocks` blocks of products.
  /// Moves `weights` past them.
  template <class Input, class Weight>
  static void multiply(SumOf<Input>* sums, const SumOf<Input>* start, const Input* inputs,
                       const Weight*& weights, Index depth_blocks, Index channels) {
    constexpr Blocking block = blocking(Layout, dtype_of<Input>, false);
    for (Index c = 0; c < channels; c += block.channels) {
      SumOf<Input> held[] = {start[c], start[c + 1], start[c + 2], start[c + 3]};
      for (const Input* at = inputs; at != inputs + depth_blocks * block.depth; at += block.depth)
        for (SumOf<Input>& sum : held)
          for (Index i = 0; i < block.depth; ++i) sum = add_product(sum, at[i], *weights++);
      std::copy_n(held, block.channels, sums + c);
    }
  }

  /// The same for `WeightForm::nibbles`.
  template <class Input>
  static void multiply_nibbles(std::int32_t* sums, const std::int32_t* start, const Input* inputs,
                               const std::int8_t*& weights, Index depth_blocks, Index channels) {
    constexpr Blocking block = blocking(Layout, dtype_of<Input>, false);
    for (Index c = 0; c < channels; c += block.channels) {
      std::int32_t held[] = {start[c], start[c + 1], start[c + 2], start[c + 3]};
      for (const Input* at = inputs; at != inputs + depth_blocks * block.depth; at += block.depth)
        for (std::int32_t* pair : {held, held + 2})
          for (Index i = 0; i < block.depth; ++i, ++weights) {
            pair[0] = add_product(pair[0], at[i], static_cast<std::int8_t>(*weights << 4) >> 4);
            pair[1] = add_product(pair[1], at[i], *weights >> 4);
          }
      std::copy_n(held, block.channels, sums + c);
    }
  }

  ARMQ_FOLDED static void multiply(float* sums, const float* start, const float* inputs,
                                   const float*& weights, Index depth, Index channels) {
    for (Index c = 0; c < channels; c += 4, weights += 4 * depth)
      multiply_reals<Scalar, 4, 4, Fused>(sums + c, start + c, inputs, weights, 1, depth);
  }

  /// The same for one depthwise block, where tap `t` reads from `offsets[t]` bytes after `inputs`.
  /// It reads only `channels` inputs of each, but may write all of the block's sums.
  template <class Input, class Weight>
  static void multiply_taps(SumOf<Input>* sums, const SumOf<Input>* start, const Input* inputs,
                            const std::int32_t* offsets, const Weight*& weights, Index taps,
                            Index channels = blocking(Layout, dtype_of<Input>, true).channels) {
    constexpr Index width = blocking(Layout, dtype_of<Input>, true).channels;
    for (Index c = 0; c < channels; ++c) {
      SumOf<Input> sum = start[c];
      for (Index t = 0; t < taps; ++t)
        sum = add_product(sum, tap_at(inputs, offsets[t])[c], weights[t * width + c]);
      sums[c] = sum;
    }
    weights += taps * width;
  }

  /// A tap may lie in the scratch memory, outside the array that `inputs` points into.
  template <class Input>
  static const Input* tap_at(const Input* inputs, std::int32_t offset) {
    // NOLINTNEXTLINE(*-int-to-ptr)
    return reinterpret_cast<const Input*>(reinterpret_cast<std::intptr_t>(inputs) + offset);
  }

 private:
  static float add_product(float sum, float a, float b) {
    return Fused ? fused_multiply_add(a, b, sum) : sum + a * b;
  }
  static std::int32_t add_product(std::int32_t sum, std::int32_t a, std::int32_t b) {
    return Scalar::add(sum, a * b);
  }
};

}  // namespace armq::detail::compact
