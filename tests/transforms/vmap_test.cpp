#include "tests/support/testing.hpp"

namespace {

Tensor minus(const Tensor& a, const Tensor& b) { return a - b; }

const Tensor rows = tensor({{1.0, 2.0}, {3.0, 4.0}, {5.0, 6.0}});

}  // namespace

TEST_CASE("in_dims and out_dims place the examples, in chunks of any size") {
  const std::optional<std::int64_t> chunk = GENERATE(std::optional<std::int64_t>(), 1, 2, 64);
  const Tensor columns = transpose(rows, 0, 1);
  CHECK(equal(lm::vmap(minus, {.chunk_size = chunk})(rows, 3 * rows), -2 * rows));
  CHECK(equal(lm::vmap(minus, {.in_dims = {0, lm::none}, .chunk_size = chunk})(rows, rows[0]), rows - rows[0]));
  CHECK(
      equal(lm::vmap(minus, {.in_dims = {-1, 0}, .out_dims = {1}, .chunk_size = chunk})(columns, 2 * rows), -columns));

  const auto parts = [](const Tensor& x, int k) { return std::tuple{x * k, tensor({1.0, 2.0}), tensor(7.0), k}; };
  const auto [scaled, repeated, shared, k] =
      lm::vmap(parts, {.out_dims = {0, -1, lm::none, 0}, .chunk_size = chunk})(rows, 2);
  CHECK(equal(scaled, 2 * rows));
  CHECK(equal(repeated, tensor({{1.0, 1.0, 1.0}, {2.0, 2.0, 2.0}})));
  CHECK(equal(shared, tensor(7.0)));
  CHECK(k == 2);

  const auto total = [&](const Tensor& x) { return sum(square(lm::vmap(minus, {.chunk_size = chunk})(x, rows))); };
  CHECK(equal(lm::grad(total)(2 * rows), 2 * rows));
}

TEST_CASE("the function runs once for each chunk") {
  int calls = 0;
  const auto f = [&](const Tensor& x) { return ++calls, x; };
  lm::vmap(f)(rows);
  CHECK(calls == 1);
  lm::vmap(f, {.chunk_size = 2})(rows);
  CHECK(calls == 3);
}

TEST_CASE("a recording holds one loop over the chunks") {
  const auto scaled = [](const Tensor& x, const Tensor& w) { return std::pair{sin(x * w), w * w}; };
  const auto with_chunks = [&](std::optional<std::int64_t> chunk) {
    return [=](const Tensor& x) {
      const auto [each, shared] =
          lm::vmap(scaled, {.in_dims = {1, lm::none}, .out_dims = {1, lm::none}, .chunk_size = chunk})(x, sum(x, 1));
      return sum(each * x, 0) * sum(shared);
    };
  };
  const auto f = with_chunks(3);
  const auto whole = with_chunks(lm::none);
  const auto total = [](const auto& g) { return [=](const Tensor& x) { return sum(g(x)); }; };
  const Tensor x = reshape(lm::linspace(-1, 0.5, 20), {2, 10});
  CHECK(near(lm::jit(f)(x), whole(x)));
  CHECK(near(lm::jit(lm::grad(total(f)))(x), lm::grad(total(whole))(x)));
  CHECK(near(lm::hessian(lm::jit(total(f)))(x), lm::hessian(total(whole))(x)));
  CHECK(near(lm::jit(lm::jacfwd(whole, {.chunk_size = 3}))(x), lm::jacfwd(whole)(x)));
  CHECK(near(lm::jit(lm::jacrev(whole, {.chunk_size = 3}))(x), lm::jacfwd(whole)(x)));

  const auto grows = [](const auto& g) {
    return lm::graph_of(g, lm::zeros({2, 1000})).size() > lm::graph_of(g, lm::zeros({2, 100})).size();
  };
  CHECK(!grows(lm::grad(total(f))));
  CHECK(!grows(lm::jacfwd(whole, {.chunk_size = 3})));
  CHECK(!grows(lm::jacrev(whole, {.chunk_size = 3})));
}

