// What the compiler makes of each regime, and that its rewrites keep to what the manual allows.
#include <cmath>
#include <limits>
#include <string>

#include "tests/compiler/looping_programs.hpp"

namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

Tensor noise(const lm::Shape& shape, int seed = 0) { return lm::random::normal(lm::random::key(seed), shape); }

int occurrences(const std::string& text, const std::string& word) {
  int count = 0;
  for (std::size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) ++count;
  return count;
}

// Checks jit(f) against f, and gives the plan; there is none without LLVM.
template <std::invocable<const Tensor&> F>
std::optional<std::string> checked_plan(const F& f, const Tensor& x) {
  const std::vector<Tensor> want = lm::tree_leaves(f(x));
  const std::vector<Tensor> got = lm::tree_leaves(lm::jit(f)(x));
  for (std::size_t i = 0; i < want.size(); ++i) CHECK(lm::allclose(got[i], want[i], 1e-9, 1e-9));
  const lm::Kernel kernel = lm::compile(f, x);
  return kernel.is_native() ? std::optional(kernel.plan()) : std::nullopt;
}

Tensor twist(const Tensor& x) { return lm::linalg::cross(x, x * x) / lm::sum(x * x); }

}  // namespace

TEST_CASE("a small Jacobian under vmap is one loop over the examples") {
  const auto plan = checked_plan(lm::vmap(lm::jacfwd(twist)), noise({1003, 3}));
  if (!plan) return;
  CHECK(occurrences(*plan, "loops") == 1);
  CHECK(occurrences(*plan, "lanes") == 1);
  CHECK(occurrences(*plan, "9 store") == 1);
}

TEST_CASE("the directions of one small Jacobian are its lanes") {
  const auto f = [](const Tensor& x) {
    Tensor y = x[lm::slice(0, 3)];
    for (int i = 1; i < 4; ++i) y = twist(y + x[lm::slice(3 * i, 3 * i + 3)]);
    return y;
  };
  const auto plan = checked_plan(lm::jacfwd(f), noise({13}));
  if (!plan) return;
  CHECK(occurrences(*plan, "scalars") == 1);
  CHECK(occurrences(*plan, "lanes") >= 1);
  CHECK(occurrences(*plan, "lanes): ") == occurrences(*plan, " 3 store"));
}

TEST_CASE("a batched network runs tile by tile, with its products, on any number of threads") {
  const Tensor points = noise({5003, 24}, 1);
  const auto loss = [&](const Tensor& w) {
    return lm::sum(lm::logsumexp(lm::matmul(lm::tanh(lm::matmul(points, w)), w), 1));
  };
  const int threads = lm::num_threads();
  for (const int count : {1, 2, 5}) {
    lm::set_num_threads(count);
    if (const auto plan = checked_plan(lm::value_and_grad(loss), noise({24, 24}) / 5)) {
      CHECK(occurrences(*plan, "5003 in tiles of") == 1);
      CHECK(occurrences(*plan, "  matrix product") == 5);
    }
  }
  lm::set_num_threads(threads);
}

TEST_CASE("the ops on a large basis are recorded, and skipped where it is zero") {
  const auto energy = [](const Tensor& x) { return lm::sum(1 / (1 + lm::square(lm::unsqueeze(x, 1) - x))); };
  const Tensor x = noise({150});
  checked_plan(lm::hessian(energy), x);
  CHECK(occurrences(lm::graph_of(lm::hessian(energy), x).text(), "<constant float64[150, 150, 150]>") == 0);
}

TEST_CASE("a product with a basis is no product") {
  const auto f = [](const Tensor& w) {
    return lm::jacfwd([&](const Tensor& x) { return lm::tanh(lm::matmul(w, x)); })(w[0]);
  };
  if (const auto plan = checked_plan(f, noise({70, 70}) / 8)) CHECK(occurrences(*plan, "matrix product") == 0);
}

TEST_CASE("large outputs that bypass the cache are whole, for any size of record") {
  const lm::DType dtype = GENERATE(lm::float32, lm::float64);
  const int fields = GENERATE(1, 3, 6, 8);
  const Tensor x = lm::arange(3'300'003 / fields, dtype);
  const auto f = [&](const Tensor& column) {
    std::vector<Tensor> columns(fields);
    for (int i = 0; i < fields; ++i) columns[i] = column + i;
    return lm::stack(columns, 1);
  };
  CHECK(lm::allclose(lm::jit(f)(x), f(x), 0, 0));
}

TEST_CASE("a small output beside a large one is whole") {
  const auto f = [](const Tensor& x) { return std::tuple(x + 1, x[lm::slice(0, 64)] * 2, x[lm::slice(0, 32)] * 3); };
  checked_plan(f, lm::arange(2e6));
}

