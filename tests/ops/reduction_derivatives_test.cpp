#include <functional>

#include "tests/support/derivatives.hpp"

namespace {

using lm::linalg::vector_norm;

// Every op of the family with a derivative, on a matrix, along one dim.
std::vector<Function> ops_along(int dim) {
  std::vector<Function> ops;
  ops.emplace_back([=](const Tensor& x) { return lm::sum(x, dim); });
  ops.emplace_back([=](const Tensor& x) { return lm::prod(x, dim); });
  ops.emplace_back([](const Tensor& x) { return lm::prod(x); });
  ops.emplace_back([=](const Tensor& x) { return lm::amin(x, dim); });
  ops.emplace_back([=](const Tensor& x) { return lm::logsumexp(x, dim); });
  ops.emplace_back([=](const Tensor& x) { return lm::var(x, dim); });
  ops.emplace_back([=](const Tensor& x) { return lm::stddev(x, dim); });
  ops.emplace_back([=](const Tensor& x) { return lm::softmax(x, dim); });
  ops.emplace_back([=](const Tensor& x) { return lm::log_softmax(x, dim); });
  ops.emplace_back([=](const Tensor& x) { return lm::cumsum(x, dim); });
  ops.emplace_back([=](const Tensor& x) { return lm::cumprod(x, dim); });
  ops.emplace_back([=](const Tensor& x) { return lm::cummax(x, dim).values; });
  ops.emplace_back([=](const Tensor& x) { return lm::logcumsumexp(x, dim); });
  ops.emplace_back([=](const Tensor& x) { return lm::sort(x, dim).values; });
  ops.emplace_back([=](const Tensor& x) { return lm::topk(x, 2, dim).values; });
  ops.emplace_back([=](const Tensor& x) { return lm::median(x, dim).values; });
  ops.emplace_back([](const Tensor& x) { return lm::median(x); });
  for (const double ord : {2.0, 3.0, 4.0, -1.5})
    ops.emplace_back([=](const Tensor& x) { return vector_norm(x, ord, dim); });
  return ops;
}

Tensor generic_matrix() { return tensor({{0.7, -1.3, 2.1}, {1.6, 0.4, -0.9}}); }

}  // namespace

TEST_CASE("reductions match finite differences to third order") {
  for (const int dim : {0, 1}) {
    int number = 0;
    for (const Function& f : ops_along(dim)) {
      CAPTURE(dim, number++);
      CHECK(lm::gradcheck(f, generic_matrix()));
      CHECK(lm::gradcheck(lm::jacrev(f), generic_matrix()));
      CHECK(lm::jacfwd(f)(generic_matrix().to(lm::float32)).dtype() == lm::float32);
    }
  }
}

TEST_CASE("vmap of a reduction, and of its Jacobian, equals a loop") {
  const std::vector<Tensor> examples{generic_matrix(), 1 / generic_matrix()};
  for (const int dim : {0, 1}) {
    int number = 0;
    for (const Function& op : ops_along(dim)) {
      CAPTURE(dim, number++);
      for (const Function& f : {op, Function(lm::jacrev(op))}) {
        const Tensor want = lm::stack({f(examples[0]), f(examples[1])});
        for (const int at : {0, 1, -1}) CHECK(near(lm::vmap(f, {.in_dims = {at}})(lm::stack(examples, at)), want));
        CHECK(equal(lm::vmap(f)(lm::zeros({0, 2, 3})), lm::narrow(want, 0, 0, 0)));
      }
    }
  }
}

TEST_CASE("vmap of a sum over 0-d examples") {
  CHECK(equal(lm::vmap([](const Tensor& x) { return lm::sum(x); })(tensor({7.0})), tensor({7.0})));
  CHECK(equal(lm::vmap([](const Tensor& x) { return lm::sum(x, -1); })(tensor({7.0})), tensor({7.0})));
  CHECK(equal(lm::vmap([](const Tensor& x) { return lm::sum(x, 0); })(tensor({7.0, 8.0})), tensor({7.0, 8.0})));
}

TEST_CASE("vmap of searchsorted over either argument") {
  const auto search = [](const Tensor& sorted, const Tensor& x) { return lm::searchsorted(sorted, x); };
  const Tensor rows = tensor({{1, 3}, {4, 6}});
  const Tensor values = tensor({{2, 5}, {7, 5}});
  CHECK(equal(lm::vmap(search)(rows, values), tensor({{1, 2}, {2, 1}})));
  CHECK(equal(lm::vmap(search, {.in_dims = {0, lm::none}})(rows, tensor(4)), tensor({2, 0})));
  CHECK(equal(lm::vmap(search, {.in_dims = {lm::none, 2}})(rows, lm::unsqueeze(values, 1)),
              tensor({{{1}, {2}}, {{2}, {1}}})));
}

