#pragma once

#include <bit>
#include <cstdint>

#include "armq/core/dtype.hpp"
#include "armq/core/rounding.hpp"
#include "armq/core/shape.hpp"
#include "armq/kernels/ops/job.hpp"

namespace armq::detail {

/// An axis of a copy, with the strides at both ends. The source's may be negative or zero.
struct CopyAxis {
  Index extent = 1;
  Index from = 0;
  Index to = 0;
};

/// Tiling makes two axes of each.
using CopyAxes = InlineVector<CopyAxis, 2 * max_rank>;

/// Copies planes of `rows` by `columns` runs of adjacent bytes, between buffers that do not
/// overlap. Strides and offsets are in bytes. An item is a block of rows of one plane.
struct CopyJob {
  static constexpr std::size_t max_outer_rank = 2 * max_rank - 1;

  Index run = 1;
  CopyAxis rows = {};
  CopyAxis columns = {};
  Index block_rows = 1;
  Index from_offset = 0;
  Index to_offset = 0;

  /// The axes of the items, of which the last counts blocks.
  Index rank = 0;
  Index extents[max_outer_rank] = {};
  Index from_strides[max_outer_rank] = {};
  Index to_strides[max_outer_rank] = {};

  constexpr Index items() const {
    Index count = 1;
    for (Index axis = 0; axis < rank; ++axis) count *= extents[axis];
    return count;
  }

  /// Any copy, with axes in the order of the destination. Here strides and offsets count elements.
  static constexpr CopyJob strided(DType dtype, const CopyAxes& given, Index from_offset = 0,
                                   Index to_offset = 0) {
    const Index size = size_of(dtype);
    CopyAxes axes = coalesced(given, size);
    CopyJob job{.run = size, .from_offset = from_offset * size, .to_offset = to_offset * size};
    const auto take = [&axes](Index at) {
      if (at < 0) return CopyAxis{};
      const CopyAxis axis = axes[at];
      axes.erase(at);
      return axis;
    };
    if (!axes.empty() && axes.back().from == size && axes.back().to == size)
      job.run *= take(axes.size() - 1).extent;
    job.columns = take(axes.size() - 1);
    // With the source's innermost axis as its rows, a plane is a transposition.
    Index row_axis = axes.size() - 1;
    for (Index axis = 0; axis < axes.size(); ++axis)
      if (axes[axis].from == job.run) row_axis = axis;
    job.rows = take(row_axis);

    constexpr Index block_bytes = 16384, widest_tile = 64;
    job.block_rows = round_up(ceil_div(block_bytes, job.run * job.columns.extent), widest_tile);
    axes.push_back({ceil_div(job.rows.extent, job.block_rows), job.rows.from * job.block_rows,
                    job.rows.to * job.block_rows});
    for (const CopyAxis& axis : axes) {
      job.extents[job.rank] = axis.extent;
      job.from_strides[job.rank] = axis.from;
      job.to_strides[job.rank++] = axis.to;
    }
    return job;
  }

  /// The same copy in so many items, if it is a single row whose columns they can share evenly.
  constexpr CopyJob shared(Index parts) const {
    if (rank != 1 || rows.extent != 1 || columns.extent % parts != 0) return *this;
    CopyJob job = *this;
    job.columns.extent /= parts;
    job.extents[0] = parts;
    job.from_strides[0] = job.columns.extent * columns.from;
    job.to_strides[0] = job.columns.extent * columns.to;
    job.rank = 2;
    job.extents[1] = 1;
    return job;
  }

  static constexpr CopyJob transpose(DType dtype, const Shape& input, const Shape& permutation) {
    const Shape output = permuted(input, permutation);
    return strided(
        dtype, zipped(output, permuted(dense_strides(input), permutation), dense_strides(output)));
  }

  /// Output `i` is input `start + i * step`. No steps means all 1.
  static constexpr CopyJob slice(DType dtype, const Shape& input, const Shape& start,
                                 const Shape& output, const Shape& steps = {}) {
    Shape strides = dense_strides(input);
    const Index offset = offset_of(start, strides);
    for (Index axis = 0; axis < steps.size(); ++axis)
      strides[axis] *= output[axis] > 1 ? steps[axis] : 0;
    return strided(dtype, zipped(output, strides, dense_strides(output)), offset);
  }

