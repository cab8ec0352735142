#pragma once

#include "transforms/spectral/divided_differences.hpp"

// The Taylor series of a function of a symmetric matrix, by the Daleckii-Krein formulas. Every derivative up to the
// order is exact, whatever the gaps between the eigenvalues, and a higher one is not finite.
namespace lamina::detail {

// The matrix diag(values) + change. The values are constants. The change is 0 here, and carries all derivatives.
struct Perturbed {
  Tensor values, change;
};

// v^T a v, for the symmetric part of a, whose eigenvalues and eigenvectors at this point are w and v.
Perturbed in_eigenbasis(const Tensor& a, const Tensor& w, const Tensor& v);

// The series to order k holds n^(k + 1) numbers for each matrix; that of the trace, one order less.
bool series_is_affordable(std::int64_t n, int order);

Tensor matrix_series(ElementwiseFunction f, const Perturbed& matrix, int order);
Tensor trace_series(ElementwiseFunction f, const Perturbed& matrix, int order);

}  // namespace lamina::detail
