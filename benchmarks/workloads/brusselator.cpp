// The sparse Jacobian of a reaction-diffusion system on a periodic grid.

#include "benchmarks/brusselator.hpp"

#include <lamina/eigen.hpp>
#include <memory>
#include <optional>

#include "benchmarks/workload.hpp"

namespace bench {

// The first call finds the pattern, colours it and compiles.
Workload sparse(const Folder& folder) {
  struct Prepared {
    lm::SparseJacobian jacobian;
    Tensor columns = lm::tensor(jacobian.cols(), {jacobian.nnz()});
    Tensor row_start = lm::tensor(jacobian.row_starts(), {jacobian.shape()[0] + 1});
  };
  const auto function = [prepared = std::make_shared<std::optional<Prepared>>()](const Tensors& inputs) {
    if (!*prepared) *prepared = Prepared{lm::sparse_jacobian(brusselator, inputs[0], inputs[1])};
    const auto& [jacobian, columns, row_start] = **prepared;
    return Tensors{jacobian.values(inputs[0], inputs[1]), columns, row_start};
  };
  return {function, folder.load({"y", "p"}), {"values", "columns", "row_start"}};
}

}  // namespace bench
