#pragma once

#include "lamina/tensor.hpp"

// Elementwise functions, which give float64 for integers and bools, and NaN outside their domains.
namespace lamina::special {

Tensor erfcx(const Tensor& input);  // exp(x^2) erfc(x)
// The standard normal distribution function, its logarithm and its inverse.
Tensor ndtr(const Tensor& input);
Tensor log_ndtr(const Tensor& input);
Tensor ndtri(const Tensor& input);

// Bessel functions of the first kind: ordinary, modified, and modified times exp(-|x|).
Tensor bessel_j0(const Tensor& input);
Tensor bessel_j1(const Tensor& input);
Tensor i0(const Tensor& input);
Tensor i1(const Tensor& input);
Tensor i0e(const Tensor& input);
Tensor i1e(const Tensor& input);

// input * log1p(other), which is 0 where input is 0, unless other is NaN.
Tensor xlog1py(const Operand& input, const Operand& other);

// The regularised incomplete gamma functions P(input, other) and its complement Q(input, other).
Tensor gammainc(const Operand& input, const Operand& other);
Tensor gammaincc(const Operand& input, const Operand& other);
// The regularised incomplete beta function.
Tensor betainc(const Operand& a, const Operand& b, const Operand& x);

}  // namespace lamina::special
