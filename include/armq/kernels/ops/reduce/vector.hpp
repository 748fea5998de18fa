#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "armq/kernels/ops/fold.hpp"
#include "armq/kernels/ops/reduce/job.hpp"

namespace armq::detail {
inline namespace ARMQ_ISA_NAMESPACE {
namespace simd::ops {

struct RealProduct {
  using In = float;
  using Out = float;
  using Vector = Floats;

  ARMQ_INLINE static float start() { return 1; }
  ARMQ_INLINE static Floats add(Floats a, Floats b) { return a * b; }
  ARMQ_INLINE static Floats finish(Floats products) { return products; }
};

template <std::size_t Distance>
struct Partner {
  static constexpr std::size_t of(std::size_t lane, std::size_t) { return lane ^ Distance; }
};

/// Folds all lanes into each.
template <std::size_t Distance, class Fold, class Vector>
ARMQ_INLINE Vector fold_lanes(const Fold& fold, Vector vector) {
  if constexpr (Distance == 0) {
    return vector;
  } else {
    return fold_lanes<Distance / 2>(fold,
                                    fold.add(vector, shuffle<Partner<Distance>>(vector, vector)));
  }
}

template <class Fold, class Vector, std::size_t Span, class In>
ARMQ_INLINE void fold_into(const Fold& fold, Vector (&part)[Span], const In* from) {
  ARMQ_UNROLL
  for (Vector& vector : part) {
    vector = fold.add(vector, load_as<Vector>(from));
    from += width_of<Vector>;
  }
}

/// Folds adjacent elements as `ReduceJob::row_lanes` explains, with `Span` vectors acting as one.
template <Index Span = 1, class Fold, class In>
ARMQ_INLINE auto fold_row(const Fold& fold, const In* from, Index count) {
  using Vector = typename Fold::Vector;
  constexpr Index width = Span * width_of<Vector>;
  Vector parts[4][Span];
  ARMQ_UNROLL
  for (Index i = 0; i < 4 * Span; ++i) parts[i / Span][i % Span] = start_vector<Fold>();
  for (; count >= 4 * width; count -= 4 * width, from += 4 * width) {
    ARMQ_UNROLL
    for (Index i = 0; i < 4; ++i) fold_into(fold, parts[i], from + i * width);
  }
  for (; count >= width; count -= width, from += width) fold_into(fold, parts[0], from);
  if (count > 0) {
    In tail[std::size_t{width}];
    for (In& item : tail) item = fold.start();
    copy_few<sizeof tail, sizeof(In)>(tail, from, count * Index{sizeof(In)});
    fold_into(fold, parts[1], tail);
  }
  Vector whole[Span];
  ARMQ_UNROLL
  for (Index v = 0; v < Span; ++v)
    whole[v] = fold.add(fold.add(parts[0][v], parts[1][v]), fold.add(parts[2][v], parts[3][v]));
  for (Index half = Span / 2; half > 0; half /= 2)
    for (Index v = 0; v < half; ++v) whole[v] = fold.add(whole[v], whole[v + half]);
  typename Fold::Out results[Vector::size];
  store_as(results, fold.finish(fold_lanes<Vector::size / 2>(fold, whole[0])));
  return results[0];
}

/// Calls `reduce_block(from, to, columns, ends)` for each item.
template <class In, class Out, class ReduceBlock>
ARMQ_INLINE void for_each_block(const ReduceJob& job, const std::byte* input, std::byte* output,
                                Index first, Index last, ReduceBlock reduce_block) {
  if (first == last) return;
  const ReduceJob::Item final = job.item(last - 1);
  const Ends<In, Out> ends{elements<In>(input) + job.outer * job.extent * job.inner,
                           elements<Out>(output) + final.row * job.inner + final.columns.end()};
  for (; first < last; ++first) {
    const auto [row, columns] = job.item(first);
    reduce_block(elements<In>(input) + row * job.extent * job.inner + columns.first,
                 elements<Out>(output) + row * job.inner + columns.first, columns.count, ends);
  }
}

/// For up to 256 terms.
struct ShortSum {
  using In = std::int8_t;
  using Out = std::int16_t;
  using Vector = Shorts;

  ARMQ_INLINE static In start() { return 0; }
  ARMQ_INLINE static Shorts add(Shorts a, Shorts b) { return a + b; }
  ARMQ_INLINE static Shorts finish(Shorts sums) { return sums; }
};

/// Sums a band of rows at a time, so that each cache line comes only once, and bytes in short
/// lanes.
template <class T>
ARMQ_INLINE void sum_codes(const ReduceJob& job, const Sum<T>& whole, const T* from,
                           std::int32_t* to, Index columns, Ends<T, std::int32_t> ends) {
  constexpr Index band = 64, room = ReduceJob::block_columns;
  const auto fold = [] {
    if constexpr (sizeof(T) == 1)
      return ShortSum{};
    else
      return Sum<T>(0, 0);
  }();
  using Part = typename decltype(fold)::Out;
  Part parts[room];
  std::int32_t totals[room] = {};
  for (Index row = 0; row < job.extent; row += band) {
    fold_channels(fold, {.x = {min(band, job.extent - row), job.inner}}, from + row * job.inner,
                  parts, columns, Ends<T, Part>{ends.input, parts + room});
    for (Index at = 0; at < columns; at += lanes)
      store(totals + at, load(totals + at) + load(parts + at));
  }
  for (Index at = 0; at < columns; at += lanes)
    store_before(to + at, ends.output, whole.finish(load(totals + at)));
}

template <class Fold>
[[gnu::flatten]] void reduce_by(const ReduceJob job, const Fold fold, const std::byte* input,
                                std::byte* output, Index first, Index last) {
  using In = typename Fold::In;
  using Out = typename Fold::Out;
  if (job.inner == 1) {
    const auto fold_rows = [&]<Index Span>() {
      for (Index row = first; row < last; ++row)
        elements<Out>(output)[row] =
            fold_row<Span>(fold, elements<In>(input) + row * job.extent, job.extent);
    };
    if constexpr (std::is_floating_point_v<In> && lanes != ReduceJob::row_lanes)
      if (job.reproducible) return fold_rows.template operator()<ReduceJob::row_lanes / lanes>();
    return fold_rows.template operator()<1>();
  }
  for_each_block<In, Out>(
      job, input, output, first, last,
      [&](const In* from, Out* to, Index columns, Ends<In, Out> ends) {
        if constexpr (sizeof(In) < 4 && std::is_same_v<Fold, Sum<In>>)
          if (job.extent >= 16) return sum_codes(job, fold, from, to, columns, ends);
        fold_channels(fold, {.x = {job.extent, job.inner}}, from, to, columns, ends);
      });
}

/// The first position of the maximum, for a vector of columns.
template <class T>
ARMQ_INLINE Ints argmax_columns(const ReduceJob& job, const T* from, const T* end) {
  using Vector = WideOf<T>;
  using Lane = typename Vector::value_type;
  Vector best = load_before<Vector>(from, end), position(Lane{0});
  for (Index i = 1; i < job.extent; ++i) {
    const Vector next =
        larger(best, load_before<Vector>(from + i * job.inner, end), job.ignore_nan);
    Vector moved = bits_as<Lane>(Ints(static_cast<std::int32_t>(i)));
    if constexpr (std::is_floating_point_v<T>)  // NaN differs from itself, but is no new maximum.
      moved = select(best == best, moved, select(next == next, moved, position));
    position = select(next == best, position, moved);
    best = next;
  }
  return bits_as<std::int32_t>(position);
}

template <class Fold>
[[gnu::flatten]] void argmax(const ReduceJob job, const Fold fold, const std::byte* input,
                             std::byte* output, Index first, Index last) {
  using T = typename Fold::In;
  if (job.inner == 1) {
    for (Index row = first; row < last; ++row) {
      const T* from = elements<T>(input) + row * job.extent;
      const T best = fold_row(fold, from, job.extent);
      std::int32_t at = 0;
      while (best == best ? from[at] != best : from[at] == from[at]) ++at;
      elements<std::int32_t>(output)[row] = at;
    }
    return;
  }
  for_each_block<T, std::int32_t>(
      job, input, output, first, last,
      [&](const T* from, std::int32_t* to, Index columns, Ends<T, std::int32_t> ends) {
        for (Index at = 0; at < columns; at += lanes)
          store_before(to + at, ends.output, argmax_columns(job, from + at, ends.input));
      });
}

/// Calls `use` with the fold for a maximum or a minimum.
template <class T, bool Largest, class Use>
ARMQ_INLINE void with_extreme(bool ignore_nan, Use use) {
  if constexpr (std::is_floating_point_v<T>)
    if (ignore_nan) return use(Extreme<T, Largest, true>{});
  use(Extreme<T, Largest>{});
}

template <class Lazy>
void reduce(const ReduceJob& job, const std::byte* const* inputs, std::byte* output, Index first,
            Index last) {
  const auto reduce_as = [&]<class T>(T) {
    const auto run = [&](auto fold) { reduce_by(job, fold, *inputs, output, first, last); };
    const auto locate = [&](auto fold) { argmax(job, fold, *inputs, output, first, last); };
    switch (job.reduction) {
      case Reduction::sum: return run(Sum<T>(job.extent, job.zero_point));
      case Reduction::product: return run(RealProduct{});
      case Reduction::min: return with_extreme<T, false>(job.ignore_nan, run);
      case Reduction::max: return with_extreme<T, true>(job.ignore_nan, run);
      case Reduction::argmax: return with_extreme<T, true>(job.ignore_nan, locate);
    }
  };
  job.dtype == DType::int32 ? reduce_as(std::int32_t{}) : with_activation(job.dtype, reduce_as);
}

}  // namespace simd::ops
}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail
