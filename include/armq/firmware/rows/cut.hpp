#pragma once

// How each kind of job is cut into bands of its output's rows. A band's job is of the same kind,
// on a smaller tensor, so the kernels know nothing of this.

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "armq/core/lean/optional.hpp"
#include "armq/kernels/compact/sweep.hpp"
#include "armq/planner/program.hpp"

namespace armq::detail::rows {

using compact::FoldJob;

struct Range {
  Index begin = 0, end = 0;

  constexpr Index size() const { return end - begin; }
};

/// Some rows in memory. All but `count` are in bytes.
struct Rows {
  Index count = 0;
  Index stride = 0;
  Index span = 0;  ///< From the first byte that is used of a row to the last.
  Index start = 0;

  static constexpr Rows dense(Index count, Index bytes) { return {count, bytes, bytes}; }

  constexpr Range bytes(Range rows) const {
    return {start + rows.begin * stride, start + (rows.end - 1) * stride + span};
  }
};

/// The rows of an input that output row `r` needs: `size` of them, `dilation` apart, from
/// `(r * step - before) / divisor` on. With no span it needs all, and only its address moves.
struct Reach {
  Rows rows{};
  Index size = 1, step = 1, dilation = 1, before = 0, divisor = 1;

  constexpr bool is_whole() const { return rows.span == 0; }
  constexpr bool is_row_for_row() const { return !is_whole() && size * step * divisor == 1; }

  /// It may be in the padding.
  constexpr Index first_row(Index output) const {
    const Index scaled = output * step - before;
    return scaled / divisor - (scaled % divisor < 0 ? 1 : 0);
  }

  /// Never empty: a window that is all padding gets the nearest row.
  constexpr Range rows_for(Range outputs) const {
    const Index last = first_row(outputs.end - 1) + (size - 1) * dilation;
    return {std::clamp<Index>(first_row(outputs.begin), 0, rows.count - 1),
            std::clamp<Index>(last, 0, rows.count - 1) + 1};
  }
};

/// A job by rows. With fewer than two, it cannot be cut.
struct Banding {
  Rows output{};
  Reach inputs[planner::ProgramStep::max_inputs] = {};
  /// Not zero for a fold, whose `output` counts the input's rows, and has no stride.
  Index total_bytes = 0;
};

/// All in which the bands of one job differ. The last three are as in `Reach`, for the rows that
/// the band is given of its first input.
struct Cut {
  Index rows = 0;
  FoldJob::Phase phase{};
  Index input_rows = 0, before = 0, dilation = 1;

