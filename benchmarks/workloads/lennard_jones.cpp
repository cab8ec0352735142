// The Hessian of a cluster's Lennard-Jones energy.

#include "benchmarks/workload.hpp"

namespace bench {
namespace {

// Each pair counts twice. An atom's squared distance from itself is taken as 1, where the potential is 0.
Tensor energy(const Tensor& coordinates) {
  const Tensor x = reshape(coordinates, {-1, 3});
  const Tensor s = sum(square(unsqueeze(x, 1) - x), -1) + lm::eye(x.size(0), x.dtype(), x.device());
  const Tensor inverse_sixth = pow(1 / s, 3);
  return 2 * sum(inverse_sixth * (inverse_sixth - 1));
}

Tensors stiffness(const Tensor& x) { return {lm::hessian(energy)(flatten(x))}; }

}  // namespace

Workload lj_hessian(const Folder& folder) { return {spread(stiffness), folder.load({"x"}), {"hessian"}}; }

}  // namespace bench
