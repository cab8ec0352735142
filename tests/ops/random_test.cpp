#include <algorithm>
#include <functional>
#include <numbers>
#include <set>

#include "tests/support/testing.hpp"

namespace rng = lm::random;

namespace {

constexpr std::int64_t draws = 40000;

// Kolmogorov and Smirnov's statistic, scaled so that a right distribution passes 1.95 once in a thousand times.
double distance_from(const Tensor& sample, const std::function<double(double)>& distribution) {
  std::vector<double> x = sample.to_vector<double>();
  std::ranges::sort(x);
  const auto n = static_cast<double>(x.size());
  double distance = 0;
  double rank = 0;
  for (const double value : x) distance = std::max(distance, std::abs(distribution(value) - (rank++ + 0.5) / n));
  return distance * std::sqrt(n);
}

// The outcomes 0, 1, ... come with these chances, each to within 4 deviations.
void check_frequencies(const Tensor& sample, const std::vector<double>& chances) {
  std::vector<double> counts(chances.size());
  for (const std::int64_t outcome : sample.to_vector<std::int64_t>()) ++counts.at(outcome);
  const auto n = static_cast<double>(sample.numel());
  for (std::size_t i = 0; i < chances.size(); ++i)
    CHECK(std::abs(counts[i] - n * chances[i]) <= 4 * std::sqrt(n * chances[i] * (1 - chances[i])));
}

}  // namespace

