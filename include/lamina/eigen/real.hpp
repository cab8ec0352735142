#pragma once

#include <Eigen/Core>
#include <concepts>
#include <cstddef>
#include <span>
#include <vector>

#include "lamina/detail/eigen/matrix_shape.hpp"
#include "lamina/detail/eigen/real_cholesky.hpp"
#include "lamina/detail/eigen/real_traits.hpp"
#include "lamina/ops/shape.hpp"

namespace lamina {

// A tensor's elements as a matrix, through which derivatives pass. A tensor with fewer than two dims is a column, or a
// row if Rows is 1. A shape that does not fit Rows and Cols is a ShapeError.
template <int Rows, int Cols = 1>
Eigen::Matrix<Real, Rows, Cols> unpack(const Tensor& input) {
  const Shape shape = detail::matrix_shape("unpack", input, Rows, Cols);
  const std::vector<Real> elements = unpack(input);
  Eigen::Matrix<Real, Rows, Cols> matrix;
  matrix.resize(shape[0], shape[1]);
  const Real* next = elements.data();
  for (Eigen::Index i = 0; i < matrix.rows(); ++i)
    for (Eigen::Index j = 0; j < matrix.cols(); ++j) matrix(i, j) = *next++;
  return matrix;
}

// Any dense matrix, array or expression of Reals. One that is a vector at compile time gives one dim, and any other
// two.
template <class Derived>
  requires std::same_as<typename Derived::Scalar, Real>
Tensor pack(const Eigen::DenseBase<Derived>& expression) {
  const auto& matrix = expression.eval();
  std::vector<Real> elements;
  elements.reserve(static_cast<std::size_t>(matrix.size()));
  for (Eigen::Index i = 0; i < matrix.rows(); ++i)
    for (Eigen::Index j = 0; j < matrix.cols(); ++j) elements.push_back(matrix(i, j));
  const Tensor flat = pack(std::span<const Real>(elements));
  return Derived::IsVectorAtCompileTime ? flat : reshape(flat, {matrix.rows(), matrix.cols()});
}

}  // namespace lamina