  static constexpr CopyJob reverse(DType dtype, const Shape& shape, Index axis) {
    return slice(dtype, shape, Shape::filled(shape.size(), 0).with(axis, shape[axis] - 1), shape,
                 Shape::filled(shape.size(), 1).with(axis, -1));
  }

  static constexpr CopyJob tile(DType dtype, const Shape& input, const Shape& multiples) {
    CopyAxes axes;
    for (Index axis = input.size() - 1, from = 1, to = 1; axis >= 0; --axis) {
      axes.insert(0, {input[axis], from, to});
      axes.insert(0, {multiples[axis], 0, to * input[axis]});
      from *= input[axis];
      to *= input[axis] * multiples[axis];
    }
    return strided(dtype, axes);
  }

  /// Puts the input into a larger output at `start`: a part of a concatenation, or the middle of
  /// a padded tensor. The input has the strides `from`, or is dense.
  static constexpr CopyJob place(DType dtype, const Shape& input, const Shape& output,
                                 const Shape& start, const Shape& from = {}) {
    const Shape strides = dense_strides(output);
    return strided(dtype, zipped(input, from.empty() ? dense_strides(input) : from, strides), 0,
                   offset_of(start, strides));
  }

 private:
  static constexpr CopyAxes zipped(const Shape& extents, const Shape& from, const Shape& to) {
    CopyAxes axes;
    for (Index i = 0; i < extents.size(); ++i) axes.push_back({extents[i], from[i], to[i]});
    return axes;
  }

  static constexpr Index offset_of(const Shape& position, const Shape& strides) {
    Index offset = 0;
    for (Index axis = 0; axis < position.size(); ++axis) offset += position[axis] * strides[axis];
    return offset;
  }

  /// The fewest axes that make the same copy, with strides in bytes.
  static constexpr CopyAxes coalesced(const CopyAxes& given, Index size) {
    CopyAxes axes;
    for (const auto& [extent, from, to] : given) {
      if (extent == 1) continue;
      const CopyAxis axis{extent, from * size, to * size};
      if (!axes.empty() && axes.back().from == extent * axis.from &&
          axes.back().to == extent * axis.to)
        axes.back() = {axes.back().extent * extent, axis.from, axis.to};
      else
        axes.push_back(axis);
    }
    return axes;
  }
};

/// Eight bytes that repeat an element of `size` bytes.
ARMQ_SHARED std::uint64_t repeat_element(std::uint64_t bits, Index size) {
  bits &= ~std::uint64_t{0} >> (64 - 8 * size);
  for (; size < 8; size *= 2) bits |= bits << (8 * size);
  return bits;
}

/// Writes one value all over `runs` runs of bytes, and takes no input. An item is a run.
struct FillJob {
  std::uint64_t pattern = 0;
  Index run = 0;
  Index runs = 1;
  Index stride = 0;
  Index offset = 0;

  constexpr Index items() const { return runs; }

  static constexpr FillJob whole(DType dtype, const Shape& shape, double value) {
    const std::int64_t bits = dtype == DType::float32
                                  ? std::bit_cast<std::int32_t>(math::to_float(value))
                                  : math::saturate(value, min_of(dtype), max_of(dtype));
    return {repeat_element(static_cast<std::uint64_t>(bits), size_of(dtype)),
            element_count(shape) * size_of(dtype)};
  }

  /// Only `count` positions of an axis, from `first` on: one side of a padding.
  static constexpr FillJob slab(DType dtype, const Shape& shape, double value, Index axis,
                                Index first, Index count) {
    const Index inner = element_count(shape, axis + 1, shape.size()) * size_of(dtype);
    return {whole(dtype, shape, value).pattern, count * inner, element_count(shape, 0, axis),
            shape[axis] * inner, first * inner};
  }
};

}  // namespace armq::detail
