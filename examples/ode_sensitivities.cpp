// How the solution of an ODE depends on its parameters: jacfwd of a Runge-Kutta integrator that is written with scan.
// The step is recorded once, however many times it runs.
#include <iostream>
#include <lamina/lamina.hpp>
#include <utility>

namespace lm = lamina;
using lm::Tensor;

namespace {

constexpr int steps = 1000;
constexpr double dt = 0.005;

// A damped oscillator, x'' = -stiffness x - damping x', with state (x, x') and parameters (stiffness, damping).
Tensor rate(const Tensor& state, const Tensor& parameters) {
  return lm::stack({state[1], -lm::dot(parameters, state)});
}

// The position after each step, starting at rest at x = 1.
Tensor trajectory(const Tensor& parameters) {
  const auto step = [&](const Tensor& state, const Tensor& /*number*/) {
    const Tensor k1 = rate(state, parameters);
    const Tensor k2 = rate(state + dt / 2 * k1, parameters);
    const Tensor k3 = rate(state + dt / 2 * k2, parameters);
    const Tensor k4 = rate(state + dt * k3, parameters);
    const Tensor next = state + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4);
    return std::pair{next, next[0]};
  };
  const auto [last_state, positions] = lm::scan(step, lm::tensor({1.0, 0.0}), steps);
  return positions;
}

// This ODE has a closed form to compare with.
Tensor exact_trajectory(const Tensor& parameters) {
  const Tensor t = dt * lm::arange(1, steps + 1);
  const Tensor decay = parameters[1] / 2;
  const Tensor frequency = lm::sqrt(parameters[0] - decay * decay);
  return lm::exp(-decay * t) * (lm::cos(frequency * t) + decay / frequency * lm::sin(frequency * t));
}

}  // namespace

int main() {
  const Tensor parameters = lm::tensor({4.0, 0.3});

  // Forward mode suits few parameters and many outputs.
  const Tensor sensitivities = lm::jit(lm::jacfwd(trajectory))(parameters);
  const Tensor exact = lm::jacfwd(exact_trajectory)(parameters);
  std::cout << "dx/d(stiffness, damping) at t = 1, 2, 3, 4, 5:\n"
            << sensitivities[lm::slice(199, lm::none, 200)] << '\n'
            << "largest difference from the closed form: " << lm::amax(lm::abs(sensitivities - exact)) << '\n';

  // Reverse mode suits one output, such as the misfit of a model.
  const auto misfit = [](const Tensor& p) { return lm::sum(lm::square(trajectory(p))) / 2; };
  const Tensor gradient = lm::grad(misfit)(parameters);
  std::cout << "gradient of the misfit: " << gradient << '\n';

  const Tensor exact_gradient = lm::matmul(exact_trajectory(parameters), exact);
  return lm::allclose(sensitivities, exact, 0, 1e-8) && lm::allclose(gradient, exact_gradient, 1e-7) ? 0 : 1;
}
