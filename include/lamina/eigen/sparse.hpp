#pragma once

#include <Eigen/SparseCore>
#include <cstdint>
#include <vector>

#include "lamina/detail/sparse_derivative.hpp"

// Sparse derivatives by the first argument. The example arguments give only shapes and dtypes: the pattern comes from
// the structure of the function, and holds for every value. See SparseDerivative for the other members.
namespace lamina {
namespace detail {

class EigenSparseDerivative : public SparseDerivative {
 public:
  explicit EigenSparseDerivative(const SparseDerivative& derivative) : SparseDerivative(derivative) {}

  // The matrix at these arguments. It stores every entry of the pattern, even one that is zero there.
  template <class... Args>
  Eigen::SparseMatrix<double> operator()(const Args&... args) const {
    const std::vector<double> entries = values(args...).template to_vector<double>();
    return Eigen::Map<const Eigen::SparseMatrix<double, Eigen::RowMajor, std::int64_t>>(
        shape()[0], shape()[1], nnz(), row_starts().data(), cols().data(), entries.data());
  }
};

}  // namespace detail

class SparseJacobian : public detail::EigenSparseDerivative {
 public:
  explicit SparseJacobian(const SparseDerivative& derivative) : EigenSparseDerivative(derivative) {}
};

class SparseHessian : public detail::EigenSparseDerivative {
 public:
  explicit SparseHessian(const SparseDerivative& derivative) : EigenSparseDerivative(derivative) {}

  // The same with only the entries on and below the diagonal.
  SparseHessian lower() const { return SparseHessian(lower_triangle_of(*this)); }
};

template <class F, class X, class... Params>
SparseJacobian sparse_jacobian(const F& f, const X& x, const Params&... params) {
  return SparseJacobian(detail::make_sparse(detail::flat_sparse_jacobian, f, x, params...));
}

// f returns one element.
template <class F, class X, class... Params>
SparseHessian sparse_hessian(const F& f, const X& x, const Params&... params) {
  return SparseHessian(detail::make_sparse(detail::flat_sparse_hessian, f, x, params...));
}

}  // namespace lamina
