#include "lamina/transforms/taylor.hpp"

#include <cmath>
#include <functional>
#include <map>
#include <numbers>

#include "lamina/real.hpp"
#include "tests/support/testing.hpp"

namespace {

using Curve = std::function<Tensor(const Tensor&)>;
using Terms = std::vector<Tensor>;

// The coefficients of f(x + t), stacked from the value on.
Tensor series_of(const Curve& f, const Tensor& x, std::size_t order) {
  Terms series(order, lm::zeros_like(x));
  series[0] = lm::ones_like(x);
  auto [value, terms] = lm::taylor(f, x, series);
  terms.insert(terms.begin(), value);
  return lm::stack(terms);
}
Tensor series_of(const Curve& f, double x, std::size_t order) { return series_of(f, tensor(x), order); }

Tensor nested_series_of(Curve f, double x, int order) {
  Terms terms{f(tensor(x))};
  for (int k = 1; k <= order; ++k) {
    f = [f, k](const Tensor& at) { return lm::jvp(f, at, lm::ones_like(at)).second / k; };
    terms.push_back(f(tensor(x)));
  }
  return lm::stack(terms);
}

// term(0), ..., term(order)
Tensor listed(int order, const std::function<double(int)>& term) {
  std::vector<double> terms;
  for (int k = 0; k <= order; ++k) terms.push_back(term(k));
  return tensor(terms);
}

double factorial(int k) { return std::tgamma(k + 1); }
double binomial(double n, int k) { return k == 0 ? 1 : binomial(n, k - 1) * (n - k + 1) / k; }

Tensor recorded_series_of(const Curve& f, double x, std::size_t order) {
  return lm::jit([&](const Tensor& at) { return series_of(f, at, order); })(tensor(x));
}

// The series is the same eagerly, in a recording, for a batch, and of a jit function.
void check_every_way(const Curve& f, double x, const Tensor& want) {
  const auto order = static_cast<std::size_t>(want.size(0) - 1);
  CHECK(near(series_of(f, x, order), want));
  CHECK(near(recorded_series_of(f, x, order), want));
  CHECK(near(lm::vmap([&](const Tensor& at) { return series_of(f, at, order); })(tensor({x, x}))[1], want));
  CHECK(near(series_of(lm::jit(f), x, order), want));
}

// Term k of the slope by x is k + 1 times term k + 1.
void check_slopes(const Curve& f, double x, const Tensor& want) {
  const std::int64_t order = want.size(0) - 2;
  const Tensor slopes = lm::narrow(want, 0, 1, order + 1) * (1 + lm::arange(order + 1));
  CHECK(near(lm::jit(lm::jacrev([&](const Tensor& at) { return series_of(f, at, order); }))(tensor(x)), slopes));
  CHECK(near(recorded_series_of(lm::grad(f), x, order), slopes));
}

Tensor random_matrix(std::int64_t n, int seed) { return lm::random::normal(lm::random::key(seed), {n, n}); }

Tensor custom_exp(const Tensor& x) {
  const auto value = [](const Tensor& at) { return lm::exp(lm::stop_gradient(at)); };
  const auto rule = [](const auto& primals, const auto& tangents) {
    const Tensor y = custom_exp(std::get<0>(primals));
    return std::pair{y, y * std::get<0>(tangents)};
  };
  return lm::custom_jvp(value, rule)(x);
}

Tensor cube_root(const Tensor& p, const lm::RootOptions& options = {}) {
  const auto residual = [](const Tensor& x, const Tensor& cube) { return x * x * x - cube; };
  const auto solve = [](const Tensor&, const Tensor& cube) { return lm::pow(cube, 1.0 / 3); };
  return lm::custom_root(residual, solve, options)(tensor(1.0), p);
}

}  // namespace

