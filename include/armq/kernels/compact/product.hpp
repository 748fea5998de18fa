#pragma once

// Products of two activations.

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "armq/kernels/compact/chain.hpp"
#include "armq/kernels/compact/reals.hpp"
#include "armq/kernels/ops/matmul/job.hpp"

namespace armq::detail::compact {

/// Of integers, for a `Finished` job. A few columns at a time meet every row.
template <class Hooks, const auto& Job>
class ProductKernel {
  static constexpr MatmulJob job = Job.job;
  using Lanes = typename Hooks::Lanes;
  using T = Storage<job.dtype>;
  using Sum = reference::AccumulatorOf<T>;
  static constexpr std::int64_t reach = sizeof(T) == 1 ? INT32_MAX : INT64_MAX;
  using Last = Finish<Lanes, Job, Sum, -reach - 1, reach>;
  using Output = typename Last::Output;
  static constexpr Index block = RowProducts<T>::most;

 public:
  ARMQ_FOLDED static void run(const std::byte* const* inputs, std::byte* output) {
    const auto* left = reinterpret_cast<const T*>(inputs[0]);
    const auto* right = reinterpret_cast<const T*>(inputs[1]);
    auto* to = reinterpret_cast<Output*>(output);
    for_count(job.batches, [&]() ARMQ_FOLDED {
      Index column = 0;
      for (; column + block <= job.columns; column += block)
        multiply<block>(left, right + column * job.depth, to + column);
      if constexpr (job.columns % block != 0)
        multiply<job.columns % block>(left, right + column * job.depth, to + column);
      left += job.rows * job.depth;
      right += job.columns * job.depth;
      to += job.rows * job.columns;
    });
  }

 private:
  /// With zero points `l` and `r`, a sum is that of the products of the codes, less `r` times the
  /// row's sum, less `l` times the sum of the column less `r`.
  template <Index Width>
  ARMQ_FOLDED static void multiply(const T* row, const T* columns, Output* to) {
    constexpr auto zeros =
        static_cast<std::int32_t>(std::int64_t{job.right_zero_point} * job.depth);
    std::int32_t of_columns[block] = {};
    for (Index i = 0; i < Width && job.left_zero_point != 0; ++i) {
      const std::int32_t sum =
          Hooks::template fold_row<Reduction::sum, job.depth>(columns + i * job.depth);
      of_columns[i] = Scalar::multiply(Scalar::subtract(zeros, sum), job.left_zero_point);
    }
    for_count(job.rows, [&]() ARMQ_FOLDED {
      finish<Width>(Hooks::template multiply_rows<job.depth, Width>(row, columns), of_columns, to);
      row += job.depth;
      to += job.columns;
    });
  }

  template <Index Width>
  ARMQ_FOLDED static void finish(const RowProducts<T> made, const std::int32_t* of_columns,
                                 Output* to) {
    const std::int32_t of_row = Scalar::multiply(made.sum, -job.right_zero_point);
    if constexpr (Last::in_lanes && Lanes::count == block) {
      const auto sums = Lanes::add(Lanes::of(made.with), Lanes::load(of_columns));
      for_each_vector<Lanes, Width>(
          [&]<class L>(L) ARMQ_FOLDED { L::store(to, Last::of_lanes(Lanes::add(sums, of_row))); });
    } else {
      unrolled<Width>([&](Index i) ARMQ_FOLDED {
        Sum sum = made.with[i];
        if constexpr (sizeof(T) == 1) sum = Scalar::add(Scalar::add(sum, of_columns[i]), of_row);
        if constexpr (Last::in_lanes)
          Scalar::store(to + i, Last::of_lanes(sum));
        else
          to[i] = Last::of(sum);
      });
    }
  }
};

/// Of floats, with columns in the lanes.
template <class Lanes, const MatmulJob& Job>
ARMQ_FOLDED inline void multiply_floats(const float* left, const float* right, float* to) {
  for (Index row = 0; row < Job.batches * Job.rows; ++row, left += Job.depth, to += Job.columns) {
    const float* const matrix = right + row / Job.rows * Job.depth * Job.columns;
    Lanes::exactly(to, [&]<class Used>(Used) ARMQ_FOLDED {
      Index at = 0;
      const auto multiply = [&]<std::size_t Vectors, class L>(L) ARMQ_FOLDED {
        multiply_reals<L, Vectors, Job.columns, Job.reproducible>(to + at, nullptr, left,
                                                                  matrix + at, L::count, Job.depth);
        at += Index{Vectors} * L::count;
      };
      constexpr Index block = 4 * Used::count;
      while (at + block <= Job.columns) multiply.template operator()<4>(Used{});
      for_each_vector<Used, Job.columns % block>(
          [&](auto lanes) ARMQ_FOLDED { multiply.template operator()<1>(lanes); });
    });
  }
}

}  // namespace armq::detail::compact
