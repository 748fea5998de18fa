#pragma once

// Between the stored records, which never change, and the jobs of today's kernels. A job that
// gains, loses or renames a field changes only this file.

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <tuple>
#include <type_traits>

#include "armq/core/routine.hpp"
#include "armq/firmware/format.hpp"
#include "armq/firmware/port.hpp"
#include "armq/kernels/compact/chain_job.hpp"
#include "armq/kernels/compact/fold_job.hpp"
#include "armq/kernels/compact/jobs.hpp"
#include "armq/kernels/ops/copy/job.hpp"
#include "armq/kernels/ops/gather/job.hpp"
#include "armq/kernels/ops/guard.hpp"
#include "armq/kernels/ops/matmul/job.hpp"
#include "armq/kernels/ops/norm/job.hpp"
#include "armq/kernels/ops/packed_linear/job.hpp"
#include "armq/kernels/ops/pool/job.hpp"
#include "armq/kernels/ops/reduce/job.hpp"
#include "armq/kernels/ops/resize/job.hpp"
#include "armq/kernels/ops/ring.hpp"
#include "armq/kernels/ops/softmax/job.hpp"

namespace armq::detail::firmware {

static_assert(int(DType::uint16) == 9 && int(Rounding::twice) == 2 && int(Isa::portable) == 1 &&
                  int(Isa::helium) == 8 && int(Function::round_bfloat16) == 41 &&
                  int(QuantizeRule::divide_round_away) == 2 && int(Reduction::argmax) == 4 &&
                  int(compact::Algorithm::depthwise) == 2 &&
                  int(compact::WeightForm::nibbles) == 2 && int(SoftmaxForm::litert_int16) == 5,
              "stored models hold these numbers, so new enumerators go at the end");

using Product = compact::Finished<MatmulJob, compact::Chain>;
using Blend = compact::Finished<ResizeJob, compact::Chain>;

/// What the record with each tag becomes.
using Loaded =
    std::tuple<record::Summary, StaticPort, record::Branch, compact::ConvJob, compact::PackJob,
               compact::Chain, PoolJob, MatmulJob, ReduceJob, ResizeJob, CopyJob, FillJob,
               GatherJob, ScatterJob, GuardJob, RingJob, RoutineJob, SoftmaxJob, record::Call,
               NormJob, PackedLinearJob, Product, Blend, record::Bands, compact::FoldJob>;

enum class Direction : std::uint8_t { load, store };

/// Says once, for both directions, which field of a record `r` is which of a job `j`.
template <Direction Way>
struct Fields {
  template <class T>
  static constexpr void match(Word& word, T& value) {
    if constexpr (std::floating_point<T>) {
      using Bits = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;
      auto bits = std::bit_cast<Bits>(value);
      match(word, bits);
      value = std::bit_cast<T>(bits);
    } else if constexpr (Way == Direction::store) {
      word = static_cast<Word>(value);
    } else {
      value = static_cast<T>(word);
      ARMQ_ASSERT(static_cast<Word>(value) == word);  // Or it is too large for this processor.
    }
  }

  static constexpr void match_first(Word count, auto* stored, auto* live) {
    for (Word at = 0; at < count; ++at) match(stored[at], live[at]);
  }

  /// Matches each two arguments in turn.
  static constexpr void match(auto& stored, auto& live, auto& next, auto&... others) {
    match(stored, live);
    match(next, others...);
  }

  // clang-format off
  static constexpr void match(record::Port& r, StaticPort& j) {
    match(r.dtype, j.dtype,  r.offset, j.offset,
          r.codes.scale, j.quantization.scale,  r.codes.zero_point, j.quantization.zero_point,
          r.codes.min, j.quantization.min,  r.codes.max, j.quantization.max);
    if constexpr (Way == Direction::store) r.rank = j.shape.size();
    while (j.shape.size() < r.rank) j.shape.push_back(0);
    match_first(r.rank, r.extents, j.shape.begin());
  }

