#pragma once

#include "lamina/tensor.hpp"

// What interp, cubic_spline and quantile share.
namespace lamina::detail {

// A ShapeError unless xp is a vector of at least `least` knots.
void require_knots(const Tensor& xp, std::int64_t least);
// A ValueError unless the knots are finite and increase strictly.
void check_knots(const Tensor& xp);

// For each element of x, the i with knots[i] <= x < knots[i + 1], or else the first or the last such interval. There
// are at least two knots, of x's dtype.
Tensor interval_of(const Tensor& knots, const Tensor& x);

// lerp for a weight from 0 to 1, in which an end that is not finite spoils only the points that it has a share in.
Tensor blend(const Tensor& start, const Tensor& end, const Tensor& weight);

}  // namespace lamina::detail
