#pragma once

#include <cstdint>

#include "src/ops/building_blocks.hpp"

// What the reduction ops and their rules share. Nothing here validates, apart from require_elements.
namespace lamina::detail {

// How many elements go into each result.
inline std::int64_t reduced_count(const Shape& shape, const Axes& axes) { return numel_of(picked(shape, axes)); }

// A ShapeError if the axes are empty, for a reduction that has no identity.
void require_elements(const Shape& shape, const Axes& axes);

// With keepdim, puts the reduced axes of `shape` back with size 1.
inline Tensor keep_axes(Tensor reduced, bool keepdim, const Shape& shape, const Axes& axes) {
  return keepdim ? reshape_to(reduced, with_ones_at(shape, axes)) : std::move(reduced);
}

// Integers and bools add and multiply as int64.
inline Tensor widen_integers(const Tensor& x) { return is_inexact(x.dtype()) ? x : convert(x, int64); }

inline Tensor as_constant(const Tensor& x) { return bind(StopGradient{}, x); }

Tensor mean_over(const Tensor& x, const Axes& axes);
Tensor minus_mean(const Tensor& x, const Axes& axes);
// x less its maximum, taken as a constant: for functions that a shift does not change.
Tensor minus_peak(const Tensor& x, const Axes& axes);

// out[..., i, ...] = x[..., positions[..., i, ...], ...]
Tensor gather_along(const Tensor& x, std::int64_t axis, const Tensor& positions);

// Where each element of `peaks`, the cumulative maximum of x, comes from: the latest of equals.
Tensor peak_positions(const Cumulative& op, const Tensor& x, const Tensor& peaks);

}  // namespace lamina::detail
