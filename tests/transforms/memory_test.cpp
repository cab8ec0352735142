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
