#include "src/ops/special_gamma.hpp"

#include "lamina/ops/elementwise.hpp"
#include "src/ops/blocks.hpp"
#include "src/ops/reduction.hpp"
#include "src/ops/shape.hpp"
#include "src/ops/special_quadrature.hpp"
#include "src/ops/special_stirling.hpp"

namespace lamina::detail {
namespace {

// An elementwise f of two float64 vectors, for operands of any shape and precision.
Tensor on_double_vectors(Tensor (*f)(const Tensor&, const Tensor&), const Tensor& a, const Tensor& b) {
  const Tensor result = in_blocks(f, flattened(convert(a, float64)), flattened(convert(b, float64)));
  return convert(reshape_to(result, a.shape()), a.dtype());
}

// dP / da over D = gamma_term(a, x). With p = a + 1, it is given x - p and log(x / p). The tail on the far side of x
// from p is an integral over t, the logarithm of the variable over x:
//   P = D (1 + x integral of exp(p t - x expm1(t)) over t < 0),
//   Q = D a integral of exp(a t - x expm1(t)) over t > 0.
// The derivative of D by a is D (log x - digamma(p)), and that of an integrand brings down t.
Tensor shape_slope_over_term(const Tensor& a, const Tensor& x, const Tensor& excess, const Tensor& log_ratio) {
  const Tensor is_lower = excess <= 0;
  const Tensor rate = where(is_lower, -excess, -excess - 1);
  // Each end comes from a lower bound on expm1(t) - t, which for t < 0 is t^2 / (2 - t).
  const Tensor depth = tail_depth / as_constant(x);
  const Tensor upper_end = minimum(-tail_depth / as_constant(rate), log1p(depth + sqrt(2 * depth)));
  const TailQuadrature rule(where(is_lower, -lower_tail_length(rate, x), upper_end));

  const Tensor& t = rule.points();
  const Tensor integrand = exp(rate * t - x * expm1_less_linear(t));
  const Tensor mass = rule.integral(integrand);
  const Tensor log_slope = log_ratio + log_less_digamma(a + 1);
  const Tensor moment = log_slope * mass + rule.integral(t * integrand);
  return where(is_lower, log_slope + x * moment, -mass - a * moment);
}

}  // namespace

// Towards x = 0 it is a power, whose derivatives are right there too.
Tensor gamma_density(const Tensor& a, const Tensor& x) {
  const auto formula = [](const Tensor& shape, const Tensor& at) {
    const Tensor p = shape + 1;
    const Tensor further_out = where(at == infinity, 0, gamma_term(shape, at, at - p) / at);
    return shape * where(at < 1, pow(at, shape - 1) * exp(-at - lgamma(p)), further_out);
  };
  return on_double_vectors(formula, a, x);
}

Tensor gammainc_by_shape(const Tensor& a, const Tensor& x) {
  const auto formula = [](const Tensor& shape, const Tensor& at) {
    const Tensor p = shape + 1;
    const Tensor excess = at - p;
    const Tensor ratio = at / p;
    const Tensor slope = gamma_term(shape, at, excess) * shape_slope_over_term(shape, at, excess, log(ratio));
    return where((ratio == 0) | (at == infinity), 0, slope);
  };
  return on_double_vectors(formula, a, x);
}

// By the implicit function theorem, with dP / dlog x = a D. D cancels, so a draw that underflows has a slope too.
Tensor gamma_log_quantile_by_shape(const Tensor& a, const Tensor& z) {
  const auto formula = [](const Tensor& shape, const Tensor& log_ratio) {
    const Tensor p = shape + 1;
    return -shape_slope_over_term(shape, p * exp(log_ratio), p * expm1(log_ratio), log_ratio) / shape - 1 / p;
  };
  return on_double_vectors(formula, a, z);
}

}  // namespace lamina::detail
