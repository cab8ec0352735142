#pragma once

#include <Eigen/SparseCore>
#include <cstdint>
#include <vector>

#include "lamina/transforms/sparse.hpp"

namespace lamina {

template <class... Args>
auto SparseJacobian::operator()(const Args&... args) const {
  const std::vector<double> entries = values(args...).template to_vector<double>();
  return Eigen::SparseMatrix<double>(Eigen::Map<const Eigen::SparseMatrix<double, Eigen::RowMajor, std::int64_t>>(
      shape()[0], shape()[1], nnz(), row_starts().data(), cols().data(), entries.data()));
}

}  // namespace lamina