TEST_CASE("the generator gives Random123's known answers for Threefry-2x32-20") {
  const auto encrypt = [](std::uint64_t key, std::uint64_t counter) {
    const Tensor bits = rng::fold_in(rng::key(static_cast<std::int64_t>(key)), static_cast<std::int64_t>(counter));
    return static_cast<std::uint64_t>(bits.item<std::int64_t>());
  };
  CHECK(encrypt(0, 0) == 0x99ba4efe'6b200159);
  CHECK(encrypt(UINT64_MAX, UINT64_MAX) == 0xbb002be7'1cb996fc);
  CHECK(encrypt(0x03707344'13198a2e, 0x85a308d3'243f6a88) == 0x483df7a0'c4923a9c);
}

TEST_CASE("uniform and normal draws have their distributions") {
  for (const lm::DType dtype : {lm::float32, lm::float64}) {
    const Tensor u = rng::uniform(rng::key(1), {draws}, dtype);
    const Tensor z = rng::normal(rng::key(1), {draws}, dtype);
    CHECK((u.dtype() == dtype && z.dtype() == dtype && lm::all((u >= 0) & (u < 1))));
    CHECK(distance_from(u, [](double x) { return x; }) < 1.95);
    CHECK(distance_from(z, [](double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }) < 1.95);
    CHECK(near(lm::mean(lm::pow(z, 4)), tensor(3, dtype), 0.07));
  }
}

TEST_CASE("discrete draws have their distributions") {
  const Tensor key = rng::key(2);
  check_frequencies(rng::bernoulli(key, 0.2, {draws}), {0.8, 0.2});
  check_frequencies(rng::bernoulli(key, lm::ones({draws})), {0, 1});
  check_frequencies(rng::randint(key, -1, 4, {draws}) + 1, {0.2, 0.2, 0.2, 0.2, 0.2});
  check_frequencies(rng::categorical(key, lm::expand(lm::log(tensor({1.0, 0, 3})), {draws, 3})), {0.25, 0, 0.75});
  check_frequencies(rng::categorical(key, lm::full({2, draws}, 1e30), 0), {0.5, 0.5});

  const Tensor orders = lm::vmap([](const Tensor& k) { return rng::randperm(k, 3); })(rng::split(key, draws));
  constexpr double sixth = 1.0 / 6;
  check_frequencies(3 * orders(lm::ellipsis, 0) + orders(lm::ellipsis, 1),
                    {0, sixth, sixth, sixth, 0, sixth, sixth, sixth, 0});
  CHECK(equal(lm::sort(rng::randperm(key, 1000)).values, lm::arange(1000)));
}

TEST_CASE("randint has no bias over a range near the size of int64") {
  // With only 64 bits, a remainder would favour one third of this range, and a product one value in three.
  constexpr std::int64_t third = std::int64_t{1} << 62;
  const Tensor x = rng::randint(rng::key(3), INT64_MIN, third, {draws});
  check_frequencies(lm::floor_divide(x, third) + 2, {1.0 / 3, 1.0 / 3, 1.0 / 3});
  check_frequencies(x % 3, {1.0 / 3, 1.0 / 3, 1.0 / 3});
  CHECK(equal(rng::randint(rng::key(3), tensor(INT32_MIN), tensor(INT32_MAX), {100}),
              rng::randint(rng::key(3), INT32_MIN, INT32_MAX, {100})));
}

TEST_CASE("split, fold_in and draws are independent streams") {
  const Tensor key = rng::key(0);
  const Tensor split = rng::split(key, draws);
  const Tensor folded = lm::vmap([&](const Tensor& i) { return rng::fold_in(key, i); })(lm::arange(draws));
  const auto keys = lm::cat({split, folded}).to_vector<std::int64_t>();
  CHECK(std::set(keys.begin(), keys.end()).size() == keys.size());

  const Tensor u = rng::uniform(key, {draws});
  const std::vector<Tensor> coins{split < 0,
                                  folded < 0,
                                  u < 0.5,
                                  lm::roll(u, 1) < 0.5,
                                  rng::bernoulli(key, 0.5, {draws}),
                                  rng::normal(key, {draws}) < 0,
                                  rng::uniform(split[0], {draws}) < 0.5,
                                  rng::uniform(rng::key(1), {draws}) < 0.5};
  for (std::size_t i = 0; i < coins.size(); ++i)
    for (std::size_t j = 0; j < i; ++j) check_frequencies(coins[i] ^ coins[j], {0.5, 0.5});
}

TEST_CASE("draws batch over keys and parameters") {
  const auto draw = [](const Tensor& key, const Tensor& p) {
    const Tensor bound = (100 * p).to(lm::int64);
    return rng::normal(key, {2, 9}) + rng::bernoulli(key, p, {9}) + rng::randint(key, 0, bound, {9}) +
           rng::categorical(key, p * lm::arange(3)) + rng::uniform(rng::fold_in(key, bound));
  };
  const Tensor keys = rng::split(rng::key(4));
  const Tensor p = tensor({0.25, 0.75});
  CHECK(equal(lm::vmap(draw)(keys, p), lm::stack({draw(keys[0], p[0]), draw(keys[1], p[1])})));
  CHECK(equal(lm::vmap(draw, {.in_dims = {lm::none, 0}})(keys[1], p)[1], draw(keys[1], p[1])));
}

TEST_CASE("bad keys and parameters are refused") {
  const Tensor key = rng::key(5);
  CHECK(throws<lm::ValueError>([&] { rng::bernoulli(key, tensor({0.5, 1.5})); }, "p must be from 0 to 1, got 1.5"));
  CHECK(throws<lm::ValueError>([&] { rng::bernoulli(key, not_a_number); }, "random::bernoulli: p must be from 0 to 1"));
  CHECK(throws<lm::ValueError>([&] { rng::randint(key, 3, 3); }, "low must be less than high, got 3 and 3"));
  CHECK(throws<lm::DTypeError>([&] { rng::randint(key, 0, 2.5); }, "high must be an integer"));
  CHECK(throws<lm::ValueError>([&] { rng::categorical(key, tensor({-inf, -inf})); }, "must be finite, got -inf"));
  CHECK(throws<lm::ShapeError>([&] { rng::uniform(rng::split(key)); }, "key must be 0-d, got shape [2]"));
  CHECK(throws<lm::DTypeError>([] { rng::normal(tensor(1.0)); }, "key must be int64, got float64"));
  CHECK(throws<lm::DTypeError>([&] { rng::uniform(key, {2}, lm::int32); }, "dtype must be float32 or float64"));
  CHECK(throws<lm::ShapeError>([&] { rng::uniform(key, {-1}); }, "a size cannot be negative"));
  CHECK(throws<lm::ValueError>([&] { rng::split(key, -1); }, "n must be at least 0, got -1"));
}