  static constexpr void match(record::Factor& r, FixedPoint& j) {
    match(r.multiplier, j.multiplier,  r.shift, j.shift);
  }

  static constexpr void match(record::Bounds& r, OutputRange& j) {
    match(r.zero_point, j.zero_point,  r.min, j.min,  r.max, j.max,  r.low, j.low,  r.high, j.high);
  }

  static constexpr void match(record::Conv::FactorTraits& r, compact::FactorTraits& j) {
    match(r.twice, j.twice,  r.raises, j.raises,  r.rectified, j.rectified);
  }

  static constexpr void match(record::Conv::Axis& r, compact::Axis& j) {
    match(r.inputs, j.inputs,  r.outputs, j.outputs,  r.size, j.size,  r.stride, j.stride,
          r.dilation, j.dilation,  r.before, j.before,
          r.input_stride, j.input_stride,  r.output_stride, j.output_stride);
  }

  static constexpr void match(record::Conv::Addend& r, ResidualAdd::Operand& j) {
    match(r.zero_point, j.zero_point,  r.left_shift, j.left_shift,  r.factor, j.factor,
          r.rounding, j.rounding);
  }

  static constexpr void match(record::Conv& r, compact::ConvJob& j) {
    compact::ConvForm& form = j.form;
    match(r.input, form.input,  r.output, form.output,  r.algorithm, form.algorithm,
          r.grouped, form.grouped,  r.scattered, form.scattered,  r.wide, form.wide,
          r.weight_form, form.weights,  r.rescales, form.rescales,
          r.in_lanes, form.in_lanes,  r.factors, form.factors,  r.clamps, form.clamps,
          r.ragged, form.ragged,  r.adds_residual, form.adds_residual,
          r.adds_in_lanes, form.adds_in_lanes,  r.add_factors, form.add_factors,
          r.has_table, form.has_table);
    match(r.batch, j.sweep.batch,  r.z, j.sweep.z,  r.y, j.sweep.y,  r.x, j.sweep.x);
    match(r.groups, j.groups,  r.inputs, j.inputs,  r.outputs, j.outputs,  r.padded, j.padded,
          r.depth_blocks, j.depth_blocks,  r.input_zero_point, j.input_zero_point,
          r.weight_zero_point, j.weight_zero_point,  r.bounds, j.range);
    match(r.result, j.residual.result,  r.residual, j.residual.residual,
          r.sum_factor, j.residual.factor,  r.sum_rounding, j.residual.rounding,
          r.sum_bounds, j.residual.range);
    match(r.multipliers, j.multipliers,  r.exponents, j.exponents,  r.table, j.table,
          r.weights, j.weights);
  }

  static constexpr void match(record::Pack& r, compact::PackJob& j) {
    match(r.conv, j.conv,  r.block_channels, j.block.channels,  r.block_depth, j.block.depth,
          r.bytes, j.bytes,  r.first_weight, j.first_weight,
          r.bias_by_channel, j.bias_by_channel,  r.factors_by_channel, j.factors_by_channel);
    match_first(5, r.weight_strides, j.weight_strides);
  }

  static constexpr void match(record::Chain::Instruction& r, compact::Chain::Link& j) {
    auto& with = j.arguments;
    match(r.operation, j.operation,  r.in, j.in,  r.out, j.out,  r.factor, with.factor,
          r.input_zero_point, with.input_zero_point,  r.output_zero_point, with.output_zero_point,
          r.min, with.min,  r.max, with.max,  r.alpha, with.alpha,  r.beta, with.beta,
          r.function, with.function,  r.rounding, with.rounding,  r.rule, with.rule,
          r.ignore_nan, with.ignore_nan);
    match_first(3, r.operands, j.operands);
  }

  static constexpr void match(record::Chain& r, compact::Chain& j) {
    match(r.rank, j.rank,  r.input_count, j.input_count,  r.instruction_count, j.link_count);
    match_first(r.rank, r.extents, j.extents);
    for (Word i = 0; i < r.input_count; ++i) match_first(r.rank, r.strides[i], j.strides[i]);
    match_first(r.instruction_count, r.instructions, j.links);
  }

