#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "armq/analysis/diff/layouts.hpp"

namespace armq::detail::analysis {

/// Some elements of a tensor, spread over it, by which to judge quickly whether another is like it.
struct Probe {
  static constexpr Index most = 1024;

  /// A first glance at so many shows most tensors to be nothing like it.
  static constexpr Index glance = 96;

  /// The golden ratio keeps the elements from falling into one row or channel.
  static Index scattered(Index i, Index size) {
    constexpr std::int64_t unit = std::int64_t{1} << 31, golden = 1'327'217'885;
    return i * golden % unit * size / unit;
  }

  static Index place(Index i, Index size) { return size <= most ? i : scattered(i, size); }

  explicit Probe(const Shape& shape) {
    const Index size = element_count(shape);
    for (Index i = 0; i < std::min(size, most); ++i)
      positions.push_back(position_of(place(i, size), shape));
  }

  /// Where they lie in memory.
  std::vector<Index> offsets(const Shape& strides) const {
    std::vector<Index> found;
    found.reserve(positions.size());
    for (const Shape& position : positions) {
      Index at = 0;
      for (Index axis = 0; axis < strides.size(); ++axis) at += position[axis] * strides[axis];
      found.push_back(at);
    }
    return found;
  }

  std::vector<Shape> positions;
};

/// The straight line through pairs of numbers, by least squares.
class LineFit {
 public:
  void add(double x, double y) {
    // Sums about the first pair keep their digits, however far the numbers lie from zero.
    if (count_++ == 0) {
      first_x_ = x;
      first_y_ = y;
    }
    const double dx = x - first_x_, dy = y - first_y_;
    x_ += dx;
    y_ += dy;
    xx_ += dx * dx;
    xy_ += dx * dy;
    yy_ += dy * dy;
  }

  double count() const { return count_; }
  double variance_of_x() const { return count_ == 0 ? 0 : xx() / count_; }
  double slope() const { return xx() <= 0 ? 1 : xy() / xx(); }
  double intercept() const { return first_y_ + y_ / count_ - slope() * (first_x_ + x_ / count_); }
  /// The square of the correlation.
  double explained() const { return xx() > 0 && yy() > 0 ? xy() / xx() * xy() / yy() : 0; }

 private:
  double xx() const { return xx_ - x_ * x_ / count_; }
  double xy() const { return xy_ - x_ * y_ / count_; }
  double yy() const { return yy_ - y_ * y_ / count_; }

  double count_ = 0, first_x_ = 0, first_y_ = 0, x_ = 0, y_ = 0, xx_ = 0, xy_ = 0, yy_ = 0;
};

}  // namespace armq::detail::analysis
