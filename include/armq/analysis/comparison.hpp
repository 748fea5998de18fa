#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "armq/core/quantization.hpp"
#include "armq/core/shape.hpp"

namespace armq {

struct CompareOptions {
  /// What the codes of an integer tensor stand for. Its scale is the step of errors, also between
  /// floats. Without it, integers stand for themselves and have a step of 1.
  Quantization codes{};
  /// A letter for each axis: N, C, D, H, W, or `?` for any other. Empty: a guess from the shape.
  std::string_view layout{};
  /// Errors up to this are noise: in steps, or in real units where there is no step.
  double tolerance = 0;
};

/// How a tensor differs from the one that was expected.
struct Comparison {
  /// The errors along one axis.
  struct Axis {
    std::string name;           ///< "batch", "channel", "depth", "row", "column" or "axis 1".
    std::vector<Index> counts;  ///< For each position.
  };

  /// The slice with the most error, shrunk to at most `side` cells each way.
  struct Map {
    static constexpr Index side = 32;

    std::string slice;  ///< As NumPy indexes it, such as "[0, 3, :, :]".
    std::string down, across;
    Index rows = 0, columns = 0;
    std::vector<double> cells;  ///< The largest error in each, row by row.
  };

  /// A usual fault that would give these errors.
  struct Cause {
    enum class Kind : std::uint8_t {
      not_finite,
      swapped_layout,
      saturation,
      lost_clamp,
      offset,
      one_step,
      scale,
      borders,
      one_slice,
    };

    Kind kind;
    std::string text;
  };

  Shape shape;
  std::string layout;
  Index differing = 0;
  Index beyond_tolerance = 0;
  Index shared_nans = 0;  ///< The elements that are NaN on both sides, and so tell nothing.

  /// In real units. It is infinite where only one side is NaN.
  double largest_error = 0;
  Shape largest_at;
  double expected = 0, actual = 0;  ///< The reals there.
  double step = 0;                  ///< Zero: there is none.
  double sqnr_db = 0;               ///< Infinite if nothing differs.
  double signal = 0, noise = 0;     ///< The sums of squares that give it.

  // These describe the errors beyond the tolerance, or else all. They are empty if there are none.
  std::vector<Axis> axes;
  Map map;
  std::vector<Cause> causes;

  bool is_all_nan() const { return shared_nans != 0 && shared_nans == element_count(shape); }
  double largest_steps() const { return largest_error / step; }
};

constexpr std::string_view name_of(Comparison::Cause::Kind kind) {
  constexpr std::string_view names[] = {"not_finite", "swapped_layout", "saturation",
                                        "lost_clamp", "offset",         "one_step",
                                        "scale",      "borders",        "one_slice"};
  return names[static_cast<int>(kind)];
}

}  // namespace armq