  static constexpr void match(record::Pool::Axis& r, PoolJob::Axis& j) {
    match(r.size, j.window.size,  r.stride, j.window.stride,  r.dilation, j.window.dilation,
          r.before, j.window.before,  r.inputs, j.inputs,  r.outputs, j.outputs);
  }

  static constexpr void match(record::Pool& r, PoolJob& j) {
    match(r.dtype, j.dtype,  r.average, j.options.average,  r.ignore_nan, j.options.ignore_nan,
          r.divisor, j.options.divisor,  r.input_zero_point, j.options.input_zero_point,
          r.output_zero_point, j.options.output_zero_point,
          r.batches, j.batches,  r.channels, j.channels,  r.z, j.z,  r.y, j.y,  r.x, j.x);
  }

  static constexpr void match(record::Matmul& r, MatmulJob& j) {
    match(r.dtype, j.dtype,  r.batches, j.batches,  r.rows, j.rows,  r.depth, j.depth,
          r.columns, j.columns,  r.left_zero_point, j.left_zero_point,
          r.right_zero_point, j.right_zero_point);
  }

  static constexpr void match(record::Reduce& r, ReduceJob& j) {
    match(r.reduction, j.reduction,  r.dtype, j.dtype,  r.outer, j.outer,  r.extent, j.extent,
          r.inner, j.inner,  r.ignore_nan, j.ignore_nan,  r.zero_point, j.zero_point);
  }

  static constexpr void match(record::Resize::Axis& r, ResizeJob::Axis& j) {
    match(r.inputs, j.inputs,  r.outputs, j.outputs,  r.numerator, j.numerator,
          r.denominator, j.denominator,  r.offset, j.offset);
  }

  static constexpr void match(record::Resize& r, ResizeJob& j) {
    match(r.dtype, j.dtype,  r.bilinear, j.bilinear,  r.batches, j.batches,
          r.channels, j.channels,  r.y, j.y,  r.x, j.x);
  }

  static constexpr void match(record::Copy::Axis& r, CopyAxis& j) {
    match(r.extent, j.extent,  r.from, j.from,  r.to, j.to);
  }

  static constexpr void match(record::Copy& r, CopyJob& j) {
    match(r.run, j.run,  r.rows, j.rows,  r.columns, j.columns,  r.block_rows, j.block_rows,
          r.from_offset, j.from_offset,  r.to_offset, j.to_offset,  r.rank, j.rank);
    match_first(r.rank, r.extents, j.extents);
    match_first(r.rank, r.from_strides, j.from_strides);
    match_first(r.rank, r.to_strides, j.to_strides);
  }

  static constexpr void match(record::Fill& r, FillJob& j) {
    match(r.pattern, j.pattern,  r.run, j.run,  r.runs, j.runs,  r.stride, j.stride,
          r.offset, j.offset);
  }

  template <class Record>
    requires std::same_as<Record, record::Gather> || std::same_as<Record, record::Scatter>
  static constexpr void match(Record& r, IndexedRows& j) {
    match(r.batches, j.batches,  r.rows, j.rows,  r.indices, j.indices,  r.row_bytes, j.row_bytes);
  }

  static constexpr void match(record::Softmax::Measure& r, SoftmaxRecipe::Measure& j) {
    match(r.factor, j.factor,  r.farthest, j.farthest);
  }

  static constexpr void match(record::Softmax& r, SoftmaxJob& j) {
    SoftmaxRecipe& how = j.recipe;
    match(r.form, how.form,  r.from, j.dtype,  r.to, how.to,  r.log, how.log,  r.beta, how.beta,
          r.zeros_if_masked, how.zeros_if_masked,  r.position, how.position,  r.drop, how.drop,
          r.gain, how.gain,  r.zero_point, how.zero_point,  r.masked_code, how.masked_code,
          r.rows, j.rows,  r.length, j.length,
          r.mask_rows, j.mask.rows,  r.mask_repeats, j.mask.repeats);
  }

