// Relaxes a cluster of 13 Lennard-Jones atoms by Newton's method, and finds its normal modes.
// Only the energy is written out: the forces are its grad, and the stiffness matrix is its hessian.
#include <cmath>
#include <cstdio>
#include <iostream>
#include <lamina/lamina.hpp>
#include <numbers>

namespace lm = lamina;
using lm::Tensor;

namespace {

constexpr int atoms = 13;
constexpr double published_energy = -44.326801;

// The sum over pairs of 4 (r^-12 - r^-6), for coordinates x0 y0 z0 x1 ...
Tensor energy(const Tensor& coordinates) {
  const Tensor positions = lm::reshape(coordinates, {atoms, 3});
  const Tensor r2 = lm::sum(lm::square(lm::unsqueeze(positions, 1) - positions), -1);
  const Tensor inverse_r6 = lm::pow(r2, -3);
  // The diagonal divides by zero, but what `where` does not select has no effect on any derivative.
  const Tensor is_pair = lm::triu(lm::ones({atoms, atoms}, lm::boolean), 1);
  return 4 * lm::sum(lm::where(is_pair, inverse_r6 * (inverse_r6 - 1), 0));
}

// One atom in the centre, and twelve at the corners of three golden rectangles.
Tensor icosahedron(double radius) {
  constexpr double phi = std::numbers::phi;
  const Tensor rectangle = lm::tensor({{0, 1, phi}, {0, 1, -phi}, {0, -1, phi}, {0, -1, -phi}});
  const Tensor points = lm::cat({lm::zeros({1, 3}), rectangle, lm::roll(rectangle, 1, 1), lm::roll(rectangle, 2, 1)});
  return lm::flatten(points) * radius / std::hypot(1, phi);
}

Tensor relax(Tensor x) {
  std::printf("step        energy      force\n");
  for (int step = 0; step < 100; ++step) {
    const auto [value, gradient] = lm::value_and_grad(energy)(x);
    const auto force = lm::linalg::vector_norm(gradient).item<double>();
    std::printf("%4d  %12.6f  %9.2e\n", step, value.item<double>(), force);
    if (force < 1e-9) break;

    // Taking |curvature| always leads downhill. The shift keeps a step shorter than 0.2, also along the flat
    // directions that move the whole cluster, and fades near the minimum.
    const auto [curvatures, modes] = lm::linalg::eigh(lm::hessian(energy)(x));
    x -= lm::matmul(modes, lm::matmul(gradient, modes) / (lm::abs(curvatures) + force / 0.2));
  }
  return x;
}

}  // namespace

int main() {
  const Tensor x = relax(icosahedron(1.1) + 0.08 * lm::random::normal(lm::random::key(13), {3 * atoms}));
  const auto minimum = energy(x).item<double>();
  std::printf("\nenergy %.6f (published: %.6f)\n", minimum, published_energy);

  // With unit masses, the Hessian's eigenvalues are the squares of the angular frequencies.
  const Tensor curvatures = lm::linalg::eigvalsh(lm::hessian(energy)(x));
  const Tensor is_zero = lm::abs(curvatures) < 1e-6;
  const Tensor frequencies = lm::sqrt(lm::where(is_zero, 0, curvatures));
  const int zero_modes = lm::count_nonzero(is_zero).item<int>();
  std::cout << "\nfrequencies of the " << curvatures.numel() << " normal modes:\n"
            << lm::round(frequencies * 1000) / 1000 << '\n'
            << zero_modes << " are zero (a rigid body has 3 translations and 3 rotations)\n";

  const bool is_stable = lm::all(curvatures > -1e-6).item<bool>();
  return std::abs(minimum - published_energy) < 1e-6 && zero_modes == 6 && is_stable ? 0 : 1;
}
