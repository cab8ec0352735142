#include "benchmarks/scaling.hpp"

#include "tests/support/derivatives.hpp"

TEST_CASE("a scan's body is recorded once, whatever its length") {
  const auto size_for = [](std::int64_t steps) {
    int calls = 0;
    const auto body = [&](const Tensor& c, const Tensor& x) { return ++calls, std::pair{sin(c * x), c}; };
    const auto f = [&](const Tensor& x) { return sum(lm::scan(body, x, steps).second); };
    const std::size_t size = lm::graph_of(lm::vmap(lm::hessian(f)), lm::ones({3, 2})).size();
    CHECK(calls == 1);
    return size;
  };
  CHECK(size_for(10) == size_for(1'000'000'000));
}

TEST_CASE("a long chain of nested conds can be differentiated twice") {
  const bool nests_in_first = GENERATE(false, true);
  Function f = lm::sin;
  for (int depth = 0; depth < 32; ++depth) {
    const Function rest = [f = std::make_shared<Function>(f)](const Tensor& x) { return sin((*f)(x * cos(x))); };
    const Function last = [](const Tensor& x) { return sin(2 * x); };
    f = [=](const Tensor& x) {
      return nests_in_first ? lm::cond(x < 1, rest, last, x) : lm::cond(x > 1, last, rest, x);
    };
  }
  CHECK(near(lm::jit(lm::hessian(f))(tensor(0.5)), lm::hessian(f)(tensor(0.5))));
}

TEST_CASE("a loop whose residuals could never be stored is refused") {
  const auto gradient = lm::jit(lm::grad([](const Tensor& x) { return bench::drift(x, std::int64_t{1} << 61); }));
  CHECK(throws<lm::ShapeError>([&] { gradient(tensor(1.0)); }, "too large"));
}

TEST_CASE("a long program is simplified throughout") {
  for (const std::uint32_t nodes : {10'000, 100'000})
    CHECK(lm::graph_of([&](const Tensor& x) { return bench::chain(x, nodes); }, tensor(1.0)).size() ==
          nodes / 5 * std::size_t{2});
}

TEST_CASE("reading elements one by one assembles their gradient once") {
  const auto f = [](const Tensor& x) {
    Tensor total = tensor(0.0);
    for (const Tensor& element : unbind(x)) total += element * element;
    return total;
  };
  const Tensor x = lm::arange(1000.0);
  CHECK(equal(lm::grad(f)(x), 2 * x));
  const std::string text = lm::graph_of(lm::grad(f), x).text();
  const std::size_t first = text.find("float64[1000] =");
  CHECK(first != std::string::npos);
  CHECK(first == text.rfind("float64[1000] ="));
}

TEST_CASE("nothing recurses on the length of a program") {
  const auto f = [](Tensor x) {
    for (int i = 0; i < 200'000; ++i) x = (x + 1)[lm::ellipsis];
    return x;
  };
  CHECK(equal(lm::grad(f)(tensor(0.0)), tensor(1.0)));
  const auto sums = [](Tensor x) {
    for (int i = 0; i < 200'000; ++i) x = flip(x + x, 0) / 2;
    return sum(x);
  };
  CHECK(equal(lm::grad(sums)(lm::zeros({2})), lm::ones({2})));
  CHECK(lm::graph_of(f, tensor(0.0)).size() == 200'000);
}

TEST_CASE("checkpoint on blocks of steps changes no gradient") {
  const Tensor x = lm::linspace(0, 1, 4);
  const Tensor want = lm::grad([](const Tensor& y) { return sum(bench::drift(y, 600)); })(x);
  const auto in_blocks = lm::grad([](const Tensor& y) { return sum(bench::drift_in_blocks(y, 20, 30)); });
  CHECK(near(in_blocks(x), want, 1e-12));
  CHECK(near(lm::jit(in_blocks)(x), want, 1e-12));
}
