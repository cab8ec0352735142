#pragma once

#include "lamina/tensor.hpp"

namespace lamina::detail {

// These take real or complex matrices.

// x u^-1, for the upper triangle of u.
Tensor divide_by_upper(const Tensor& x, const Tensor& u);
// A row of ones for the pivots of r, with NaN for a column that is within rounding of the span of those before it.
Tensor nan_if_dependent(const Tensor& r, std::int64_t height);
Tensor lu_tangent(const Tensor& lu, const Tensor& pivots, const Tensor& tangent);

}  // namespace lamina::detail
