#pragma once

#include <Eigen/SparseCore>
#include <cstdint>
#include <vector>

#include "lamina/transforms/sparse.hpp"

// Sparse derivatives by the first argument. The example arguments give only shapes and dtypes: the pattern comes from
// the structure of the function, and holds for every value.
namespace lamina {

template <class... Args>
auto SparseJacobian::operator()(const Args&... args) const {
  const std::vector<double> entries = values(args...).template to_vector<double>();
  return Eigen::SparseMatrix<double>(Eigen::Map<const Eigen::SparseMatrix<double, Eigen::RowMajor, std::int64_t>>(
      shape()[0], shape()[1], nnz(), row_starts().data(), cols().data(), entries.data()));
}

template <class F, class X, class... Params>
SparseJacobian sparse_jacobian(const F& f, const X& x, const Params&... params) {
  return detail::make_sparse(detail::flat_sparse_jacobian, f, x, params...);
}

// f returns one element.
template <class F, class X, class... Params>
SparseHessian sparse_hessian(const F& f, const X& x, const Params&... params) {
  return detail::make_sparse(detail::flat_sparse_hessian, f, x, params...);
}

}  // namespace lamina
