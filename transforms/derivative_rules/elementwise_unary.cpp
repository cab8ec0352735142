#include <numbers>

#include "transforms/derivative_rules/elementwise_arithmetic.hpp"
#include "transforms/derivative_rules/rules.hpp"

namespace lamina::detail {
namespace {

using namespace elementwise;

constexpr double two_over_root_pi = 2 * std::numbers::inv_sqrtpi;

// P(x) + x p(x). Past 64 the density is 0, which must not meet infinity.
Tensor gelu_slope(const Tensor& x) {
  const Tensor z = x * (-std::numbers::sqrt2 / 2);
  return 0.5 * erfc(z) - std::numbers::inv_sqrtpi * clamp(z, -64, 64) * unary(UnaryFn::Gaussian, z);
}

Tensor normal_density(const Tensor& x) {
  return std::numbers::inv_sqrtpi / std::numbers::sqrt2 * unary(UnaryFn::Gaussian, x * (std::numbers::sqrt2 / 2));
}

Tangent unary_tangent(UnaryFn fn, const Tensor& x, const Tensor& y, const Tensor& dx) {
  using enum UnaryFn;
  switch (fn) {
#define LAMINA_UNARY(Fn, name, exposure, facts, value, tangent) \
  case Fn: return tangent;
#include "lamina/detail/unary_functions.def"
    case Not: break;
  }
  return {};
}

}  // namespace

Dual jvp_rule(const Unary& op, const Dual& x) {
  Dual y{bind(op, x.primal), {}};
  y.tangent = unary_tangent(op.fn, x.primal, y.primal, *x.tangent);
  return y;
}

void transpose_rule(const Unary&, const Cotangent& ct, const Slot& x) { x.add(ct.with_value(negated(ct.value))); }

}  // namespace lamina::detail
