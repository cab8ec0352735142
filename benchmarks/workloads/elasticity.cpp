// The stiffness of a hyperelastic material at each of many deformation gradients, through their singular values.

#include "benchmarks/workload.hpp"

namespace bench {
namespace {

// Hencky's energy of a flattened deformation gradient.
Tensor strain_energy(const Tensor& f, const Tensor& lame) {
  const Tensor strains = lm::log(lm::linalg::svdvals(lm::reshape(f, {3, 3})));
  return lame[0] * lm::sum(lm::square(strains)) + lame[1] / 2 * lm::square(lm::sum(strains));
}

Tensors stiffnesses(const Tensor& deformations, const Tensor& lame) {
  const auto energy = [&](const Tensor& f) { return strain_energy(f, lame); };
  return {lm::vmap(lm::hessian(energy))(lm::flatten(deformations, 1))};
}

}  // namespace

Workload hencky(const Folder& folder) { return {spread(stiffnesses), folder.load({"f", "lame"}), {"hessian"}}; }

}  // namespace bench
