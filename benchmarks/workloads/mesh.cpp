// The sparse Hessian of a neo-Hookean solid's energy, on a mesh of tetrahedra.

#include "benchmarks/sparse_workload.hpp"

namespace bench {
namespace {

Tensor energy_density(const Tensor& corners, const Tensor& rest_inverse, const Tensor& lame) {
  const Tensor edges = lm::narrow(corners, 0, 1, 3) - corners[0];
  const Tensor f = matmul(transpose(edges, 0, 1), rest_inverse);
  const Tensor log_j = log(lm::linalg::det(f));
  return lame[0] * ((sum(square(f)) - 3) / 2 - log_j) + lame[1] / 2 * square(log_j);
}

}  // namespace

Workload fem(const Folder& folder) {
  const auto energy = [tets = folder.load({"tets"})[0]](const Tensor& x, const Tensor& rest_inverse,
                                                        const Tensor& volume, const Tensor& lame) {
    return sum(volume * lm::vmap(energy_density, {.in_dims = {0, 0, lm::none}})(x[tets], rest_inverse, lame));
  };
  const auto make = [=](const Tensors& x) { return lm::sparse_hessian(energy, x[0], x[1], x[2], x[3]); };
  return sparse_workload(make, folder.load({"x", "rest_inverse", "volume", "lame"}));
}

}  // namespace bench
