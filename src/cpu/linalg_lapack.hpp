#pragma once

#include <cstdint>

#include "src/cpu/linalg_matrices.hpp"

// The large orthogonal factorisations, by a private copy of the reference LAPACK that runs on linalg_blas.cpp. Matrices
// are finite, and their columns have no gaps. A matrix of vectors that are not wanted has no columns.
namespace lamina::detail::host::lapack {

using View = const MatrixView<double>&;

// Whether a matrix is as much work as a square one of this side, and not too narrow for panels, nor so large that
// LAPACK's int cannot count its work space.
bool suits(View a, std::int64_t least_side);

// As scalar::factor_householder.
void factor_householder(View a, View q);

// As scalar::diagonalise, by divide and conquer. A matrix that is not symmetric may have more rows than columns.
bool diagonalise(View a, bool is_symmetric, double* values, View u, View v);

}  // namespace lamina::detail::host::lapack
