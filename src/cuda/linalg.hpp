#pragma once

#include "src/core/inputs.hpp"
#include "src/primitives/linalg.hpp"

namespace lamina::detail::gpu {

TensorList kernel(const Cholesky& op, const Tensor& a);
TensorList kernel(const Lu& op, const Tensor& a);
Tensor kernel(const SwapRows& op, const Tensor& pivots, const Tensor& b);
Tensor kernel(const TriangularSolve& op, const Tensor& a, const Tensor& b);
Tensor kernel(const Solve& op, const Tensor& a, const Tensor& lu, const Tensor& pivots, const Tensor& b);
Tensor kernel(const Determinant& op, const Tensor& a, const Tensor& lu, const Tensor& pivots);
Tensor kernel(const DiagonalSylvester& op, const Tensor& p, const Tensor& q, const Tensor& sums, const Tensor& c);

TensorList kernel(const Qr& op, const Tensor& a);
TensorList kernel(const Eigh& op, const Tensor& a);
TensorList kernel(const Svd& op, const Tensor& a);

Tensor kernel(const MatrixExp& op, const Inputs& inputs);

}  // namespace lamina::detail::gpu
