#include <numbers>

#include "lamina/ops/elementwise.hpp"
#include "lamina/ops/nn.hpp"
#include "src/ops/elementwise.hpp"

namespace lamina::nn {

using namespace detail;

Tensor relu(const Tensor& input) {
  const OpScope op("nn::relu", input);
  return input.dtype() == boolean ? input : binary(BinaryFn::Gate, input, input);
}

Tensor leaky_relu(const Tensor& input, double negative_slope) {
  const OpScope op("nn::leaky_relu", input);
  const Tensor x = to_floating(input);
  return x * where(x > 0, filled_like(x, 1), negative_slope);
}

Tensor elu(const Tensor& input, double alpha) {
  const OpScope op("nn::elu", input);
  const Tensor x = to_floating(input);
  return where(x > 0, x, alpha == 1 ? expm1(x) : alpha * expm1(x));
}

Tensor silu(const Tensor& input) {
  const OpScope op("nn::silu", input);
  return input * sigmoid(input);
}

// x P(x), where P is the normal distribution function or its approximation. Both forms avoid 1 + (nearly -1).
Tensor gelu(const Tensor& input, std::string_view approximate) {
  const OpScope op("nn::gelu", input);
  const Tensor x = to_floating(input);
  if (approximate == "none") return 0.5 * x * erfc(x * (-std::numbers::sqrt2 / 2));
  if (approximate != "tanh") fail<ValueError>(R"(approximate must be "none" or "tanh", got "{}")", approximate);
  constexpr double scale = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  const Tensor bounded = clamp(x, -32, 32);  // Further out P is exactly 0 or 1, and the cube could overflow.
  return x * sigmoid(bounded * (scale + scale * 0.044715 * square(bounded)));
}

Tensor softplus(const Tensor& input, double beta, double threshold) {
  const OpScope op("nn::softplus", input);
  const Tensor x = to_floating(input);
  if (beta == 1) return where(x > threshold, x, logaddexp(x, 0));
  const Tensor scaled = beta * x;
  return where(scaled > threshold, x, logaddexp(scaled, 0) / beta);
}

}  // namespace lamina::nn
