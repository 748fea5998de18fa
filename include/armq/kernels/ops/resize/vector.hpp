#pragma once

#include <cstdint>
#include <type_traits>

#include "armq/kernels/isa/scale.hpp"
#include "armq/kernels/ops/elements.hpp"
#include "armq/kernels/ops/memory.hpp"
#include "armq/kernels/ops/resize/job.hpp"

namespace armq::detail {
inline namespace ARMQ_ISA_NAMESPACE {
namespace simd::ops {

/// The samples of an axis in order, without a division for each.
class SampleWalk {
 public:
  ARMQ_INLINE explicit SampleWalk(const ResizeJob::Axis& axis, Index first = 0)
      : axis_(axis),
        weight_((first * axis.denominator + axis.offset) % axis.numerator),
        low_((first * axis.denominator + axis.offset) / axis.numerator) {
    if (weight_ < 0) {
      weight_ += axis.numerator;
      --low_;
    }
  }

  ARMQ_INLINE ResizeJob::Sample next() {
    const ResizeJob::Sample sample{axis_.inside(low_), axis_.inside(low_ + 1), weight_};
    for (weight_ += axis_.denominator; weight_ >= axis_.numerator; weight_ -= axis_.numerator)
      ++low_;
    return sample;
  }

 private:
  ResizeJob::Axis axis_;
  Index weight_, low_;
};

/// Weighs the inputs on either side of a sample.
template <class T, bool Emulated>
class Blend {
 public:
  using Vector = WideOf<T>;

  ARMQ_INLINE Blend(Ints weights, Index numerator) {
    const Ints whole(static_cast<std::int32_t>(numerator));
    if constexpr (std::is_floating_point_v<T>) {
      high_ = divide(to_float(weights), to_float(whole));
      low_ = Floats(1.0F) - high_;
    } else {
      high_ = weights;
      low_ = whole - weights;
    }
  }

  template <class Result>
  ARMQ_INLINE Result of(Vector low, Vector high) const {
    if constexpr (std::is_same_v<Result, Floats>)
      return multiply_add<Emulated>(high, high_, low * low_);
    else if constexpr (std::is_same_v<Result, Ints>)
      return multiply(low, low_) + multiply(high, high_);
    else
      return multiply_long(low, low_) + multiply_long(high, high_);
  }

 private:
  Vector low_, high_;
};

/// Adjacent elements of the output's rows: whole pixels, or a part of one. It blends across each
/// input row once, and keeps the last two for all the output rows between them.
template <class T, bool Emulated>
class ResizeStrip {
 public:
  using Vector = WideOf<T>;
  using Sum = typename Vector::value_type;
  static constexpr Index room = 512;

  ResizeStrip(const ResizeJob& job, const T* input) : job_(job), input_(input) {}

  void move_to(Block columns, Block channels) {
    columns_ = columns.count;
    channels_ = channels;
    held_[0] = held_[1] = -1;
    SampleWalk walk(job_.x, columns.first);
    for (Index at = 0; at < columns_; ++at) {
      const ResizeJob::Sample x = walk.next();
      low_[at] = static_cast<std::int32_t>(x.low);
      high_[at] = static_cast<std::int32_t>(x.high);
      weights_[at] = static_cast<std::int32_t>(x.weight);
    }
  }

  /// The input row `wanted`, counted through all images. It does not displace the row `kept`.
  ARMQ_INLINE const Sum* row(Index wanted, Index kept) {
    if (held_[0] == wanted || held_[1] == wanted) return rows_[held_[0] == wanted ? 0 : 1];
    const Index slot = held_[0] == kept ? 1 : 0;
    held_[slot] = wanted;
    blend(input_ + wanted * job_.x.inputs * job_.channels, rows_[slot]);
    return rows_[slot];
  }

 private:
  ARMQ_KERNEL void blend(const T* from, Sum* to) {
    const Index channels = job_.channels, numerator = job_.x.numerator, columns = columns_;
    if (channels == 1) {  // The lanes are columns.
      for (Index at = 0; at < columns; ++at) {
        to[at] = from[low_[at]];
        highs_[at] = from[high_[at]];
      }
      for (Index at = 0; at < columns; at += lanes)
        store(to + at, Blend<T, Emulated>(load(weights_ + at), numerator)
                           .template of<Vector>(load(to + at), load(highs_ + at)));
      return;
    }
    const T* const end = input_ + job_.batches * job_.y.inputs * job_.x.inputs * channels;
    const Index count = channels_.count;
    from += channels_.first;
    for (Index column = 0; column < columns; ++column, to += count) {
      const Blend<T, Emulated> across(Ints(weights_[column]), numerator);
      const T *low = from + low_[column] * channels, *high = from + high_[column] * channels;
      for (Index at = 0; at < count; at += lanes)
        store(to + at, across.template of<Vector>(load_before<Vector>(low + at, end),
                                                  load_before<Vector>(high + at, end)));
    }
  }

  const ResizeJob& job_;
  const T* input_;
  Index columns_ = 0, held_[2] = {};
  Block channels_ = {};
  std::int32_t low_[room] = {}, high_[room] = {}, weights_[room] = {};
  Sum rows_[2][room + lanes] = {}, highs_[room] = {};
};

/// `finish` takes a vector of sums, and gives what to store.
template <bool Emulated, class Out, class T, class Finish>
[[gnu::flatten]] void resize_bilinear(const ResizeJob job, const T* input, Out* output, Index first,
                                      Index last, const Finish finish) {
  using Strip = ResizeStrip<T, Emulated>;
  constexpr Index parts = sizeof(Out) < 4 ? 4 / sizeof(Out) : 1;
  Strip strip(job, input);
  const auto fill = [&](Out* to, Index count) {
    for (Index row = first; row < last; ++row, to += job.x.outputs * job.channels) {
      const Index top = row / job.y.outputs * job.y.inputs;
      const ResizeJob::Sample y = job.y.sample(row % job.y.outputs);
      const auto* low = strip.row(top + y.low, top + y.high);
      const auto* high = strip.row(top + y.high, top + y.low);
      const Blend<T, Emulated> down(Ints(static_cast<std::int32_t>(y.weight)), job.y.numerator);
      const auto result = [&](Index at) {
        using Sums = WideOf<reference::AccumulatorOf<T>>;
        return finish(down.template of<Sums>(load(low + at), load(high + at)));
      };
      for (Index at = 0; at < count; at += parts * lanes) {
        if constexpr (parts == 1) {
          store_before(to + at, to + count, result(at));
        } else {
          Ints codes[parts];
          ARMQ_UNROLL
          for (Index i = 0; i < parts; ++i) codes[i] = result(at + i * lanes);
          store_before(to + at, to + count, narrow(codes));
        }
      }
    }
  };
  const Index pixels = max(Strip::room / job.channels, 1);
  for (Index x = 0; x < Block::count_in(job.x.outputs, pixels); ++x)
    for (Index c = 0; c < Block::count_in(job.channels, Strip::room); ++c) {
      const Block columns = Block::at(x, job.x.outputs, pixels);
      const Block channels = Block::at(c, job.channels, Strip::room);
      strip.move_to(columns, channels);
      fill(output + (first * job.x.outputs + columns.first) * job.channels + channels.first,
           columns.count * channels.count);
    }
}

template <class T>
void resize_to_codes(const ResizeJob& job, const T* input, T* output, Index first, Index last) {
  const auto& how = job.rescale;
  const auto [multiplier, shift] = how.factor;
  if constexpr (sizeof(T) == 1) {
    // Most factors only divide by a power of two.
    const int bits = shift - 30;
    if (multiplier == 1 << 30 && bits > 0 && bits <= 22 && how.rounding != Rounding::twice)
      return resize_bilinear<false>(
          job, input, output, first, last,
          [offset = Ints((2 * how.zero_point + 1) << (bits - 1)), by = Ints(bits)](Ints sums) {
            return shift_right(sums + offset, by);
          });
  }
  const Scale<sizeof(T) == 1 ? ScaleForm::raised : ScaleForm::full> scale(how.factor, how.rounding);
  const CodeRange range(how.zero_point, INT16_MIN, INT16_MAX);
  resize_bilinear<false>(job, input, output, first, last,
                         [=](auto sums) { return range(scale(sums)); });
}

template <class CopyPixel>
void resize_nearest(const ResizeJob job, Index pixel, CopyPixel copy_pixel, const std::byte* input,
                    std::byte* output, Index first, Index last) {
  const Index step = pixel + pixel / job.channels * job.gap;
  const Index row = job.x.inputs * pixel, output_row = job.x.outputs * step;
  const std::byte* previous = nullptr;
  for (; first < last; ++first) {
    const Index y = first / job.y.outputs * job.y.inputs + job.y.nearest(first % job.y.outputs);
    const std::byte* from = input + y * row;
    std::byte* to = output + first * output_row;
    if (from == previous && step == pixel) {
      copy_run(to, to - output_row, output_row);
      continue;
    }
    previous = from;
    SampleWalk walk(job.x);
    for (Index column = 0; column < job.x.outputs; ++column) {
      const ResizeJob::Sample x = walk.next();
      const Index nearest = 2 * x.weight >= job.x.numerator ? x.high : x.low;
      copy_pixel(to + column * step, from + nearest * pixel);
    }
  }
}

template <class Lazy>
void resize(const ResizeJob& job, const std::byte* const* inputs, std::byte* output, Index first,
            Index last) {
  Index pixel = 0;
  with_activation(job.dtype, [&]<class T>(T) {
    pixel = job.channels * Index{sizeof(T)};
    if (!job.bilinear) return;
    if constexpr (std::is_integral_v<T>)
      if (job.rescale.applies)
        return resize_to_codes(job, elements<T>(*inputs), elements<T>(output), first, last);
    with_multiply_add(job.reproducible, [&]<bool Emulated>() {
      constexpr bool emulated = Emulated && std::is_floating_point_v<T>;
      resize_bilinear<emulated>(job, elements<T>(*inputs),
                                elements<reference::AccumulatorOf<T>>(output), first, last,
                                [](auto sums) { return sums; });
    });
  });
  if (job.bilinear) return;
  with_run_copier(pixel, [&](auto copy_pixel) {
    resize_nearest(job, pixel, copy_pixel, *inputs, output, first, last);
  });
}

}  // namespace simd::ops
}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail
