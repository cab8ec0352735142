// The kernels against plain loops, on shapes and strides that reach each of their paths.
#include <algorithm>
#include <functional>
#include <numeric>
#include <random>

#include "tests/support/testing.hpp"

namespace {

using Line = std::vector<double>;

// Whole numbers below `range` in size, so that sums are exact and ties occur.
Tensor whole_numbers(const lm::Shape& shape, int range, lm::DType dtype = lm::float64) {
  std::mt19937 generator(range);
  std::uniform_int_distribution<int> number(1 - range, range - 1);
  Line values(lm::zeros(shape).numel());
  for (double& value : values) value = number(generator);
  return tensor(values, shape, dtype);
}

std::vector<Tensor> layouts(int range, lm::DType dtype) {
  const auto make = [&](const lm::Shape& shape) { return whole_numbers(shape, range, dtype); };
  return {make({7}),
          make({9001}),
          make({300, 3}),
          make({2, 2100}),
          make({530, 70}),
          make({5, 21, 4}),
          make({3, 1, 33}),
          lm::permute(make({6, 67, 9}), {2, 0, 1}),
          lm::flip(make({19, 35}), {0, 1}),
          make({12, 9, 40})(lm::slice(1, 11), lm::slice(0, 9, 2), lm::slice(3, 36)),
          lm::expand(make({5, 1, 18}), {2, 5, 4, 18})};
}

// Applies f to each line along `dim`.
Tensor map_lines(const Tensor& x, std::int64_t dim, lm::DType dtype, const std::function<Line(Line)>& f) {
  const Tensor lines = lm::movedim(x, dim, -1);
  const Line values = lines.to_vector<double>();
  lm::Shape shape = lines.shape();
  Line results;
  for (auto first = values.begin(); first != values.end(); first += x.size(dim)) {
    const Line result = f({first, first + x.size(dim)});
    results.insert(results.end(), result.begin(), result.end());
    shape.back() = std::ssize(result);
  }
  return lm::movedim(tensor(results, shape, dtype), -1, dim);
}

void for_each_axis(int range, const std::function<void(const Tensor&, std::int64_t)>& check) {
  for (const lm::DType dtype : {lm::float64, lm::float32, lm::int64, lm::int32}) {
    for (const Tensor& x : layouts(range, dtype)) {
      for (std::int64_t dim = 0; dim < x.ndim(); ++dim) {
        CAPTURE(dtype, x.shape(), dim);
        check(x, dim);
      }
    }
  }
}

lm::DType sum_dtype(const Tensor& x) { return is_floating(x.dtype()) ? x.dtype() : lm::int64; }

Line sorting_permutation(const Line& line, bool descending) {
  Line order(line.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](double i) { return std::pair(line[std::lround(i)] * (descending ? -1 : 1), i); });
  return order;
}

}  // namespace

TEST_CASE("reductions along one dim agree with a loop") {
  for_each_axis(40, [](const Tensor& x, std::int64_t dim) {
    const auto want = [&](lm::DType dtype, const std::function<double(const Line&)>& f) {
      return map_lines(x, dim, dtype, [&](const Line& line) { return Line{f(line)}; });
    };
    CHECK(equal(lm::sum(x, dim, true),
                want(sum_dtype(x), [](const Line& line) { return std::reduce(line.begin(), line.end()); })));
    CHECK(equal(lm::amax(x, dim, true), want(x.dtype(), [](const Line& line) { return std::ranges::max(line); })));
    CHECK(equal(lm::amin(x, dim, true), want(x.dtype(), [](const Line& line) { return std::ranges::min(line); })));
    CHECK(equal(lm::argmax(x, dim, true),
                want(lm::int64, [](const Line& line) { return std::ranges::max_element(line) - line.begin(); })));
    CHECK(equal(lm::argmin(x, dim, true),
                want(lm::int64, [](const Line& line) { return std::ranges::min_element(line) - line.begin(); })));
    CHECK(equal(lm::all(x, dim, true), lm::amin(lm::abs(x), dim, true) > 0));
    CHECK(equal(lm::any(x > 37, dim, true), lm::amax(x, dim, true) > 37));
    CHECK(equal(lm::prod(lm::where(x < 0, -1, lm::ones_like(x)), dim),
                (1 - 2 * (lm::count_nonzero(x < 0, dim) % 2)).to(sum_dtype(x))));
    if (is_floating(x.dtype())) CHECK(near(lm::linalg::vector_norm(x, 2, dim), lm::sqrt(lm::sum(x * x, dim)), 1e-6));
  });
}

