// The regularised incomplete beta function. It has three operands, so it is no row of the tables, but a quadrature.
#include <numbers>

#include "lamina/ops/elementwise.hpp"
#include "lamina/ops/special.hpp"
#include "src/ops/blocks.hpp"
#include "src/ops/elementwise.hpp"
#include "src/ops/shape.hpp"
#include "src/ops/special_quadrature.hpp"
#include "src/ops/special_stirling.hpp"
#include "src/ops/surrogate.hpp"

namespace lamina {

using namespace detail;

namespace {

// I(a, b, x), given y = 1 - x, for an x up to p / (p + q), where p = a + 1 and q = b + 1. With r = x / y and
// G = x^a y^b / B(p, q), one step of the recurrence in a and the substitution t = x exp(-s) give
//   I = G b / (a + b + 1) (1 / (a + b) + r integral of exp(-p s) (1 - r expm1(-s))^(b - 1) over s > 0).
Tensor beta_lower_tail(const Tensor& a, const Tensor& b, const Tensor& x, const Tensor& y) {
  const Tensor p = a + 1;
  const Tensor q = b + 1;
  const Tensor n = p + q;
  const Tensor shortfall = y * p - x * q;
  const Tensor x_excess = -shortfall / p;  // x n / p - 1
  const Tensor y_excess = shortfall / q;
  const Tensor remainders = stirling_remainder(n) - stirling_remainder(p) - stirling_remainder(q);
  const Tensor rest = b * log1p_less_linear(y_excess) - x_excess - y_excess + remainders;
  const Tensor density = peaked_power(a, x, n / p, x_excess, rest) * sqrt(1 / p + 1 / q) *
                         (std::numbers::inv_sqrtpi / std::numbers::sqrt2);  // G / n

  // The terms of the exponent that are linear in s nearly cancel, so they are gathered first.
  const Tensor r = x / y;
  const Tensor rate = (shortfall + 2 * x) / y;
  // For b >= 1 the others take away at least (b - 1) x u^2 / (8 + 4u), where u = 2 s / y.
  const TailQuadrature rule(0.5 * y * lower_tail_length(0.5 * y * minimum(rate, p), 0.25 * x * maximum(b - 1, 0)));
  const Tensor& s = rule.points();
  const Tensor bend = expm1_less_linear(-s);
  const Tensor integrand = exp((b - 1) * (log1p_less_linear(r * (s - bend)) - r * bend) - rate * s);
  return density * (n / (n - 1)) * (b / (a + b) + b * r * rule.integral(integrand));
}

Tensor incomplete_beta(const Tensor& a, const Tensor& b, const Tensor& x) {
  // I(a, b, x) = 1 - I(b, a, 1 - x)
  const Tensor y = 1 - x;
  const Tensor is_mirrored = x * (b + 1) > y * (a + 1);
  const Tensor tail = beta_lower_tail(where(is_mirrored, b, a), where(is_mirrored, a, b), where(is_mirrored, y, x),
                                      where(is_mirrored, x, y));
  const Tensor bounded = with_derivatives_of(tail, minimum(as_constant(tail), 1));

  // A parameter of 0 or infinity puts all the mass at one end.
  const Tensor is_at_zero = (a == 0) | (b == infinity);
  const Tensor is_at_one = (b == 0) | (a == infinity);
  const Tensor is_valid = (a >= 0) & (b >= 0) & (x >= 0) & (x <= 1) & !(is_at_zero & is_at_one);
  const Tensor is_step = (a == infinity) | (b == infinity) | ((a == 0) & (x == 0)) | ((b == 0) & (x == 1));
  const Tensor step = convert(where(is_at_zero, x > 0, x == 1), float64);
  const Tensor value = where(is_step, step, where(is_mirrored, 1 - bounded, bounded));
  return where(is_valid, value, std::numeric_limits<double>::quiet_NaN());
}

}  // namespace

Tensor special::betainc(const Operand& a, const Operand& b, const Operand& x) {
  const OpScope op("special::betainc", a, b, x);
  const TensorType type = floating_type(common_type(op, {a, b, x}));
  const auto vector = [&](const Operand& operand) { return flattened(convert(conform(operand, type), float64)); };
  const Tensor result = in_blocks(incomplete_beta, vector(a), vector(b), vector(x));
  return convert(reshape_to(result, type.shape), type.dtype);
}

}  // namespace lamina
