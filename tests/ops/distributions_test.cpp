#include <numbers>

#include "tests/support/derivatives.hpp"

namespace draw = lm::random;
using namespace lm::special;

namespace {

constexpr std::int64_t sample_size = 10'000;
const lm::Shape sample{sample_size};

// The Kolmogorov-Smirnov test at a level of 1e-4, given the distribution function just below each draw and at it.
Verdict fits(const Tensor& below, const Tensor& at) {
  const Tensor ranks = lm::arange(sample_size).to(lm::float64);
  const Tensor gaps = maximum((ranks + 1) / sample_size - sort(at).values, sort(below).values - ranks / sample_size);
  const double statistic = amax(gaps).item<double>() * std::sqrt(sample_size);
  return {statistic < 2.23 ? "" : "the statistic is " + std::to_string(statistic)};
}
Verdict fits(const Tensor& at) { return fits(at, at); }

// Within four standard errors.
Verdict averages(const Tensor& values, double want) {
  const double error = stddev(values).item<double>() / std::sqrt(values.numel());
  return near(mean(values), tensor(want), 1e-9, 4 * error);
}

// The mean of f, and of its first two derivatives, for each draw of f's parameter.
void check_moment(const Function& f, double parameter, double moment, double slope, double curvature) {
  CAPTURE(parameter);
  const Tensor each = lm::full({4000}, parameter);
  const auto slopes = lm::grad([&](const Tensor& x) { return sum(f(x)); });
  const auto [first, second] = lm::jvp(slopes, each, ones_like(each));
  CHECK(averages(f(each), moment));
  CHECK(averages(first, slope));
  CHECK(averages(second, curvature));
}

}  // namespace

TEST_CASE("continuous draws fit their distributions") {
  const Tensor key = draw::key(1);
  CHECK(fits(-expm1(-3 * draw::exponential(key, 3, sample))));
  for (const double a : {0.02, 0.7, 1.0, 4.5, 300.0, 1e9, 1e20}) {
    CAPTURE(a);
    CHECK(fits(gammainc(a, draw::gamma(key, a, sample))));
  }
  CHECK(fits(erf(sqrt(draw::gamma(key, 0.5, sample)))));
  for (const auto& [a, b] : {std::pair(0.5, 0.5), {0.03, 2.0}, {7.0, 3.0}, {2.0, 1e12}, {1e14, 3e14}}) {
    CAPTURE(a, b);
    CHECK(fits(betainc(a, b, draw::beta(key, a, b, sample))));
  }
  CHECK(fits(0.5 + atan(draw::student_t(key, 1, sample)) / std::numbers::pi));
  CHECK(fits(ndtr(draw::student_t(key, 1e200, sample))));
  for (const double df : {0.1, 5.0}) {
    const Tensor t = draw::student_t(key, df, sample);
    const Tensor tail = 0.5 * betainc(df / 2, 0.5, df / (df + t * t));
    CHECK(fits(where(t < 0, tail, 1 - tail)));
  }
}

TEST_CASE("dirichlet breaks a stick at independent beta draws") {
  const Tensor x = draw::dirichlet(draw::key(2), tensor({0.2, 3.0, 1.5}), sample);
  REQUIRE(x.shape() == lm::Shape{sample_size, 3});
  CHECK(near(sum(x, 1), lm::ones(sample), 1e-14));
  const std::vector<Tensor> parts = unbind(x, 1);
  const Tensor first = betainc(0.2, 4.5, parts[0]);
  const Tensor second = betainc(3, 1.5, parts[1] / (parts[1] + parts[2]));
  CHECK(fits(first));
  CHECK(fits(second));
  CHECK(averages(first * second, 0.25));
}

TEST_CASE("counts fit their distributions") {
  const Tensor key = draw::key(3);
  for (const double rate : {0.01, 2.5, 9.99, 10.0, 31.7, 1e6, 1e15}) {
    CAPTURE(rate);
    const Tensor k = draw::poisson(key, rate, sample);
    CHECK(fits(gammaincc(k, rate), gammaincc(k + 1, rate)));
  }
  for (const auto& [n, p] :
       {std::pair(1.0, 0.3), {19.0, 0.5}, {20.0, 0.5}, {300.0, 0.99}, {500.0, 0.8}, {1e12, 3e-12}, {1e14, 0.3}}) {
    CAPTURE(n, p);
    const Tensor k = draw::binomial(key, n, p, sample);
    CHECK(fits(1 - betainc(k, n - k + 1, p), 1 - betainc(k + 1, n - k, p)));
  }
}

TEST_CASE("counts are exact at the extremes") {
  const Tensor key = draw::key(4);
  CHECK(equal(draw::poisson(key, tensor({0.0, 1e-300})), tensor({0, 0})));
  CHECK(equal(draw::binomial(key, tensor({0, 7, 7}), tensor({0.5, 0.0, 1.0})), tensor({0, 0, 7})));
  constexpr std::int64_t huge = (std::int64_t{1} << 60) + 1;
  CHECK(draw::binomial(key, huge, 1.0).item<std::int64_t>() == huge);
  // Beyond the whole numbers of float64, the last bit is still random.
  const Tensor k = draw::poisson(key, 0x1p60, sample);
  CHECK(averages((k & 1).to(lm::float64), 0.5));
  CHECK(fits(ndtr((k - (huge - 1)) * 0x1p-30)));
}

