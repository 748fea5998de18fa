#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

#include "armq/kernels/compact/chain.hpp"
#include "armq/kernels/ops/resize/reference.hpp"

namespace armq::detail::compact {

/// A row that repeats the one before it is copied whole.
template <class Hooks, const ResizeJob& Job>
ARMQ_FOLDED inline void resize_nearest(const std::byte* from, std::byte* to) {
  constexpr Index pixel = Job.channels * size_of(Job.dtype), made = Job.x.outputs * pixel;
  const std::byte* previous = nullptr;
  for (Index batch = 0; batch < Job.batches; ++batch) {
    for (Index y = 0; y < Job.y.outputs; ++y, to += made) {
      const std::byte* row =
          from + (batch * Job.y.inputs + Job.y.nearest(y)) * Job.x.inputs * pixel;
      if (row == previous)
        Hooks::template copy_run<made>(to, to - made);
      else
        for (Index x = 0; x < Job.x.outputs; ++x)
          Hooks::template copy_run<pixel>(to + x * pixel, row + Job.x.nearest(x) * pixel);
      previous = row;
    }
  }
}

/// A bilinear resize of integers, for a `Finished` job. Channels are the lanes.
template <class Lanes, const auto& Job>
class BlendKernel {
  static constexpr ResizeJob job = Job.job;
  using T = Storage<job.dtype>;
  using Sum = reference::AccumulatorOf<T>;
  using Weights = reference::SampleWeights<std::int32_t>;
  static constexpr std::int64_t total = std::int64_t{job.y.numerator} * job.x.numerator;
  using Last = Finish<Lanes, Job, Sum, total * std::numeric_limits<T>::min(),
                      total * std::numeric_limits<T>::max()>;
  using Output = typename Last::Output;

 public:
  ARMQ_FOLDED static void run(const std::byte* input, std::byte* output) {
    constexpr Index row = job.x.inputs * job.channels;
    const auto* image = reinterpret_cast<const T*>(input);
    auto* to = reinterpret_cast<Output*>(output);
    for (Index batch = 0; batch < job.batches; ++batch, image += job.y.inputs * row) {
      for (Index y = 0; y < job.y.outputs; ++y) {
        const ResizeJob::Sample down = job.y.sample(y);
        for (Index x = 0; x < job.x.outputs; ++x)
          blend(image + down.low * row, image + down.high * row, {job.y, down}, job.x.sample(x),
                to);
      }
    }
  }

 private:
  ARMQ_FOLDED static void blend(const T* upper, const T* lower, Weights down,
                                const ResizeJob::Sample& between, Output*& to) {
    const Weights across(job.x, between);
    const Index left = between.low * job.channels, right = between.high * job.channels;
    const T *a = upper + left, *b = upper + right, *c = lower + left, *d = lower + right;
    if constexpr (Last::in_lanes) {
      for_each_vector<Lanes, job.channels>([&]<class L>(L lanes) ARMQ_FOLDED {
        auto sums = L::multiply(take(lanes, a), down.low * across.low);
        sums = L::multiply_add(sums, take(lanes, b), down.low * across.high);
        sums = L::multiply_add(sums, take(lanes, c), down.high * across.low);
        sums = L::multiply_add(sums, take(lanes, d), down.high * across.high);
        put(lanes, to, Last::of_lanes(sums));
      });
    } else {
      for (Index at = 0; at < job.channels; ++at)
        *to++ = Last::of(Sum{a[at] * across.low + b[at] * across.high} * down.low +
                         Sum{c[at] * across.low + d[at] * across.high} * down.high);
    }
  }
};

}  // namespace armq::detail::compact