  constexpr bool operator==(const Cut&) const = default;
};

/// For a dense result of `bytes`, of which each row takes one of the first input.
constexpr Banding row_for_row(Index rows, Index input_row_bytes, Index bytes) {
  return {Rows::dense(rows, bytes / rows), {{Rows::dense(rows, input_row_bytes)}}};
}

// `banding_of(job, bytes)` is given the size of the tensor that the step completes, or zero.

constexpr Banding banding_of(const auto&, Index) { return {}; }

constexpr Banding banding_of(const planner::Bands& job, Index) {
  return {Rows::dense(job.input_rows, job.row_bytes)};
}

// Folds

constexpr Banding banding_of(const FoldJob& job, Index bytes) {
  const Rows terms = Rows::dense(job.rows, job.channels * size_of(job.dtype));
  return {{job.rows, 0, bytes}, {{terms}}, job.channels * 4};
}

constexpr FoldJob cut(FoldJob job, const Cut& band) {
  job.rows = band.rows;
  job.phase = band.phase;
  return job;
}

constexpr LeanOptional<FoldJob> fold_of(const auto&) { return std::nullopt; }

/// If the pool has one window along its outer axes, and leaves the others as they are.
constexpr LeanOptional<FoldJob> fold_of(const PoolJob& job) {
  Index rows = 1, kept = 1;
  for (const PoolJob::Axis& axis : {job.z, job.y, job.x}) {
    const auto [first, count] = axis.taps(0);
    const WindowAxis& window = axis.window;
    if (window.size * window.stride == 1 && window.before == 0 && axis.outputs == axis.inputs) {
      kept *= axis.inputs;
      continue;
    }
    const bool is_unbroken =
        first == 0 && count > 0 && window.dilation == 1 && (rows == 1 || count == axis.inputs);
    if (kept != 1 || axis.outputs != 1 || !is_unbroken) return std::nullopt;
    rows *= count;
  }
  if (job.batches != 1) return std::nullopt;
  const PoolOptions& with = job.options;
  return FoldJob{job.dtype,
                 {},
                 !with.average,
                 with.ignore_nan,
                 rows,
                 kept * job.channels,
                 with.average ? job.divisor(rows) : 0,
                 static_cast<std::int32_t>(std::int64_t{-rows} * with.input_zero_point),
                 with.output_zero_point};
}

/// Adjacent terms are left out: floats are then added in another order.
constexpr LeanOptional<FoldJob> fold_of(const ReduceJob& job) {
  const bool is_max = job.reduction == Reduction::max;
  if (job.outer != 1 || job.inner == 1 || (!is_max && job.reduction != Reduction::sum))
    return std::nullopt;
  return FoldJob{job.dtype == DType::boolean ? DType::int8 : job.dtype,
                 {},
                 is_max,
                 job.ignore_nan,
                 job.extent,
                 job.inner,
                 0,
                 static_cast<std::int32_t>(std::int64_t{-job.extent} * job.zero_point)};
}

// Windows

/// Rows are counted along the first axis that has several.
constexpr auto& row_axis(auto& outer, auto&... inner) {
  if constexpr (sizeof...(inner) != 0)
    if (outer.inputs == 1 && outer.outputs == 1) return row_axis(inner...);
  return outer;
}

constexpr Banding banding_of(const compact::Sweep& sweep, Index channels, DType from, DType to) {
  const compact::Axis& axis = row_axis(sweep.batch, sweep.z, sweep.y, sweep.x);
  Index span = channels;
  for (const compact::Axis* other : {&sweep.batch, &sweep.z, &sweep.y, &sweep.x})
    if (other != &axis) span += (other->outputs - 1) * other->output_stride;
  return {{axis.outputs, axis.output_stride * size_of(to), span * size_of(to)},
          {{Rows::dense(axis.inputs, axis.input_stride * size_of(from)), axis.size, axis.stride,
            axis.dilation, axis.before}}};
}

constexpr Banding banding_of(const compact::ConvJob& job, Index) {
  Banding banding =
      banding_of(job.sweep, job.groups * job.outputs, job.form.input, job.form.output);
  if (job.form.adds_residual) banding.inputs[2] = {banding.output};
  return banding;
}

constexpr compact::ConvJob cut(compact::ConvJob job, const Cut& band) {
  compact::Axis& axis = row_axis(job.sweep.batch, job.sweep.z, job.sweep.y, job.sweep.x);
  axis.inputs = band.input_rows;
  axis.outputs = band.rows;
  axis.before = band.before;
  axis.dilation = band.dilation;
  return job;
}

constexpr Banding banding_of(const PoolJob& job, Index) {
  return banding_of(compact::sweep_of(job), job.channels, job.dtype, job.dtype);
}

constexpr PoolJob cut(PoolJob job, const Cut& band) {
  if (job.batches != 1) {
    job.batches = band.rows;
    return job;
  }
  PoolJob::Axis& axis = row_axis(job.z, job.y, job.x);
  axis = {{axis.window.size, axis.window.stride, band.dilation, band.before},
          band.input_rows,
          band.rows};
  return job;
}

/// The nearest row is the one below a position that is half a row further on.
constexpr Banding banding_of(const ResizeJob& job, Index bytes) {
  constexpr Index most_phases = 16;  // Each has its own code.
  const auto [inputs, outputs, numerator, denominator, offset] = job.y;
  if (job.batches != 1 || numerator / std::gcd(numerator, denominator) > most_phases) return {};
  const Rows rows = Rows::dense(inputs, job.x.inputs * job.channels * size_of(job.dtype));
  return {
      Rows::dense(outputs, bytes / outputs),
      {job.bilinear ? Reach{rows, 2, denominator, 1, -offset, numerator}
                    : Reach{rows, 1, 2 * denominator, 1, -2 * offset - numerator, 2 * numerator}}};
}

constexpr ResizeJob cut(ResizeJob job, const Cut& band) {
  job.y.inputs = band.input_rows;
  job.y.outputs = band.rows;
  job.y.offset = job.bilinear ? -band.before : (-band.before - job.y.numerator) / 2;
  return job;
}

constexpr Banding banding_of(const planner::Blend& blend, Index bytes) {
  return banding_of(blend.job, bytes);
}

constexpr planner::Blend cut(const planner::Blend& blend, const Cut& band) {
  return {cut(blend.job, band), blend.finish};
}

// Jobs whose rows have nothing to do with each other

constexpr Banding banding_of(const ChainJob& job, Index) {
  const auto stride_of = [&job](const ChainJob::Layout& of) {
    return job.rank > 2 ? of.tile_strides[0] : job.rows > 1 ? of.row_stride : of.column_stride;
  };
  const Index rows = job.rank > 2 ? job.tiles[0] : job.rows > 1 ? job.rows : job.columns;
  Banding banding{Rows::dense(rows, stride_of(job.output))};
  for (Index i = 0; i < job.input_count; ++i)
    banding.inputs[i] = {Rows::dense(rows, stride_of(job.inputs[i]))};
  return banding;
}

constexpr ChainJob cut(ChainJob job, const Cut& band) {
  (job.rank > 2 ? job.tiles[0] : job.rows > 1 ? job.rows : job.columns) = band.rows;
  job.tiles[job.rank - 2] = ceil_div(job.rows, job.tile_rows);
  job.tiles[job.rank - 1] = ceil_div(job.columns, job.tile_columns);
  return job;
}

constexpr Banding banding_of(const ReduceJob& job, Index bytes) {
  return row_for_row(job.outer, job.extent * job.inner * size_of(job.dtype), bytes);
}

constexpr ReduceJob cut(ReduceJob job, const Cut& band) {
  job.outer = band.rows;
  return job;
}

constexpr Banding banding_of(const SoftmaxJob& job, Index bytes) {
  if (job.mask.rows != 0) return {};
  return row_for_row(job.rows, job.length * size_of(job.dtype), bytes);
}

constexpr SoftmaxJob cut(SoftmaxJob job, const Cut& band) {
  job.rows = band.rows;
  return job;
}

constexpr Banding banding_of(const NormJob& job, Index bytes) {
  return row_for_row(job.samples, job.rows * job.channels * size_of(job.dtype), bytes);
}

constexpr NormJob cut(NormJob job, const Cut& band) {
  job.samples = band.rows;
  return job;
}

// Pads, concatenations, slices and transpositions

constexpr Banding banding_of(const FillJob& job, Index) {
  if (job.runs == 1) return {{job.run, 1, 1, job.offset}};
  return {{job.runs, job.stride, job.run, job.offset}};
}

constexpr FillJob cut(FillJob job, const Cut& band) {
  (job.runs == 1 ? job.run : job.runs) = band.rows;
  job.offset = 0;
  return job;
}

/// Those of bytes, in the order of the destination.
constexpr CopyAxes axes_of(const CopyJob& job) {
  CopyAxes axes{{job.run, 1, 1}};
  const auto add = [&axes](const CopyAxis& axis) {
    Index at = 0;
    while (at + 1 < axes.size() && axes[at].to > axis.to) ++at;
    if (axis.extent > 1) axes.insert(at, axis);
  };
  add(job.columns);
  add(job.rows);
  for (Index i = 0; i + 1 < job.rank; ++i)
    add({job.extents[i], job.from_strides[i], job.to_strides[i]});
  return axes;
}

constexpr Banding banding_of(const CopyJob& job, Index) {
  if (job.rank + 2 > 2 * max_rank) return {};
  const CopyAxes axes = axes_of(job);
  Rows from{axes[0].extent, axes[0].from, 1, job.from_offset};
  Rows to{axes[0].extent, axes[0].to, 1, job.to_offset};
  bool ascends = true;
  for (Index i = 1; i < axes.size(); ++i) {
    from.span += (axes[i].extent - 1) * axes[i].from;
    to.span += (axes[i].extent - 1) * axes[i].to;
    ascends = ascends && axes[i].from >= 0;
  }
  if (!ascends || from.span > from.stride) from.span = 0;
  return {to, {{from}}};
}

constexpr CopyJob cut(const CopyJob& job, const Cut& band) {
  CopyAxes axes = axes_of(job);
  axes[0].extent = band.rows;
  return CopyJob::strided(DType::int8, axes);
}

}  // namespace armq::detail::rows