TEST_CASE("counts and positions are constants under a derivative") {
  const auto f = [](const Tensor& x) { return x[lm::argmax(x)] * lm::count_nonzero(x); };
  CHECK(equal(lm::vmap(lm::grad(f))(tensor({{0.0, 5.0, 2.0}, {4.0, 1.0, 1.0}})),
              tensor({{0.0, 2.0, 0.0}, {3.0, 0.0, 0.0}})));
}

TEST_CASE("products are smooth at zeros") {
  const Function product = [](const Tensor& x) { return lm::prod(x); };
  const Function last_product = [](const Tensor& x) { return lm::cumprod(x, 0)[-1]; };
  for (const Function& f : {product, last_product}) {
    CHECK(derivative_is(f, tensor({5.0, 0.0, 2.0}), tensor({0.0, 10.0, 0.0})));
    CHECK(
        second_derivative_is(f, tensor({5.0, 0.0, 0.0}), tensor({{0.0, 0.0, 0.0}, {0.0, 0.0, 5.0}, {0.0, 5.0, 0.0}})));
    CHECK(second_derivative_is([&](const Tensor& x) { return lm::grad(f)(x)[0]; }, lm::zeros({3}),
                               tensor({{0.0, 0.0, 0.0}, {0.0, 0.0, 1.0}, {0.0, 1.0, 0.0}})));
    CHECK(derivative_is(f, tensor({1e-200, 1e-200}), tensor({1e-200, 1e-200})));
    CHECK(derivative_is(f, tensor({0.0}), tensor({1.0})));
  }
  CHECK(derivative_is(product, lm::zeros({0}), lm::zeros({0})));
}

TEST_CASE("sums of exponentials have bounded derivatives") {
  const Function total = [](const Tensor& x) { return lm::logsumexp(x); };
  const Function last_total = [](const Tensor& x) { return lm::logcumsumexp(x, 0)[-1]; };
  for (const Function& f : {total, last_total}) {
    CHECK(derivative_is(f, tensor({-inf, -inf}), tensor({0.0, 0.0})));
    CHECK(derivative_is(f, tensor({-inf, -inf, 1.0}), tensor({0.0, 0.0, 1.0})));
    CHECK(derivative_is(f, tensor({1.0, inf, -inf, inf}), tensor({0.0, 0.5, 0.0, 0.5})));
    CHECK(derivative_is(f, lm::full({4}, 1e300), lm::full({4}, 0.25)));
    for (const double level : {-1e300, 0.0, 800.0})
      CHECK(second_derivative_is(f, lm::full({2}, level), tensor({{0.25, -0.25}, {-0.25, 0.25}})));
    for (const Tensor& x : {tensor({-inf, -inf}), tensor({-inf, 0.0}), tensor({800.0, -800.0}), tensor({0.0, inf})}) {
      CHECK(second_derivative_is(f, x, lm::zeros({2, 2})));
      CHECK(second_derivative_is(lm::grad(f), x, lm::zeros({2, 2, 2})));
    }
  }
  const auto nested = [](const Tensor& x) { return lm::logaddexp(lm::logsumexp(x(lm::slice(0, 2))), x[2]); };
  CHECK(derivative_is(nested, tensor({-inf, -inf, 1.0}), tensor({0.0, 0.0, 1.0})));

  const auto first_share = [](const Tensor& x) { return lm::softmax(x, 0)[0]; };
  const auto first_log_share = [](const Tensor& x) { return lm::log_softmax(x, 0)[0]; };
  CHECK(derivative_is(first_share, tensor({1e300, 1e300, -inf}), tensor({0.25, -0.25, 0.0})));
  CHECK(derivative_is(first_log_share, tensor({-800.0, 800.0, -inf}), tensor({1.0, -1.0, 0.0})));
  CHECK(second_derivative_is(lm::grad(first_log_share), tensor({0.0, -inf}), lm::zeros({2, 2, 2})));
}

