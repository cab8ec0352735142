#include "tests/support/derivatives.hpp"

TEST_CASE("nansum and nanmean leave out NaN, and its slope") {
  const Tensor x = tensor({1.0, not_a_number, 4.0, not_a_number, not_a_number, not_a_number}, {2, 3});
  CHECK(equal(nansum(x, 1), tensor({5.0, 0.0})));
  CHECK(equal(nanmean(x, 1, true), tensor({2.5, not_a_number}, {2, 1})));
  CHECK(equal(nansum(tensor({true, true})), tensor(2)));
  CHECK(derivative_holds_everywhere([](const Tensor& t) { return nanmean(sqrt(t)); }, tensor({1.0, -1.0, 4.0}),
                                    tensor({0.25, 0.0, 0.125})));
  CHECK(throws<lm::DTypeError>([] { nanmean(tensor({1, 2})); }, "nanmean: input must be"));
}

TEST_CASE("cummin names the latest of equals, and keeps a NaN") {
  const auto [values, indices] = cummin(tensor({3.0, 1.0, 2.0, 1.0, not_a_number, 0.0}), 0);
  CHECK(equal(values, tensor({3.0, 1.0, 1.0, 1.0, not_a_number, not_a_number})));
  CHECK(equal(indices, tensor({0, 1, 1, 3, 4, 4})));
  CHECK(cummin(tensor({0L, INT64_MIN, 5L}), 0).values[2].item<std::int64_t>() == INT64_MIN);
  CHECK(equal(cummin(tensor({true, false, true}), 0).values, tensor({true, false, false})));
}

TEST_CASE("quantile interpolates in five ways") {
  const Tensor x = tensor({8.0, 1.0, 4.0, 2.0, 16.0});
  const Tensor q = tensor({0.0, 0.125, 0.375, 0.7, 1.0});
  CHECK(near(quantile(x, q), tensor({1.0, 1.5, 3.0, 7.2, 16.0})));
  CHECK(equal(quantile(x, q, 0, false, "lower"), tensor({1.0, 1, 2, 4, 16})));
  CHECK(equal(quantile(x, q, 0, false, "higher"), tensor({1.0, 2, 4, 8, 16})));
  CHECK(equal(quantile(x, q, 0, false, "nearest"), tensor({1.0, 1, 4, 8, 16})));
  CHECK(equal(quantile(x, q, 0, false, "midpoint"), tensor({1.0, 1.5, 3, 6, 16})));
  CHECK(equal(quantile(lm::arange(11.0).to(lm::float32), 0.3, 0, false, "higher"), tensor(3.0F)));
  CHECK(derivative_holds_everywhere([](const Tensor& t) { return quantile(t, 0.7); }, x, tensor({0.8, 0, 0.2, 0, 0})));
  CHECK(derivative_holds_everywhere([&](const Tensor& t) { return sum(quantile(x, t)); }, q,
                                    tensor({4.0, 4, 8, 16, 32})));
}

TEST_CASE("quantile takes lines, with NaN and infinities") {
  const Tensor x = tensor({3.0, 1.0, inf, 1.0, not_a_number, 2.0}, {2, 3});
  CHECK(equal(quantile(x, tensor({0.5, 0.75}), 1), tensor({3.0, not_a_number, inf, not_a_number}, {2, 2})));
  CHECK(quantile(x, tensor({0.1, 0.2, 0.3, 0.4}), 0, true).shape() == lm::Shape{4, 1, 3});
  CHECK(quantile(x, 0.5, lm::none, true).shape() == lm::Shape{1, 1});
  CHECK(throws<lm::ValueError>([&] { quantile(x, 50); }, "quantile: q must be from 0 to 1, got 50"));
  CHECK(throws<lm::ValueError>([&] { quantile(x, 0.5, 0, false, "cubic"); }, "got \"cubic\""));
  CHECK(throws<lm::ShapeError>([&] { quantile(x, x); }, "q must be a number, 0-d or 1-d"));
  CHECK(throws<lm::ShapeError>([] { quantile(lm::zeros({0}), 0.5); }, "is empty"));
  CHECK(throws<lm::DTypeError>([] { quantile(tensor({1, 2}), 0.5); }, "input must be"));
}

