#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include "armq/graph/evaluate.hpp"
#include "armq/passes/kit/permutation.hpp"

/// The orders in which another program may have stored a tensor. An order is a permutation: axis
/// `i` of what is stored is axis `order[i]` of the tensor.
namespace armq::detail::analysis {

template <class Number = double>
std::vector<Number> numbers_of(const Tensor& tensor) {
  return with_storage(tensor.dtype(), [&]<class T>(T) {
    const View<const T> elements = tensor.view<T>();
    return std::vector<Number>(elements.begin(), elements.end());
  });
}

/// Of the element that is `at` places from the first.
inline Shape position_of(Index at, const Shape& shape) {
  Shape position = shape;
  for (Index axis = shape.size() - 1; axis >= 0; at /= shape[axis--])
    position[axis] = at % shape[axis];
  return position;
}

inline Tensor tensor_of(DType dtype, const Shape& shape, std::span<const std::byte> bytes) {
  Tensor tensor(dtype, shape);
  // GCC 12's `ranges::copy` moves constant bytes one at a time.
  std::copy(bytes.begin(), bytes.end(), tensor.bytes().begin());
  return tensor;
}

inline Tensor transposed(const Tensor& tensor, const Shape& order) {
  if (std::is_sorted(order.begin(), order.end())) return tensor;
  const Shape& shape = tensor.shape();
  return strided_copy(tensor, permuted(shape, order), permuted(dense_strides(shape), order), 0);
}

/// Without its axes of 1.
inline Shape squeezed(const Shape& shape) {
  Shape rest;
  for (const Index extent : shape)
    if (extent != 1) rest.push_back(extent);
  return rest;
}

/// The step in memory along each axis of `shape`, if it is stored in `order`.
inline Shape strides_in(const Shape& shape, const Shape& order) {
  Shape strides = permuted(dense_strides(permuted(shape, order)), inverse(order));
  for (Index axis = 0; axis < shape.size(); ++axis)
    if (shape[axis] == 1) strides[axis] = 0;
  return strides;
}

/// The tensor of `shape` that `stored` holds in `order`.
inline Tensor restored(const Tensor& stored, const Shape& shape, const Shape& order) {
  if (std::is_sorted(order.begin(), order.end()))
    return tensor_of(stored.dtype(), shape, stored.bytes());
  return strided_copy(stored, shape, strides_in(shape, order), 0);
}

/// As it is, with the second axis last, and with the last axis second.
inline std::vector<Shape> usual_orders(Index rank) {
  if (rank < 3) return {identity_permutation(rank)};
  return {identity_permutation(rank), channels_to_last(rank), inverse(channels_to_last(rank))};
}

/// The usual orders of `shape` and then all others, where `wanted(order)`. No two store it alike.
template <class Predicate>
std::vector<Shape> orders_where(const Shape& shape, const Predicate& wanted) {
  std::vector<Shape> orders, strides;
  const auto consider = [&](const Shape& order) {
    if (!wanted(order) || std::ranges::count(strides, strides_in(shape, order)) != 0) return;
    orders.push_back(order);
    strides.push_back(strides_in(shape, order));
  };
  for (const Shape& order : usual_orders(shape.size())) consider(order);
  Shape order = identity_permutation(shape.size());
  while (std::next_permutation(order.begin(), order.end())) consider(order);
  return orders;
}

/// The orders that give `stored`, but for axes of 1.
inline std::vector<Shape> orders_that_give(const Shape& stored, const Shape& shape) {
  const Shape wanted = squeezed(stored);
  return orders_where(
      shape, [&](const Shape& order) { return squeezed(permuted(shape, order)) == wanted; });
}

/// The same; or the usual ones, if `stored` has been flattened or reshaped.
inline std::vector<Shape> likely_orders(const Shape& stored, const Shape& shape) {
  std::vector<Shape> orders = orders_that_give(stored, shape);
  if (!orders.empty()) return orders;
  const std::vector<Shape> usual = usual_orders(shape.size());
  return orders_where(shape,
                      [&](const Shape& order) { return std::ranges::count(usual, order) != 0; });
}

}  // namespace armq::detail::analysis
