#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "armq/kernels/compact/native.hpp"
#include "armq/kernels/compact/storage.hpp"
#include "armq/kernels/ops/norm/codes.hpp"

namespace armq::detail::compact {

/// A norm of codes, one set at a time. It needs no memory but its input, which it may overwrite.
template <class Lanes, const NormJob& Job>
class NormKernel {
  using T = Storage<Job.dtype>;
  static constexpr IntegerNorm with = Job.integers;

 public:
  static void run(const std::byte* const* inputs, std::byte* output) {
    constexpr norms::CodeMapper mapper(Job, sizeof(T));
    for (Index set = 0; set < Job.set_count(); ++set) {
      const Index start = Job.first_element(set), channel = Job.first_channel(set);
      const T* const from = reinterpret_cast<const T*>(inputs[0]) + start;
      const norms::CodeMap by = mapper(sum(from));
      for (Index row = 0; row < Job.rows * Job.channels; row += Job.channels)
        map_row(by, from + row, reinterpret_cast<const std::int32_t*>(inputs[1]) + channel,
                reinterpret_cast<const std::int32_t*>(inputs[2]) + channel,
                reinterpret_cast<T*>(output) + start + row);
    }
  }

 private:
  static constexpr Index width = Job.width();

  ARMQ_FOLDED static norms::Sums sum(const T* from) {
    constexpr bool is_few = Job.set_size() <= 65536;
    std::conditional_t<is_few, std::int32_t, std::int64_t> codes = 0;
    std::conditional_t<is_few && sizeof(T) == 1, std::int32_t, std::int64_t> squares = 0;
    for (Index row = 0; row < Job.rows; ++row) {
      const T* next = from + row * Job.channels;
      for_each_vector<Lanes, width>([&](auto lanes) ARMQ_FOLDED {
        const auto x = take(lanes, next);
        codes = Lanes::add_across(codes, x);
        squares = Lanes::add_across(squares, x, x);
      });
    }
    return {codes, squares};
  }

  ARMQ_FOLDED static void map_row(const norms::CodeMap by, const T* from, const std::int32_t* gains,
                                  const std::int32_t* offsets, T* to) {
    for_each_vector<Lanes, width>([&]<class L>(L lanes) ARMQ_FOLDED {
      auto x = take(lanes, from);
      if constexpr (with.is_short) {
        x = L::lower(L::subtract(L::multiply(x, by.factor), by.centre), norms::CodeMap::short_drop);
        x = L::multiply(x, take(lanes, gains));
      } else {
        x = L::multiply_fraction(L::subtract(L::raise(x, by.lift), by.centre), by.factor);
        x = L::multiply_fraction(x, take(lanes, gains));
      }
      x = L::lower(L::add(x, take(lanes, offsets)), with.fraction_bits);
      put(lanes, to, L::min(L::max(x, L::all(with.min)), L::all(with.max)));
    });
  }
};

}  // namespace armq::detail::compact
