// Counts the calls of malloc and its relatives, through which operator new, OpenMP and Eigen all allocate.
#include <atomic>
#include <cerrno>
#include <thread>

#include "lamina/eigen.hpp"
#include "tests/support/testing.hpp"

namespace {
std::atomic<long> allocations = 0;
}

// NOLINTBEGIN(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name)
#ifndef __GLIBC__
// Other C libraries lack the names below.
void* operator new(std::size_t bytes) { return ++allocations, std::malloc(bytes); }
void* operator new(std::size_t bytes, const std::nothrow_t&) noexcept { return operator new(bytes); }
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }
#else
extern "C" {
void* __libc_malloc(std::size_t);
void* __libc_calloc(std::size_t, std::size_t);
void* __libc_realloc(void*, std::size_t);
void* __libc_memalign(std::size_t, std::size_t);

void* malloc(std::size_t bytes) noexcept { return ++allocations, __libc_malloc(bytes); }
void* calloc(std::size_t count, std::size_t bytes) noexcept { return ++allocations, __libc_calloc(count, bytes); }
void* realloc(void* memory, std::size_t bytes) noexcept { return ++allocations, __libc_realloc(memory, bytes); }
void* memalign(std::size_t alignment, std::size_t bytes) noexcept {
  return ++allocations, __libc_memalign(alignment, bytes);
}
void* aligned_alloc(std::size_t alignment, std::size_t bytes) noexcept { return memalign(alignment, bytes); }
int posix_memalign(void** memory, std::size_t alignment, std::size_t bytes) noexcept {
  *memory = memalign(alignment, bytes);
  return *memory == nullptr ? ENOMEM : 0;
}
}
#endif
// NOLINTEND(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name)

namespace {

using Doubles = std::vector<double>;

template <std::invocable F>
long allocations_in(const F& f) {
  const long before = allocations;
  f();
  return allocations - before;
}

// In a kernel's first two runs, on a new thread, which has no cached memory and no team of workers yet.
long allocations_in_runs(const lm::Kernel& kernel, const std::vector<lm::InputBuffer>& inputs,
                         const std::vector<lm::OutputBuffer>& outputs) {
  long count = -1;
  std::thread([&] {
    lm::Workspace work = kernel.workspace();
    count = allocations_in([&] {
      kernel.run(inputs, outputs, work);
      kernel.run(inputs, outputs, work);
    });
  }).join();
  return kernel.is_native() ? count : 0;  // Only machine code makes the promise.
}

Tensor simulate(const Tensor& x) {
  const auto step = [](const Tensor& state, const Tensor& i) {
    const Tensor a = lm::outer(state, state) + lm::eye(3) * 4;
    const Tensor next =
        lm::cond(state[i % 3] > 0, [&] { return lm::linalg::solve(a, lm::sin(state)); }, [&] { return -state; });
    return std::pair(next, lm::sum(next));
  };
  return lm::scan(step, x, 5).second;
}

}  // namespace

TEST_CASE("the count sees the library's allocations") {
  const lm::Kernel kernel = lm::compile(simulate, lm::zeros({3}));
  CHECK(allocations_in([&] { kernel.workspace(); }) > 0);
}

TEST_CASE("run allocates nothing") {
  lm::set_num_threads(GENERATE(1, 3));
  SECTION("with control flow, a solve and strided buffers") {
    const lm::Kernel kernel = lm::compile(lm::jacrev(simulate), lm::zeros({3}));
    Eigen::MatrixXd jacobian = Eigen::MatrixXd::Ones(5, 3);
    CHECK(allocations_in_runs(kernel, {jacobian.row(0)}, {jacobian}) == 0);
  }
  SECTION("with large products") {
    const auto f = [](const Tensor& x, const Tensor& w) { return lm::sum(lm::tanh(lm::matmul(x, w))); };
    const Tensor x = lm::ones({700, 300});
    const Tensor w = lm::transpose(lm::ones({200, 300}), 0, 1);
    Doubles gradient(w.numel());
    CHECK(allocations_in_runs(lm::compile(lm::grad<1>(f), x, w), {x, w}, {gradient}) == 0);
  }
  SECTION("with a small svd") {
    const auto f = [](const Tensor& a) { return lm::sum(lm::log(lm::linalg::svdvals(a))); };
    const Tensor a = tensor({{1.0, 2.0}, {3.0, 5.0}});
    Doubles gradient(4);
    CHECK(allocations_in_runs(lm::compile(lm::grad(f), a), {a}, {gradient}) == 0);
  }
  SECTION("with a convolution") {
    const auto f = [](const Tensor& x, const Tensor& w) { return lm::sum(lm::square(lm::nn::conv2d(x, w))); };
    const Tensor x = lm::ones({4, 3, 30, 30});
    const Tensor w = lm::ones({8, 3, 3, 3});
    Doubles gradient(x.numel());
    CHECK(allocations_in_runs(lm::compile(lm::grad(f), x, w), {x, w}, {gradient}) == 0);
  }
  SECTION("on a batch") {
    const lm::Kernel kernel = lm::compile_batched(simulate, lm::zeros({3}));
    for (const int n : {1, 20'001}) {
      const Doubles x(3L * n, 0.5);
      Eigen::MatrixXd y(n, 5);
      CHECK(allocations_in_runs(kernel, {x}, {y}) == 0);
    }
  }
}

TEST_CASE("try_run allocates nothing when it fails") {
  const auto f = [](const Tensor& x) { return lm::check(x > 0, "must be positive"), x; };
  for (const lm::Kernel& kernel : {lm::compile(f, lm::zeros({2})), lm::compile_batched(f, lm::zeros({2}))}) {
    lm::Workspace work = kernel.workspace();
    lm::Workspace foreign = lm::compile(f, lm::zeros({2})).workspace();
    const Tensor matrix = lm::zeros({1, 1, 1, 1, 1, 1, 1, 2});
    const std::array good{1.0, 2.0};
    std::array<double, 2> y{};
    int successes = 0;
    const auto attempt = [&](bool succeeded) { successes += succeeded ? 1 : 0; };
    CHECK(allocations_in([&] {
            attempt(kernel.try_run({good, good}, {y}, work));
            attempt(kernel.try_run({1.0}, {y}, work));
            attempt(kernel.try_run({std::array{1.0F, 2.0F}}, {y}, work));
            attempt(kernel.try_run({matrix}, {y}, work));
            attempt(kernel.try_run({Tensor()}, {y}, work));
            attempt(kernel.try_run({good}, {y}, foreign));
          }) == 0);
    const long count = allocations_in([&] { attempt(kernel.try_run({std::array{1.0, -2.0}}, {y}, work)); });
    CHECK((count == 0 || !kernel.is_native()));
    CHECK(successes == 0);
  }
}
