#include <numbers>

#include "tests/support/derivatives.hpp"

namespace nn = lm::nn;
using std::numbers::ln2;

namespace {

// Their losses for the three classes are {1, 2, 2} ln 2 and {2, 2, 1} ln 2.
Tensor logits() { return lm::log(tensor({{2.0, 1.0, 1.0}, {3.0, 3.0, 6.0}})); }

}  // namespace

TEST_CASE("cross_entropy with classes") {
  const Tensor classes = tensor({0, 1});
  const Tensor weight = tensor({1.0, 3.0, 2.0});
  CHECK(near(nn::cross_entropy(logits(), classes), tensor(1.5 * ln2)));
  CHECK(near(nn::cross_entropy(logits()[0], tensor(2, lm::int32)), tensor(2 * ln2)));
  CHECK(near(nn::cross_entropy(logits(), classes, weight), tensor(1.75 * ln2)));
  CHECK(near(nn::cross_entropy(logits(), classes, weight, 0, "none"), tensor({0.0, 6 * ln2})));
  CHECK(near(nn::cross_entropy(logits(), classes, lm::none, 1, "sum", 0.3), tensor(1.2 * ln2)));
  CHECK(near(nn::cross_entropy(lm::unsqueeze(lm::transpose(logits(), 0, 1), 0), tensor({{0, 1}})), tensor(1.5 * ln2)));
}

TEST_CASE("cross_entropy with probabilities") {
  const Tensor probabilities = tensor({{0.5, 0.5, 0.0}, {0.0, 0.0, 1.0}});
  CHECK(near(nn::cross_entropy(logits(), probabilities), tensor(1.25 * ln2)));
  CHECK(near(nn::cross_entropy(logits(), probabilities, lm::none, -100, "none", 1), lm::full({2}, 5 * ln2 / 3)));
}

TEST_CASE("cross_entropy with impossible classes and ignored targets") {
  const auto loss = [](const Tensor& x) { return nn::cross_entropy(x, tensor({-100, 1})); };
  const Tensor x = tensor({{-inf, 0.0, 1.0}, {-inf, -800.0, 800.0}});
  CHECK(equal(loss(x), tensor(1600.0)));
  CHECK(derivative_is(loss, x, tensor({{0.0, 0.0, 0.0}, {0.0, -1.0, 1.0}})));
  CHECK(second_derivative_is(loss, x, lm::zeros({2, 3, 2, 3})));
}

TEST_CASE("a class with no share adds nothing to cross_entropy, even if it is impossible") {
  const Tensor x = tensor({0.0, 0.0, -inf});
  const Tensor p = tensor({0.25, 0.75, 0.0});
  const Tensor weight = tensor({1.0, 1.0, 0.0});
  const std::vector<Function> losses{
      [&](const Tensor& y) { return nn::cross_entropy(y, p); },
      [&](const Tensor& y) { return nn::cross_entropy(y, tensor({0.25, 0.75, 0.5}), weight); },
      [&](const Tensor& y) { return nn::cross_entropy(y, tensor(1), weight, -100, "sum", 0.6) / 0.8; }};
  for (const Function& loss : losses) {
    CHECK(holds_everywhere(loss, x, tensor(ln2)));
    CHECK(derivative_holds_everywhere(loss, x, tensor({0.25, -0.25, 0.0})));
    CHECK(second_derivative_is(loss, x, tensor({{0.25, -0.25, 0.0}, {-0.25, 0.25, 0.0}, {0.0, 0.0, 0.0}})));
  }
  CHECK(derivative_holds_everywhere([&](const Tensor& q) { return nn::cross_entropy(x, q); }, p, ln2 * weight));
  CHECK(equal(nn::cross_entropy(x, tensor(2), weight, -100, "sum"), tensor(0.0)));
  CHECK(equal(nn::cross_entropy(x, tensor({0.25, 0.25, 0.5})), tensor(inf)));
}

TEST_CASE("an ignored target adds nothing to a derivative, whatever lies before it") {
  const Tensor target = tensor({-100, 1});
  const Function of_roots = [&](const Tensor& x) { return nn::cross_entropy(lm::sqrt(x), target); };
  for (const double ignored : {0.0, -1.0, inf})
    CHECK(derivative_holds_everywhere(of_roots, tensor({{ignored, ignored}, {1.0, 1.0}}),
                                      tensor({{0.0, 0.0}, {0.25, -0.25}})));
  const Function of_weights = [&](const Tensor& w) {
    return nn::cross_entropy(lm::matmul(tensor({{not_a_number}, {2.0}}), w), target);
  };
  CHECK(derivative_holds_everywhere(of_weights, lm::ones({1, 2}), tensor({{1.0, -1.0}})));
}

