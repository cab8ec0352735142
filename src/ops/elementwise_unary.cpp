
#include "lamina/ops/elementwise.hpp"
#include "src/ops/complex.hpp"
#include "src/ops/elementwise.hpp"

namespace lamina {

using namespace detail;

namespace {

Tensor floating_function(const char* name, UnaryFn fn, const Tensor& input) {
  const OpScope op(name, input);
  return is_floating(input.dtype()) ? unary(fn, input) : unary(fn, to_floating(input));
}

Tensor rounding(const char* name, UnaryFn fn, const Tensor& input) {
  const OpScope op(name, input);
  return is_inexact(input.dtype()) ? unary(fn, input) : input;
}

Tensor of_order(BinaryFn fn, std::int64_t order, const Tensor& input) {
  const Tensor x = to_floating(input);
  return binary(fn, filled_like(x, order), x);
}

Tensor bools_like(const Tensor& x, bool value) { return filled(with_dtype(type_of(x), boolean), value); }

}  // namespace

Tensor abs(const Tensor& input) {
  const OpScope op("abs", input);
  return input.dtype() == boolean ? input : unary(UnaryFn::Abs, input);
}

Tensor sign(const Tensor& input) {
  const OpScope op("sign", input);
  return input.dtype() == boolean ? input : unary(UnaryFn::Sign, input);
}

Tensor neg(const Tensor& input) {
  const OpScope op("neg", input);
  if (input.dtype() == boolean) fail<DTypeError>("input must be a number, got bool; to invert a mask use logical_not");
  return unary(UnaryFn::Neg, input);
}

Tensor square(const Tensor& input) {
  const OpScope op("square", input);
  return input.dtype() == boolean ? convert(input, int64) : unary(UnaryFn::Square, input);
}

Tensor floor(const Tensor& input) { return rounding("floor", UnaryFn::Floor, input); }
Tensor ceil(const Tensor& input) { return rounding("ceil", UnaryFn::Ceil, input); }
Tensor trunc(const Tensor& input) { return rounding("trunc", UnaryFn::Trunc, input); }
Tensor round(const Tensor& input) { return rounding("round", UnaryFn::Round, input); }

#define LAMINA_UNARY(Fn, name, exposure, ...) \
  LAMINA_IF_OP_##exposure(Tensor name(const Tensor& input) { return floating_function(#name, UnaryFn::Fn, input); })
#include "lamina/detail/unary_functions.def"

Tensor reciprocal(const Tensor& input) {
  const OpScope op("reciprocal", input);
  return 1 / input;
}

Tensor rsqrt(const Tensor& input) {
  const OpScope op("rsqrt", input);
  return 1 / sqrt(input);
}

Tensor digamma(const Tensor& input) {
  const OpScope op("digamma", input);
  return of_order(BinaryFn::Polygamma, 0, input);
}

Tensor polygamma(std::int64_t n, const Tensor& input) {
  const OpScope op("polygamma", input);
  constexpr std::int64_t max_order = 1'000'000;  // The order is an operand, so float32 must hold it exactly.
  if (n < 0 || n > max_order) fail<ValueError>("n must be from 0 to {}, got {}", max_order, n);
  return of_order(BinaryFn::Polygamma, n, input);
}

Tensor sinc(const Tensor& input) {
  const OpScope op("sinc", input);
  return is_complex(input.dtype()) ? complex_sinc(input) : of_order(BinaryFn::SincDerivative, 0, input);
}

Tensor logit(const Tensor& input, std::optional<double> eps) {
  const OpScope op("logit", input);
  Tensor p = to_floating(input);
  if (eps) p = where(p < *eps, *eps, where(p > 1 - *eps, 1 - *eps, p));
  return log(p / (1 - p));
}

Tensor isnan(const Tensor& input) {
  const OpScope op("isnan", input);
  return is_inexact(input.dtype()) ? ne(input, input) : bools_like(input, false);
}

Tensor isinf(const Tensor& input) {
  const OpScope op("isinf", input);
  if (is_complex(input.dtype())) return isinf(split_complex(input).re) | isinf(split_complex(input).im);
  return is_floating(input.dtype()) ? abs(stop_gradient(input)) == infinity : bools_like(input, false);
}

Tensor isfinite(const Tensor& input) {
  const OpScope op("isfinite", input);
  if (is_complex(input.dtype())) return isfinite(split_complex(input).re) & isfinite(split_complex(input).im);
  return is_floating(input.dtype()) ? abs(stop_gradient(input)) < infinity : bools_like(input, true);
}

Tensor signbit(const Tensor& input) {
  const OpScope op("signbit", input);
  return (is_floating(input.dtype()) ? copysign(1, input) : input) < 0;
}

Tensor logical_not(const Tensor& input) {
  const OpScope op("logical_not", input);
  return input.dtype() == boolean ? unary(UnaryFn::Not, input) : input == 0;
}

Tensor bitwise_not(const Tensor& input) {
  const OpScope op("bitwise_not", input);
  if (is_inexact(input.dtype()))
    fail<DTypeError>("input must be {}, got {}", dtypes_of_kinds({DTypeKind::Bool, DTypeKind::Integer}), input.dtype());
  return unary(UnaryFn::Not, input);
}

Tensor nan_to_num(const Tensor& input, double nan, std::optional<double> posinf, std::optional<double> neginf) {
  const OpScope op("nan_to_num", input);
  if (is_complex(input.dtype())) {
    const auto [re, im] = split_complex(input);
    return complex_of(nan_to_num(re, nan, posinf, neginf), nan_to_num(im, nan, posinf, neginf));
  }
  if (!is_floating(input.dtype())) return input;
  const double largest = traits_of(input.dtype()).max;
  const Tensor below_infinity = where(input == infinity, posinf.value_or(largest), input);
  return where(isnan(input), nan, where(input == -infinity, neginf.value_or(-largest), below_infinity));
}

Tensor stop_gradient(const Tensor& input) {
  const bool is_users = current_op == nullptr;
  const OpScope op("stop_gradient", input);
  return bind(StopGradient{is_users}, input);
}

}  // namespace lamina