TEST_CASE("taylor gives known series to a high order") {
  constexpr int order = 20;
  const auto check = [](const Curve& f, double x, const std::function<double(int)>& term) {
    CHECK(near(series_of(f, x, order), listed(order, term), 1e-11, 1e-30));
  };
  check([](const Tensor& x) { return lm::exp(x); }, 1, [](int k) { return std::numbers::e / factorial(k); });
  check([](const Tensor& x) { return lm::sin(x); }, 1,
        [](int k) { return std::sin(1 + k * std::numbers::pi / 2) / factorial(k); });
  check([](const Tensor& x) { return lm::log1p(x); }, 0, [](int k) { return k == 0 ? 0 : -std::pow(-1, k) / k; });
  check([](const Tensor& x) { return lm::atan(x); }, 0, [](int k) { return k % 2 == 0 ? 0 : std::pow(-1, k / 2) / k; });
  check([](const Tensor& x) { return 1 / (1 - x); }, 0.5, [](int k) { return std::pow(2, k + 1); });
  for (const double b : {0.5, -1.5, 2.7, 7.0, -3.0})
    check([=](const Tensor& x) { return lm::pow(x, b); }, 2,
          [=](int k) { return binomial(b, k) * std::pow(2, b - k); });
  check([](const Tensor& x) { return lm::digamma(x); }, 1,
        [](int k) { return k == 0 ? -std::numbers::egamma : -std::pow(-1, k) * std::riemann_zeta(k + 1); });
}

TEST_CASE("taylor takes the whole series of its argument") {
  // exp(log(1 + t)) = 1 + t
  const Terms logarithm{tensor(1.0), tensor(-1.0 / 2), tensor(1.0 / 3), tensor(-1.0 / 4)};
  const auto [value, terms] = lm::taylor([](const Tensor& x) { return lm::exp(x); }, tensor(0.0), logarithm);
  CHECK(equal(value, tensor(1.0)));
  CHECK(near(lm::stack(terms), tensor({1.0, 0.0, 0.0, 0.0})));

  const auto cosine = [](const Tensor& x) { return lm::cos(x); };
  const Terms t_squared{tensor(0.0), tensor(1.0), tensor(0.0), tensor(0.0)};
  CHECK(near(lm::stack(lm::taylor(cosine, tensor(0.0), t_squared).second), tensor({0.0, 0.0, 0.0, -0.5})));
  CHECK(lm::taylor(cosine, tensor(0.0), {}).second.empty());
}

TEST_CASE("taylor takes trees, several arguments and aux") {
  using Named = std::map<std::string, Tensor>;
  const auto f = [](const Named& x, const Tensor& n) {
    return lm::with_aux(std::pair{x.at("a") * x.at("b") * n, n + 1}, x.at("a") + 1);
  };
  const auto point = [](float a, float b, int n) {
    return std::tuple{Named{{"a", tensor(a)}, {"b", tensor(b)}}, tensor(n)};
  };
  const auto [result, terms] = lm::taylor(f, point(2, 3, 10), {point(1, 5, 7), point(0, 1, 7)});
  CHECK(equal(result.value.first, tensor(60.0F)));
  CHECK(equal(result.aux, tensor(3.0F)));
  CHECK(equal(terms[0].first, tensor(130.0F)));
  CHECK(equal(terms[1].first, tensor(70.0F)));
  CHECK(equal(terms[1].second, tensor(0)));
}

TEST_CASE("taylor refuses what does not fit") {
  const auto f = [](const Tensor& x) { return x * x; };
  const Tensor x = lm::ones({2});
  CHECK(throws<lm::ShapeError>([&] { lm::taylor(f, x, {x, lm::ones({3})}); }, "taylor: the coefficient series[1] is"));
  CHECK(throws<lm::DTypeError>([&] { lm::taylor(f, x, {x.to(lm::float32)}); }, "float32"));
  CHECK(throws<lm::DTypeError>([&] { lm::taylor(f, tensor(1), {tensor(1)}); }, "taylor: can differentiate only"));
  const auto first = [](const Terms& list) { return list[0]; };
  CHECK(throws<lm::ValueError>([&] { lm::taylor(first, Terms{x}, {Terms{x, x}}); }, "structure of x"));

  Tensor escaped;
  lm::taylor([&](const Tensor& at) { return escaped = at; }, x, {x});
  CHECK(throws<lm::TransformError>([&] { return lm::sin(escaped); }, "taylor"));

  const Curve factor = [](const Tensor& t) { return lm::linalg::cholesky(t * lm::eye(2)); };
  const std::string refusal = message_of<lm::LinalgError>([&] { factor(tensor(-1.0)); });
  CHECK(message_of<lm::LinalgError>([&] { series_of(factor, -1, 3); }) == refusal);
  CHECK(message_of<lm::LinalgError>([&] { recorded_series_of(factor, -1, 3); }) == refusal);
}

