#pragma once

#include <cstdint>
#include <type_traits>

#include "armq/kernels/isa/scale.hpp"
#include "armq/kernels/ops/fold.hpp"
#include "armq/kernels/ops/pool/job.hpp"

namespace armq::detail {
inline namespace ARMQ_ISA_NAMESPACE {
namespace simd::ops {

template <class T, ScaleForm Form>
struct Average : Sum<T> {
  using Out = T;
  Scale<Form> scale;
  CodeRange range;

  ARMQ_INLINE Average(const PoolJob& job, Index terms)
      : Sum<T>(terms, job.options.input_zero_point),
        scale(reciprocal_scale(job.divisor(terms)), Rounding::single),
        range(job.options.output_zero_point, INT16_MIN, INT16_MAX) {}

  ARMQ_INLINE Ints finish(Ints sums) const { return range(scale(Sum<T>::finish(sums))); }
};

struct RealAverage : Sum<float> {
  Floats divisor;

  ARMQ_INLINE RealAverage(const PoolJob& job, Index terms)
      : Sum(terms, 0), divisor(static_cast<float>(job.divisor(terms))) {}

  ARMQ_INLINE Floats finish(Floats sums) const { return divide(sums, divisor); }
};

/// Neighbouring outputs whose windows have the same taps, `step` elements apart in the input.
template <class T>
struct Stretch {
  const T* from;
  T* to;
  Index pixels, channels, step;
  Taps taps;
};

template <class Fold>
ARMQ_INLINE Fold make_fold(const PoolJob& job, Index terms) {
  if constexpr (std::is_empty_v<Fold>)
    return {};
  else
    return {job, terms};
}

template <class T, class Fold>
[[gnu::flatten]] void pool_stretch(const PoolJob& job, const Stretch<T>& given, Ends<T, T> ends) {
  auto [from, to, pixels, channels, step, taps] = given;
  const auto fold = make_fold<Fold>(job, taps.z.count * taps.y.count * taps.x.count);
  if (step == channels) {  // To a fold, adjacent pixels are only more channels.
    channels *= pixels;
    pixels = 1;
  } else if (pixels > 1 && step * Index{sizeof(T)} <= vector_bytes) {
    // With so few channels it is quicker to fold at every input, and to keep only some results.
    constexpr Index room = 16 * vector_bytes, size = sizeof(T);
    T all[room];
    for (Index count = 0; pixels > 0;
         pixels -= count, from += count * step, to += count * channels) {
      count = min(pixels, room / step);
      fold_channels(fold, taps, from, all, (count - 1) * step + channels, {ends.input, all + room});
      copy_runs(reinterpret_cast<std::byte*>(to), channels * size,
                reinterpret_cast<const std::byte*>(all), step * size, count, channels * size);
    }
  }
  for (Index pixel = 0; pixel < pixels; ++pixel)
    fold_channels(fold, taps, from + pixel * step, to + pixel * channels, channels, ends);
}

template <class T>
using PoolStretch = void (*)(const PoolJob&, const Stretch<T>&, Ends<T, T>);

template <class T>
PoolStretch<T> choose_pool(const PoolJob& job) {
  if constexpr (std::is_floating_point_v<T>) {
    if (job.options.average) return pool_stretch<T, RealAverage>;
    if (job.options.ignore_nan) return pool_stretch<T, Extreme<T, true, true>>;
  } else if (job.options.average) {
    // The raised form needs two spare bits in a sum.
    const auto most = [](const PoolJob::Axis& axis) { return min(axis.window.size, axis.inputs); };
    return most(job.z) * most(job.y) * most(job.x) < 1 << (29 - 8 * sizeof(T))
               ? pool_stretch<T, Average<T, ScaleForm::raised>>
               : pool_stretch<T, Average<T, ScaleForm::full>>;
  }
  return pool_stretch<T, Extreme<T, true>>;
}

template <class T>
void pool_rows(const PoolJob& job, const T* input, T* output, Index first, Index last) {
  const PoolStretch<T> pool_one = choose_pool<T>(job);
  const WindowAxis& window = job.x.window;
  const Index channels = job.channels, row = job.x.inputs * channels, plane = job.y.inputs * row;
  const Ends<T, T> ends{input + job.batches * job.z.inputs * plane,
                        output + last * job.x.outputs * channels};
  // The outputs before this one have no padding at their end.
  const Index room = job.x.inputs + window.before - (window.size - 1) * window.dilation;
  const Index unpadded = min(Block::count_in(room, window.stride), job.x.outputs);

  const Index extents[] = {job.batches, job.z.outputs, job.y.outputs};
  for (Odometer at(extents, 3, first); first < last; ++first, at.advance()) {
    const Block z = job.z.taps(at[1]), y = job.y.taps(at[2]);
    const T* from = input + (at[0] * job.z.inputs + z.first) * plane + y.first * row;
    for (Index column = 0, pixels = 0; column < job.x.outputs; column += pixels) {
      const Block x = job.x.taps(column);
      pixels = x.count == window.size ? unpadded - column : 1;
      const Taps taps{{z.count, job.z.window.dilation * plane},
                      {y.count, job.y.window.dilation * row},
                      {x.count, window.dilation * channels}};
      T* to = output + (first * job.x.outputs + column) * channels;
      pool_one(job,
               {from + x.first * channels, to, pixels, channels, window.stride * channels, taps},
               ends);
    }
  }
}

template <class Lazy>
void pool(const PoolJob& job, const std::byte* const* inputs, std::byte* output, Index first,
          Index last) {
  with_activation(job.dtype, [&]<class T>(T) {
    pool_rows(job, elements<T>(*inputs), elements<T>(output), first, last);
  });
}

}  // namespace simd::ops
}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail
