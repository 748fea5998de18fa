#pragma once

#include <algorithm>
#include <cstdint>

#include "armq/kernels/compact/jobs.hpp"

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
  constexpr Index call(const compact::ConvJob&) const { return has_vectors_ ? 220 : 320; }

 private:
  bool has_vectors_;
};

}  // namespace armq::detail::rows
