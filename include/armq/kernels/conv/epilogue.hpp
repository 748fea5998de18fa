#pragma once

// The output stage. It takes a chunk of one panel's sums while they are in the first-level cache,
// and keeps that panel's factors in registers.

#include <cstdint>
#include <type_traits>

#include "armq/kernels/conv/line.hpp"
#include "armq/kernels/conv/rescaler.hpp"
#include "armq/kernels/conv/residual.hpp"
#include "armq/kernels/ops/memory.hpp"

namespace armq::detail {
inline namespace ARMQ_ISA_NAMESPACE {
namespace convolution {

template <class Sum>
Rows<const Sum> bias_rows(const OutputJob& job, const Panel& panel) {
  return {job.packed<Sum>(job.plan.packed.bias) + panel.padded, 0};
}

template <class Rescale, class Sum, class Code>
ARMQ_KERNEL void rescale_sums(const Line& line, Rows<Sum> sums, Rows<Code> to) {
  store_columns(line, to, line.job.plan.epilogue.range, [&](Index at, Index) {
    Rescale rescale({line.job, line.panel.padded}, at);
    return [=](Index pixel) { return rescale.template codes<Code>(load_whole(sums, pixel, at)); };
  });
}

template <class Sum, class Code>
void rescale(const Line& line, Rows<Sum> sums, Rows<Code> to) {
  const ConvEpilogue& epilogue = line.job.plan.epilogue;
  if constexpr (sizeof(Sum) == 4)
    if (epilogue.form != ScaleForm::full)
      return with_quick_rescaler(epilogue,
                                 [&]<class Rescale>() { rescale_sums<Rescale>(line, sums, to); });
  rescale_sums<Rescaler<ScaleForm::full>>(line, sums, to);
}

/// The rows of `codes` are short, so they are looked up as one.
template <class Code>
ARMQ_KERNEL void look_up_codes(const Line& line, Rows<Code> codes) {
  const simd::ByteTable table(line.job.packed<Code>(line.job.plan.packed.table));
  for (Index at = 0, end = line.pixels * codes.stride; at < end; at += vector_bytes)
    store_bits(codes.data + at, table(load_bits<simd::Batch<Code>>(codes.data + at)));
  const Rows<Code> to = line.output<Code>();
  simd::ops::with_run_copier(line.panel.channels, [&, pixels = line.pixels](auto copy) {
    for (Index pixel = 0; pixel < pixels; ++pixel)
      copy(reinterpret_cast<std::byte*>(to.data + pixel * to.stride),
           reinterpret_cast<const std::byte*>(codes.data + pixel * codes.stride));
  });
}

/// Replaces some `channels` of the output by their entries in the table, for `count` pixels from
/// the `first`.
template <class Lazy = void>
ARMQ_KERNEL void look_up_in_place(const OutputJob& job, Index first, Index count,
                                  ChannelRange channels) {
  const simd::ByteTable table(job.packed<std::int8_t>(job.plan.packed.table));
  Rows<std::int8_t> rows{static_cast<std::int8_t*>(job.buffers.output), job.plan.strides[3]};
  rows.data += first * rows.stride + channels.first;
  Index length = channels.last - channels.first;
  if (length == rows.stride) {
    length *= count;
    count = 1;
  }
  for (; count > 0; --count, rows.data += rows.stride) {
    if (length < vector_bytes) {
      std::int8_t few[vector_bytes] = {};
      simd::copy_few<vector_bytes>(few, rows.data, length);
      store_bits(few, table(load_bits<simd::Bytes>(few)));
      simd::copy_few<vector_bytes>(rows.data, few, length);
      continue;
    }
    // The last vector may overlap the one before, so it is read first.
    std::int8_t* last = rows.data + length - vector_bytes;
    const auto last_codes = load_bits<simd::Bytes>(last);
    for (std::int8_t* at = rows.data; at < last; at += vector_bytes)
      store_bits(at, table(load_bits<simd::Bytes>(at)));
    store_bits(last, table(last_codes));
  }
}

template <class Code, class Sum>
void add_to_codes(const Line& line, Rows<Sum> sums, Rows<Code> to) {
  const OutputPlan& plan = line.job.plan;
  if constexpr (sizeof(Code) == 1 && sizeof(Sum) == 4)
    if (plan.epilogue.estimate.guard_bits != 0)
      return with_quick_rescaler(
          plan.epilogue, [&]<class Rescale>() { rescale_and_add<Rescale>(line, sums, to); });
  // The results take the place of 32-bit sums that are finished by now.
  const Rows<std::int32_t> results{line.job.scratch<std::int32_t>(plan.scratch.sums), sums.stride};
  rescale(line, sums, results);
  if (plan.epilogue.residual_form == ScaleForm::full)
    return add_residual<ScaleForm::full>(line, results, to);
  add_residual<ScaleForm::raised>(line, results, to);
}

template <class Scope, class Code, class Sum>
void finish_codes(const Line& line, Rows<Sum> sums, Rows<Code> to) {
  if constexpr (Scope::adds_residual)
    if (line.job.plan.epilogue.adds_residual) return add_to_codes(line, sums, to);
  rescale(line, sums, to);
}

template <class Scope = FullScope, class Sum>
  requires std::is_integral_v<Sum>
void finish_line(const Line& line, [[maybe_unused]] Rows<Sum> sums) {
  const OutputPlan& plan = line.job.plan;
  [[maybe_unused]] const DType type = plan.epilogue.output_type;
  if constexpr (Scope::template writes<Sum>)
    if (!plan.epilogue.rescales) return copy_rows(line, sums);
  if constexpr (Scope::template writes<std::int32_t>)
    if (type == DType::int32) return rescale(line, sums, line.output<std::int32_t>());
  if constexpr (Scope::template writes<std::int16_t>)
    if (type == DType::int16) return finish_codes<Scope>(line, sums, line.output<std::int16_t>());
  if constexpr (Scope::template writes<std::int8_t>) {
    if (!plan.epilogue.has_table || plan.table_waits)
      return finish_codes<Scope>(line, sums, line.output<std::int8_t>());
    const Rows<std::int8_t> codes{line.job.scratch<std::int8_t>(plan.scratch.codes), sums.stride};
    finish_codes<Scope>(line, sums, codes);
    look_up_codes(line, codes);
  }
}

/// The sums were clamped by their `Sink`.
template <class Scope = FullScope, class Sum>
  requires std::is_floating_point_v<Sum>
void finish_line(const Line& line, Rows<Sum> sums) {
  if constexpr (Scope::adds_residual)
    if (line.job.plan.epilogue.adds_residual) return add_residual(line, sums);
  copy_rows(line, sums);
}

/// Takes one panel's sums, for `count` pixels from `first`, to the output.
template <class Sum, class Scope = FullScope>
class Finisher {
 public:
  /// All the pixels are adjacent if `span` is their `count`. Otherwise they are so many of each
  /// row.
  Finisher(const OutputJob& job, const Panel& panel, Index first, Index count, Index span)
      : job_(job), panel_(panel), first_(first), count_(count), span_(span) {}

  /// Room for partial sums.
  Rows<Sum> buffer() const {
    return {job_.scratch<Sum>(job_.plan.scratch.sums), job_.plan.scratch.row_length};
  }

  /// Where the finished sums go before `finish`: for most floats, to their place in the output.
  Sink<Sum> sink() const {
    const FloatRange range(job_.plan.epilogue.range);
    if (!stores_directly()) return {buffer(), range};
    return {even_line().template output<Sum>(), range,
            panel_.channels - (panel_.vectors - 1) * lanes};
  }

  void finish() const {
    if (!stores_directly()) finish_rows(buffer());
  }

  /// For sums of 64 bits: adds `factor` times the buffer to the total, which starts as the bias.
  ARMQ_KERNEL void add_to_total(bool is_first, std::int32_t factor = 1) const {
    using Totals = Rows<const std::int64_t>;
    const Rows<std::int64_t> to = total();

    const Totals from =
        is_first ? bias_rows<std::int64_t>(job_, panel_) : Totals{to.data, to.stride};
    const Rows<Sum> sums = buffer();
    const Index pixels = count_, channels = panel_.channels;
    for (Index pixel = 0; pixel < pixels; ++pixel)
      for (Index at = 0; at < channels; at += lanes)
        simd::store(to.data + pixel * to.stride + at,
                    load_whole(from, pixel, at) +
                        simd::multiply_long(load_whole(sums, pixel, at), Ints(factor)));
  }

  void finish_total() const { finish_rows(total()); }

 private:
  Rows<std::int64_t> total() const {
    return {job_.scratch<std::int64_t>(job_.plan.scratch.wide_sums), job_.plan.scratch.row_length};
  }

  bool is_even() const { return job_.plan.even && span_ == count_; }

  bool stores_directly() const {
    return std::is_same_v<Sum, float> && is_even() && !job_.plan.epilogue.adds_residual &&
           (simd::has_masks || panel_.channels % lanes == 0);
  }

  Line even_line() const {
    return {job_, panel_, first_ * job_.plan.strides[3] + panel_.channel, count_};
  }

  template <class T>
  void finish_rows(Rows<T> sums) const {
    const OutputPlan& plan = job_.plan;
    if (is_even()) return finish_line<Scope>(even_line(), sums);
    // Lines are short, so only the first of each plane is found by divisions.
    const Index width = plan.extents[3], height = plan.extents[2], left = first_ % width;
    const bool wraps = span_ == count_;
    Index row = first_ / width, y = height, offset = 0;
    for (Index done = 0, x = left; done < count_; ++row, ++y, offset += plan.strides[2]) {
      if (y == height) {
        y = row % height;
        const Index plane = row / height;
        offset = plane / plan.extents[1] * plan.strides[0] +
                 plane % plan.extents[1] * plan.strides[1] + y * plan.strides[2];
      }
      const Line line{job_, panel_, offset + x * plan.strides[3] + panel_.channel,
                      wraps ? simd::min(count_ - done, width - x) : span_};
      finish_line<Scope>(line, Rows<T>{sums.data + done * sums.stride, sums.stride});
      done += line.pixels;
      if (wraps) x = 0;
    }
  }

  OutputJob job_;
  const Panel& panel_;
  Index first_, count_, span_;
};

}  // namespace convolution
}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail
