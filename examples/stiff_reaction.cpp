// Fits the three rate constants of Robertson's reactions to noisy measurements, by Gauss-Newton steps on jacfwd of an
// implicit odeint. The constants span nine orders of magnitude, which makes the system stiff.
#include <iostream>
#include <lamina/lamina.hpp>

namespace lm = lamina;
using lm::Tensor;

namespace {

constexpr double noise = 0.01;  // Of each measurement, relative to its size.
constexpr int max_iterations = 30;

struct Mixture {
  Tensor a, b, c;
  LAMINA_FIELDS(a, b, c)
};

// A -> B, 2 B -> B + C, and B + C -> A + C.
Mixture reactions(const Tensor& /*t*/, const Mixture& y, const Tensor& k) {
  const Tensor decay = k[0] * y.a;
  const Tensor pairing = k[1] * y.b * y.b;
  const Tensor recovery = k[2] * y.b * y.c;
  return {recovery - decay, decay - pairing - recovery, pairing};
}

// The logarithms of the concentrations at 15 times from 0.01 to 100,000, starting from pure A.
Tensor observed(const Tensor& log_k) {
  const Tensor times = lm::cat({lm::zeros({1}), lm::pow(10, lm::linspace(-2, 5, 15))});
  const Mixture start{lm::tensor(1.0), lm::tensor(0.0), lm::tensor(0.0)};
  const Mixture y = lm::odeint(reactions, start, times, lm::exp(log_k),
                               {.method = lm::OdeMethod::Implicit, .rtol = 1e-6, .atol = 1e-12});
  return lm::flatten(lm::log(lm::stack({y.a, y.b, y.c}, 1)[lm::slice(1, lm::none)]));
}

}  // namespace

int main() {
  const Tensor truth = lm::log(lm::tensor({0.04, 3e7, 1e4}));
  const Tensor exact = observed(truth);
  const Tensor measured = exact + noise * lm::random::normal(lm::random::key(0), exact.shape());

  const auto linearised = lm::jit(lm::value_and_jacfwd(observed));
  Tensor log_k = lm::log(lm::tensor({1.0, 1e6, 1e6}));
  for (int iteration = 0; iteration < max_iterations; ++iteration) {
    const auto [predicted, jacobian] = linearised(log_k);
    const Tensor residual = measured - predicted;
    std::cout << "k = " << lm::exp(log_k) << ", misfit " << lm::sum(lm::square(residual / noise)) << '\n';
    const Tensor step = lm::linalg::lstsq(jacobian, residual);
    const auto length = lm::linalg::vector_norm(step).item<double>();
    if (length < 1e-6) {
      const Tensor covariance = lm::linalg::inv(lm::matmul(lm::transpose(jacobian, 0, 1), jacobian));
      const Tensor deviations = noise * lm::sqrt(lm::diagonal(covariance));
      std::cout << "true k = " << lm::exp(truth) << "\nrelative standard deviations: " << deviations << '\n';
      return lm::all(lm::abs(log_k - truth) < 4 * deviations).item<bool>() ? 0 : 1;
    }
    log_k = log_k + (length > 2 ? 2 / length : 1) * step;  // The linear model holds only so far.
  }
  std::cerr << "the fit has not converged\n";
  return 1;
}
