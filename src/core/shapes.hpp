#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "lamina/shape.hpp"

// List algorithms on shapes and axes. An axis is a dim that has been checked and made non-negative.
namespace lamina::detail {

using Axes = IntList;
using Strides = IntList;  // In elements.

inline std::int64_t rank_of(const Shape& shape) { return static_cast<std::int64_t>(shape.size()); }

inline std::int64_t numel_of(const Shape& shape) {
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) count *= extent;
  return count;
}

inline bool contains(const IntList& list, std::int64_t value) { return std::ranges::find(list, value) != list.end(); }

// first, first + 1, ..., last - 1
inline Axes axis_range(std::int64_t first, std::int64_t last) {
  Axes axes;
  for (std::int64_t axis = first; axis < last; ++axis) axes.push_back(axis);
  return axes;
}

inline IntList sublist(const IntList& list, std::int64_t first, std::int64_t last) {
  return {list.begin() + first, list.begin() + last};
}
inline IntList sublist(const IntList& list, std::int64_t first) { return sublist(list, first, rank_of(list)); }

template <std::same_as<IntList>... Lists>
IntList joined(IntList first, const Lists&... rest) {
  (first.append(rest), ...);
  return first;
}

inline IntList inserted(IntList list, std::int64_t position, std::int64_t value) {
  list.insert(list.begin() + position, value);
  return list;
}

inline IntList erased(IntList list, std::int64_t position) {
  list.erase(list.begin() + position);
  return list;
}

inline IntList replaced(IntList list, std::int64_t position, std::int64_t value) {
  list[position] = value;
  return list;
}

// {list[axes[0]], list[axes[1]], ...}
inline IntList picked(const IntList& list, const Axes& axes) {
  IntList out;
  for (const std::int64_t axis : axes) out.push_back(list[axis]);
  return out;
}

template <std::predicate<std::int64_t> Test>
IntList filtered(const IntList& list, const Test& test) {
  IntList out;
  for (const std::int64_t value : list)
    if (test(value)) out.push_back(value);
  return out;
}
inline IntList common(const IntList& list, const IntList& others) {
  return filtered(list, [&](std::int64_t value) { return contains(others, value); });
}
inline IntList without(const IntList& list, const IntList& others) {
  return filtered(list, [&](std::int64_t value) { return !contains(others, value); });
}

// The axes below `rank` that are not listed.
inline Axes other_axes(const Axes& axes, std::int64_t rank) { return without(axis_range(0, rank), axes); }

// The shape with ones in front, up to `rank` sizes.
inline Shape padded_to_rank(const Shape& shape, std::int64_t rank) {
  return joined(Shape(rank - rank_of(shape), 1), shape);
}

// The shape of a reduction with keepdim.
inline Shape with_ones_at(Shape shape, const Axes& axes) {
  for (const std::int64_t axis : axes) shape[axis] = 1;
  return shape;
}

inline Axes inverse_permutation(const Axes& axes) {
  Axes inverse(axes.size(), 0);
  for (std::int64_t i = 0; i < rank_of(axes); ++i) inverse[axes[i]] = i;
  return inverse;
}

inline Strides row_major_strides(const Shape& shape) {
  Strides strides = shape;
  std::int64_t step = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = step;
    step *= shape[axis];
  }
  return strides;
}

// NumPy's broadcasting; nothing if the shapes do not fit.
std::optional<Shape> broadcast_shapes(const Shape& a, const Shape& b);

// The product of a shape's non-zero sizes stays within this, so no index arithmetic overflows.
inline constexpr std::int64_t max_numel = std::int64_t{1} << 48;

// For the shapes that the user sees. Hidden batch axes and the insides of an op may add to it.
inline constexpr std::int64_t max_dims = 64;

[[noreturn]] void fail_invalid_shape(const Shape& shape);
[[noreturn]] void fail_too_many_dims(std::int64_t rank);

// Throws a ShapeError for a negative size or more than max_numel elements.
inline std::int64_t checked_numel(const Shape& shape) {
  std::int64_t count = 1;
  bool is_empty = false;
  for (const std::int64_t extent : shape) {
    if (extent == 0) is_empty = true;
    else if (extent < 0 || __builtin_mul_overflow(count, extent, &count) || count > max_numel)
      fail_invalid_shape(shape);
  }
  return is_empty ? 0 : count;
}
inline void require_valid_shape(const Shape& shape) { checked_numel(shape); }

inline void require_valid_rank(std::int64_t rank) {
  if (rank > max_dims) fail_too_many_dims(rank);
}

}  // namespace lamina::detail
