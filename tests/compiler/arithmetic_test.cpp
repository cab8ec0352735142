// Compiled code rounds as eager mode does wherever that could matter, and its reductions are as accurate.
#include <cmath>

#include "lamina/real.hpp"
#include "tests/support/derivatives.hpp"

namespace {

Tensor noise(const lm::Shape& shape) { return lm::random::normal(lm::random::key(0), shape); }

Verdict compiles_exactly(const Function& f, const Tensor& x) { return equal(lm::jit(f)(x), f(x)); }

// The error of f, or nothing.
std::string linalg_error(const Function& f, const Tensor& x) {
  try {
    f(x);
  } catch (const lm::LinalgError& error) {
    return error.what();
  }
  return {};
}

// Products of integer matrices of [n, n - 1] and [n - 1, n], which are exact.
Tensor singular_matrices(std::int64_t count, std::int64_t n, bool are_symmetric) {
  const Tensor factors = lm::round(3 * noise({2, count, n, n - 1}));
  return lm::matmul(factors[0], lm::transpose(factors[are_symmetric ? 0 : 1], 1, 2));
}

// 0 in eager mode, and tiny if either product is not rounded.
Tensor cancelled(const Tensor& x) {
  const Tensor r = x[0] * (1 + x[1]);
  return r * r - x[0] * x[0];
}

Tensor fused(const Tensor& x) { return fma(lm::Real(x[0]), lm::Real(x[1]), lm::Real(x[2])).tensor(); }

}  // namespace

TEST_CASE("a singular matrix is the same error in every mode") {
  const Function inverse = [](const Tensor& a) { return lm::linalg::inv(a); };
  const Function factor = [](const Tensor& a) { return lm::linalg::cholesky(a); };
  const Tensor a = tensor({{1.0, 1.0}, {3.0, 3.0}});
  for (const Function& f : {inverse, forward(inverse), reverse(inverse)}) {
    CHECK(throws<lm::LinalgError>([&] { lm::jit(f)(a); }, "singular"));
    CHECK(throws<lm::LinalgError>([&] { lm::vmap(f)(lm::stack({lm::eye(2), a})); }, "singular"));
  }
  for (const bool are_symmetric : {false, true}) {
    const Function& f = are_symmetric ? factor : inverse;
    const Function compiled = lm::jit(f);
    for (const Tensor& each : lm::unbind(singular_matrices(1000, 3, are_symmetric)))
      REQUIRE(linalg_error(compiled, each) == linalg_error(f, each));
  }
}

TEST_CASE("factorisations fail at the same step in every mode, at every size") {
  const Function lu_info = [](const Tensor& a) { return lm::linalg::inv_ex(a).info; };
  const Function cholesky_info = [](const Tensor& a) { return lm::linalg::cholesky_ex(a).info; };
  const Function determinant = [](const Tensor& a) { return lm::linalg::det(a); };
  for (const std::int64_t n : {2, 4, 7, 17, 24}) {
    const lm::DType dtype = n == 4 ? lm::float32 : lm::float64;
    for (const Function* f : {&lu_info, &cholesky_info, &determinant}) {
      CAPTURE(n);
      const Tensor batch = singular_matrices(n < 8 ? 1000 : 20, n, f == &cholesky_info).to(dtype);
      const Tensor want = (*f)(batch);
      CHECK(equal(lm::vmap(*f)(batch), want));
      CHECK(equal(lm::jit(lm::vmap(*f))(batch), want));
    }
  }
}

TEST_CASE("a determinant survives pivots at both ends of the range") {
  const Function determinant = [](const Tensor& d) { return lm::linalg::det(lm::diag_embed(d)); };
  const Tensor pivots = lm::cat({lm::full({7}, 0x1p-1070), lm::full({8}, 0x1p936)});
  CHECK(holds_everywhere(determinant, pivots, tensor(0.25), 0, 0));
}

TEST_CASE("a difference of products that reaches a root, a divisor, a logarithm or a comparison is not contracted") {
  const Tensor x = tensor({0.1, 0.0});
  CHECK(holds_everywhere([](const Tensor& y) { return lm::sqrt(cancelled(y)); }, x, tensor(0.0), 0, 0));
  CHECK(holds_everywhere([](const Tensor& y) { return lm::pow(cancelled(y), 0.3); }, x, tensor(0.0), 0, 0));
  CHECK(holds_everywhere([](const Tensor& y) { return 1 / lm::sin(cancelled(y)); }, x, tensor(inf)));
  CHECK(holds_everywhere([](const Tensor& y) { return lm::log(cancelled(y)); }, x, tensor(-inf)));
  CHECK(holds_everywhere([](const Tensor& y) { return cancelled(y) == 0; }, x, tensor(true)));
  const auto through_loop = [](const Tensor& y) {
    const auto step = [&](const Tensor& carry, const Tensor&) {
      return std::pair(cancelled(y + carry), lm::sqrt(carry));
    };
    return lm::scan(step, tensor(0.0), 3).second;
  };
  CHECK(holds_everywhere(through_loop, x, lm::zeros({3}), 0, 0));
  const auto clipped = [](const Tensor& y) { return lm::where(cancelled(y) == 0, 2 * y[0], y[1]); };
  CHECK(derivative_holds_everywhere(clipped, x, tensor({2.0, 0.0})));
}

