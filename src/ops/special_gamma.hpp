#pragma once

#include "lamina/tensor.hpp"

// The slopes of the incomplete gamma function P(a, x) and of its inverse. They are written in ops, so they have
// derivatives of every order. The operands have one floating type.
namespace lamina::detail {

// dP / dx = x^(a - 1) exp(-x) / gamma(a)
Tensor gamma_density(const Tensor& a, const Tensor& x);
// dP / da
Tensor gammainc_by_shape(const Tensor& a, const Tensor& x);
// dz / da at a fixed P, for z = log(x / (a + 1)).
Tensor gamma_log_quantile_by_shape(const Tensor& a, const Tensor& z);

}  // namespace lamina::detail
