#include <numbers>

#include "transforms/derivative_rules/elementwise_arithmetic.hpp"
#include "transforms/derivative_rules/rules.hpp"

namespace lamina::detail {
namespace {

using namespace elementwise;

constexpr double two_over_root_pi = 2 * std::numbers::inv_sqrtpi;

// The tangent of y = fn(x). Each is one linear step, by a factor that stays in range wherever the derivative does.
Tangent unary_tangent(UnaryFn fn, const Tensor& x, const Tensor& y, const Tensor& dx) {
  using enum UnaryFn;
  switch (fn) {
    case Neg: return negated(dx);
    case Abs: return times(dx, unary(Sign, x));
    case Square: return times(dx, twice(x));
    case OneMinusSquare: return times(dx, -2 * x);
    case Sqrt: return over(dx, twice(y));
    case Exp: return times(dx, y);
    case Exp2: return times(dx, std::numbers::ln2 * y);
    case Expm1: return times(dx, exp(x));  // y + 1 would cancel.
    case Log: return over(dx, x);
    case Log2: return times(dx, std::numbers::log2e / x);
    case Log10: return times(dx, std::numbers::log10e / x);
    case Log1p: return over(dx, 1 + x);
    case Sin: return times(dx, unary(Cos, x));
    case Cos: return times(dx, negated(unary(Sin, x)));
    case Tan: return times(dx, 1 + square(y));
    case Asin: return over(dx, sqrt(unary(OneMinusSquare, x)));
    case Acos: return over(dx, -sqrt(unary(OneMinusSquare, x)));
    case Atan: return times(dx, square(1 / hypot(1, x)));  // 1 + x^2 would overflow.
    case Sinh: return times(dx, cosh(x));
    case Cosh: return times(dx, sinh(x));
    case Tanh: return times(dx, unary(SechSquared, x));  // 1 - y^2 would cancel.
    case SechSquared: return times(dx, -2 * y * tanh(x));
    case Sigmoid: return times(dx, 0.25 * unary(SechSquared, 0.5 * x));
    case Asinh: return over(dx, hypot(1, x));
    case Acosh: return times(dx, rsqrt(x - 1) * rsqrt(x + 1));
    case Atanh: return over(dx, unary(OneMinusSquare, x));
    case Erf: return times(dx, two_over_root_pi * unary(Gaussian, x));
    case Erfc: return times(dx, -two_over_root_pi * unary(Gaussian, x));
    case Gaussian: return times(dx, -2 * y * clamp(x, -32, 32));  // Further out y is 0, and must not meet infinity.
    case Erfinv: return over(dx, two_over_root_pi * unary(Gaussian, y));
    case Lgamma: return times(dx, digamma(x));
    case Sign:
    case Not:
    case Floor:
    case Ceil:
    case Trunc:
    case Round: break;
  }
  return {};
}

}  // namespace

Dual jvp_rule(const Unary& op, const Dual& x) {
  Dual y{bind(op, x.primal), {}};
  y.tangent = unary_tangent(op.fn, x.primal, y.primal, *x.tangent);
  return y;
}

void transpose_rule(const Unary& op, const Cotangent& ct, const Slot& x) {
  if (op.fn != UnaryFn::Neg) fail_nonlinear(name_of(op.fn));
  x.add(ct.with_value(negated(ct.value)));
}

}  // namespace lamina::detail
