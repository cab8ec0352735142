// The special functions that are one row of the tables, or a short formula.
#include "lamina/ops/special.hpp"

#include <numbers>

#include "lamina/ops/elementwise.hpp"
#include "src/ops/blocks.hpp"
#include "src/ops/elementwise.hpp"
#include "src/ops/special_quadrature.hpp"

namespace lamina::special {

using namespace detail;

namespace {

constexpr double root_of_half = std::numbers::sqrt2 / 2;

Tensor derivative_number(const char* name, BinaryFn fn, int order, const Tensor& input) {
  const OpScope op(name, input);
  const Tensor x = to_floating(input);
  return binary(fn, filled_like(x, order), x);
}

Tensor incomplete_gamma(const char* name, BinaryFn fn, const Operand& a, const Operand& x) {
  const OpScope op(name, a, x);
  const TensorType type = floating_type(common_type(op, {a, x}));
  require_valid_shape({tail_node_count, numel_of(type.shape)});  // A derivative must take all that the op does.
  return binary(fn, conform(a, type), conform(x, type));
}

}  // namespace

Tensor erfcx(const Tensor& input) { return derivative_number("special::erfcx", BinaryFn::ErfcxDerivative, 0, input); }

Tensor ndtr(const Tensor& input) {
  const OpScope op("special::ndtr", input);
  return in_blocks([](const Tensor& x) { return 0.5 * erfc(x * -root_of_half); }, to_floating(input));
}

// On the left the Gaussian factor is taken out, since it would underflow. On the right ndtr would round to 1.
Tensor log_ndtr(const Tensor& input) {
  const OpScope op("special::log_ndtr", input);
  const auto formula = [](const Tensor& x) {
    const Tensor z = x * root_of_half;
    return where(x < -1, log(0.5 * erfcx(-z)) - 0.5 * x * x, log1p(-0.5 * erfc(z)));
  };
  return in_blocks(formula, to_floating(input));
}

Tensor ndtri(const Tensor& input) {
  const OpScope op("special::ndtri", input);
  return unary(UnaryFn::Ndtri, to_floating(input));
}

Tensor bessel_j0(const Tensor& input) {
  return derivative_number("special::bessel_j0", BinaryFn::J0Derivative, 0, input);
}

Tensor bessel_j1(const Tensor& input) {
  const OpScope op("special::bessel_j1", input);
  return -derivative_number("special::bessel_j1", BinaryFn::J0Derivative, 1, input);
}

Tensor i0(const Tensor& input) { return derivative_number("special::i0", BinaryFn::I0Derivative, 0, input); }
Tensor i1(const Tensor& input) { return derivative_number("special::i1", BinaryFn::I0Derivative, 1, input); }
Tensor i0e(const Tensor& input) { return derivative_number("special::i0e", BinaryFn::I0eDerivative, 0, input); }
Tensor i1e(const Tensor& input) { return derivative_number("special::i1e", BinaryFn::I1eDerivative, 0, input); }

Tensor xlog1py(const Operand& input, const Operand& other) {
  const OpScope op("special::xlog1py", input, other);
  const TensorType type = floating_type(common_type(op, {input, other}));
  // y is replaced only where its logarithm is not finite: elsewhere x = 0 is a smooth point.
  const auto formula = [](const Tensor& x, const Tensor& y) {
    return x * log1p(where((x == 0) & ((y <= -1) | (y == infinity)), 0, y));
  };
  return in_blocks(formula, conform(input, type), conform(other, type));
}

Tensor gammainc(const Operand& input, const Operand& other) {
  return incomplete_gamma("special::gammainc", BinaryFn::GammaInc, input, other);
}

Tensor gammaincc(const Operand& input, const Operand& other) {
  return incomplete_gamma("special::gammaincc", BinaryFn::GammaIncC, input, other);
}

}  // namespace lamina::special