TEST_CASE("cross_entropy refuses a class out of range in the same words under vmap") {
  const auto loss = [](const Tensor& x, const Tensor& target) { return nn::cross_entropy(x, target); };
  const std::string message = "nn::cross_entropy: target 3 is out of range for 3 classes";
  CHECK(message_of<lm::IndexError>([&] { loss(logits(), tensor({0, 3})); }) == message);
  CHECK(message_of<lm::IndexError>([&] { lm::vmap(lm::grad(loss))(logits(), tensor({0, 3})); }) == message);
}

TEST_CASE("losses refuse bad arguments") {
  const Tensor x = logits();
  const Tensor classes = tensor({0, 1});
  CHECK(throws<lm::ShapeError>([&] { nn::cross_entropy(x, tensor({0})); }, "[2] for classes or [2, 3] for"));
  CHECK(throws<lm::ShapeError>([&] { nn::cross_entropy(x, classes, lm::ones({2})); }, "weight must have shape [3]"));
  CHECK(throws<lm::DTypeError>([&] { nn::cross_entropy(x, lm::ones({2})); }, "classes must be int32 or int64"));
  CHECK(throws<lm::ValueError>([&] { nn::cross_entropy(x, x, lm::none, 1); }, "ignore_index needs"));
  CHECK(throws<lm::ValueError>([&] { nn::cross_entropy(x, classes, lm::none, -1, "sum", 2); }, "from 0 to 1, got 2"));
  CHECK(throws<lm::ValueError>([&] { nn::mse_loss(x, x, "max"); }, "nn::mse_loss: reduction must be"));
  CHECK(throws<lm::DTypeError>([&] { nn::mse_loss(classes, classes); }, "input must be float32 or float64"));
}

TEST_CASE("mse_loss") {
  CHECK(equal(nn::mse_loss(tensor({1.0, 4.0}), tensor({0.0, 1.0})), tensor(5.0)));
  CHECK(equal(nn::mse_loss(tensor({1.0, 4.0}), tensor(2.0), "none"), tensor({1.0, 4.0})));
}

TEST_CASE("linear") {
  const Tensor weight = tensor({{1, 2}, {0, -1}, {3, 0}});
  CHECK(equal(nn::linear(tensor({{1, 1}, {2, 0}}), weight, tensor({0, 0, 1})), tensor({{3, -1, 4}, {2, 0, 7}})));
  CHECK(throws<lm::ShapeError>([&] { nn::linear(tensor({1, 2, 3}), weight); }, "nn::linear: input must be [..., in]"));
  CHECK(throws<lm::ShapeError>([&] { nn::linear(tensor({1, 2}), weight, tensor({1, 2})); }, "bias has shape [2]"));
}

TEST_CASE("layer_norm") {
  const Tensor x = tensor({{1.0, 7.0}, {2.0, 2.0}});
  CHECK(near(nn::layer_norm(x, 2, tensor({5.0, 10.0}), tensor({0.0, 1.0}), 16), tensor({{-3.0, 7.0}, {0.0, 1.0}})));
  const auto normalise = [](const Tensor& y) { return nn::layer_norm(y, 2, lm::none, lm::none, 0.25); };
  CHECK(derivative_is(normalise, x[1], tensor({{1.0, -1.0}, {-1.0, 1.0}})));
  CHECK(lm::gradcheck(lm::jacfwd(normalise), x));
  CHECK(holds_everywhere(normalise, tensor({1e200, -3e200}), tensor({1.0, -1.0})));
  CHECK(holds_everywhere(normalise, tensor({1e30F, -3e30F}), tensor({1.0F, -1.0F}), 1e-6));
  CHECK(near(nn::layer_norm(tensor({1e-200, -3e-200}), 2, lm::none, lm::none, 0), tensor({1.0, -1.0})));
  CHECK(throws<lm::ShapeError>([&] { nn::layer_norm(x, {1, 2, 2}); }, "nn::layer_norm: normalized_shape must be"));
  CHECK(throws<lm::ShapeError>([&] { nn::layer_norm(x, 2, lm::ones({1})); }, "weight must have normalized_shape [2]"));
}