TEST_CASE("the cost of taylor is quadratic in the order") {
  const Tensor a = random_matrix(4, 0);
  const Tensor b = random_matrix(4, 1);
  const auto m = [&](const Tensor& t) { return a + lm::sin(t) * b; };
  const std::map<std::string, Curve> curves{
      {"elementwise", [](const Tensor& t) { return lm::erf(lm::tanh(lm::atan(lm::asin(lm::sqrt(t * t + t))))); }},
      {"pow", [](const Tensor& t) { return lm::pow(lm::pow(lm::exp(t), 2.5), -1.7); }},
      {"reductions", [&](const Tensor& t) { return lm::logsumexp(lm::cumprod(m(t), 0)) + lm::prod(m(t)); }},
      {"solve", [&](const Tensor& t) { return lm::linalg::solve(m(t), m(-t)); }},
      {"cholesky", [&](const Tensor& t) { return lm::linalg::cholesky(m(t)); }},
      {"qr", [&](const Tensor& t) { return lm::linalg::qr(m(t)).Q; }},
      {"eigh", [&](const Tensor& t) { return lm::linalg::eigvalsh(m(t)); }},
      {"svd", [&](const Tensor& t) { return lm::linalg::svdvals(m(t)); }},
      {"det", [&](const Tensor& t) { return lm::linalg::det(m(t)); }},
      {"custom_jvp", [](const Tensor& t) { return custom_exp(lm::sin(t)); }},
      {"custom_root", [](const Tensor& t) { return cube_root(lm::exp(t)); }},
      {"matrix_exp", [&](const Tensor& t) { return lm::linalg::matrix_exp(m(t)); }}};
  for (const auto& entry : curves) {
    const auto size_at = [&](std::size_t order) {
      return lm::graph_of([&](const Tensor& t) { return series_of(entry.second, t, order); }, tensor(0.1)).size();
    };
    INFO(entry.first);
    CHECK(size_at(24) < size_at(12) * 9 / 2);
  }
}

TEST_CASE("whole powers are right at 0") {
  check_every_way([](const Tensor& t) { return lm::pow(t, 2) + lm::pow(t, 3.0) + 2 * lm::pow(t, 5); }, 0,
                  tensor({0.0, 0.0, 1.0, 1.0, 0.0, 2.0, 0.0}));
  const Curve polynomial = [](const Tensor& t) {
    return lm::sum(tensor({5.0, 4.0, 3.0, 2.0}) * lm::pow(t, tensor({0.0, 1.0, 2.0, 3.0})));
  };
  check_every_way(polynomial, 0, tensor({5.0, 4.0, 3.0, 2.0, 0.0, 0.0}));
  CHECK(near(series_of([](const Tensor& t) { return lm::pow(t, 7); }, 1e-30, 8),
             listed(8, [](int k) { return binomial(7, k) * std::pow(1e-30, 7 - k); }), 1e-13, 0));

  const Tensor fractional = series_of([](const Tensor& t) { return lm::pow(t, 2.5); }, 0, 4);
  CHECK(equal(lm::narrow(fractional, 0, 0, 3), lm::zeros({3})));
  CHECK_FALSE(lm::any(lm::isfinite(lm::narrow(fractional, 0, 3, 2))).item<bool>());
}

TEST_CASE("structural zeros stay zeros in every term") {
  const Tensor line = tensor({-1.0, 1.0, 0.0, 0.0});
  check_every_way([](const Tensor& x) { return lm::where(x > 0, lm::sqrt(x), x); }, -1, line);
  check_every_way([](const Tensor& x) { return x + lm::sqrt(lm::maximum(x, 0)) + lm::sqrt(lm::nn::relu(x)); }, -1,
                  line);
  check_every_way([](const Tensor& x) { return x + lm::sqrt(lm::stack({tensor(0.0), -x}))[0]; }, -1, line);
  check_slopes([](const Tensor& x) { return lm::where(x > 0, lm::sqrt(x), x); }, -1, line);

  // A mask crosses a call, and the steps of a loop.
  const auto root = lm::jit([](const Tensor& x) { return lm::sqrt(x); });
  CHECK(equal(series_of([&](const Tensor& x) { return x + root(lm::nn::relu(x)); }, -1, 3), line));
  const Curve from_zero = [](const Tensor& x) {
    const auto step = [&](const Tensor& c, const Tensor&) { return std::pair{lm::sqrt(c) + x * x, lm::none}; };
    return lm::scan(step, tensor(0.0), 2).first;
  };
  check_every_way(from_zero, 2, tensor({6.0, 5.0, 1.0, 0.0}));

  const auto f = [](const Tensor& a, const Tensor& b) { return lm::sqrt(a) + b * b; };
  const Tensor zero = tensor(0.0);
  const auto terms = lm::taylor(f, std::tuple{zero, zero}, {{zero, tensor(1.0)}, {zero, zero}}).second;
  CHECK(equal(lm::stack(terms), tensor({0.0, 1.0})));
}

TEST_CASE("even powers of a norm are smooth at 0") {
  const auto norm = [](const Tensor& t) { return lm::linalg::vector_norm(t * tensor({3.0, 4.0})); };
  const Tensor square = tensor({0.0, 0.0, 25.0, 0.0, 0.0});
  check_every_way([&](const Tensor& t) { return lm::square(norm(t)); }, 0, square);
  CHECK(
      near(series_of([&](const Tensor& t) { return lm::pow(norm(t), 4); }, 0, 4), tensor({0.0, 0.0, 0.0, 0.0, 625.0})));
  const auto half_spring = [](const Tensor& n) { return 0.5 * n * n; };
  CHECK(near(series_of([&](const Tensor& t) { return half_spring(lm::hypot(3 * t, 4 * t)); }, 0, 4), square / 2));
  CHECK(near(series_of([&](const Tensor& t) { return half_spring(lm::jit(norm)(t)); }, 0, 4), square / 2));
  CHECK(near(series_of([&](const Tensor& t) { return lm::jit(half_spring)(norm(t)); }, 0, 4), square / 2));
  const Curve dot = [](const Tensor& t) {
    const Tensor sizes = lm::abs(t * tensor({3.0, -4.0}));
    return lm::dot(sizes, sizes);
  };
  CHECK(near(series_of(dot, 0, 4), square));
  const Curve on_reals = [&](const Tensor& t) {
    const lm::Real x(t);
    const lm::Real n(norm(t));
    return (n * n + x + x + x - 3 * x).tensor();
  };
  CHECK(near(series_of(on_reals, 0, 4), square));
}

TEST_CASE("repeated eigenvalues are right or NaN") {
  const auto matrix = [](const Tensor& t) { return 4 * lm::eye(2) + t * (1 - lm::eye(2)); };
  const Curve sum_of_squares = [&](const Tensor& t) { return lm::sum(lm::square(lm::linalg::eigvalsh(matrix(t)))); };
  check_every_way(sum_of_squares, 0, tensor({32.0, 0.0, not_a_number}));
  CHECK(near(series_of(sum_of_squares, 1, 3), tensor({34.0, 4.0, 2.0, 0.0})));

  const Curve by_hand = [&](const Tensor& t) {
    const auto [w, v] = lm::linalg::eigh(matrix(t));
    return lm::matmul(v * lm::sqrt(w), lm::transpose(v, 0, 1))[0][1];
  };
  CHECK(near(series_of(by_hand, 0, 1), tensor({0.0, not_a_number})));
  CHECK(near(series_of([&](const Tensor& t) { return lm::linalg::matrix_sqrt(matrix(t))[0][1]; }, 0, 5),
             listed(5, [](int k) { return k % 2 == 0 ? 0 : binomial(0.5, k) * std::pow(4, 0.5 - k); })));
}

