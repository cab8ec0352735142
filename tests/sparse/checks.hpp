#pragma once

#include <cstdint>
#include <vector>

#include "lamina/transforms/sparse.hpp"
#include "tests/support/testing.hpp"

using lm::SparseJacobian;

// The entries in their places, and zeros elsewhere.
inline Tensor spread_out(const SparseJacobian& sparse, const Tensor& entries) {
  const std::int64_t width = sparse.shape()[1];
  std::vector<double> matrix(sparse.shape()[0] * width);
  const std::vector<double> values = entries.to_vector<double>();
  for (std::int64_t k = 0; k < sparse.nnz(); ++k) matrix[sparse.rows()[k] * width + sparse.cols()[k]] += values.at(k);
  return tensor(matrix, sparse.shape(), entries.dtype());
}

// True at each entry.
inline Tensor pattern_of(const SparseJacobian& sparse) { return spread_out(sparse, lm::ones({sparse.nnz()})) != 0; }

// Distinct numbers between 0.5 and 1.5.
inline Tensor generic(const lm::Shape& shape, std::int64_t seed = 1) {
  return 0.5 + lm::random::uniform(lm::random::key(seed), shape);
}
