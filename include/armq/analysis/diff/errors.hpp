#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

#include "armq/analysis/comparison.hpp"
#include "armq/analysis/diff/layouts.hpp"
#include "armq/core/strings.hpp"

namespace armq::detail::analysis {

/// NaN equals NaN, and is infinitely far from all else.
inline double distance(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isnan(a - b) ? std::numeric_limits<double>::infinity() : std::abs(a - b);
}

/// Infinite without noise.
inline double sqnr_of(double signal, double noise) {
  return noise == 0 ? std::numeric_limits<double>::infinity() : 10 * std::log10(signal / noise);
}

/// What the elements of a tensor stand for. It copies none, as a layer may take gigabytes.
class Reals {
 public:
  explicit Reals(const Tensor& tensor, const Quantization& codes = {})
      : data_(tensor.bytes().data()), dtype_(tensor.dtype()) {
    if (!codes || dtype_ == DType::float32) return;
    zero_point_ = codes.zero_point;
    scale_ = codes.scale;
  }

  /// As it is stored.
  template <class Number>
  Number stored(Index at) const {
    return with_storage(dtype_, [&]<class T>(T) {
      return static_cast<Number>(reinterpret_cast<const T*>(data_)[at]);
    });
  }

  double operator[](Index at) const { return (stored<double>(at) - zero_point_) * scale_; }

 private:
  const std::byte* data_;
  DType dtype_;
  double zero_point_ = 0, scale_ = 1;
};

/// Two tensors of one shape as reals, and the size of the error in each element.
class Errors {
 public:
  Errors(const Tensor& wanted, const Tensor& got, const CompareOptions& options)
      : shape(wanted.shape()),
        count(wanted.size()),
        expected(wanted, options.codes),
        actual(got, options.codes),
        codes(options.codes),
        are_booleans(wanted.dtype() == DType::boolean || got.dtype() == DType::boolean),
        floats_((wanted.dtype() == DType::float32) + (got.dtype() == DType::float32)) {
    step = options.codes ? options.codes.scale : floats_ == 0 ? 1 : 0;
    // A dequantized code is rounded to float32, which moves it by a small part of a step.
    slack_ = floats_ == 0 ? 1e-6 * step : 0.01 * step;
    tolerance = options.tolerance * (step == 0 ? 1 : step) + (options.tolerance == 0 ? 0 : slack_);
  }

  double size(Index at) const {
    if (floats_ == 0)
      return step * apart(expected.stored<std::int64_t>(at), actual.stored<std::int64_t>(at));
    const double size = distance(expected[at], actual[at]);
    return floats_ == 1 && size < slack_ ? 0 : size;
  }

  /// Finds the errors beyond the tolerance, for `for_each`.
  void mark() {
    marks_.assign(static_cast<std::size_t>(count / 64 + 1), 0);
    for (Index at = 0; at < count; ++at)
      marks_[static_cast<std::size_t>(at / 64)] |= std::uint64_t{size(at) > tolerance} << at % 64;
  }

  /// Calls `visit(index)` for each of them.
  template <class Visitor>
  void for_each(const Visitor& visit) const {
    for (std::size_t word = 0; word < marks_.size(); ++word)
      for (std::uint64_t bits = marks_[word]; bits != 0; bits &= bits - 1)
        visit(static_cast<Index>(64 * word) + std::countr_zero(bits));
  }

  /// The same with `visit(index, position)`.
  template <class Visitor>
  void for_each_placed(const Visitor& visit) const {
    Shape position = Shape::filled(shape.size(), 0);
    Index last = 0;
    for_each([&](Index at) {
      if (!shape.empty()) position.back() += at - last;
      if (!shape.empty() && position.back() >= shape.back()) position = position_of(at, shape);
      last = at;
      visit(at, position);
    });
  }

  Shape shape;
  Index count;
  Reals expected, actual;
  Quantization codes;
  bool are_booleans;
  double step = 0, tolerance = 0;

 private:
  /// A double cannot tell large neighbours apart.
  static double apart(std::int64_t a, std::int64_t b) {
    return static_cast<double>(static_cast<std::uint64_t>(std::max(a, b)) -
                               static_cast<std::uint64_t>(std::min(a, b)));
  }

  int floats_;
  double slack_ = 0;
  std::vector<std::uint64_t> marks_;
};

}  // namespace armq::detail::analysis