TEST_CASE("the derivatives of draws match those of their moments") {
  const Tensor key = draw::key(5);
  check_moment([&](const Tensor& rate) { return draw::exponential(key, rate); }, 2, 0.5, -0.25, 0.25);
  for (const double a : {0.05, 1.0, 30.0, 1e8}) {
    check_moment([&](const Tensor& t) { return draw::gamma(key, t); }, a, a, 1, 0);
    check_moment([&](const Tensor& t) { return square(draw::gamma(key, t) - t); }, a, a, 1, 0);
  }
  // The means are a / (a + 3) and 3 / (b + 3), and the variance is df / (df - 2).
  check_moment([&](const Tensor& a) { return draw::beta(key, a, 3); }, 2, 0.4, 0.12, -0.048);
  check_moment([&](const Tensor& b) { return draw::beta(key, 3, b); }, 2, 0.6, -0.12, 0.048);
  check_moment([&](const Tensor& df) { return square(draw::student_t(key, df)); }, 12, 1.2, -0.02, 0.004);
  const auto first_share = [&](const Tensor& a) {
    return select(draw::dirichlet(key, lm::stack({a, ones_like(a), 2 * ones_like(a)}, 1)), 1, 0);
  };
  check_moment(first_share, 2, 0.4, 0.12, -0.048);
}

TEST_CASE("tiny concentrations put all the mass in a corner, with finite slopes") {
  const Tensor key = draw::key(6);
  for (const double tiny : {1e-8, 1e-200}) {
    const Tensor a = tensor({tiny, 3 * tiny});
    const auto share = [&](const Tensor& t) { return select(draw::dirichlet(key, t, {2000}), 1, 0); };
    const auto pair = [&](const Tensor& t) { return draw::beta(key, t[0], t[1], {2000}); };
    const auto single = [&](const Tensor& t) { return draw::gamma(key, t[0], {2000}); };
    CHECK(averages(share(a), 0.25));
    CHECK(averages(pair(a), 0.25));
    for (const Function& f : {Function(share), Function(pair), Function(single)})
      CHECK(derivative_is([&](const Tensor& t) { return sum(f(t)); }, a, lm::zeros({2})));
  }
}

TEST_CASE("a draw is the same under vmap and jit, whatever its neighbours need") {
  const auto all_kinds = [](const Tensor& key, const Tensor& x) {
    return lm::cat({draw::gamma(key, x, {8}), draw::poisson(key, x, {8}), draw::binomial(key, 100, x / 100, {8})});
  };
  const Tensor keys = draw::split(draw::key(7), 3);
  const Tensor x = tensor({0.5, 12.0, 70.0});
  const Tensor want = lm::stack({all_kinds(keys[0], x[0]), all_kinds(keys[1], x[1]), all_kinds(keys[2], x[2])});
  CHECK(equal(lm::vmap(all_kinds)(keys, x), want));
  CHECK(near(lm::jit(lm::vmap(all_kinds))(keys, x), want, 1e-14));
  CHECK(equal(draw::poisson(keys[0], x)[1], draw::poisson(keys[0], 12, {3})[1]));
}

TEST_CASE("distributions take the dtype of their parameters, and refuse bad ones") {
  const Tensor key = draw::key(8);
  CHECK(near(draw::gamma(key, tensor({2.0F})), draw::gamma(key, tensor({2})).to(lm::float32)));
  CHECK(draw::beta(key, lm::ones({2, 1}), lm::ones({3})).shape() == lm::Shape{2, 3});
  CHECK(
      throws<lm::ValueError>([&] { draw::gamma(key, 0); }, "random::gamma: concentration must be positive and finite"));
  CHECK(throws<lm::ValueError>([&] { draw::beta(key, 1, not_a_number); }, "b must be positive"));
  CHECK(throws<lm::ValueError>([&] { draw::student_t(key, inf); }, "df must be positive and finite, got inf"));
  CHECK(throws<lm::ValueError>([&] { draw::exponential(key, -1); }, "rate must be positive"));
  CHECK(throws<lm::ValueError>([&] { draw::binomial(key, 2.5, 0.5); }, "count must be a whole number"));
  CHECK(throws<lm::ValueError>([&] { draw::binomial(key, 2, 1.5); }, "p must be from 0 to 1, got 1.5"));
  const auto counts = lm::jit([&](const Tensor& rate) { return draw::poisson(key, rate); });
  CHECK(throws<lm::ValueError>([&] { counts(tensor(inf)); }, "random::poisson: rate must be from 0 to 2^62, got inf"));
  CHECK(throws<lm::ShapeError>([&] { draw::gamma(key, lm::ones({2}), {3}); }, "does not broadcast to [3]"));
  CHECK(throws<lm::ShapeError>([&] { draw::dirichlet(key, tensor(1.0)); }, "at least one class"));
  CHECK(throws<lm::DTypeError>([] { draw::poisson(tensor(1.0), 1); }, "key must be int64"));
}
