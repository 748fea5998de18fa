#pragma once

// The output stage. It takes a chunk of one panel's sums while they are in the first-level cache,
// and keeps that panel's factors in registers.

#include <cstdint>
#include <type_traits>

#include "armq/kernels/conv/items.hpp"
#include "armq/kernels/conv/tile.hpp"
#include "armq/kernels/isa/scale.hpp"
#include "armq/kernels/vector/hooks.hpp"

namespace armq::detail {
inline namespace ARMQ_ISA_NAMESPACE {
namespace convolution {

template <class Sum>
Rows<const Sum> bias_rows(const Job& job, const Panel& panel) {
  return {job.packed<Sum>(job.plan.packed.bias) + panel.padded, 0};
}

/// Some pixels of a panel that are evenly spaced in the output.
struct Line {
  const Job& job;
  const Panel& panel;
  Index offset, pixels;

  template <class T>
  Rows<T> output() const {
    return {static_cast<T*>(job.buffers.output) + offset, job.plan.output_strides[3]};
  }

  template <class T>
  Rows<const T> residual() const {
    return {static_cast<const T*>(job.buffers.residual) + offset, job.plan.output_strides[3]};
  }
};

template <class T>
ARMQ_INLINE auto load_at(Rows<T> rows, Index pixel, Index channel, Index count = lanes) {
  const T* from = rows.data + pixel * rows.stride + channel;
  return count == lanes ? simd::load(from) : simd::load_first(from, count);
}

/// Stores a line column by column. `column(channel, count)` prepares a vector of `count` channels,
/// and returns the function that gives it for each pixel.
template <class T, class Column>
ARMQ_INLINE void store_columns(const Line& line, Rows<T> to, Column column) {
  const Index pixels = line.pixels, channels = line.panel.channels;
  Index at = 0;
  if constexpr (sizeof(T) < 4) {
    for (; at + 2 * lanes <= channels; at += 2 * lanes) {
      const auto left = column(at, lanes), right = column(at + lanes, lanes);
      for (Index p = 0; p < pixels; ++p)
        simd::store(to.data + p * to.stride + at, left(p), right(p));
    }
  }
  for (; at + lanes <= channels; at += lanes) {
    const auto whole = column(at, lanes);
    for (Index p = 0; p < pixels; ++p) simd::store(to.data + p * to.stride + at, whole(p));
  }
  if (at == channels) return;
  const auto rest = column(at, channels - at);
  for (Index p = 0; p < pixels; ++p)
    simd::store_first(to.data + p * to.stride + at, rest(p), channels - at);
}

template <class T>
ARMQ_KERNEL void copy_rows(const Line& line, Rows<T> rows) {
  store_columns(line, line.output<T>(), [=](Index at, Index) {
    return [=](Index pixel) { return load_at(rows, pixel, at); };
  });
}

/// Turns the sums of one vector of channels into codes.
template <ScaleForm Form, bool Clamps = true>
class Rescaler {
 public:
  ARMQ_INLINE Rescaler(const Job& job, Index padded_channel)
      : scale_(simd::load(job.packed<std::int32_t>(job.plan.packed.multipliers) + padded_channel),
               simd::load(job.packed<std::int32_t>(job.plan.packed.shifts) + padded_channel),
               job.plan.epilogue.rounding),
        zero_point_(job.plan.epilogue.range.zero_point),
        to_code_(job.plan.epilogue.range.zero_point, job.plan.epilogue.range.min,
                 job.plan.epilogue.range.max) {}

  template <class Sums>
  ARMQ_INLINE Ints operator()(Sums sums) const {
    return Clamps ? to_code_(scale_(sums)) : scale_(sums) + zero_point_;
  }

 private:
  simd::Scale<Form> scale_;
  Ints zero_point_;
  simd::CodeRange to_code_;
};

/// Calls `visit` with the planned `Rescaler` as a template argument. Its form is not the full one.
template <class Visitor>
ARMQ_INLINE void with_quick_rescaler(const ConvEpilogue& epilogue, Visitor visit) {
  if (epilogue.form == ScaleForm::raised)
    return visit.template operator()<Rescaler<ScaleForm::raised>>();
  if (epilogue.clamps) return visit.template operator()<Rescaler<ScaleForm::high_word>>();
  visit.template operator()<Rescaler<ScaleForm::high_word, false>>();
}

template <class Rescale, class Sum, class Code>
ARMQ_KERNEL void rescale_sums(const Line& line, Rows<Sum> sums, Rows<Code> to) {
  store_columns(line, to, [&](Index at, Index) {
    Rescale rescale(line.job, line.panel.padded + at);
    return [=](Index pixel) { return rescale(load_at(sums, pixel, at)); };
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

template <ScaleForm Form>
class ResidualOperand {
 public:
  explicit ResidualOperand(const ResidualAdd::Operand& how)
      : zero_point_(how.zero_point),
        left_shift_(how.left_shift),
        scale_(how.factor, how.rounding) {}

  ARMQ_INLINE Ints operator()(Ints codes) const {
    return scale_(simd::shift_left(codes - zero_point_, left_shift_));
  }

 private:
  Ints zero_point_, left_shift_;
  simd::Scale<Form> scale_;
};

template <ScaleForm Form, class Code>
ARMQ_KERNEL void add_residual(const Line& line, Rows<std::int32_t> results, Rows<Code> to) {
  const ResidualAdd& add = line.job.plan.epilogue.residual;
  const ResidualOperand<Form> left(add.result), right(add.residual);
  const simd::Scale<Form> scale(add.factor, add.rounding);
  const simd::CodeRange to_code(add.range.zero_point, add.range.min, add.range.max);
  const Rows<const Code> residual = line.residual<Code>();
  store_columns(line, to, [&](Index at, Index count) {
    return [&, at, count](Index pixel) {
      return to_code(
          scale(left(load_at(results, pixel, at)) + right(load_at(residual, pixel, at, count))));
    };
  });
}

/// The rows of `codes` are short, so they are looked up as one.
template <class Code>
ARMQ_KERNEL void look_up_codes(const Line& line, Rows<Code> codes) {
  const simd::ops::ByteTable table(line.job.packed<Code>(line.job.plan.packed.table));
  for (Index at = 0, end = line.pixels * codes.stride; at < end; at += vector_bytes)
    store_bits(codes.data + at, table(simd::Batch<Code>::load_unaligned(codes.data + at)));
  copy_rows(line, codes);
}

template <class Code, class Sum>
void finish_codes(const Line& line, Rows<Sum> sums, Rows<Code> to) {
  const ConvPlan& plan = line.job.plan;
  if (!plan.epilogue.adds_residual) return rescale(line, sums, to);
  // The results take the place of 32-bit sums that are finished by now.
  const Rows<std::int32_t> results{line.job.scratch<std::int32_t>(plan.scratch.sums), sums.stride};
  rescale(line, sums, results);
  if (plan.epilogue.residual_form == ScaleForm::full)
    return add_residual<ScaleForm::full>(line, results, to);
  add_residual<ScaleForm::raised>(line, results, to);
}

template <class Sum>
  requires std::is_integral_v<Sum>
void finish_line(const Line& line, Rows<Sum> sums) {
  const ConvEpilogue& epilogue = line.job.plan.epilogue;
  if (!epilogue.rescales) return copy_rows(line, sums);
  if (epilogue.output_type == DType::int32) return rescale(line, sums, line.output<std::int32_t>());
  if (epilogue.output_type == DType::int16)
    return finish_codes(line, sums, line.output<std::int16_t>());
  if (!epilogue.has_table) return finish_codes(line, sums, line.output<std::int8_t>());
  const Rows<std::int8_t> codes{line.job.scratch<std::int8_t>(line.job.plan.scratch.codes),
                                sums.stride};
  finish_codes(line, sums, codes);
  look_up_codes(line, codes);
}

/// The sums were clamped by their `Sink`.
template <class Sum>
  requires std::is_floating_point_v<Sum>
ARMQ_KERNEL void finish_line(const Line& line, Rows<Sum> sums) {
  const ConvEpilogue& epilogue = line.job.plan.epilogue;
  if (!epilogue.adds_residual) return copy_rows(line, sums);
  const Floats low(epilogue.residual.range.low), high(epilogue.residual.range.high);
  const Rows<const Sum> residual = line.residual<Sum>();
  store_columns(line, line.output<Sum>(), [=](Index at, Index count) {
    return [=](Index pixel) {
      return simd::clamp(load_at(sums, pixel, at) + load_at(residual, pixel, at, count), low, high);
    };
  });
}

/// Takes one panel's sums, for `count` pixels from `first`, to the output.
template <class Sum>
class Finisher {
 public:
  /// `span` pixels at a time are adjacent, and each span is one row below the last.
  Finisher(const Job& job, const Panel& panel, Index first, Index count, Index span)
      : job_(job), panel_(panel), first_(first), count_(count), span_(span) {}

  /// Room for partial sums.
  Rows<Sum> buffer() const { return {job_.scratch<Sum>(job_.plan.scratch.sums), job_.plan.panel}; }

  /// Where the finished sums go before `finish`: for most floats, to their place in the output.
  Sink<Sum> sink() const {
    const OutputRange& range = job_.plan.epilogue.range;
    if (!stores_directly()) return {buffer(), range.low, range.high};
    return {even_line().template output<Sum>(), range.low, range.high};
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
        simd::store(
            to.data + pixel * to.stride + at,
            load_at(from, pixel, at) + simd::multiply_long(load_at(sums, pixel, at), Ints(factor)));
  }

  void finish_total() const { finish_rows(total()); }

 private:
  Rows<std::int64_t> total() const {
    return {job_.scratch<std::int64_t>(job_.plan.scratch.wide_sums), job_.plan.panel};
  }

  bool is_even() const { return job_.plan.even_output && span_ == count_; }

  bool stores_directly() const {
    return std::is_same_v<Sum, float> && is_even() && !job_.plan.epilogue.adds_residual &&
           panel_.channels % lanes == 0;
  }

  Line even_line() const {
    return {job_, panel_, first_ * job_.plan.output_strides[3] + panel_.channel, count_};
  }

  template <class T>
  void finish_rows(Rows<T> sums) const {
    const ConvPlan& plan = job_.plan;
    if (is_even()) return finish_line(even_line(), sums);
    for (Index done = 0; done < count_;) {
      const Index width = plan.output_extents[3];
      const Index pixel = first_ + done / span_ * width + done % span_;
      Line line{job_, panel_, panel_.channel,
                simd::min(span_ - done % span_, width - pixel % width)};
      for (Index axis = 3, rest = pixel; axis >= 0; rest /= plan.output_extents[axis--])
        line.offset += rest % plan.output_extents[axis] * plan.output_strides[axis];
      finish_line(line, Rows<T>{sums.data + done * sums.stride, sums.stride});
      done += line.pixels;
    }
  }

  const Job& job_;
  const Panel& panel_;
  Index first_, count_, span_;
};

}  // namespace convolution
}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail
