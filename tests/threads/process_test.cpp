// What a process may do around lamina: fork, trap floating-point exceptions, and exit.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cfenv>
#include <cstdlib>
#include <thread>

#include "tests/support/derivatives.hpp"

namespace {

// The child succeeds if the work returns true. It is killed if it hangs.
Verdict in_child(const std::function<bool()>& work) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    _exit(work() ? EXIT_SUCCESS : EXIT_FAILURE);
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) != child) return {"there is no child"};
  return {status == 0 ? "" : "the child ended with status " + std::to_string(status)};
}

Tensor total(const Tensor& x) { return lm::sum(x * x + x); }

bool compiles_and_runs(std::int64_t size) {
  const Tensor x = lm::ones({size}).contiguous();
  const Tensor want = tensor(2.0 * static_cast<double>(size));
  return equal(total(x), want) && equal(lm::jit(total)(x), want) && equal(lm::compile(total, x)(x)[0], want);
}

constexpr std::int64_t threaded_size = 300'000;

// It is older than all that the library makes on first use, and so is destroyed later.
struct Lifelong {
  Lifelong() = default;
  Lifelong(const Lifelong&) = delete;
  Lifelong& operator=(const Lifelong&) = delete;
  ~Lifelong() {
    if (ends_process)
      _exit(compiles_and_runs(threaded_size) && kept(tensor(1.0)).item<double>() == 2 ? EXIT_SUCCESS : EXIT_FAILURE);
  }

  bool ends_process = false;
  Function kept = lm::jit(total);
} lifelong;

const bool compiles_before_main = compiles_and_runs(3);

}  // namespace

TEST_CASE("large ops run on both sides of a fork") {
  lm::set_num_threads(2);
  REQUIRE(compiles_and_runs(threaded_size));
  CHECK(in_child(
      [] { return compiles_and_runs(threaded_size) && in_child([] { return compiles_and_runs(threaded_size); }); }));
  CHECK(compiles_and_runs(threaded_size));
}

TEST_CASE("large decompositions run on several threads at once, after a fork, and under traps") {
  lm::set_num_threads(2);
  const Tensor a = lm::diag(lm::arange(170, lm::float64)) + lm::ones({170, 170});
  const auto agree = [&] {
    const Tensor values = lm::flip(lm::linalg::eigh(a).eigenvalues, 0);
    return static_cast<bool>(near(lm::linalg::svdvals(lm::stack({a, -a})), lm::stack({values, values}), 0, 1e-10));
  };
  bool agree_beside = false;
  std::thread beside([&] { agree_beside = agree(); });
  CHECK(agree());
  beside.join();
  CHECK(agree_beside);
  CHECK(in_child([&] { return feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW), agree(); }));
}

TEST_CASE("a child can use a jit function that another thread was compiling") {
  const auto shared = lm::jit(total, {.max_entries = 2});
  const auto is_right = [&](std::int64_t size) {
    return shared(lm::ones({size})).item<double>() == 2.0 * static_cast<double>(size);
  };
  std::atomic<std::int64_t> latest = 20'000;
  const std::jthread busy([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) is_right(++latest);
  });
  for (int round = 0; round < 5; ++round) CHECK(in_child([&] { return is_right(latest) && is_right(7); }));
}

TEST_CASE("jit raises no trap that eager mode does not") {
  lm::set_num_threads(2);
  CHECK(in_child([] {
    constexpr int traps = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW;
    if (feenableexcept(traps) < 0) return true;  // The processor has none.
    const auto agrees = [](const Function& f, const Tensor& x) {
      const Tensor want = f(x);
      return static_cast<bool>(near(lm::jit(f)(x), want));
    };
    const Function scaled = [](const Tensor& x) { return x / x[0]; };
    const auto guarded = [](const Tensor& x) {
      const auto inverse = [](const Tensor& y) { return 1 / y + 1 / tensor(0.0); };
      return lm::cond(x > 0, inverse, [](const Tensor& y) { return y; }, x);
    };
    return agrees(total, lm::ones({3})) && agrees(lm::vmap(forward(scaled)), lm::ones({37, 3})) &&
           agrees(lm::vmap(reverse(scaled)), lm::ones({100'003, 3})) && agrees(guarded, tensor(0.0)) &&
           fegetexcept() == traps;
  }));
}

TEST_CASE("a static object may compile in its constructor and in its destructor") {
  CHECK(compiles_before_main);
  const auto exit_now = [] {
    lifelong.ends_process = true;
    lifelong.kept(tensor(1.0));
    std::exit(EXIT_FAILURE);
  };
  CHECK(in_child([&] { return exit_now(), false; }));
  CHECK(in_child([&] { return std::thread(exit_now).join(), false; }));
}

TEST_CASE("a thread-local object may compile in its destructor") {
  struct LastAct {
    bool* has_worked;
    ~LastAct() { *has_worked = compiles_and_runs(threaded_size); }
  };
  bool has_worked = false;
  std::thread([&] {
    static thread_local const LastAct act{&has_worked};
    compiles_and_runs(threaded_size);
  }).join();
  CHECK(has_worked);
}
