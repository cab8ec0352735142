#pragma once

#include <functional>
#include <lamina/lamina.hpp>

namespace nist_fit {

namespace lm = lamina;
using lm::Tensor;

// From a vector of parameters to a vector of residuals.
using Residuals = std::function<Tensor(const Tensor&)>;

struct Fit {
  Tensor parameters;
  int iterations = 0;
};

// Minimises the sum of squared residuals. Each step solves  min |r + J step|^2 + damping |scale * step|^2  by QR,
// because the normal equations would square the condition number.
inline Fit levenberg_marquardt(const Residuals& residuals, Tensor parameters, int max_iterations = 5000) {
  const auto norm = [](const Tensor& vector) { return lm::linalg::vector_norm(vector).item<double>(); };
  Tensor scale = lm::full_like(parameters, 1e-150);  // The longest that each column of the Jacobian has been.
  double damping = 1e-2;
  int iterations = 0;
  while (iterations++ < max_iterations) {
    const auto [r, jacobian] = lm::value_and_jacfwd(residuals)(parameters);
    lm::check(lm::isfinite(r) & lm::all(lm::isfinite(jacobian)), "the model or its derivative is not finite");
    scale = lm::maximum(scale, lm::linalg::vector_norm(jacobian, 2, 0));

    const Tensor ridge = lm::sqrt(lm::tensor(damping)) * lm::eye(parameters.numel());
    const auto [q, triangle] = lm::linalg::qr(lm::cat({jacobian / scale, ridge}));
    const Tensor scaled_step = lm::linalg::solve(triangle, -lm::matmul(r, q[lm::slice(0, r.numel())]));
    const Tensor trial = parameters + scaled_step / scale;

    // Near the minimum a good step changes the cost by less than its rounding error, hence the allowance.
    if (norm(residuals(trial)) <= norm(r) * (1 + 1e-13)) {
      parameters = trial;
      damping = std::max(damping / 3, 1e-30);
    } else {
      damping *= 2;
    }
    if (norm(scaled_step) <= 1e-13 * norm(scale * parameters)) break;
  }
  return {parameters, std::min(iterations, max_iterations)};
}

// noise sqrt(diag(inverse(J'J))). With J = QR, these are the lengths of the rows of inverse(R).
inline Tensor standard_deviations(const Residuals& residuals, const Tensor& parameters, double noise) {
  const Tensor triangle = lm::linalg::qr(lm::jacfwd(residuals)(parameters)).R;
  return noise * lm::linalg::vector_norm(lm::linalg::inv(triangle), 2, 1);
}

}  // namespace nist_fit
