#pragma once

#include "lamina/tensor.hpp"

// Parts of the gamma and beta densities, in forms where the large terms of a large parameter never meet. All are of
// float64 tensors, and have derivatives of every order.
namespace lamina::detail {

Tensor log1p_less_linear(const Tensor& x);  // log1p(x) - x
Tensor expm1_less_linear(const Tensor& x);  // expm1(x) - x

// For p >= 1: lgamma(p) less Stirling's (p - 1/2) log p - p + log(2 pi) / 2, and log p - digamma(p).
Tensor stirling_remainder(const Tensor& p);
Tensor log_less_digamma(const Tensor& p);

// (r exp(1 - r))^a exp(rest), for r = x scale, given x >= 0 and the excess r - 1.
Tensor peaked_power(const Tensor& a, const Tensor& x, const Tensor& scale, const Tensor& excess, const Tensor& rest);

// x^a exp(-x) / gamma(a + 1) for a finite x, given its excess x - (a + 1). For a whole a it is Poisson's probability.
Tensor gamma_term(const Tensor& a, const Tensor& x, const Tensor& excess);

}  // namespace lamina::detail
