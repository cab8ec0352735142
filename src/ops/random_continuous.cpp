// Each draw inverts a distribution function at a uniform number. So for one key it is a smooth function of the
// parameters, and its derivative is the implicit reparameterisation of Figurnov, Mohamed and Mnih.
#include "lamina/ops/elementwise.hpp"
#include "lamina/ops/random.hpp"
#include "lamina/ops/reduction.hpp"
#include "src/ops/random_bits.hpp"
#include "src/ops/reduction.hpp"

namespace lamina::random {

using namespace detail;

namespace {

// The exponential of anything lower is 0. Such a logarithm may have an infinite slope, which must not meet that 0.
constexpr double underflowing_log = -750;

Tensor positive_parameter(std::string_view name, const Operand& parameter, const TensorType& draws) {
  const Tensor value = draw_parameter(name, parameter, draws);
  check_values(ErrorKind::Value, (value > 0) & (value < infinity),
               text("{} must be positive and finite, got {{}}", name), {as_constant(value)});
  return value;
}

// log(x / (a + 1)) for gamma draws x of concentration a. Below the bound on a, even that would overflow.
Tensor scaled_log_gamma(const Tensor& key, RandomStream stream, const Tensor& a, const Shape& shape) {
  return binary(BinaryFn::GammaLogQuantile, expand_to(clamp(a, 1e-306), shape), open_fractions(key, stream, shape));
}

Tensor log_gamma_draws(const Tensor& key, RandomStream stream, const Tensor& a, const Shape& shape) {
  return scaled_log_gamma(key, stream, a, shape) + log1p(a);
}

Tensor constant_where(const Tensor& condition, const Tensor& x) { return where(condition, as_constant(x), x); }

}  // namespace

Tensor exponential(const Tensor& key, const Operand& rate, const Shape& shape) {
  const OpScope op("random::exponential", key, rate);
  require_key(key);
  const TensorType type = type_of_draws(op, {rate}, shape);
  const Tensor divisor = positive_parameter("rate", rate, type);
  return convert(-log(open_fractions(key, RandomStream::Exponential, type.shape)) / divisor, type.dtype);
}

Tensor gamma(const Tensor& key, const Operand& concentration, const Shape& shape) {
  const OpScope op("random::gamma", key, concentration);
  require_key(key);
  const TensorType type = type_of_draws(op, {concentration}, shape);
  const Tensor a = positive_parameter("concentration", concentration, type);
  const Tensor z = scaled_log_gamma(key, RandomStream::Gamma, a, type.shape);
  return convert((a + 1) * exp(constant_where(z < underflowing_log, z)), type.dtype);
}

// x / (x + y) for two gamma draws, from their logarithms.
Tensor beta(const Tensor& key, const Operand& a, const Operand& b, const Shape& shape) {
  const OpScope op("random::beta", key, a, b);
  require_key(key);
  const TensorType type = type_of_draws(op, {a, b}, shape);
  const Tensor first = positive_parameter("a", a, type);
  const Tensor second = positive_parameter("b", b, type);
  const Tensor log_odds = log_gamma_draws(key, RandomStream::BetaFirst, first, type.shape) -
                          log_gamma_draws(key, RandomStream::BetaSecond, second, type.shape);
  return convert(sigmoid(constant_where(-abs(as_constant(log_odds)) < underflowing_log, log_odds)), type.dtype);
}

// Gamma draws over their sum, from their logarithms.
Tensor dirichlet(const Tensor& key, const Tensor& concentration, const Shape& shape) {
  const OpScope op("random::dirichlet", key, concentration);
  require_key(key);
  if (concentration.ndim() == 0 || concentration.shape().back() == 0)
    fail<ShapeError>("concentration needs at least one class along its last dim, got shape {}", concentration.shape());
  const TensorType type =
      type_of_draws(op, {concentration}, shape.empty() ? shape : joined(shape, Shape{concentration.shape().back()}));
  const Tensor a = positive_parameter("concentration", concentration, type);
  const Tensor logs = log_gamma_draws(key, RandomStream::Dirichlet, a, type.shape);

  // Each is taken relative to the largest, whose own slope then drops out.
  const std::int64_t axis = logs.ndim() - 1;
  const Tensor winner = argmax(logs, axis, true);
  const Tensor gaps = logs - gather_along(logs, axis, winner);
  const Tensor is_winner = iota(type.shape, axis, type.device) == winner;
  const Tensor weights = exp(constant_where(is_winner | (gaps < underflowing_log), gaps));
  return convert(weights / sum(weights, axis, true), type.dtype);
}

// A normal draw over the root of x / a, for a gamma draw x of concentration a = df / 2.
Tensor student_t(const Tensor& key, const Operand& df, const Shape& shape) {
  const OpScope op("random::student_t", key, df);
  require_key(key);
  const TensorType type = type_of_draws(op, {df}, shape);
  const Tensor a = 0.5 * positive_parameter("df", df, type);
  const Tensor log_variance = -scaled_log_gamma(key, RandomStream::StudentScale, a, type.shape) - log1p(1 / a);
  const Tensor standard = unary(UnaryFn::Ndtri, open_fractions(key, RandomStream::StudentNormal, type.shape));
  return convert(standard * exp(0.5 * log_variance), type.dtype);
}

}  // namespace lamina::random