TEST_CASE("the user's brackets are kept") {
  const auto inverse = [](const Tensor& y) { return 1 / ((1 - y[0] * y[0]) + y[1] * y[1]); };
  CHECK(holds_everywhere(inverse, tensor({1.0, 1e-10}), tensor(1e20)));
  CHECK(derivative_holds_everywhere(inverse, tensor({1.0, 1e-10}), tensor({2e40, -2e30})));

  // The products are exact, so contracting changes nothing.
  const Tensor big = tensor({1.0, 0x1p70, 0x1p70});
  const auto late = [](const Tensor& y) { return y[0] + (y[1] * y[0] - y[2] * y[0]); };
  CHECK(holds_everywhere(late, big, tensor(1.0)));
  CHECK(holds_everywhere([&](const Tensor& y) { return lm::jacfwd(late)(y)[0]; }, big, tensor(1.0)));
  const auto beside_product = [](const Tensor& y) {
    return y[0] + lm::matmul(y[lm::slice(1, 3)], lm::stack({y[0], -y[0]}));
  };
  CHECK(holds_everywhere(beside_product, big, tensor(1.0)));
}

TEST_CASE("quotients and squares are exact") {
  const Tensor extremes = tensor({{4e-320, 0.0, 8e-320, 1e-20}, {1e308, 5e307, 1.0, 0.0}, {inf, 1.0, 0.0, 2.0}});
  CHECK(compiles_exactly(lm::vmap([](const Tensor& x) { return x / x[0]; }), lm::cat({extremes, noise({100, 4})})));
  CHECK(compiles_exactly([](const Tensor& x) { return lm::pow(x, tensor(2.0)); }, noise({5000})));
}

TEST_CASE("fma on Real rounds once") {
  constexpr double a = 1 + 0x1p-30;
  const auto residue = [](const Tensor& x) {
    const lm::Real y = x;
    return fma(y, y, -(y * y)).tensor();
  };
  CHECK(static_cast<double>(fma(lm::Real(a), a, -(a * a))) == 0x1p-60);
  CHECK(holds_everywhere(residue, tensor(a), tensor(0x1p-60), 0, 0));
  CHECK(holds_everywhere(residue, tensor(1 + 0x1p-15, lm::float32), tensor(0x1p-30, lm::float32), 0, 0));
  CHECK(holds_everywhere(fused, tensor({0x1p1023, 2.0, -0x1p1023}), tensor(0x1p1023), 0, 0));
  const Tensor x = tensor({2.0, 3.0, 5.0});
  CHECK(derivative_holds_everywhere(fused, x, tensor({3.0, 2.0, 1.0})));
  CHECK(derivative_holds_everywhere(fused, x, tensor({{0.0, 1.0, 0.0}, {1.0, 0.0, 0.0}, {0.0, 0.0, 0.0}}), 2));
  const auto squared_length = [](const Tensor& y) {
    const lm::Real length = lm::linalg::vector_norm(y);
    return fma(length, length, 1).tensor();
  };
  CHECK(second_derivative_is(squared_length, lm::zeros({2}), 2 * lm::eye(2)));
}

TEST_CASE("long sums are as accurate as in eager mode, along any dims") {
  struct Case {
    lm::Shape shape;
    std::vector<std::int64_t> dims;
  };
  const std::vector<Case> cases{{{2'000'000, 20}, {0}}, {{3'000'001}, {0}},     {{3000, 1000}, {0}},
                                {{3, 700'001}, {1}},    {{1500, 1500}, {0, 1}}, {{900, 5, 301}, {0, 2}}};
  for (const auto& [shape, dims] : cases) {
    for (const lm::DType dtype : {lm::float32, lm::float64}) {
      const auto average = [&, along = dims](const Tensor& x) { return lm::mean(x, along); };
      const Tensor got = lm::jit(average)(lm::full(shape, 1.1, dtype));
      CHECK(near(got, lm::full_like(got, 1.1), dtype == lm::float32 ? 3e-6 : 3e-14, 0));
    }
  }
}

TEST_CASE("a long sum of products, a long cotangent and a running sum stay accurate in float32") {
  const Tensor x = lm::full({100'000, 8}, 1.1, lm::float32);
  const auto gram = [](const Tensor& y) { return lm::mean(lm::unsqueeze(y, 1) * lm::unsqueeze(y + 1, 2), 0); };
  CHECK(near(lm::jit(gram)(x), lm::full({8, 8}, 1.1 * 2.1, lm::float32), 3e-6));
  const auto by_bias = [](const Tensor& y) {
    return lm::grad([&](const Tensor& bias) { return lm::sum(lm::square(y + bias)); })(lm::zeros({8}, lm::float32));
  };
  CHECK(near(lm::jit(by_bias)(x), lm::full({8}, 2.2e5, lm::float32), 3e-6));
  const Tensor line = lm::full({10'000}, 1.1, lm::float32);
  CHECK(compiles_exactly([](const Tensor& y) { return lm::cumsum(y, 0); }, line));
  CHECK(compiles_exactly([](const Tensor& y) { return lm::cumprod(y, 0); }, tensor({1e30, 1e30, 1e-30}, lm::float32)));
}

TEST_CASE("a long sum keeps an infinity") {
  const Tensor x = lm::index_put(lm::ones({3000, 500}, lm::float32), {5, 7}, tensor(inf, lm::float32));
  CHECK(compiles_exactly([](const Tensor& y) { return lm::sum(y, 0); }, x));
}

TEST_CASE("the norm of many elements is right at any magnitude") {
  const auto norm = lm::jit([](const Tensor& x) { return lm::linalg::vector_norm(x); });
  for (int power = -140; power < 118; power += 4) {
    const double size = std::ldexp(1.25, power);
    CHECK(near(norm(lm::full({65536}, size, lm::float32)), tensor(256 * size, lm::float32), 1e-6, 0));
  }
}