TEST_CASE("a reduction over several dims equals one dim after another") {
  for (const Tensor& x : layouts(40, lm::float64)) {
    CAPTURE(x.shape());
    const Line values = x.to_vector<double>();
    CHECK(lm::sum(x).item<double>() == std::reduce(values.begin(), values.end()));
    CHECK(lm::amax(x).item<double>() == std::ranges::max(values));
    CHECK(near(lm::linalg::vector_norm(x), lm::sqrt(lm::sum(x * x))));
    CHECK(near(lm::logsumexp(x), lm::log(lm::sum(lm::exp(x)))));
    for (std::int64_t last = 1; last < x.ndim(); ++last)
      CHECK(equal(lm::sum(x, {last, 0}), lm::sum(lm::sum(x, last), 0)));
  }
}

TEST_CASE("a NaN is found wherever it lies") {
  for (const std::int64_t length : {3, 13, 77, 600}) {
    const Tensor x = lm::where(lm::eye(length) == 1, not_a_number, whole_numbers({length, length}, 9, lm::float32));
    for (const int dim : {0, 1}) {
      CHECK(lm::all(lm::isnan(lm::amax(x, dim)) & lm::isnan(lm::amin(x, dim))).item<bool>());
      CHECK(equal(lm::argmax(x, dim), lm::arange(length)));
      CHECK(equal(lm::argmin(x, dim), lm::arange(length)));
    }
  }
}

TEST_CASE("scans agree with a loop") {
  for_each_axis(40, [](const Tensor& x, std::int64_t dim) {
    CHECK(equal(lm::cumsum(x, dim), map_lines(x, dim, sum_dtype(x), [](Line line) {
                  std::partial_sum(line.begin(), line.end(), line.begin());
                  return line;
                })));
    CHECK(equal(lm::cummax(x, dim).values, map_lines(x, dim, x.dtype(), [](Line line) {
                  std::partial_sum(line.begin(), line.end(), line.begin(), std::ranges::max);
                  return line;
                })));
    if (x.dtype() == lm::float64) CHECK(near(lm::logcumsumexp(x, dim), lm::log(lm::cumsum(lm::exp(x), dim))));
  });
}

TEST_CASE("sorting agrees with a stable sort") {
  const auto [range, descending] = GENERATE(std::pair(5, true), std::pair(100000, false));
  for_each_axis(range, [backwards = descending](const Tensor& x, std::int64_t dim) {
    const Tensor order =
        map_lines(x, dim, lm::int64, [&](const Line& line) { return sorting_permutation(line, backwards); });
    CHECK(equal(lm::argsort(x, dim, backwards), order));
    for (const std::int64_t k : {x.size(dim) / 100, x.size(dim) / 3})
      CHECK(equal(lm::topk(x, k, dim, backwards).indices, lm::narrow(order, dim, 0, k)));
    if (!backwards) CHECK(equal(lm::median(x, dim).indices, lm::select(order, dim, (x.size(dim) - 1) / 2)));
  });
}

TEST_CASE("a long sort orders every kind of number") {
  const Tensor kinds = tensor({-inf, -1e300, -1.0, -5e-324, 0.0, 5e-324, 1.0, 1.0 + 3e-16, 1e300, inf, not_a_number});
  CHECK(equal(lm::sort(lm::tile(lm::flip(kinds, 0), 30)).values, lm::repeat_interleave(kinds, 30)));
  const Tensor integers = tensor({INT64_MIN, INT64_MIN + 1, INT64_C(-1), INT64_C(0), INT64_MAX - 1, INT64_MAX});
  CHECK(equal(lm::argsort(lm::tile(integers, 30)) % 6, lm::repeat_interleave(lm::arange(6), 30)));
}

TEST_CASE("long float32 sums are accurate, and the same on any number of threads") {
  const Tensor tenths = lm::full({10'000'000}, 0.1F).contiguous();
  CHECK(near(lm::sum(tenths), tensor(1e6F), 4e-6));
  CHECK(near(lm::sum(lm::reshape(tenths, {-1, 20}), 0), lm::full({20}, 5e4F), 4e-6));
  CHECK(near(lm::cumsum(tenths, 0)[-1], tensor(1e6F), 1e-6));

  const Tensor x = whole_numbers({700, 301}, 1000, lm::float32) / 7;
  const int threads = lm::num_threads();
  for (const lm::Dims& dims : {lm::Dims{0}, lm::Dims{1}, lm::Dims{}}) {
    lm::set_num_threads(1);
    const Tensor alone = lm::sum(x, dims);
    lm::set_num_threads(3);
    CHECK(equal(lm::sum(x, dims), alone));
  }
  lm::set_num_threads(threads);
}

TEST_CASE("repeated elements are not visited") {
  constexpr std::int64_t huge = std::int64_t{1} << 40;
  const Tensor x = lm::expand(tensor({1.0, 5.0, 2.0}), {huge, 3});
  CHECK(equal(lm::amax(x), tensor(5.0)));
  CHECK(equal(lm::sum(x), tensor(8.0 * huge)));
  CHECK(equal(lm::sum(x, 1)[huge - 1], tensor(8.0)));
}
