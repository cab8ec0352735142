#pragma once

#include <memory>
#include <optional>

#include "benchmarks/workload.hpp"

namespace bench {

// A sparse derivative as CSR. The first call makes it, and so finds the pattern and compiles.
inline Workload sparse_workload(const std::function<lm::SparseJacobian(const Tensors&)>& make, Tensors inputs) {
  struct Prepared {
    lm::SparseJacobian matrix;
    Tensor columns = lm::tensor(matrix.cols(), {matrix.nnz()});
    Tensor row_start = lm::tensor(matrix.row_starts(), {matrix.shape()[0] + 1});
  };
  const auto function = [make, prepared = std::make_shared<std::optional<Prepared>>()](const Tensors& arguments) {
    if (!*prepared) *prepared = Prepared{make(arguments)};
    const auto& [matrix, columns, row_start] = **prepared;
    return Tensors{matrix.values(arguments), columns, row_start};
  };
  return {function, std::move(inputs), {"values", "columns", "row_start"}};
}

}  // namespace bench