TEST_CASE("norms at the origin and at extreme magnitudes") {
  for (const double ord : {2.0, 0.5, 1.0, 3.0, 4.0, -2.0, inf}) {
    CAPTURE(ord);
    const auto norm = [=](const Tensor& x) { return vector_norm(x, ord); };
    CHECK(derivative_is(norm, lm::zeros({2}), lm::zeros({2})));
    CHECK(second_derivative_is(norm, lm::zeros({2}), lm::zeros({2, 2})));
    for (const double scale : {1e200, 1e-200})
      CHECK(derivative_is(norm, tensor({3.0, -4.0}) * scale, lm::grad(norm)(tensor({3.0, -4.0}))));
    if (ord > 0) CHECK(derivative_is(norm, tensor({0.0, -2.0}), tensor({0.0, -1.0})));
  }
  const auto length = [](const Tensor& x) { return vector_norm(x); };
  const Tensor curvature = tensor({{0.128, -0.096}, {-0.096, 0.072}});
  CHECK(second_derivative_is(length, tensor({3e-200, 4e-200}), curvature * 1e200));
  CHECK(second_derivative_is([&](const Tensor& x) { return length(x) * 1e200; }, tensor({3e200, 4e200}), curvature));
  CHECK(second_derivative_is(length, tensor({0.0, 2.0}), tensor({{0.5, 0.0}, {0.0, 0.0}})));

  const Function cubic = [](const Tensor& x) { return vector_norm(x, 3); };
  for (const double scale : {1e200, 1e-200}) {
    const Tensor want = lm::hessian(cubic)(tensor({3.0, 4.0})) / scale;
    for (const auto outer : {forward, reverse}) {
      for (const auto inner : {forward, reverse}) {
        const Tensor got = outer(inner(cubic))(tensor({3.0, 4.0}) * scale);
        CHECK(near(lm::where(lm::isfinite(got), got, want), want, 1e-9, 0));
      }
    }
  }

  // (1 + t^4)^(1/4) = 1 + t^4 / 4 + ...
  const auto quartic = [](const Tensor& t) { return vector_norm(lm::stack({t, tensor(1.0)}), 4); };
  CHECK(second_derivative_is(lm::hessian(quartic), tensor(0.0), tensor(6.0)));
}

TEST_CASE("variance is smooth where the elements are equal") {
  const Tensor x = tensor({0.1, 0.1, 0.1});
  CHECK(second_derivative_is([](const Tensor& y) { return lm::var(y); }, x, lm::eye(3) - 1.0 / 3));
  CHECK(derivative_is([](const Tensor& y) { return lm::stddev(y); }, x, lm::zeros({3})));
  CHECK(second_derivative_is([](const Tensor& y) { return lm::stddev(y); }, x, lm::zeros({3, 3})));
}

TEST_CASE("derivatives at ties") {
  const Tensor x = tensor({3.0, 3.0, 1.0});
  CHECK(derivative_is([](const Tensor& y) { return lm::amax(y); }, x, tensor({0.5, 0.5, 0.0})));
  CHECK(derivative_is([](const Tensor& y) { return lm::median(y); }, x, tensor({0.5, 0.5, 0.0})));
  CHECK(derivative_is([](const Tensor& y) { return lm::median(y, 0).values; }, x, tensor({1.0, 0.0, 0.0})));
  CHECK(derivative_is([](const Tensor& y) { return lm::topk(y, 1).values[0]; }, x, tensor({1.0, 0.0, 0.0})));
  CHECK(derivative_is([](const Tensor& y) { return lm::sum(lm::cummax(y, 0).values); }, x, tensor({1.0, 2.0, 0.0})));
}

TEST_CASE("an element that is not selected adds nothing, not even an infinite slope") {
  const Tensor x = tensor({4.0, 0.0});
  const Tensor want = tensor({0.25, 0.0});
  const Tensor first = tensor({true, false});
  CHECK(derivative_is([](const Tensor& y) { return lm::amax(lm::sqrt(y)); }, x, want));
  for (const auto scan : {lm::cumsum, lm::cumprod, lm::logcumsumexp}) {
    const auto f = [&](const Tensor& y) { return lm::sum(lm::where(first, scan(lm::sqrt(y), 0), 0)); };
    for (const double unused : {0.0, -1.0, inf}) {
      CHECK(derivative_is(f, tensor({4.0, unused}), want));
      CHECK(second_derivative_is(f, tensor({4.0, unused}), tensor({{-1.0 / 32, 0.0}, {0.0, 0.0}})));
    }
  }
}
