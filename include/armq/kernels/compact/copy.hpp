#pragma once

// The steps that only move bytes.

#include <array>
#include <cstddef>
#include <cstdint>

#include "armq/kernels/compact/native.hpp"
#include "armq/kernels/compact/storage.hpp"
#include "armq/kernels/ops/copy/reference.hpp"
#include "armq/kernels/ops/gather/job.hpp"

namespace armq::detail::compact {

template <class Hooks, const CopyJob& Job>
class CopyKernel {
 public:
  ARMQ_FOLDED static void run(const std::byte* from, std::byte* to) {
    walk<0>(from + Job.from_offset, to + Job.to_offset);
  }

 private:
  /// A short row is not worth a loop, so the runs of a column then go together.
  static constexpr bool by_columns = Job.columns.extent < 8 && Job.rows.extent > Job.columns.extent;
  static constexpr CopyAxis outer = by_columns ? Job.columns : Job.rows;
  static constexpr CopyAxis inner = by_columns ? Job.rows : Job.columns;

  template <CopyAxis Axis, class Visitor>
  ARMQ_FOLDED static void along(const std::byte* from, std::byte* to, Visitor visit) {
    for (Index at = 0; at < Axis.extent; ++at) visit(from + at * Axis.from, to + at * Axis.to);
  }

  ARMQ_FOLDED static void copy_line(const std::byte* from, std::byte* to) {
    if (inner.extent > 2 &&
        Hooks::template copy_runs<Job.run, inner.to, inner.from>(to, from, inner.extent))
      return;
    along<inner>(from, to, [](const std::byte* run, std::byte* place) ARMQ_FOLDED {
      Hooks::template copy_run<Job.run>(place, run);
    });
  }

  /// The job's last axis only divides the rows among threads.
  template <Index Axis>
  ARMQ_FOLDED static void walk(const std::byte* from, std::byte* to) {
    const auto next = [](const std::byte* part, std::byte* place) ARMQ_FOLDED {
      if constexpr (Axis < Job.rank - 1)
        walk<Axis + 1>(part, place);
      else
        copy_line(part, place);
    };
    constexpr CopyAxis axis{Job.extents[Axis], Job.from_strides[Axis], Job.to_strides[Axis]};
    along<(Axis < Job.rank - 1 ? axis : outer)>(from, to, next);
  }
};

template <class Hooks, const FillJob& Job>
class FillKernel {
 public:
  ARMQ_FOLDED static void run(std::byte* output) {
    if constexpr (Job.run > longest_copy && !repeats(4)) {
      reference::fill(Job, nullptr, output, 0, Job.runs);
    } else if constexpr (Job.run > 0) {
      for (Index run = 0; run < Job.runs; ++run) fill(output + Job.offset + run * Job.stride);
    }
  }

 private:
  static constexpr Index longest_copy = 32;

  static constexpr bool repeats(Index bytes) {
    return repeat_element(Job.pattern, bytes) == Job.pattern;
  }

  ARMQ_FOLDED static void fill(std::byte* to) {
    if constexpr (Job.run <= longest_copy) {
      alignas(4) static constexpr auto bytes = [] {
        std::array<std::byte, static_cast<std::size_t>(Job.run)> made{};
        reference::fill({Job.pattern, Job.run}, nullptr, made.data(), 0, 1);
        return made;
      }();
      Hooks::template copy_run<Job.run>(to, bytes.data());
    } else {
      using T = Storage<repeats(1) ? DType::int8 : repeats(2) ? DType::int16 : DType::int32>;
      Hooks::fill(reinterpret_cast<T*>(to), static_cast<T>(Job.pattern),
                  Job.run / Index{sizeof(T)});
    }
  }
};

/// Calls `visit(at, row)` with the offsets of each index's own bytes, and of those that it names.
template <class Visitor>
ARMQ_FOLDED inline void for_each_index(const IndexedRows& job, const std::byte* indices,
                                       Visitor visit) {
  for (Index batch = 0, at = 0; batch < job.batches; ++batch)
    for (Index i = 0; i < job.indices; ++i, ++at)
      visit(
          at * job.row_bytes,
          (batch * job.rows + job.row(reference::read<std::int32_t>(indices, at))) * job.row_bytes);
}

template <class Hooks, const GatherJob& Job>
ARMQ_FOLDED inline void gather(const std::byte* const* inputs, std::byte* output) {
  const std::byte* const table = inputs[0];
  for_each_index(Job, inputs[1], [&](Index at, Index row) ARMQ_FOLDED {
    Hooks::template copy_run<Job.row_bytes>(output + at, table + row);
  });
}

template <class Hooks, const ScatterJob& Job>
ARMQ_FOLDED inline void scatter(const std::byte* const* inputs, std::byte* output) {
  const std::byte* const updates = inputs[2];
  if (output != inputs[0]) Hooks::copy(output, inputs[0], Job.batches * Job.rows * Job.row_bytes);
  for_each_index(Job, inputs[1], [&](Index at, Index row) ARMQ_FOLDED {
    Hooks::template copy_run<Job.row_bytes>(output + row, updates + at);
  });
}

}  // namespace armq::detail::compact