  static constexpr void match(record::Norm& r, NormJob& j) {
    IntegerNorm& with = j.integers;
    match(r.dtype, j.dtype,  r.samples, j.samples,  r.rows, j.rows,  r.channels, j.channels,
          r.groups, j.groups,  r.centres, j.centres,  r.share, j.share,  r.epsilon, j.epsilon,
          r.floor, j.floor,  r.is_short, with.is_short,  r.zero_point, with.zero_point,
          r.whole_epsilon, with.epsilon,  r.epsilon_fraction, with.epsilon_fraction,
          r.fraction_bits, with.fraction_bits,  r.min, with.min,  r.max, with.max);
  }

  static constexpr void match(record::Ring& r, RingJob& j) {
    match(r.rows, j.rows,  r.row_bytes, j.row_bytes,  r.new_bytes, j.new_bytes);
  }

  static constexpr void match(record::Guard& r, GuardJob& j) {
    match(r.dtype, j.dtype,  r.count, j.count,  r.low, j.low,  r.high, j.high);
  }

  static constexpr void match(record::PackedLinear& r, PackedLinearJob& j) {
    PackedWeights& w = j.weights;
    match(r.rows, j.rows,  r.on_integers, j.on_integers,  r.columns, w.columns,  r.blocks, w.blocks,
          r.block_size, w.block_size,  r.bits, w.bits,  r.has_zero_points, w.has_zero_points,
          r.zero_point, w.zero_point);
  }

  static constexpr void match(record::Routine& r, RoutineJob& j) {
    match(r.number, j.number,  r.items, j.items);
    match_first(RoutineArguments::count, r.arguments, j.arguments.at);
  }

  static constexpr void match(record::Fold& r, compact::FoldJob& j) {
    match(r.dtype, j.dtype,  r.phase, j.phase,  r.is_max, j.is_max,  r.ignore_nan, j.ignore_nan,
          r.rows, j.rows,  r.channels, j.channels,  r.divisor, j.divisor,
          r.first_sum, j.first_sum,  r.output_zero_point, j.output_zero_point);
  }

  static constexpr void match(record::Bands& r, record::Bands& j) {
    match(r.pieces, j.pieces,  r.entry_bytes, j.entry_bytes,
          r.input_rows, j.input_rows,  r.row_bytes, j.row_bytes);
  }
  // clang-format on

  template <class Record, class Job>
  static constexpr void match(record::Finished<Record>& r,
                              compact::Finished<Job, compact::Chain>& j) {
    match(r.job, j.job, r.finish, j.finish);
  }

  static constexpr void match(record::Branch& r, record::Branch& j) { match(r.target, j.target); }

  static constexpr void match(record::Call& r, record::Call& j) {
    match(r.part, j.part, r.inputs, j.inputs, r.outputs, j.outputs, r.scratch_bytes,
          j.scratch_bytes);
  }
};

/// The job, or the port, that a record stands for.
template <class Job, class Record>
constexpr Job load(Record stored, bool reproducible = false) {
  Job job{};
  Fields<Direction::load>::match(stored, job);
  if (reproducible) make_reproducible(job);
  return job;
}

/// That of the step whose record starts at word `Start` of a stored program.
template <class Stored, std::size_t Start>
constexpr auto job_at() {
  constexpr auto tag = static_cast<std::size_t>(Stored::program[Start + 1]);
  using Record = std::tuple_element_t<tag, record::Tagged>;
  return load<std::tuple_element_t<tag, Loaded>>(
      read_record<record::Buffers, Record>(Stored::program + Start),
      has_reproducible_floats(Stored::program));
}

template <class Record, class Job>
constexpr Record store(Job job) {
  Record stored{};
  Fields<Direction::store>::match(stored, job);
  return stored;
}

}  // namespace armq::detail::firmware
