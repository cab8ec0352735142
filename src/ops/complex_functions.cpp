#include <cmath>
#include <numbers>

#include "lamina/ops/elementwise.hpp"
#include "src/ops/complex.hpp"
#include "src/ops/reduction.hpp"
#include "src/ops/simple_power.hpp"
#include "src/ops/validation.hpp"

namespace lamina::detail {
namespace {

// In this group an undefined part is 0.
ComplexParts nonzero_parts(const Operand& operand, const TensorType& part_type) {
  if (operand.is_tensor()) {
    if (!is_complex(operand.tensor().dtype())) return {conform(operand, part_type), {}};
    const auto [re, im] = split_complex(operand.tensor());
    return {conform(re, part_type), conform(im, part_type)};
  }
  const Scalar& number = operand.scalar();
  return {number.to_double() != 0 || number.imag() == 0 ? filled(part_type, number.to_double()) : Tensor(),
          number.imag() != 0 ? filled(part_type, number.imag()) : Tensor()};
}

Tensor part_arithmetic(const Binary& op, const Tensor& a, const Tensor& b) {
  if (a.defined() && b.defined()) return bind(op, a, b);
  if (op.fn == BinaryFn::Mul || op.fn == BinaryFn::Div) return {};
  if (!b.defined()) return a;
  return op.fn == BinaryFn::Sub ? -b : b;
}

ComplexParts product_of_parts(const ComplexParts& a, const ComplexParts& b) {
  const auto times = [](const Tensor& x, const Tensor& y) { return part_arithmetic({BinaryFn::Mul}, x, y); };
  const Tensor re = part_arithmetic({BinaryFn::Sub}, times(a.re, b.re), times(a.im, b.im));
  return {re, part_arithmetic({BinaryFn::Add}, times(a.re, b.im), times(a.im, b.re))};
}

// a c / (b c), where c is conj(b) scaled so that nothing is squared out of range. It is 1 where b is 0.
ComplexParts quotient_of_parts(const Binary& op, ComplexParts a, const ComplexParts& b) {
  Tensor divisor = b.re;
  if (!b.re.defined()) {
    a = {a.im, part_arithmetic({BinaryFn::Sub}, {}, a.re)};
    divisor = b.im;
  } else if (b.im.defined()) {
    const DTypeTraits& limits = traits_of(b.re.dtype());
    const Tensor size = maximum(abs(as_constant(b.re)), abs(as_constant(b.im)));
    const Tensor scale = 0.5 / clamp(size, limits.min, limits.max);
    const ComplexParts c{where(size == 0, 1, clamp(b.re * scale, -1, 1)), clamp(b.im * -scale, -1, 1)};
    a = product_of_parts(a, c);
    divisor = b.re * c.re - b.im * c.im;
  }
  return {part_arithmetic(op, a.re, divisor), part_arithmetic(op, a.im, divisor)};
}

Tensor joined_up(const ComplexParts& z) { return complex_of(z.re, z.im); }
// i conj(z)
ComplexParts swapped_parts(const ComplexParts& z) { return {z.im, z.re}; }

// size * factor, where a factor that is exactly 0 wins over an infinite size.
Tensor part_of_exponential(const Tensor& size, const Tensor& factor) {
  return where((factor == 0) & isinf(size), factor, size * factor);
}

ComplexParts complex_exp(const Tensor& x, const Tensor& y) {
  const Tensor size = exp(x);
  return {size * cos(y), part_of_exponential(size, sin(y))};
}

// `excess` is |z|^2 - 1, which near the unit circle has the digits that |z| has lost.
ComplexParts complex_log(const Tensor& x, const Tensor& y, const Tensor& excess) {
  return {where(abs(excess) < 0.5, 0.5 * log1p(excess), log(hypot(x, y))), atan2(y, x)};
}
ComplexParts complex_log(const Tensor& x, const Tensor& y) { return complex_log(x, y, (x - 1) * (x + 1) + square(y)); }
ComplexParts complex_log1p(const Tensor& x, const Tensor& y) { return complex_log(1 + x, y, x * (2 + x) + square(y)); }

// The larger part is t = sqrt((|z| + |x|) / 2), and the other follows from their product, y / 2.
ComplexParts complex_sqrt(const Tensor& x, const Tensor& y) {
  const Tensor is_left = x < 0;
  const Tensor t = where(isinf(y), infinity, sqrt(0.5 * hypot(x, y) + 0.5 * where(is_left, -x, x)));
  const Tensor side = copysign(1, as_constant(y));
  const Tensor other = where((t == 0) | isinf(y), side * t, y / (2 * t));
  return {where(is_left, side * other, t), where(is_left, side * t, other)};
}

// (tanh x + i tan y) / (1 + i tanh x tan y), in which nothing overflows.
ComplexParts complex_tanh(const Tensor& x, const Tensor& y) {
  const Tensor t = tanh(x);
  const Tensor c = cos(y);
  const Tensor s = sin(y);
  const Tensor divisor = square(c) + square(t * s);
  return {t / divisor, unary(UnaryFn::SechSquared, x) * s * c / divisor};
}

// These three are from Kahan, "Branch Cuts for Complex Elementary Functions" (1987).
ComplexParts complex_asin(const Tensor& x, const Tensor& y) {
  const auto [a, b] = complex_sqrt(1 - x, -y);
  const auto [c, d] = complex_sqrt(1 + x, y);
  return {atan2(x, a * c - b * d), asinh(a * d - b * c)};
}

ComplexParts complex_acos(const Tensor& x, const Tensor& y) {
  const auto [a, b] = complex_sqrt(1 - x, -y);
  const auto [c, d] = complex_sqrt(1 + x, y);
  return {2 * atan2(a, c), asinh(c * b - d * a)};
}

ComplexParts complex_acosh(const Tensor& x, const Tensor& y) {
  const auto [a, b] = complex_sqrt(x - 1, y);
  const auto [c, d] = complex_sqrt(x + 1, y);
  return {asinh(a * c + b * d), 2 * atan2(b, c)};
}

ComplexParts complex_atanh(const Tensor& x, const Tensor& y) {
  const ComplexParts above = complex_log1p(x, y);
  const ComplexParts below = complex_log1p(-x, -y);
  return {0.5 * (above.re - below.re), 0.5 * (above.im - below.im)};
}

Tensor complex_sigmoid(const Tensor& z) {
  const Tensor is_left = real_part(z) < 0;
  const Tensor small = exp(where(is_left, z, -z));
  return where(is_left, small, 1) / (1 + small);
}

// z^w where z is 0. The lowest whole powers are themselves. For any other, a real power has the same value, and the
// same derivatives, 0, up to the order where they end.
Tensor power_of_zero(const Tensor& z, const Tensor& w) {
  constexpr int most_whole = 4;
  const auto [x, y] = split_complex(z);
  const Tensor order = as_constant(real_part(w));
  const Tensor size = pow(x + y, order - 0.5 * ((order > 0) & (order == floor(order))).to(order.dtype()));
  Tensor power = where(order == 0, std::numeric_limits<double>::quiet_NaN(), complex_of(size, size));
  Tensor whole = filled_like(z, 1);
  for (int n = 0; n <= most_whole; ++n, whole *= z) power = where(w == n, whole, power);
  return power;
}

}  // namespace

Tensor conjugate(const Tensor& z) {
  if (!is_complex(z.dtype())) return z;
  const auto [re, im] = split_complex(z);
  return complex_of(re, -im);
}

Tensor squared_modulus(const Tensor& z) {
  if (!is_complex(z.dtype())) return square(z);
  const auto [re, im] = split_complex(z);
  return square(re) + square(im);
}

Tensor complex_arithmetic(const Binary& op, const Operand& a, const Operand& b, const TensorType& type) {
  const TensorType part_type = with_dtype(type, real_dtype(type.dtype));
  const ComplexParts p = nonzero_parts(a, part_type);
  const ComplexParts q = nonzero_parts(b, part_type);
  ComplexParts result;
  if (op.fn == BinaryFn::Mul) result = product_of_parts(p, q);
  else if (op.fn == BinaryFn::Div) result = quotient_of_parts(op, p, q);
  else result = {part_arithmetic(op, p.re, q.re), part_arithmetic(op, p.im, q.im)};
  for (Tensor* part : {&result.re, &result.im})
    if (!part->defined()) *part = filled(part_type, 0);
  return joined_up(result);
}

Tensor complex_function(UnaryFn fn, const Tensor& z) {
  using enum UnaryFn;
  const auto [x, y] = split_complex(z);
  switch (fn) {
    case Neg:
    case Displacement: return complex_of(unary(fn, x), unary(fn, y));
    case Abs: return hypot(x, y);
    case Square: return joined_up({(x - y) * (x + y), 2 * x * y});
    case Sqrt: return joined_up(complex_sqrt(x, y));
    case Exp: return joined_up(complex_exp(x, y));
    case Exp2: return exp(std::numbers::ln2 * z);
    case Expm1: return joined_up({expm1(x) * cos(y) - 2 * square(sin(0.5 * y)), complex_exp(x, y).im});
    case Log: return joined_up(complex_log(x, y));
    case Log2: return std::numbers::log2e * log(z);
    case Log10: return std::numbers::log10e * log(z);
    case Log1p: return joined_up(complex_log1p(x, y));
    case Sin: return joined_up({part_of_exponential(cosh(y), sin(x)), cos(x) * sinh(y)});
    case Cos: return joined_up({cos(x) * cosh(y), -part_of_exponential(sinh(y), sin(x))});
    case Tan: return joined_up(swapped_parts(complex_tanh(y, x)));
    case Sinh: return joined_up({sinh(x) * cos(y), part_of_exponential(cosh(x), sin(y))});
    case Cosh: return joined_up({cosh(x) * cos(y), part_of_exponential(sinh(x), sin(y))});
    case Tanh: return joined_up(complex_tanh(x, y));
    case Asin: return joined_up(complex_asin(x, y));
    case Acos: return joined_up(complex_acos(x, y));
    case Atan: return joined_up(swapped_parts(complex_atanh(y, x)));
    case Asinh: return joined_up(swapped_parts(complex_asin(y, x)));
    case Acosh: return joined_up(complex_acosh(x, y));
    case Atanh: return joined_up(complex_atanh(x, y));
    case Sigmoid: return complex_sigmoid(z);
    default: return {};
  }
}

Tensor complex_function(const Binary& op, const Tensor& a, const Tensor& b) {
  using enum BinaryFn;
  if (is_complex_arithmetic(op.fn)) return complex_arithmetic(op, a, b, type_of(a));
  if (op.fn == Pow) return where(a == 0, power_of_zero(a, b), exp(b * log(a)));
  if (op.fn != LogAddExp) return {};
  const Tensor is_less = real_part(a) < real_part(b);
  const Tensor larger = where(is_less, b, a);
  const Tensor smaller = where(is_less, a, b);
  return larger + log1p(where(real_part(smaller) == -infinity, 0, exp(smaller - larger)));
}

Tensor complex_power(const Tensor& z, const Scalar& exponent) {
  constexpr double most_by_squaring = 1024;
  const double n = exponent.to_double();
  if (exponent.imag() == 0) {
    if (n == 0) return filled_like(z, 1);
    if (std::abs(n) == 0.5) return n < 0 ? 1 / sqrt(z) : sqrt(z);
    if (n == std::trunc(n) && std::abs(n) <= most_by_squaring)
      return whole_power(n < 0 ? 1 / z : z, static_cast<int>(std::abs(n)));
  }
  return binary(BinaryFn::Pow, z, filled_like(z, exponent));
}

// Near 0 it is the series of sin(w) / w, since the derivatives of that quotient cancel.
Tensor complex_sinc(const Tensor& z) {
  constexpr int terms = 10;
  const Tensor w = std::numbers::pi * z;
  const Tensor squared = square(w);
  Tensor series = filled_like(z, 1);
  for (int k = terms; k > 0; --k) series = 1 - squared * series / (2 * k * (2 * k + 1));
  return where(squared_modulus(w) < 1, series, sin(w) / w);
}

}  // namespace lamina::detail
