// A program of its own: memory that other tests had freed would be reused here, and not counted.
#include "benchmarks/scaling.hpp"
#include "tests/support/testing.hpp"

TEST_CASE("checkpoint on blocks of steps leaves a gradient a tenth of its memory") {
  const bool is_jitted = GENERATE(false, true);
  const double plain = bench::gradient_megabytes(is_jitted, false);
  CHECK(plain > 25);  // One number for each element and step is 51 MB.
  CHECK(bench::gradient_megabytes(is_jitted, true) < plain / 10);
}

TEST_CASE("a chunked Jacobian never holds the whole basis") {
  const auto jacobian_at = [](std::int64_t points) {
    const Tensor t = lm::linspace(0, 1, points);
    const auto f = [&](const Tensor& p) { return sin(p[0] * t + p[1]); };
    const Tensor jacobian = lm::jacrev(f, {.chunk_size = 100})(lm::zeros({2}));
    lm::check(jacobian == lm::stack({t, ones_like(t)}, 1), "the Jacobian is wrong");
  };
  CHECK(bench::peak_growth([&] { jacobian_at(200); }, [&] { jacobian_at(20'000); }) < 200);
}

TEST_CASE("the gradient of a chunked vmap holds one chunk at a time") {
  const bool is_jitted = GENERATE(false, true);
  const auto run = [&](std::int64_t examples) {
    const auto f = [](const Tensor& x) {
      return lm::scan([&](const Tensor& c, const Tensor&) { return std::pair{c * x, lm::none}; }, x, 250).first;
    };
    const auto slopes = lm::grad([&](const Tensor& x) { return sum(lm::vmap(f, {.chunk_size = 2000})(x)); });
    const Tensor x = lm::ones({examples}) + 0 * lm::arange(examples);
    lm::check((is_jitted ? lm::jit(slopes)(x) : slopes(x)) == 251, "the gradient is wrong");
  };
  CHECK(bench::peak_growth([&] { run(4000); }, [&] { run(40'000); }) < 20);  // Each chunk saves 4 MB.
}

TEST_CASE("the gradient of a while_loop saves the steps that it takes, and no table") {
  const auto run = [](std::int64_t size) {
    const auto last = [&](const Tensor& x) {
      using Carry = std::pair<Tensor, Tensor>;
      const auto step = [&](const Carry& c) {
        const auto& [y, i] = c;
        return Carry{lm::index_put(y, {i + 1}, y[i] * x[i]), i + 1};
      };
      const auto test = [&](const Carry& c) { return c.second < size - 1; };
      return lm::while_loop(test, step, Carry{x, tensor(0)}, {.max_steps = 1'000'000'000}).first[-1];
    };
    const Tensor slopes = lm::jit(lm::grad(last))(lm::ones({size}));
    lm::check(sum(slopes) == size, "the gradient is wrong");
  };
  CHECK(bench::peak_growth([&] { run(200); }, [&] { run(4000); }) < 20);  // A table for each step is 128 MB.
}

TEST_CASE("one slow example does not make a batch of loop gradients save its steps for all") {
  const auto run = [](double most_steps) {
    const auto f = [](const Tensor& x) {
      return lm::while_loop([](const Tensor& y) { return y > 0; }, [](const Tensor& y) { return y - 1 + sin(y) / 9; },
                            x);
    };
    const Tensor x = where(lm::arange(8000) == 77, most_steps, lm::full({8000}, 0.5));
    lm::check(lm::jit(lm::vmap(lm::grad(f)))(x) > 0, "the gradient is wrong");
  };
  if (!lm::compile([](const Tensor& x) { return x; }, lm::zeros({2})).is_native()) return;
  CHECK(bench::peak_growth([&] { run(20); }, [&] { run(2000); }) < 20);  // It would be 128 MB.
}

TEST_CASE("a recorded program frees its intermediates as it goes") {
  const auto run = [](std::int64_t size) {
    // Sorting is not fused with anything, so each of the 50 results is stored.
    const auto f = [](Tensor x) {
      for (int i = 0; i < 50; ++i) x = sort(-x).values;
      return x;
    };
    lm::jit(f)(reshape(lm::arange(2 * size, lm::float64), {size, 2}));
  };
  CHECK(bench::peak_growth([&] { run(10); }, [&] { run(125'000); }) < 30);  // Each is 2 MB.
}

TEST_CASE("a check that fails in a fused sum needs none of its intermediates") {
  const auto f = [](const Tensor& x) {
    const Tensor kernel = exp(-square(unsqueeze(x, 1) - x));
    lm::check(kernel > 0.5, "too far apart");
    return sum(kernel);
  };
  if (!lm::compile(f, lm::zeros({2})).is_native()) return;
  const auto run = [&](std::int64_t size) {
    bool has_failed = false;
    try {
      lm::jit(f)(lm::linspace(0, 1, size));
    } catch (const lm::ValueError&) {
      has_failed = true;
    }
    lm::check(tensor(has_failed), "the check passed");
  };
  CHECK(bench::peak_growth([&] { run(100); }, [&] { run(3000); }) < 30);  // Each is 72 MB.
}

TEST_CASE("a large constant of captured points is fused, and can be read and kept like any other") {
  if (!lm::compile([](const Tensor& x) { return x; }, lm::zeros({2})).is_native()) return;
  Tensor kept;
  const auto run = [&](std::int64_t size) {
    const Tensor points = lm::arange(size, lm::float64);
    const auto n = static_cast<double>(size);
    const auto f = [&](const Tensor& scale) {
      kept = square(unsqueeze(points, 1) - points);
      lm::check(tensor(sum(kept).item<double>() == n * n * (n * n - 1) / 6), "the constant is wrong");
      return sum(exp(-kept * scale));
    };
    // Only neighbours count.
    const Tensor slope = lm::jit(lm::grad(f))(tensor(20.0));
    lm::check(abs(slope / (-2 * (n - 1) * std::exp(-20.0)) - 1) < 1e-9, "the gradient is wrong");
  };
  CHECK(bench::peak_growth([&] { run(100); }, [&] { run(2500); }) < 30);  // Each is 50 MB.
  run(2100);
  CHECK(kept(2, 5).item<double>() == 9);
  CHECK(lm::jit([&](const Tensor& i) { return kept[i][0]; })(tensor(7)).item<double>() == 49);
}

TEST_CASE("a convolution and its gradients never hold all the patches") {
  const bool is_jitted = GENERATE(false, true);
  const auto run = [&](std::int64_t size) {
    const auto gradients =
        lm::grad<0, 1>([](const Tensor& x, const Tensor& w) { return sum(square(lm::nn::conv1d(x, w))); });
    const Tensor x = reshape(lm::linspace(0, 1, size), {1, size});
    const Tensor w = reshape(lm::linspace(0, 1, 512), {1, 1, 512});
    is_jitted ? lm::jit(gradients)(x, w) : gradients(x, w);
  };
  CHECK(bench::peak_growth([&] { run(1000); }, [&] { run(30'000); }) < 30);  // The patches are 120 MB.
}
