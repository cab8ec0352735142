// Even powers of abs, hypot and the norms are smooth at 0, where those have a kink.

#include "tests/support/derivatives.hpp"

namespace {

using Args = const Tensor&;

Tensor length(Args x) { return lm::linalg::vector_norm(x); }
Tensor squares(Args x) { return lm::sum(x * x); }

}  // namespace

TEST_CASE("the square of a length has the Hessian 2 I at the origin") {
  const Function squared = [](Args x) { return lm::square(length(x)); };
  CHECK(derivative_holds_everywhere(squared, lm::zeros({2}), 2 * lm::eye(2), 2));

  const Tensor k = tensor(-4.0);
  const std::vector<Function> spellings{
      [](Args x) { return lm::pow(length(x), 2); },
      [](Args x) { return lm::pow(length(x), tensor(2.0)); },
      [](Args x) { return length(x) * length(x); },
      [&](Args x) {
        const Tensor n = length(x);
        return -0.25 * k * n * n;
      },
      [&](Args x) { return 16 * lm::square(-length(x) / k); },
      [](Args x) { return lm::sum(lm::square(lm::abs(x))); },
      [](Args x) { return lm::dot(lm::abs(x), lm::abs(x)); },
      [](Args x) { return lm::square(lm::hypot(x[0], x[1])); },
      [](Args x) { return lm::square(length(lm::abs(x))); },
      [](Args x) { return lm::square(lm::linalg::vector_norm(lm::stack({x, 2 * x}), 2, -1, true)[0][0]); },
      [](Args x) { return lm::square(lm::linalg::matrix_norm(lm::diag(x))); },
      [](Args x) { return 1.5 * lm::square(lm::stddev(lm::cat({x, -x}))); }};
  for (std::size_t i = 0; i < spellings.size(); ++i) {
    CAPTURE(i);
    CHECK(derivative_is(spellings[i], lm::zeros({2}), 2 * lm::eye(2), 2));
    CHECK(derivative_is(spellings[i], tensor({1e-12, -3e-12}), lm::zeros({2, 2, 2}), 3));
    CHECK(holds_everywhere(lm::hessian(spellings[i]), lm::zeros({2}), 2 * lm::eye(2)));
    const Function summed = [&](Args x) { return lm::sum(lm::vmap(spellings[i])(lm::stack({x, x}))); };
    CHECK(derivative_is(summed, lm::zeros({2}), 4 * lm::eye(2), 2));
  }
}

TEST_CASE("higher even powers, and scales that are differentiated too") {
  const std::vector<std::pair<Function, Function>> cases{
      {[](Args x) { return lm::pow(length(x), 4); }, [](Args x) { return squares(x) * squares(x); }},
      {[](Args x) { return lm::pow(length(x), tensor(4.0)); }, [](Args x) { return squares(x) * squares(x); }},
      {[](Args x) { return lm::square(lm::cos(x[0]) * length(x)); },
       [](Args x) { return lm::square(lm::cos(x[0])) * squares(x); }},
      {[](Args x) { return lm::abs(x[0] + 2) * length(x) * length(x); },
       [](Args x) { return (x[0] + 2) * squares(x); }},
      {[](Args x) { return lm::square(lm::abs(x[0]) * lm::abs(x[1])); },
       [](Args x) { return lm::square(x[0] * x[1]); }}};
  for (const auto& [f, reference] : cases) {
    const Tensor want = lm::hessian(lm::hessian(reference))(lm::zeros({2}));
    CHECK(near(lm::hessian(lm::hessian(f))(lm::zeros({2})), want));
  }
}

TEST_CASE("an exponent that is known only when the program runs") {
  const auto power = [](Args x, Args p) { return lm::pow(length(x), p); };
  const auto compiled = lm::jit(lm::hessian(power));
  CHECK(near(compiled(lm::zeros({2}), tensor(2.0)), 2 * lm::eye(2)));
  CHECK(near(compiled(tensor({2.0, 0.0}), tensor(3.0)), tensor({{12.0, 0.0}, {0.0, 6.0}})));
  CHECK(near(lm::jit(lm::grad(power))(lm::zeros({2}), tensor(1.0)), lm::zeros({2})));
}

TEST_CASE("a product of different roots is not taken for a square") {
  const Function outer = [](Args x) { return lm::outer(lm::abs(x), lm::abs(x)); };
  const Function signed_outer = [](Args x) { return lm::outer(x * tensor({1.0, -1.0}), x * tensor({1.0, -1.0})); };
  const Tensor x = tensor({2.0, -3.0});
  CHECK(derivative_is(outer, x, lm::jacfwd(signed_outer)(x)));
}

TEST_CASE("a long chain of roots takes no stack") {
  const Function chained = [](Tensor x) {
    for (int i = 0; i < 20000; ++i) x = lm::abs(-x);
    return lm::square(x);
  };
  CHECK(near(lm::jvp(chained, tensor(3.0), tensor(1.0)).second, tensor(6.0)));
}
