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

// Sums of functions of singular values, to the second order. They share the monomials, and so their derivatives.
class SingularSeries {
 public:
  // The matrix is (u (diag(values) + change) + outside) v^T, where u^T outside = 0 and only a tall one has an outside.
  // `is_null` marks the values that count as 0, and are a kink there. The first two axes are matrices and lines.
  SingularSeries(const Tensor& values, Tensor is_null, const Tensor& change, const Tensor& outside);

  // f may be another function on each of so many lines.
  Tensor trace(ElementwiseFunction f, std::int64_t lines) const;

 private:
  Tensor values_, is_null_;
  std::vector<std::int64_t> rows_, columns_, above_;  // i, j and n i + j, for each pair i < j.
  Tensor diagonal_, squares_, tilts_;                 // e_ii, its square, and |outside_i|^2
  Tensor stretches_, twists_;                         // (e_ij + e_ji)^2 and (e_ij - e_ji)^2
  Tensor corner_, kink_;                              // One element, and a 0 whose second derivative is NaN.
};

}  // namespace lamina::detail
