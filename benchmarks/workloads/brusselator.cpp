// The sparse Jacobian of a reaction-diffusion system on a periodic grid.

#include "benchmarks/brusselator.hpp"

#include "benchmarks/sparse_workload.hpp"

namespace bench {

Workload sparse(const Folder& folder) {
  return sparse_workload([](const Tensors& x) { return lm::sparse_jacobian(brusselator, x[0], x[1]); },
                         folder.load({"y", "p"}));
}

}  // namespace bench
