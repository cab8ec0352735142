// The sensitivities of three coupled Duffing oscillators, through a Runge-Kutta integration.

#include "benchmarks/workload.hpp"

namespace bench {
namespace {

// The state is (positions[3], velocities[3]).
Tensor rate(const Tensor& y, const Tensor& p) {
  const Tensor x = y[lm::slice(0, 3)];
  const Tensor v = y[lm::slice(3, 6)];
  const Tensor coupling = lm::stack({x[1] - x[0], x[0] - 2 * x[1] + x[2], x[1] - x[2]});
  return lm::cat({v, p[3] * coupling - p[0] * x - p[1] * pow(x, 3) - p[2] * v});
}

Tensor runge_kutta_step(const Tensor& y, const Tensor& p, const Tensor& h) {
  const Tensor k1 = rate(y, p);
  const Tensor k2 = rate(y + h / 2 * k1, p);
  const Tensor k3 = rate(y + h / 2 * k2, p);
  const Tensor k4 = rate(y + h * k3, p);
  return y + h / 6 * (k1 + 2 * (k2 + k3) + k4);
}

Tensor sensitivities(const Tensor& y0, const Tensor& p, const Tensor& h, std::int64_t steps) {
  const auto final_state = [&](const Tensor& unknowns) {
    const Tensor parameters = unknowns[lm::slice(6, lm::none)];
    const auto step = [&](const Tensor& y, const Tensor&) {
      return std::pair{runge_kutta_step(y, parameters, h), std::tuple{}};
    };
    return lm::scan(step, unknowns[lm::slice(0, 6)], steps).first;
  };
  return lm::jacfwd(final_state)(lm::cat({y0, p}));
}

}  // namespace

Workload ode(const Folder& folder) {
  const auto steps = folder.load({"steps"})[0].item<std::int64_t>();
  return {[steps](const Tensors& x) { return Tensors{sensitivities(x[0], x[1], x[2], steps)}; },
          folder.load({"y0", "p", "h"}),
          {"jacobian"}};
}

}  // namespace bench
