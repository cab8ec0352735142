// The log-likelihood of a Gaussian mixture, and its gradient.

#include "benchmarks/workload.hpp"

namespace bench {
namespace {

struct Mixture {
  Tensor alpha, mu, log_diag, lower;
  LAMINA_FIELDS(alpha, mu, log_diag, lower)
};

Tensor log_likelihood(const Mixture& mixture, const Tensor& points) {
  const Tensor q = tril(mixture.lower, -1) + diag_embed(exp(mixture.log_diag));
  const Tensor shift = lm::einsum("kij,kj->ki", q, mixture.mu);
  const Tensor log_scale = mixture.alpha + sum(mixture.log_diag, 1);
  const auto log_density = [&](const Tensor& x) {
    return logsumexp(log_scale - 0.5 * sum(square(matmul(q, x) - shift), 1));
  };
  return sum(lm::vmap(log_density)(points)) - points.size(0) * logsumexp(mixture.alpha);
}

Tensors value_and_gradient(const Tensor& x, const Tensor& alpha, const Tensor& mu, const Tensor& log_diag,
                           const Tensor& lower) {
  const auto [value, d] = lm::value_and_grad(log_likelihood)(Mixture{alpha, mu, log_diag, lower}, x);
  return {value, d.alpha, d.mu, d.log_diag, d.lower};
}

}  // namespace

Workload gmm(const Folder& folder) {
  return {spread(value_and_gradient),
          folder.load({"x", "alpha", "mu", "log_diag", "lower"}),
          {"value", "d_alpha", "d_mu", "d_log_diag", "d_lower"}};
}

}  // namespace bench
