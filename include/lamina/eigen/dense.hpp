#pragma once

#include <Eigen/Core>
#include <cstddef>
#include <optional>
#include <span>

#include "lamina/creation.hpp"
#include "lamina/detail/eigen/matrix_shape.hpp"
#include "lamina/ops/shape.hpp"

namespace lamina {

// Copies any dense matrix, array or expression. One that is a vector at compile time gives one dim, and any other two.
template <class Derived>
  requires detail::AnyNumber<typename Derived::Scalar>
Tensor from_eigen(const Eigen::DenseBase<Derived>& expression, std::optional<DType> dtype = none, Device device = cpu) {
  using T = typename Derived::Scalar;
  const Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> values = expression.derived().matrix();
  const Shape shape = Derived::IsVectorAtCompileTime ? Shape{values.size()} : Shape{values.rows(), values.cols()};
  return tensor(std::span<const T>(values.data(), static_cast<std::size_t>(values.size())), shape, dtype, device);
}

// Copies a tensor's values, converted to T. A tensor with fewer than two dims is a column, or a row if Rows is 1.
// A shape that does not fit Rows and Cols is a ShapeError.
template <detail::Element T, int Rows = Eigen::Dynamic, int Cols = Eigen::Dynamic>
Eigen::Matrix<T, Rows, Cols> to_eigen(const Tensor& input) {
  const Tensor values = detail::read_matrix(input, Rows, Cols);
  Eigen::Matrix<T, Rows, Cols> matrix;
  detail::allocate_for("to_eigen", static_cast<std::size_t>(values.numel()) * sizeof(T),
                       [&] { matrix.resize(values.size(0), values.size(1)); });
  const Tensor stored = Eigen::Matrix<T, Rows, Cols>::IsRowMajor ? values : transpose(values, 0, 1);
  stored.copy_to(std::span<T>(matrix.data(), static_cast<std::size_t>(matrix.size())));
  return matrix;
}

}  // namespace lamina