TEST_CASE("the series of det is right at any rank") {
  // det(p (d + t) q), for a diagonal d, is det(p q) times the product of the d_i + t.
  for (const std::int64_t n : {4, 7, 14}) {
    const Tensor p = lm::linalg::qr(random_matrix(n, 2)).Q;
    const Tensor q = lm::linalg::qr(random_matrix(n, 3)).Q;
    for (const double least : {1.0, 1e-6, 0.0}) {
      const Tensor d = lm::where(lm::arange(n) < 2, least, 0.25 * lm::arange(n).to(lm::float64));
      const Curve det = [&](const Tensor& t) { return lm::linalg::det(lm::matmul(p * (d + t), q)); };
      const Tensor want =
          lm::linalg::det(lm::matmul(p, q)) * series_of([&](const Tensor& t) { return lm::prod(d + t); }, 0, 9);
      CHECK(near(series_of(det, 0, 9), want, 1e-9, 1e-9));
      CHECK(near(series_of(lm::grad(det), 0, 8), lm::narrow(want, 0, 1, 9) * (1 + lm::arange(9)), 1e-9, 1e-9));
    }
  }
}

TEST_CASE("the series of matrix_exp is accurate in every term") {
  const Tensor turn = tensor({{0.0, -1.0}, {1.0, 0.0}});
  const Curve sine = [&](const Tensor& t) { return lm::linalg::matrix_exp(t * turn)[1][0]; };
  for (const double x : {1e-3, 40.0}) {
    const Tensor want = series_of([](const Tensor& t) { return lm::sin(t); }, x, 14);
    CHECK(near(series_of(sine, x, 14), want, 1e-11, 0));
  }
  check_every_way(sine, 3, nested_series_of(sine, 3, 3));
  check_slopes(sine, 3, nested_series_of(sine, 3, 3));
}

TEST_CASE("taylor goes through control flow") {
  const auto inner = lm::jit([](const Tensor& x) { return x * lm::cos(x); });
  const std::map<std::string, Curve> curves{
      {"cond", [](const Tensor& x) { return lm::cond(x > 0, [&] { return lm::log(x); }, [] { return tensor(1.0); }); }},
      {"scan",
       [](const Tensor& x) {
         const auto step = [&](const Tensor& c, const Tensor& row) { return std::pair{lm::sin(c * x) + row, c * c}; };
         const auto [last, squares] = lm::scan(step, tensor(0.5), x * tensor({1.0, 2.0, 3.0}), {.reverse = true});
         return last + lm::sum(squares);
       }},
      {"while_loop",
       [](const Tensor& x) {
         return lm::while_loop([](const Tensor& c) { return c < 9; }, [&](const Tensor& c) { return c * (1 + x); }, x);
       }},
      {"calls",
       [&](const Tensor& x) { return lm::checkpoint([&](const Tensor& y) { return inner(y * x); })(inner(x)); }}};
  for (const auto& [name, f] : curves) {
    INFO(name);
    const Tensor want = nested_series_of(f, 0.7, 4);
    check_every_way(f, 0.7, want);
    check_slopes(f, 0.7, want);
  }
}

TEST_CASE("a write into a table costs its elements in every term") {
  const Curve filled = [](const Tensor& a) {
    const auto write = [&](const Tensor& y, const Tensor& i) {
      return std::pair{lm::index_put(y, {i + 1}, y[i] * a), lm::none};
    };
    return lm::scan(write, lm::ones({1000}), 999).first[999];
  };
  const auto series = [&](const Tensor& x) { return series_of(filled, x, 3); };
  CHECK(near(lm::jit(series)(tensor(1.0)), listed(3, [](int k) { return binomial(999, k); })));
  CHECK(lm::graph_of(series, tensor(1.0)).text().find("float64[1000] = select") == std::string::npos);
}

TEST_CASE("a jit function keeps one series for each order and degree") {
  const auto f = lm::jit([](const Tensor& x) { return x * x; });
  const Tensor one = tensor(1.0);
  CHECK(equal(lm::jvp(f, one, one).second, tensor(2.0)));
  CHECK(equal(series_of(f, 1, 1), tensor({1.0, 2.0})));
  CHECK(equal(series_of(f, 1, 3), tensor({1.0, 2.0, 1.0, 0.0})));
  CHECK(equal(lm::stack(lm::taylor(f, one, {one, one, one}).second), tensor({2.0, 3.0, 4.0})));
}

