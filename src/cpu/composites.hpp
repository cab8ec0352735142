#pragma once

#include <utility>

#include "lamina/tensor.hpp"
#include "src/cpu/simd/reduction_rows.hpp"

// Ops that take several passes as primitives, in one pass over concrete tensors. The results are the same,
// but for the order of sums.
namespace lamina::detail::host {

// The row-major positions at which a mask is true.
Tensor true_positions(const Tensor& mask);

// The running maximum along the last axis, and the position of the latest element that equals it or is NaN.
std::pair<Tensor, Tensor> running_peaks(const Tensor& x);

// Along the last axis of two floating tensors of one type.
Tensor cross_products(const Tensor& u, const Tensor& v);

// Of each run of `length` elements in row-major order. Undefined if some row needs the care that the primitives take.
Tensor normalised_rows(Normalisation normalisation, const Tensor& x, std::int64_t length, double eps);

// Of three floating tensors of one type: the first, but no less than the second and then no more than the third.
Tensor clamped(const Tensor& x, const Tensor& lower, const Tensor& upper);

}  // namespace lamina::detail::host