TEST_CASE("a value is the same in the loop that finds its maximum and in the loop that compares it") {
  const Tensor scale = noise({300, 40}, 1) * 1e20;
  const auto peaks = [&](const Tensor& x) { return lm::sum(lm::amax(x * scale + x, 1)); };
  checked_plan(lm::grad(peaks), noise({300, 40}));
  checked_plan([&](const Tensor& x) { return lm::softmax(x * scale, 1); }, noise({300, 40}));
}

TEST_CASE("only a product with a constant zero loses a NaN") {
  const Tensor zero = lm::zeros({3});
  CHECK(lm::all(lm::isnan(lm::jit([](const Tensor& x) { return 0 / x; })(zero))).item<bool>());
  CHECK(lm::all(lm::isnan(lm::jit([](const Tensor& x) { return lm::diag_embed(x) / x; })(zero))).item<bool>());
  CHECK(lm::all(lm::isnan(lm::jit([](const Tensor& x) { return x - x; })(zero + infinity)))
            .item<bool>());  // NOLINT(misc-redundant-expression)
  CHECK(lm::all(lm::jit([](const Tensor& x) { return 1 / (x + 0.0); })(-zero) == infinity).item<bool>());
}

TEST_CASE("the zeros of a sparse constant are skipped only in products") {
  const Tensor sparse = lm::index_put(lm::zeros({400}), {399}, lm::tensor(1.0));
  const auto busy = [](const Tensor& y, const Tensor& x) { return ((y * x + y) * x + y) * x - y * x * x * x * x; };
  const auto total = [&](const Tensor& x) { return lm::sum(busy(sparse / x, x)); };
  CHECK(std::isnan(lm::jit(total)(lm::arange(400.0)).item<double>()));
  const auto each = [&](const Tensor& x) { return busy(sparse[lm::slice(-12, lm::none)] / x, x); };
  CHECK(std::isnan(lm::jit(each)(lm::arange(12.0))[0].item<double>()));
}

TEST_CASE("a loop whose positions are independent runs inside a nest") {
  const std::int64_t examples = GENERATE(21, 1003);
  const Tensor x = lm::random::uniform(lm::random::key(3), {examples, 4}) + 0.5;
  for (const auto& [name, f, is_in_nests] : looping_programs()) {
    CAPTURE(name, examples);
    const auto plan = checked_plan(f, x);
    if (!plan) continue;
    CAPTURE(*plan);
    CHECK((occurrences(*plan, "steps\n") + occurrences(*plan, "while\n") == 0) == is_in_nests);
  }
}

TEST_CASE("the residuals of a batched scan are those of one tile") {
  const auto f = [](const Tensor& p) {
    return lm::scan([&](const Tensor& y, const Tensor&) { return std::pair(lm::sin(y * p), lm::none); }, p, 50).first;
  };
  const auto plan = checked_plan(lm::vmap(lm::grad(f)), noise({4000}));
  if (plan) CHECK(occurrences(*plan, "workspace: 0 bytes") == 1);
}

TEST_CASE("small factorisations are fused, and give what their kernels give") {
  const auto [n, dtype] =
      GENERATE(table<std::int64_t, lm::DType>({{1, lm::float64}, {2, lm::float32}, {3, lm::float64}}));
  const Tensor a = noise({4, n, n});
  const Tensor special =
      lm::stack({lm::eye(n), lm::zeros({n, n}), lm::ones({n, n}), lm::diag(-lm::arange(n, lm::float64))});
  const Tensor matrices =
      lm::cat({a, special, 30 * a, 1e-310 * a, 1e-30 * a, 1e300 * a, a / (a > 0), a * infinity * 0}).to(dtype);
  const std::vector<Tensor> want = small_factorisations({matrices});
  const std::vector<Tensor> got = lm::jit(small_factorisations)(std::vector{matrices});
  for (std::size_t i = 0; i < want.size(); ++i) {
    CAPTURE(n, i);
    CHECK(near(got[i], want[i], dtype == lm::float32 ? 1e-6 : 1e-12, i == 5 || i == 7 ? 0 : 1e-15));
  }
  const lm::Kernel kernel = lm::compile(small_factorisations, std::vector{matrices[0]});
  if (kernel.is_native()) CHECK(occurrences(kernel.plan(), "call") == 0);
}

TEST_CASE("derivatives of a small matrix_exp are fused") {
  const auto f = [](const Tensor& a) { return lm::sum(lm::sin(lm::linalg::matrix_exp(a))); };
  if (const auto plan = checked_plan(lm::hessian(f), noise({2, 2}))) CHECK(occurrences(*plan, "call") == 0);
}