TEST_CASE("under an eager gradient, a chunk may read a shared value or not") {
  const bool reads = GENERATE(false, true);
  const Tensor x = lm::linspace(0, 1, 25'000);
  const auto total = [&](const Tensor& w) {
    const auto f = [&](const Tensor& t) { return reads && (w * 2).item<double>() < 0 ? t : sin(w * t); };
    return sum(lm::vmap(f, {.chunk_size = 10'000})(x));
  };
  CHECK(near(lm::grad(total)(tensor(2.0)), sum(x * cos(2 * x))));
}

TEST_CASE("vmaps nest, and may capture each other's examples") {
  const auto table = [](const Tensor& a) { return lm::vmap([&](const Tensor& b) { return a - b; })(rows[0]); };
  CHECK(equal(lm::vmap(table)(tensor({10.0, 20.0, 30.0})), tensor({{9.0, 8.0}, {19.0, 18.0}, {29.0, 28.0}})));
}

TEST_CASE("vmap takes no examples, or only an index") {
  const auto gradient = lm::grad([](const Tensor& x) { return sum(x * x); });
  CHECK(equal(lm::vmap(gradient)(lm::zeros({0, 3})), lm::zeros({0, 3})));
  CHECK(equal(lm::vmap(gradient, {.chunk_size = 2})(lm::zeros({0, 3})), lm::zeros({0, 3})));
  CHECK(equal(lm::vmap([](const Tensor& i) { return gather(rows, 0, i); })(tensor({{{2, 0}}, {{1, 1}}})),
              tensor({{{5.0, 2.0}}, {{3.0, 4.0}}})));
}

TEST_CASE("an error under vmap is that of the first example that fails, in its own shapes") {
  const auto pick = [](const Tensor& x, const Tensor& i) { return x[i]; };
  CHECK(message_of<lm::IndexError>([&] { lm::vmap(pick)(rows, tensor({0, 2, 5})); }) ==
        message_of<lm::IndexError>([&] { pick(rows[1], tensor(2)); }));
  CHECK(message_of<lm::ShapeError>([&] { lm::vmap(minus)(rows, lm::eye(3)); }) ==
        message_of<lm::ShapeError>([&] { minus(rows[0], lm::ones({3})); }));
}

TEST_CASE("vmap refuses what it cannot map, and names the way out") {
  const auto call = [](const lm::VmapOptions& options) { return [=] { lm::vmap(minus, options)(rows, rows); }; };
  CHECK(throws<lm::ValueError>(call({.in_dims = {0, 0, 0}}), "vmap: in_dims has 3 entries for 2 arguments"));
  CHECK(throws<lm::ValueError>(call({.in_dims = lm::none}), "there is nothing to map over"));
  CHECK(throws<lm::ShapeError>(call({.in_dims = {0, -3}}), "argument 1 has shape [3, 2], and so no dim -3"));
  CHECK(throws<lm::ShapeError>(call({.in_dims = {0, 1}}), "argument 1 has 2 examples but argument 0 has 3"));
  CHECK(throws<lm::ValueError>(call({.out_dims = {0, 0}}), "out_dims has 2 entries for 1 result"));
  CHECK(throws<lm::ValueError>(call({.out_dims = lm::none}), "its out_dim cannot be none"));
  CHECK(throws<lm::ShapeError>(call({.out_dims = 2}), "its out_dim must be from -2 to 1, got 2"));
  CHECK(throws<lm::ValueError>(call({.chunk_size = 0}), "chunk_size must be at least 1"));
  CHECK(throws<lm::TransformError>([] { lm::vmap([](const Tensor& x) { return x[0] > 0 ? x : -x; })(rows); },
                                   "batched by vmap; keep it a tensor, and branch with lm::where, lm::cond"));
}
