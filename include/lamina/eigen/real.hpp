#pragma once

#include <Eigen/Core>
#include <concepts>

#include "lamina/detail/eigen/matrix_shape.hpp"
#include "lamina/detail/eigen/real_matrix.hpp"

// Eigen skips work where a number is 0, and with it that number's derivative. These replace or refuse what does so.
#include "lamina/detail/eigen/real_cholesky.hpp"
#include "lamina/detail/eigen/real_functions.hpp"
#include "lamina/detail/eigen/real_geometry.hpp"
#include "lamina/detail/eigen/real_norms.hpp"
#include "lamina/detail/eigen/real_pivoting.hpp"
#include "lamina/detail/eigen/real_products.hpp"
#include "lamina/detail/eigen/real_refusals.hpp"
#include "lamina/detail/eigen/real_sparse.hpp"
#include "lamina/detail/eigen/real_spectral.hpp"
#include "lamina/detail/eigen/real_triangular.hpp"

namespace lamina {

// A tensor's elements as a matrix, through which derivatives pass. A tensor with fewer than two dims is a column, or a
// row if Rows is 1. A shape that does not fit Rows and Cols is a ShapeError.
template <int Rows, int Cols = 1>
Eigen::Matrix<Real, Rows, Cols> unpack(const Tensor& input) {
  const Shape shape = detail::matrix_shape("unpack", input, Rows, Cols);
  Eigen::Matrix<Real, Rows, Cols> matrix;
  detail::eigen::assign_row_major(matrix, shape[0], shape[1], unpack(input));
  return matrix;
}

// Any dense matrix, array or expression of Reals. One that is a vector at compile time gives one dim, and any other
// two.
template <class Derived>
  requires std::same_as<typename Derived::Scalar, Real>
Tensor pack(const Eigen::DenseBase<Derived>& expression) {
  const Tensor flat = pack(detail::eigen::row_major_elements(expression));
  return Derived::IsVectorAtCompileTime ? flat : reshape(flat, {expression.rows(), expression.cols()});
}

}  // namespace lamina
