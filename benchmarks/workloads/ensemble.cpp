// Many adaptive solves of the Lotka-Volterra equations, and the gradient of their misfit by the parameters.

#include "benchmarks/workload.hpp"

namespace bench {
namespace {

struct Solver {
  Tensor t, h, y, slope;
  LAMINA_FIELDS(t, h, y, slope)
};

Tensor growth(const Tensor& y, const Tensor& p) {
  return lm::stack({y[0] * (p[0] - p[1] * y[1]), y[1] * (p[2] * y[0] - p[3])});
}

// One attempt at a Bogacki-Shampine step.
Solver attempt(const Solver& s, const Tensor& p, const Tensor& end, const Tensor& tolerance) {
  const Tensor h = minimum(s.h, end - s.t);
  const Tensor& k1 = s.slope;
  const Tensor k2 = growth(s.y + h / 2 * k1, p);
  const Tensor k3 = growth(s.y + 0.75 * h * k2, p);
  const Tensor z = s.y + h / 9 * (2 * k1 + 3 * k2 + 4 * k3);
  const Tensor k4 = growth(z, p);
  const Tensor error = lm::linalg::vector_norm(h / 72 * (-5 * k1 + 6 * k2 + 8 * k3 - 9 * k4));
  const Tensor accepts = error <= tolerance;
  return {where(accepts, s.t + h, s.t), where(accepts, where(error < tolerance / 16, 2 * h, h), h / 2),
          where(accepts, z, s.y), where(accepts, k4, k1)};
}

Tensors misfit_and_gradient(const Tensor& ps, const Tensor& starts, const Tensor& targets, const Tensor& end,
                            const Tensor& tolerance) {
  const auto misfit = [&](const Tensor& p, const Tensor& y0, const Tensor& target) {
    const Solver start{zeros_like(end), full_like(end, 1.0 / 16), y0, growth(y0, p)};
    const Solver last = lm::while_loop([&](const Solver& s) { return s.t < end; },
                                       [&](const Solver& s) { return attempt(s, p, end, tolerance); }, start);
    return sum(square(last.y - target));
  };
  const auto [values, slopes] = lm::vmap(lm::value_and_grad(misfit))(ps, starts, targets);
  return {sum(values), slopes};
}

}  // namespace

Workload ensemble(const Folder& folder) {
  return {spread(misfit_and_gradient), folder.load({"p", "y0", "target", "end", "tolerance"}), {"value", "d_p"}};
}

}  // namespace bench
