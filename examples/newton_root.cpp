// Differentiates through a Newton solve of Kepler's equation, E - e sin E = M. custom_root takes the derivatives from
// the equation, by the implicit function theorem, so the iterations are neither stored nor differentiated.
#include <iostream>
#include <lamina/lamina.hpp>

namespace lm = lamina;
using lm::Tensor;

namespace {

struct Orbit {
  Tensor eccentricity, mean_anomaly;
  LAMINA_FIELDS(eccentricity, mean_anomaly)
};

Tensor residual(const Tensor& anomaly, const Orbit& orbit) {
  return anomaly - orbit.eccentricity * lm::sin(anomaly) - orbit.mean_anomaly;
}

// Unlike C++'s while, while_loop also works under vmap, where each example takes its own number of steps.
Tensor newton(const Tensor& guess, const Orbit& orbit) {
  const auto is_off = [&](const Tensor& anomaly) { return lm::abs(residual(anomaly, orbit)) > 1e-14; };
  const auto improve = [&](const Tensor& anomaly) {
    const auto [value, slope] = lm::value_and_grad(residual)(anomaly, orbit);
    return anomaly - value / slope;
  };
  return lm::while_loop(is_off, improve, guess, {.max_steps = 50});
}

Tensor eccentric_anomaly(const Orbit& orbit) { return lm::custom_root(residual, newton)(lm::tensor(3.0), orbit); }

}  // namespace

int main() {
  const Orbit orbits{lm::tensor({0.0167, 0.2056, 0.967}), lm::tensor({1.0, 2.0, 0.1})};
  const auto [anomaly, slopes] = lm::vmap(lm::value_and_grad(eccentric_anomaly))(orbits);

  const auto at = [](const Tensor& mean_anomaly, const Tensor& e) { return eccentric_anomaly({e, mean_anomaly}); };
  const Tensor curvature = lm::vmap(lm::hessian(at))(orbits.mean_anomaly, orbits.eccentricity);

  std::cout << "e        " << orbits.eccentricity << "\nM        " << orbits.mean_anomaly << "\nE        " << anomaly
            << "\ndE/de    " << slopes.eccentricity << "\ndE/dM    " << slopes.mean_anomaly << "\nd2E/dM2  "
            << curvature << '\n';

  // The same derivatives, worked out on paper.
  const Tensor rate = 1 / (1 - orbits.eccentricity * lm::cos(anomaly));
  const bool is_right = lm::allclose(residual(anomaly, orbits), lm::zeros({3}), 0, 1e-13) &&
                        lm::allclose(slopes.mean_anomaly, rate, 1e-10, 0) &&
                        lm::allclose(slopes.eccentricity, lm::sin(anomaly) * rate, 1e-10, 0) &&
                        lm::allclose(curvature, -orbits.eccentricity * lm::sin(anomaly) * lm::pow(rate, 3), 1e-10, 0);
  return is_right ? 0 : 1;
}
