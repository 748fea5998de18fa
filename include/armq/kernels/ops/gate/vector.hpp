#pragma once

// Each form prepares `Factors` from a vector of gates, and applies them to a vector of codes.

#include <cstddef>
#include <cstdint>

#include "armq/kernels/isa/scale.hpp"
#include "armq/kernels/ops/byte_scale.hpp"
#include "armq/kernels/ops/gate/job.hpp"

namespace armq::detail {
inline namespace ARMQ_ISA_NAMESPACE {
namespace simd::ops {

class GateByFactors {
 public:
  using Code = std::int8_t;
  using Factors = ByteFactors;

  ARMQ_INLINE GateByFactors(const GateJob& job, const std::byte* tables)
      : tables_(elements<Code>(tables)),
        scale_(job.zero_point, job.output_zero_point, job.min, job.max) {}

  ARMQ_INLINE void prepare(Factors* to, const Code* gates, Index vectors) const {
    const auto look_up = [&](Index table, auto use) {
      const ByteTable entries(tables_ + 256 * table);
      for (Index i = 0; i < vectors; ++i)
        use(to[i], entries(load_bits<Bytes>(gates + i * vector_bytes)));
    };
    const Bytes zeros(Code{0});
    look_up(0, [&](Factors& made, Bytes halves) {
      made.halves = join_bytes(zeros, halves);
      for (Shorts& half : made.halves.at) half = half >> 8;
    });
    look_up(1, [](Factors& made, Bytes low) { made.rests.at[0] = bits_as<std::int16_t>(low); });
    look_up(2, [](Factors& made, Bytes high) {
      made.rests = join_bytes(bits_as<Code>(made.rests.at[0]), high);
    });
  }

  ARMQ_INLINE Bytes operator()(const Code* codes, const Factors& by) const {
    return scale_(load_bits<Bytes>(codes), by);
  }

 private:
  const Code* tables_;
  ByteScale scale_;
};

/// Multiplies in lanes of 32 bits. `finish` makes codes of the products, but for their bounds.
template <class T, class Finish>
class GateByProducts {
  static constexpr Index parts = 4 / sizeof(T);

 public:
  using Code = T;
  struct Factors {
    Ints at[parts];
  };

  ARMQ_INLINE GateByProducts(const GateJob& job, Finish finish)
      : zero_point_(job.zero_point),
        gate_zero_point_(job.gate_zero_point),
        low_(static_cast<T>(job.min)),
        high_(static_cast<T>(job.max)),
        finish_(finish) {}

  ARMQ_INLINE void prepare(Factors* to, const T* gates, Index vectors) const {
    for (Index i = 0; i < vectors * parts; ++i)
      to[i / parts].at[i % parts] = load(gates + i * lanes) - gate_zero_point_;
  }

  ARMQ_INLINE Batch<T> operator()(const T* codes, const Factors& by) const {
    Ints results[parts];
    ARMQ_UNROLL
    for (Index i = 0; i < parts; ++i) {
      const Ints x = load(codes + i * lanes);
      results[i] = finish_(multiply(sizeof(T) == 1 ? x - zero_point_ : x, by.at[i]));
    }
    return min(max(narrow(results), low_), high_);
  }

 private:
  Ints zero_point_, gate_zero_point_;
  Batch<T> low_, high_;
  Finish finish_;
};

/// Takes `count` codes as one run, in which the gates repeat after a whole number of vectors.
template <class Form, class T>
ARMQ_KERNEL void gate_run(const Form& given, const T* gates, Index channels, const T* from, T* to,
                          Index count) {
  constexpr Index width = width_of<Batch<T>>, strip = 1536;
  const Form form = given;
  const Index period = channels * (width / min(width, channels & -channels));
  T repeated[strip];
  typename Form::Factors factors[strip / width];
  for (Index start = 0; start < min(period, count); start += strip) {
    const Index length = min(period - start, strip);
    for (Index at = 0, run = 0; at < length; at += run) {
      const Index channel = (start + at) % channels;
      run = min(channels - channel, length - at);
      copy_run(reinterpret_cast<std::byte*>(repeated + at),
               reinterpret_cast<const std::byte*>(gates + channel), run * Index{sizeof(T)});
    }
    form.prepare(factors, repeated, length / width);

    for (Index row = start; row < count; row += period) {
      const Index end = min(row + length, count);
      const auto* by = factors;
      Index at = row;
      for (; at + width <= end; at += width) store_bits(to + at, form(from + at, *by++));
      if (at == end) continue;
      T few[width] = {};
      copy_few<sizeof few, sizeof(T)>(few, from + at, (end - at) * Index{sizeof(T)});
      store_before(to + at, to + end, form(few, *by));
    }
  }
}

template <class Lazy>
void gate(const GateJob& job, const std::byte* const* inputs, std::byte* output, Index first,
          Index last) {
  const auto run = [&]<class Form>(const Form& form) {
    using T = typename Form::Code;
    while (first < last) {
      const Index image = first / job.pixels, end = min((image + 1) * job.pixels, last);
      gate_run(form, elements<T>(inputs[1]) + image * job.channels, job.channels,
               elements<T>(inputs[0]) + first * job.channels,
               elements<T>(output) + first * job.channels, (end - first) * job.channels);
      first = end;
    }
  };
  if (job.form == GateJob::Form::byte_factors) return run(GateByFactors(job, inputs[2]));
  if (job.form == GateJob::Form::raised) {
    const auto finish = [scale = Scale<ScaleForm::raised>(job.factor, job.rounding),
                         range = CodeRange(job.output_zero_point, job.min, job.max)](Ints x) {
      return range(scale(x));
    };
    return run(GateByProducts<std::int8_t, decltype(finish)>(job, finish));
  }
  const auto finish = [multiplier = Ints(job.factor.multiplier),
                       shift = Ints(job.factor.shift - 32),
                       half = Ints(1 << (job.factor.shift - 33))](Ints x) {
    return shift_right(high_words(multiply_long(x, multiplier)) + half, shift);
  };
  run(GateByProducts<std::int16_t, decltype(finish)>(job, finish));
}

}  // namespace simd::ops
}  // namespace ARMQ_ISA_NAMESPACE
}  // namespace armq::detail
