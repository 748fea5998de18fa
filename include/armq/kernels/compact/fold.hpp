#pragma once

// These add in the order of the whole pool or reduction, so floats keep their bits too.

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "armq/kernels/compact/fold_job.hpp"
#include "armq/kernels/compact/native.hpp"
#include "armq/kernels/isa/scale_form.hpp"
#include "armq/kernels/ops/elements.hpp"

namespace armq::detail::compact {

template <class Lanes, std::floating_point T>
ARMQ_FOLDED inline void fold_band(const FoldJob& job, const std::byte* input, std::byte* output) {
  const auto* const from = reinterpret_cast<const T*>(input);
  auto* const to = reinterpret_cast<T*>(output);
  for (Index c = 0; c < job.channels; ++c) {
    if (job.phase == FoldJob::Phase::ends) {
      to[c] = job.divisor == 0 ? from[c] : from[c] / static_cast<T>(job.divisor);
      continue;
    }
    T total = job.is_max ? reference::least<T>(job.ignore_nan) : 0;
    if (job.phase == FoldJob::Phase::continues) total = to[c];
    for (Index row = 0; row < job.rows; ++row) {
      const T term = from[row * job.channels + c];
      total = job.is_max ? reference::larger(total, term, job.ignore_nan) : total + term;
    }
    to[c] = total;
  }
}

template <class Lanes, std::integral T>
ARMQ_FOLDED inline void end_fold(const FoldJob& job, const std::int32_t* totals,
                                 std::byte* output) {
  using Limits = std::numeric_limits<T>;
  const OutputRange range{job.output_zero_point, Limits::min(), Limits::max()};
  const FixedPoint factor =
      job.divisor == 0 ? FixedPoint{} : normalized(reciprocal_scale(job.divisor), Rounding::single);
  const bool ragged = job.channels % Lanes::count != 0;
  for_each_vector<Lanes>(job.channels, ragged, [&]<class L>(L lanes, Index c) ARMQ_FOLDED {
    auto result = L::load(totals + c);
    if (job.divisor != 0)
      result = code_in(lanes, range, scale_all(lanes, result, factor, {.raises = true}));
    if (job.is_max || job.divisor != 0)
      L::store(reinterpret_cast<T*>(output) + c, result);
    else
      L::store(reinterpret_cast<std::int32_t*>(output) + c, result);
  });
}

template <class Lanes, std::integral T>
ARMQ_FOLDED inline void fold_band(const FoldJob& job, const std::byte* input, std::byte* output) {
  if (job.phase == FoldJob::Phase::ends)
    return end_fold<Lanes, T>(job, reinterpret_cast<const std::int32_t*>(input), output);
  const auto* const from = reinterpret_cast<const T*>(input);
  auto* const totals = reinterpret_cast<std::int32_t*>(output);
  const std::int32_t start = job.is_max ? std::numeric_limits<T>::min() : job.first_sum;
  const bool ragged = job.channels % Lanes::count != 0;
  for_each_vector<Lanes>(job.channels, ragged, [&]<class L>(L, Index c) ARMQ_FOLDED {
    auto total = job.phase == FoldJob::Phase::starts ? L::all(start) : L::load(totals + c);
    for (Index row = 0; row < job.rows; ++row) {
      const auto terms = L::load(from + row * job.channels + c);
      total = job.is_max ? L::max(total, terms) : L::add(total, terms);
    }
    L::store(totals + c, total);
  });
}

}  // namespace armq::detail::compact
