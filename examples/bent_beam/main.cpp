// A rubber beam, clamped at one end, bends under its weight: example-bent_beam [PICTURE.svg]
// Newton's method minimises the energy, from the rest state. There every element has three equal singular values, and
// the sparse Hessian is still exact.
#include <Eigen/SparseCholesky>
#include <cstdio>
#include <fstream>
#include <iostream>
#include <lamina/eigen/dense.hpp>
#include <lamina/eigen/sparse.hpp>
#include <lamina/progress.hpp>

#include "picture.hpp"

namespace lm = lamina;
using lm::Tensor;

namespace {

constexpr double mu = 1, lambda = 2, weight = 0.0015, element_volume = 1.0 / 6;

// As columns.
Tensor edges_of(const Tensor& corners) { return transpose(corners[lm::slice(1, 4)] - corners[0], 0, 1); }

// Hencky's energy for a unit of volume.
Tensor energy_density(const Tensor& corners, const Tensor& rest_inverse) {
  const Tensor strains = log(lm::linalg::svdvals(matmul(edges_of(corners), rest_inverse)));
  return mu * sum(square(strains)) + lambda / 2 * square(sum(strains));
}

// The unknowns are the displacements of the nodes that are not clamped.
struct Model {
  Tensor positions(const Tensor& u) const { return rest + lm::cat({lm::zeros({Beam::nodes_per_section, 3}), u}); }
  Tensor densities(const Tensor& u) const { return lm::vmap(energy_density)(positions(u)[tetrahedra], rest_inverse); }
  Tensor operator()(const Tensor& u) const {
    const Tensor heights = mean(select(positions(u), 1, 2)[tetrahedra], 1);
    return element_volume * sum(densities(u) + weight * heights);
  }

  Tensor rest = Beam::rest_positions(), tetrahedra = Beam::tetrahedra();
  Tensor rest_inverse = lm::linalg::inv(lm::vmap(edges_of)(rest[tetrahedra]));
};

// Returns whether the forces have come to balance.
bool minimise(const Model& model, Tensor& u) {
  const auto energy = lm::jit(lm::value_and_grad(model));
  const lm::SparseHessian stiffness = lm::sparse_hessian(model, u).lower();
  std::printf("%lld unknowns, %lld entries, %lld directions\n", static_cast<long long>(u.numel()),
              static_cast<long long>(stiffness.nnz()), static_cast<long long>(stiffness.colors()));
  Eigen::SimplicialLLT<Eigen::SparseMatrix<double>> solver;
  for (int step = 0; step < 50; ++step) {
    const auto [value, gradient] = energy(u);
    const auto force = amax(abs(gradient)).item<double>();
    std::printf("%2d  energy %12.8f  largest force %.1e\n", step, value.item<double>(), force);
    if (force < 1e-10) return true;

    // Away from the minimum the Hessian may need a shift to be positive, and the step may be too long.
    const Eigen::SparseMatrix<double> hessian = stiffness(u);
    solver.setShift(0).compute(hessian);
    for (double shift = 1e-6; solver.info() != Eigen::Success; shift *= 10) solver.setShift(shift).compute(hessian);
    const Eigen::VectorXd solution = solver.solve(lm::to_eigen<double, Eigen::Dynamic, 1>(flatten(gradient)));
    Tensor change = reshape(lm::from_eigen(solution), u.shape());
    while ((energy(u - change).first > value + 1e-12).item<bool>()) change = change / 2;
    u = u - change;
  }
  return false;
}

}  // namespace

int main(int argc, char** argv) {
  const lm::ProgressReporter progress;
  const Model model;
  Tensor u = lm::zeros({model.rest.size(0) - Beam::nodes_per_section, 3});
  const bool is_at_rest = minimise(model, u);
  std::cout << "the last corner has moved by " << u[-1] << '\n';
  if (argc > 1) {
    std::ofstream file(argv[1]);
    {
      const Picture picture(file);
      const Tensor strain = sqrt(mean(reshape(model.densities(u), {-1, 6}), 1));
      picture.draw(model.rest, zeros_like(strain), "#ccc");
      picture.draw(model.positions(u), strain / amax(strain), "#333");
    }
    if (!file.flush()) {
      std::cerr << "cannot write " << argv[1] << '\n';
      return 1;
    }
  }
  return is_at_rest ? 0 : 1;
}
