#include <numbers>

#include "lamina/ops/elementwise.hpp"
#include "lamina/ops/nn.hpp"
#include "src/ops/blocks.hpp"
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
  return binary(BinaryFn::LeakyRelu, x, filled_like(x, negative_slope));
}

Tensor elu(const Tensor& input, double alpha) {
  const OpScope op("nn::elu", input);
  return in_blocks([&](const Tensor& x) { return where(x > 0, x, alpha == 1 ? expm1(x) : alpha * expm1(x)); },
                   to_floating(input));
}

Tensor silu(const Tensor& input) {
  const OpScope op("nn::silu", input);
  return in_blocks([](const Tensor& x) { return x * sigmoid(x); }, input);
}

Tensor gelu(const Tensor& input, std::string_view approximate) {
  const OpScope op("nn::gelu", input);
  if (approximate == "none") return unary(UnaryFn::Gelu, to_floating(input));
  if (approximate != "tanh") fail<ValueError>(R"(approximate must be "none" or "tanh", got "{}")", approximate);
  // As a sigmoid, it avoids 1 + (nearly -1).
  const auto formula = [](const Tensor& x) {
    constexpr double scale = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    const Tensor bounded = clamp(x, -32, 32);  // Further out P is exactly 0 or 1, and the cube could overflow.
    return x * sigmoid(bounded * (scale + scale * 0.044715 * square(bounded)));
  };
  return in_blocks(formula, to_floating(input));
}

Tensor softplus(const Tensor& input, double beta, double threshold) {
  const OpScope op("nn::softplus", input);
  const auto formula = [&](const Tensor& x) {
    if (beta == 1) return where(x > threshold, x, logaddexp(x, 0));
    const Tensor scaled = beta * x;
    return where(scaled > threshold, x, logaddexp(scaled, 0) / beta);
  };
  return in_blocks(formula, to_floating(input));
}

}  // namespace lamina::nn
