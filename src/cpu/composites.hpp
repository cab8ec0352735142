#pragma once

#include <utility>

#include "lamina/tensor.hpp"

// Ops that take several passes as primitives, in one pass over concrete tensors. The results are the same.
namespace lamina::detail::host {

// The row-major positions at which a mask is true.
Tensor true_positions(const Tensor& mask);

// The running maximum along the last axis, and the position of the latest element that equals it or is NaN.
std::pair<Tensor, Tensor> running_peaks(const Tensor& x);

// Along the last axis of two floating tensors of one type.
Tensor cross_products(const Tensor& u, const Tensor& v);

}  // namespace lamina::detail::host
