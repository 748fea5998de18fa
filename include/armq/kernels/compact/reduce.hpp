#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "armq/kernels/compact/native.hpp"
#include "armq/kernels/compact/storage.hpp"
#include "armq/kernels/ops/reduce/job.hpp"

namespace armq::detail::compact {

/// A reduction of integers: along whole vectors if its terms are adjacent, else with a lane for
/// each result.
template <class Hooks, const ReduceJob& Job>
class ReduceKernel {
  using Lanes = typename Hooks::Lanes;
  using T = Storage<Job.dtype>;
  static constexpr bool sums = Job.reduction == Reduction::sum;
  static constexpr bool finds = Job.reduction == Reduction::argmax;
  static constexpr Reduction how = finds ? Reduction::max : Job.reduction;
  using Output = std::conditional_t<sums || finds, std::int32_t, T>;

 public:
  ARMQ_FOLDED static void run(const std::byte* input, std::byte* output) {
    const auto* from = reinterpret_cast<const T*>(input);
    auto* to = reinterpret_cast<Output*>(output);
    for (Index row = 0; row < Job.outer; ++row, from += Job.extent * Job.inner) {
      if constexpr (Job.inner == 1) {
        *to++ = static_cast<Output>(of_row(from));
      } else {
        const T* column = from;
        for_each_vector<Lanes, Job.inner>([&]<class L>(L lanes) ARMQ_FOLDED {
          put(lanes, to, of_columns(lanes, column));
          column += L::count;
        });
      }
    }
  }

 private:
  static constexpr auto start =
      static_cast<std::int32_t>(sums ? std::int64_t{-Job.extent} * Job.zero_point : 0);

  ARMQ_FOLDED static std::int32_t of_row(const T* from) {
    const std::int32_t result = Hooks::template fold_row<how, Job.extent>(from);
    if constexpr (!finds) return Scalar::add(result, start);
    // Positions count downwards, so the largest is the first.
    auto first = Lanes::all(INT32_MIN), at = Lanes::subtract(Lanes::all(0), Lanes::lane_numbers());
    for_each_vector<Lanes, Job.extent>([&]<class L>(L lanes) ARMQ_FOLDED {
      first = L::max(first, L::if_equal(take(lanes, from), L::all(result), at, first));
      at = L::subtract(at, static_cast<std::int32_t>(L::count));
    });
    return -Lanes::max_across(first);
  }

  template <class L>
  ARMQ_FOLDED static auto of_columns(L lanes, const T* from) {
    auto result = sums ? L::all(start) : L::load(from), positions = L::all(0);
    for (std::int32_t at = 0; at < Job.extent; ++at) {
      const auto terms = L::load(from);
      advance(from, Job.inner);
      if constexpr (finds) positions = L::if_greater(terms, result, L::all(at), positions);
      result = fold<how>(lanes, result, terms);
    }
    return finds ? positions : result;
  }
};

}  // namespace armq::detail::compact