TEST_CASE("taylor uses custom rules") {
  const Tensor exponential = listed(5, [](int k) { return 1 / factorial(k); });
  check_every_way(custom_exp, 0, exponential);
  check_slopes(custom_exp, 0, exponential);

  const Curve cube = lm::custom_vjp([](const Tensor& x) { return lm::stop_gradient(x * x * x); },
                                    [](const Tensor& x) { return std::pair{x * x * x, x}; },
                                    [](const Tensor& x, const Tensor& ct) { return std::tuple{3 * x * x * ct}; });
  check_every_way(cube, 2, tensor({8.0, 12.0, 6.0, 1.0, 0.0}));

  const Curve opaque = lm::external([](const Tensor& x) { return x; }, tensor(0.0));
  CHECK(throws<lm::TransformError>([&] { series_of(opaque, 1, 3); }, "has no derivative"));
  const Curve capturing = [](const Tensor& x) {
    const auto rule = [&](const auto& y, const auto& dy) { return std::pair{std::get<0>(y), x * std::get<0>(dy)}; };
    return lm::custom_jvp([](const Tensor& y) { return y; }, rule)(x);
  };
  CHECK(throws<lm::TransformError>([&] { series_of(capturing, 1, 3); }, "captures a tensor that taylor"));
}

TEST_CASE("taylor goes through custom_root") {
  const auto divide = [](const auto& matvec, const Tensor& b) { return b / matvec(lm::ones_like(b)); };
  const auto want = [](int order) {
    return listed(order, [](int k) { return binomial(1.0 / 3, k) * 2 / std::pow(8, k); });
  };
  for (const lm::RootOptions& options : {lm::RootOptions{}, lm::RootOptions{.linear_solve = divide}}) {
    const Curve root = [&](const Tensor& p) { return cube_root(p, options); };
    CHECK(near(series_of(root, 8, 10), want(10), 1e-10, 0));
    check_every_way(root, 8, want(3));
    check_slopes(root, 8, want(3));
  }
}

TEST_CASE("taylor goes through scalar code") {
  const Curve f = [](const Tensor& t) {
    const lm::Real x(t);
    lm::Real y = 0.5;
    for (int i = 0; i < 4; ++i) y = sin(x * y) / (2 + y * y) + hypot(x, y) - fmax(x, 3.0) / 4;
    return y.tensor();
  };
  const Tensor want = nested_series_of(f, 0.3, 4);
  check_every_way(f, 0.3, want);
  const Tensor slopes = lm::narrow(want, 0, 1, 4) * (1 + lm::arange(4));
  CHECK(near(series_of(lm::grad(f), 0.3, 3), slopes));
  CHECK(near(series_of(lm::jacfwd(f), 0.3, 3), slopes));
  CHECK(near(series_of(lm::vmap(f), tensor({0.3}), 4), lm::unsqueeze(want, 1)));
}

TEST_CASE("taylor nests in itself") {
  // The coefficient of s^i t^j in exp(x y) at (1 + s, t) is binomial(j, i) / j!.
  const Curve by_y = [](const Tensor& x) { return series_of([&](const Tensor& y) { return lm::exp(x * y); }, 0, 4); };
  const Tensor mixed = series_of(by_y, 1, 3);
  for (int i = 0; i <= 3; ++i) CHECK(near(mixed[i], listed(4, [&](int j) { return binomial(j, i) / factorial(j); })));
}

TEST_CASE("taylor can be compiled, and takes a long chain") {
  const auto f = [](const Tensor& x) { return lm::tanh(x) / (1 + x * x); };
  const lm::Kernel kernel = lm::compile([&](const Tensor& x) { return series_of(f, x, 10); }, tensor(0.0));
  CHECK(near(kernel(tensor(0.4))[0], series_of(f, 0.4, 10)));

  const Curve chain = [](Tensor x) {
    for (int i = 0; i < 20'000; ++i) x = lm::abs(x);
    return x;
  };
  CHECK(equal(series_of(chain, -1, 2), tensor({1.0, -1.0, 0.0})));
}