TEST_CASE("a long scalar program is cut into pieces that give the same result") {
  const auto f = [](const Tensor& x) {
    std::vector<Tensor> values = lm::unbind(x);
    for (std::size_t i = 0; i < 4000; ++i) values.push_back(lm::sin(values[i + 7]) * values[i / 2] + 0.25);
    return values.back();
  };
  if (const auto plan = checked_plan(f, noise({8}) / 4)) CHECK(occurrences(*plan, "scalars") > 1);
}

TEST_CASE("what is over the compile budget is interpreted, with the same results and errors") {
  const auto f = lm::vmap([](const Tensor& x) {
    std::vector<Tensor> values = lm::unbind(x);
    for (std::size_t i = 0; i < 6000; ++i) values.push_back(lm::abs(values[i + 7]) * values[i / 2] - 0.25);
    lm::check(x[0] + lm::abs(values.back()) < 10, "too large");
    return values.back();
  });
  const auto fast = lm::jit(f);
  const Tensor x = lm::tanh(noise({70, 8})) / 2;
  CHECK(near(fast(x), f(x), 1e-12, 1e-12));
  CHECK_THROWS_AS(fast(lm::index_put(x, {66, 0}, 1e3)), lm::ValueError);
}

TEST_CASE("cumulative ops run inside the tiles of their neighbours") {
  const auto dim = GENERATE(0, 1);
  const auto f = [&](const Tensor& z) {
    return lm::mean(lm::exp(lm::cumsum(z / 9, dim)) * lm::cumprod(1 + z / 99, dim));
  };
  if (const auto plan = checked_plan(lm::value_and_grad(f), noise({300, 100}))) CHECK(occurrences(*plan, "call") == 0);
}

TEST_CASE("the gradient of a minimum is shared among ties, wherever they are") {
  const auto features = GENERATE(2, 20);
  const auto cost = [](const Tensor& both) {
    const Tensor centres = both[lm::slice(0, 20)];
    return lm::sum(
        lm::sqrt(1 + lm::amin(lm::sum(lm::square(lm::unsqueeze(both[lm::slice(20, lm::none)], 1) - centres), 2), 1)));
  };
  const Tensor apart = noise({3020, features});
  const Tensor one_tie = lm::index_put(lm::index_put(lm::index_put(apart, {3}, 50), {7}, 52), {2500}, 51);
  const auto slopes = lm::jit(lm::grad(cost));
  for (const Tensor& x : {apart, one_tie, lm::round(apart)}) CHECK(near(slopes(x), lm::grad(cost)(x), 1e-10, 1e-10));
}

TEST_CASE("a shared reciprocal does not overflow where the quotients are in range") {
  const auto f = [](const Tensor& x) { return 1e-300 * x[lm::slice(1, lm::none)] / x[0]; };
  const auto along = [&](const Tensor& x) { return lm::jvp(f, x, lm::tensor({0.0, 1, 2, 3, 4})).second; };
  const Tensor slopes = lm::jit(along)(lm::tensor({1e-310, 0.0, 0.0, 0.0, 0.0}));
  CHECK(near(slopes, lm::tensor({1e10, 2e10, 3e10, 4e10}), 1e-12, 0));
}

TEST_CASE("a large result that is only a view of an argument is not copied") {
  const Tensor x = noise({100, 100});
  const auto f = [](const Tensor& a) { return std::vector{a, lm::sin(a), lm::transpose(a, 0, 1), lm::sin(a)}; };
  const std::vector<Tensor> got = lm::jit(f)(x);
  for (std::size_t i = 0; i < got.size(); ++i) CHECK(equal(got[i], f(x)[i]));
  CHECK(got[0].data<double>() == x.data<double>());
}

TEST_CASE("a product with a constant zero is 0 even if the constant is too large to store") {
  const Tensor points = lm::arange(2100.0);
  const auto f = [&](const Tensor& x) {
    return lm::sum(lm::square(lm::unsqueeze(points, 1) - points) * (1 / lm::square(lm::unsqueeze(x, 1) - x)));
  };
  CHECK(near(lm::jit(f)(points), lm::tensor(2100.0 * 2099), 1e-12, 0));
}

TEST_CASE("a vector of lanes gives the same whether or not one of them takes a rare side") {
  const auto f = [](const Tensor& x) {
    const Tensor usual = lm::exp(lm::sin(x) * x + 1) / (lm::sum(x * x) + lm::cos(x));
    return lm::where(x[0] < 0, x * x * 2 + 1, usual);
  };
  const auto slopes = lm::vmap(lm::jacfwd(f));
  const Tensor plain = 1 + lm::abs(noise({256, 4}));
  const Tensor mixed = lm::index_put(plain, {lm::tensor({3, 100, 255})}, -0.5);
  const auto compiled = lm::jit(slopes);
  for (const Tensor& x : {plain, mixed, -plain}) CHECK(near(compiled(x), slopes(x), 1e-12, 1e-14));
  CHECK(equal(compiled(mixed)[2], compiled(plain)[2]));
}
