#pragma once

#include <algorithm>
#include <cstdint>

#include "armq/kernels/compact/jobs.hpp"
#include "armq/kernels/ops/resize/job.hpp"

namespace armq::detail::rows {

/// The instructions that bands add, estimated from above: on a Cortex-M55 for `helium`, and else on
/// an M4.
class Costs {
 public:
  constexpr explicit Costs(Isa isa) : has_vectors_(isa == Isa::helium) {}

  constexpr Index copy(Index bytes) const { return has_vectors_ ? 24 + bytes / 5 : 60 + bytes; }

  /// It copies no more at a time than the distance.
  constexpr std::int64_t move(Index bytes, Index distance) const {
    return std::int64_t{ceil_div(bytes, distance)} * copy(std::min(bytes, distance));
  }

  constexpr Index call(const auto&) const { return 70; }

  /// Each call pads its scratch memory, and a depthwise one lists its taps.
  constexpr Index call(const compact::ConvJob& job) const {
    const Index entry = has_vectors_ ? 180 : 240, width = size_of(job.form.input);
    switch (job.form.algorithm) {
      case compact::Algorithm::pointwise: return entry;
      case compact::Algorithm::patches: return entry + copy(job.sweep.taps() * job.inputs * width);
      default: return entry + copy(job.outputs * width) + 12 * job.sweep.taps();
    }
  }

  /// The first row of a band cannot be a copy of the one before.
  constexpr Index call(const ResizeJob& job) const {
    return 70 + (job.bilinear ? 0 : job.x.outputs * copy(job.channels * size_of(job.dtype)));
  }

 private:
  bool has_vectors_;
};

}  // namespace armq::detail::rows
