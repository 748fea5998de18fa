#pragma once

#include <cstdint>

#include "armq/kernels/isa/scale.hpp"
#include "armq/kernels/jobs/pool.hpp"
#include "armq/kernels/vector/fold.hpp"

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

  ARMQ_INLINE Floats finish(Floats sums) const { return sums / divisor; }
};

/// `make_fold` gives the fold for a number of inputs, which changes only at the borders.
template <class T, class MakeFold>
[[gnu::flatten]] void pool_rows(const PoolJob job, MakeFold make_fold, const std::byte* input,
                                std::byte* output, Index first, Index last) {
  const Index row = job.x.inputs * job.channels, plane = job.y.inputs * row;
  const Index output_row = job.x.outputs * job.channels;
  const Ends<T, T> ends{elements<T>(input) + job.batches * job.z.inputs * plane,
                        elements<T>(output) + last * output_row};
  T* to = elements<T>(output) + first * output_row;
  Index terms = 1;
  auto fold = make_fold(terms);

  const Index extents[] = {job.batches, job.z.outputs, job.y.outputs};
  for (Odometer at(extents, 3, first); first < last; ++first, at.advance()) {
    const Block z = job.z.taps(at[1]), y = job.y.taps(at[2]);
    const T* from = elements<T>(input) + (at[0] * job.z.inputs + z.first) * plane + y.first * row;
    for (Index column = 0; column < job.x.outputs; ++column, to += job.channels) {
      const Block x = job.x.taps(column);
      if (terms != z.count * y.count * x.count)
        fold = make_fold(terms = z.count * y.count * x.count);
      const Taps taps{{z.count, job.z.window.dilation * plane},
                      {y.count, job.y.window.dilation * row},
                      {x.count, job.x.window.dilation * job.channels}};
      fold_channels(fold, taps, from + x.first * job.channels, to, job.channels, ends);
    }
  }
}

template <class Lazy>
void pool(const PoolJob& job, const std::byte* const* inputs, std::byte* output, Index first,
          Index last) {
  with_activation(job.dtype, [&]<class T>(T) {
    const auto run = [&](auto make_fold) {
      pool_rows<T>(job, make_fold, *inputs, output, first, last);
    };
    if (!job.options.average)
      return with_extreme<T, true>(job.options.ignore_nan,
                                   [&](auto fold) { run([fold](Index) { return fold; }); });
    if constexpr (std::is_floating_point_v<T>) {
      run([&job](Index terms) { return RealAverage(job, terms); });
    } else {
      // The raised form needs two spare bits in a sum.
      const Index most = min(job.z.window.size, job.z.inputs) *
                         min(job.y.window.size, job.y.inputs) *
                         min(job.x.window.size, job.x.inputs);
      if (most < 1 << (29 - 8 * sizeof(T)))
        run([&job](Index terms) { return Average<T, ScaleForm::raised>(job, terms); });
      else
        run([&job](Index terms) { return Average<T, ScaleForm::full>(job, terms); });
    }
  });
}

}  // namespace simd::ops
}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail
