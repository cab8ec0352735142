// Threads that use the same things at once. The `threads` preset runs this under ThreadSanitizer.
#include <algorithm>
#include <array>
#include <barrier>
#include <latch>
#include <thread>

#include "lamina/eigen.hpp"
#include "tests/support/testing.hpp"

namespace {

constexpr int thread_count = 4;

// Starts work(0), work(1), ... together, each on its own thread, and gives the first complaint.
template <std::invocable<int> Work>
Verdict on_each_thread(const Work& work) {
  std::array<Verdict, thread_count> verdicts;
  std::latch start(thread_count);
  {
    std::array<std::jthread, thread_count> threads;
    for (int k = 0; k < thread_count; ++k) {
      threads[k] = std::jthread([&, k] {
        start.arrive_and_wait();
        verdicts[k] = work(k);
      });
    }
  }
  const auto* failed = std::ranges::find_if(verdicts, [](const Verdict& verdict) { return !verdict; });
  return failed == verdicts.end() ? Verdict{} : *failed;
}

// Runs check(0), check(1), ... up to the first complaint.
template <std::invocable<int> Check>
Verdict repeated(int times, const Check& check) {
  for (int round = 0; round < times; ++round)
    if (Verdict verdict = check(round); !verdict) return verdict;
  return {};
}

Tensor sum_of_cubes(const Tensor& x) { return sum(x * x * x); }

}  // namespace

TEST_CASE("threads fill and empty the cache of one jit function") {
  const auto gradient = lm::jit(lm::grad(sum_of_cubes), {.max_entries = 2});
  CHECK(on_each_thread([&](int k) {
    return repeated(8, [&](int round) {
      const Tensor x = lm::linspace(1, 2, 2 + (k + round) % 3) + k;
      return near(gradient(x), 3 * x * x);
    });
  }));
  CHECK(gradient.compilations() >= 3);
}

TEST_CASE("threads transform one jit function in different ways") {
  const auto f = lm::jit(sum_of_cubes);
  const Tensor x = tensor({1.0, 2.0, 3.0});
  CHECK(on_each_thread([&](int k) {
    return repeated(8, [&](int round) {
      switch ((k + round) % 4) {
        case 0: return near(f(x), tensor(36.0));
        case 1: return near(lm::grad(f)(x), tensor({3.0, 12.0, 27.0}));
        case 2: return near(lm::vmap(f)(lm::stack({x, -x})), tensor({36.0, -36.0}));
        default: return near(lm::hessian(f)(x), diag(6 * x));
      }
    });
  }));
}

TEST_CASE("threads share a pullback through control flow") {
  const auto power = [](const Tensor& x) {
    const auto step = lm::checkpoint([](const Tensor& product, const Tensor& factor) { return product * factor; });
    const auto body = [&](const Tensor& carry, const Tensor&) { return std::pair{step(carry, x), carry}; };
    return lm::scan(body, ones_like(x), 4).first;
  };
  const Tensor x = tensor({1.0, 2.0});
  const auto pullback = std::get<1>(lm::vjp(lm::jit(power), x));
  CHECK(on_each_thread([&](int k) {
    return repeated(20, [&](int) { return near(std::get<0>(pullback(full_like(x, k))), k * tensor({4.0, 32.0})); });
  }));
}

TEST_CASE("a check that fails on one thread is not seen by the others") {
  const auto root = lm::jit([](const Tensor& x) {
    lm::check(x >= 0, "negative");
    return sqrt(x);
  });
  CHECK(on_each_thread([&](int k) {
    return repeated(200, [&](int round) {
      const bool is_valid = (k + round) % 2 == 0;
      try {
        const Tensor y = root(tensor(is_valid ? 4.0 : -4.0));
        return is_valid ? near(y, tensor(2.0)) : Verdict{"a negative number passed"};
      } catch (const lm::ValueError&) {
        return Verdict{is_valid ? "a positive number failed" : ""};
      }
    });
  }));
}

TEST_CASE("threads race to make the row-major copy of one view") {
  for (int round = 0; round < 20; ++round) {
    const Tensor view = transpose(reshape(lm::arange(6.0), {2, 3}), 0, 1);
    CHECK(on_each_thread([&](int) { return near(reshape(view.contiguous(), {6}), tensor({0.0, 3, 1, 4, 2, 5})); }));
  }
}

TEST_CASE("a tensor is freed by another thread than the one that made it") {
  const std::int64_t size = GENERATE(3, 1'000, 100'000);  // One for each kind of storage.
  std::array<Tensor, thread_count> made;
  std::barrier turn(thread_count);
  const auto pass_tensors = [&](int k) {
    const int neighbour = (k + 1) % thread_count;
    Verdict verdict;
    for (int round = 0; round < 20; ++round) {
      made[k] = lm::arange(size, lm::float64) + k;
      turn.arrive_and_wait();
      const Tensor taken = std::move(made[neighbour]);
      turn.arrive_and_wait();
      if (verdict) verdict = near(taken[size - 1], tensor(static_cast<double>(size - 1 + neighbour)));
    }
    return verdict;
  };
  CHECK(on_each_thread(pass_tensors));
}

TEST_CASE("threads start parallel kernels while the thread count changes") {
  const Tensor a = lm::random::normal(lm::random::key(1), {300, 300});
  const auto f = [](const Tensor& m) { return sum(sort(tanh(matmul(m, m) / 300)).values, 0); };
  const auto compiled = lm::jit(f);
  const Tensor expected = f(a);
  const int before = lm::num_threads();
  CHECK(on_each_thread([&](int k) {
    return repeated(4, [&](int round) {
      lm::set_num_threads(1 + (k + round) % 3);
      return near(round % 2 == 0 ? f(a) : compiled(a), expected, 1e-10);
    });
  }));
  lm::set_num_threads(before);
}

TEST_CASE("threads share a sparse Hessian that is not yet compiled") {
  const lm::SparseHessian hessian = lm::sparse_hessian(sum_of_cubes, lm::zeros({50}));
  CHECK(on_each_thread([&](int k) {
    const Tensor x = lm::arange(50.0) + k;
    return near(lm::from_eigen(Eigen::VectorXd(hessian(x).diagonal())), 6 * x);
  }));
}
