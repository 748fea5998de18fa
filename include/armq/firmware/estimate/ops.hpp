#pragma once

// Counts the work of the kernels that are neither convolutions nor chains.

#include <algorithm>
#include <type_traits>

#include "armq/firmware/estimate/chain.hpp"
#include "armq/kernels/ops/routines.hpp"
#include "armq/planner/program.hpp"

namespace armq::detail::firmware {

constexpr void tally_job(Tally& tally, const PoolJob& job, Isa isa) {
  const double pixels = times(job.batches, job.z.outputs, job.y.outputs, job.x.outputs);
  const Index lanes = job.dtype == DType::float32 ? 1 : lanes_of(isa);
  // A maximum stays in the width of its inputs.
  const Index narrow = job.options.average || lanes == 1 ? lanes : 16 / size_of(job.dtype);
  const Index rest = job.channels % narrow;
  const double outputs = pixels * times(job.channels / narrow + rest / lanes + rest % lanes);
  const double rows = outputs * times(job.z.window.size, job.y.window.size);
  tally.add("pool_pixel", pixels);
  tally.add("pool_row", rows);
  tally.add(job.dtype == DType::float32 && !job.options.average ? Term("float_extreme")
                                                                : Term("pool_tap"),
            rows * times(job.x.window.size));
}

constexpr void tally_job(Tally& tally, const MatmulJob& job, Isa isa) {
  tally.add("matmul_float", times(job.batches, job.rows, vectors_in(job.columns, isa), job.depth));
}

constexpr void tally_job(Tally& tally, const planner::Product& product, Isa isa) {
  const MatmulJob& job = product.job;
  const double rows = times(job.batches, job.rows);
  const Index at_once = isa == Isa::helium ? 16 / size_of(job.dtype) : 4;
  tally.add("matmul_sum", rows * times(job.columns));
  tally.add("matmul_products", rows * times(job.columns, ceil_div(job.depth, at_once)));
  tally_links(tally, product.finish, rows, job.columns, isa);
}

constexpr void tally_job(Tally& tally, const PackedLinearJob& job, Isa isa) {
  const double weights = times(vectors_in(job.weights.columns, isa), job.weights.depth());
  tally.add("packed_weight", weights * times(ceil_div(job.rows, job.on_integers ? 2 : 4)));
  tally.add("packed_product", weights * times(job.rows));
}

constexpr void tally_job(Tally& tally, const ReduceJob& job, Isa isa) {
  if (job.dtype == DType::float32) {
    const bool compares = job.reduction != Reduction::sum && job.reduction != Reduction::product;
    tally.add("float_reduction", times(job.outer, job.inner));
    tally.add(compares ? Term("float_extreme") : Term("float_term"),
              times(job.outer, job.extent, job.inner));
    return;
  }
  const Index vectors =
      job.inner == 1 ? vectors_in(job.extent, isa) : job.extent * vectors_in(job.inner, isa);
  tally.add("reduce_result", times(job.outer, vectors_in(job.inner, isa)));
  tally.add(job.reduction == Reduction::argmax ? Term("argmax_term") : Term("reduce_term"),
            times(job.outer, vectors));
}

constexpr void tally_job(Tally& tally, const SoftmaxJob& job, Isa isa) {
  const bool is_real = job.dtype == DType::float32;
  tally.add(is_real ? Term("softmax_float_row") : Term("softmax_row"), times(job.rows));
  tally.add(is_real                   ? Term("softmax_float")
            : size_of(job.dtype) == 1 ? Term("softmax_int8")
                                      : Term("softmax_int16"),
            times(job.rows, is_real ? job.length : vectors_in(job.length, isa)));
}

constexpr void tally_job(Tally& tally, const NormJob& job, Isa isa) {
  const bool is_real = job.dtype == DType::float32;
  if (!is_real) tally.add("norm_set", times(job.set_count()));
  tally.add(is_real ? Term("norm_float") : Term("norm_codes"),
            times(job.samples, job.rows, is_real ? job.channels : vectors_in(job.channels, isa)));
}

constexpr void tally_copies(Tally& tally, double runs, Index bytes) {
  tally.add(bytes <= 4 ? Term("copy_element") : Term("copy_run"), runs);
  if (bytes > 4) tally.add("copy_vector", runs * times(ceil_div(bytes, 16)));
}

constexpr void tally_job(Tally& tally, const CopyJob& job, Isa) {
  const Index planes = job.items() / std::max<Index>(job.extents[job.rank - 1], 1);
  tally_copies(tally, times(planes, job.rows.extent, job.columns.extent), job.run);
}

constexpr void tally_job(Tally& tally, const FillJob& job, Isa) {
  tally.add("copy_run", times(job.runs));
  tally.add("fill_vector", times(job.runs, ceil_div(job.run, 16)));
}

/// With its share of the copies that take the window back.
constexpr void tally_job(Tally& tally, const RingJob& job, Isa) {
  tally.add("ring_row", times(job.rows));
  tally.add(job.new_bytes % 4 == 0 ? Term("ring_word") : Term("ring_byte"),
            times(job.rows, job.new_bytes % 4 == 0 ? job.new_bytes / 4 : job.new_bytes));
}

constexpr void tally_job(Tally& tally, const ResizeJob& job, Isa) {
  const double pixels = times(job.batches, job.y.outputs, job.x.outputs);
  if (job.bilinear) return tally.add("blend_float", pixels * times(job.channels));
  tally.add("resize_pixel",
            times(job.batches, std::min(job.y.inputs, job.y.outputs), job.x.outputs));
  tally.add("copy_vector", pixels * times(ceil_div(job.channels * size_of(job.dtype), 16)));
}

constexpr void tally_job(Tally& tally, const planner::Blend& blend, Isa isa) {
  const ResizeJob& job = blend.job;
  const double pixels = times(job.batches, job.y.outputs, job.x.outputs);
  tally.add("blend_pixel", pixels);
  tally.add("blend_vector", tally_links(tally, blend.finish, pixels, job.channels, isa));
}

constexpr void tally_job(Tally& tally, const planner::Guard& job, Isa) {
  tally.add("guard_element", times(job.count));
}

/// Its data decides, so this takes it for about as long as on the host.
constexpr void tally_job(Tally& tally, const planner::RoutineCall& call, Isa) {
  boost::mp11::mp_with_index<std::tuple_size_v<Routines>>(
      static_cast<std::size_t>(call.number), [&](auto number) {
        const auto job = std::bit_cast<RoutineAt<decltype(number)::value>>(call.arguments);
        tally.add("routine_work", times(job.work()));
      });
}

template <class Job>
constexpr void tally_job(Tally& tally, const Job& job, Isa) {
  if constexpr (std::is_base_of_v<IndexedRows, Job>) {
    tally.add("index", times(job.batches, job.indices));
    tally_copies(tally, times(job.batches, job.indices), job.row_bytes);
  } else if constexpr (std::is_same_v<Job, compact::PackJob>) {
    tally.add("pack_byte", times(job.bytes));
  }
}

}  // namespace armq::detail::firmware