TEST_CASE("cov weighs observations") {
  const Tensor x = tensor({0, 1, 5, 4, 2, 0}, {2, 3});
  CHECK(near(cov(x), tensor({7.0, -5, -5, 4}, {2, 2})));
  CHECK(near(cov(x + 1e12, 0), tensor({7.0, -5, -5, 4}, {2, 2}) * 2 / 3, 1e-14));
  CHECK(near(cov(x[0]), tensor(7.0)));
  CHECK(near(cov(x, 1, tensor({2, 0, 1})), cov(index_select(x, 1, tensor({0, 0, 2})))));
  // The mean is 2.75, the squares sum to 20.75, and the divisor is 4 - 6 / 4.
  CHECK(near(cov(x[0], 1, lm::none, tensor({1.0, 1.0, 2.0})), tensor(8.3)));
  CHECK(equal(cov(tensor({2.0})), tensor(not_a_number)));
  CHECK(throws<lm::ValueError>([&] { cov(x, 1, tensor({1, -1, 1})); }, "cov: fweights cannot be negative, got -1"));
  CHECK(throws<lm::ValueError>([&] { cov(x, 1, lm::none, lm::zeros({3})); }, "the weights sum to 0"));
  CHECK(throws<lm::DTypeError>([&] { cov(x, 1, lm::ones({3})); }, "fweights must be"));
  CHECK(throws<lm::ShapeError>([&] { cov(x, 1, lm::none, lm::ones({2})); }, "each of the 3 observations"));
  CHECK(throws<lm::ShapeError>([] { cov(lm::ones({2, 2, 2})); }, "at most 2 dims"));
}

TEST_CASE("corrcoef stays within 1 at any scale, and keeps its curvature there") {
  const Tensor x = tensor({0.0, 1, 5, 4, 2, 0}, {2, 3});
  const double r = -5 / std::sqrt(28.0);
  CHECK(near(corrcoef(x * tensor({1e200, 1e-200}, {2, 1})), tensor({1.0, r, r, 1.0}, {2, 2}), 1e-14));
  CHECK(equal(corrcoef(tensor({0.1, 0.1, 0.1})), tensor(not_a_number)));
  const Tensor line = lm::random::normal(lm::random::key(0), {7});
  CHECK(amax(abs(corrcoef(unsqueeze(lm::linspace(-3, 3.1, 40), 1) * line))).item<double>() == 1);
  // The correlation is 1 / sqrt(1 + 3 t^2).
  const Function tilted = [](const Tensor& t) {
    const Tensor ramp = tensor({-1.0, 0.0, 1.0});
    return corrcoef(lm::stack({ramp, 0.3 * (ramp + t * tensor({1.0, -2.0, 1.0}))}))(0, 1);
  };
  CHECK(derivative_holds_everywhere(tilted, tensor(0.0), tensor(-3.0), 2));
}

TEST_CASE("bincount has the length that it is given") {
  const Tensor bins = tensor({3, 0, 3});
  CHECK(holds_everywhere([](const Tensor& x) { return bincount(x, 5); }, bins, tensor({1, 0, 0, 2, 0})));
  CHECK(equal(bincount(bins, 4, tensor({0.5F, 1.0F, 2.0F})), tensor({1.0F, 0.0F, 0.0F, 2.5F})));
  CHECK(throws<lm::IndexError>([&] { bincount(bins, 3); }, "bincount: index 3 is out of range"));
  CHECK(throws<lm::IndexError>([&] { bincount(-bins, 9); }, "index -3"));
  CHECK(throws<lm::ValueError>([&] { bincount(bins, -1); }, "length must be at least 0"));
  CHECK(throws<lm::ShapeError>([&] { bincount(bins, 4, lm::ones({2})); }, "weights must have the shape of input"));
  CHECK(throws<lm::DTypeError>([] { bincount(lm::ones({2}), 4); }, "input must be"));
}
