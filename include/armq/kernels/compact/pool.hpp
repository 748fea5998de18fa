#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "armq/kernels/compact/native.hpp"
#include "armq/kernels/compact/sweep.hpp"
#include "armq/kernels/isa/scale_form.hpp"
#include "armq/kernels/ops/elements.hpp"

namespace armq::detail::compact {

/// Gives `fold(result, input)` over the taps of a field, for the channel that starts at `from`.
template <class Result, class T, class Fold>
ARMQ_FOLDED inline Result fold_taps(const Sweep& sweep, const Field& field, const T* from,
                                    Result result, Fold fold) {
  const Index stride = sweep.x.dilation * sweep.x.input_stride;
  for_each_row(sweep, field, [&](Index, Index input) ARMQ_FOLDED {
    for (Index x = 0; x < field.columns; ++x) result = fold(result, from + input + x * stride);
  });
  return result;
}

template <class Lanes>
ARMQ_FOLDED inline void pool(const PoolJob& job, const Sweep& sweep, const float* from, float* to) {
  const bool average = job.options.average, ignore_nan = job.options.ignore_nan;
  const auto fold = [&](float result, const float* at) {
    return average ? result + *at : reference::larger(result, *at, ignore_nan);
  };
  for_each_field(sweep, [&](const Field& field) ARMQ_FOLDED {
    const auto divisor = static_cast<float>(job.divisor(field.planes * field.rows * field.columns));
    for (Index c = 0; c < job.channels; ++c) {
      const float start = average ? 0 : reference::least<float>(ignore_nan);
      const float result = fold_taps(sweep, field, from + c, start, fold);
      to[field.output + c] = average ? result / divisor : result;
    }
  });
}

template <class Lanes, std::integral T>
ARMQ_FOLDED inline void pool(const PoolJob& job, const Sweep& sweep, const T* from, T* to) {
  constexpr std::int32_t least = std::numeric_limits<T>::min();
  const OutputRange range{job.options.output_zero_point, least, std::numeric_limits<T>::max()};
  Index divisor = 0;
  FixedPoint factor;
  for_each_field(sweep, [&](const Field& field) ARMQ_FOLDED {
    const Index count = field.planes * field.rows * field.columns;
    if (job.options.average && job.divisor(count) != divisor) {
      divisor = job.divisor(count);
      factor = normalized(reciprocal_scale(divisor), Rounding::single);
    }
    const auto start = static_cast<std::int32_t>(
        job.options.average ? std::int64_t{-count} * job.options.input_zero_point : least);
    // A maximum needs no more bits than its inputs have.
    using N = typename Lanes::template Narrow<T>;
    const Index done = job.options.average ? 0 : job.channels - job.channels % N::count;
    for (Index c = 0; c < done; c += N::count)
      N::store(to + field.output + c, fold_taps(sweep, field, from + c, N::all(least),
                                                [](auto result, const T* at) ARMQ_FOLDED {
                                                  return N::max(result, N::load(at));
                                                }));
    if (done == job.channels) return;
    const bool ragged = job.channels % Lanes::count != 0;
    for_each_vector<Lanes>(
        job.channels - done, ragged, [&]<class L>(L lanes, Index more) ARMQ_FOLDED {
          const Index c = done + more;
          const auto fold = [&](typename L::Ints result, const T* at) ARMQ_FOLDED {
            return job.options.average ? L::add(result, L::load(at)) : L::max(result, L::load(at));
          };
          auto result = fold_taps(sweep, field, from + c, L::all(start), fold);
          if (job.options.average)
            result = code_in(lanes, range, scale_all(lanes, result, factor, {.raises = true}));
          L::store(to + field.output + c, result);
        });
  });
}

}  // namespace armq::detail::compact
