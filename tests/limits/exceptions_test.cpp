// What the user's code throws arrives unchanged, and leaves nothing behind.
#include <atomic>
#include <latch>
#include <memory>
#include <thread>

#include "tests/limits/hosts.hpp"
#include "tests/support/testing.hpp"

using namespace lamina::testing;

namespace {

// Each holds a share of a token, so the token's count shows whether lamina still keeps one.
struct Plain {
  std::shared_ptr<int> token;
};
struct Standard : Plain, std::runtime_error {
  explicit Standard(const std::shared_ptr<int>& its_token) : Plain{its_token}, std::runtime_error("mine") {}
};
// Lamina must not take it for one of its own.
struct NoMemory : Plain, std::bad_alloc {
  explicit NoMemory(const std::shared_ptr<int>& its_token) : Plain{its_token} {}
};

// sin, except that it throws on the call that uses up the fuse.
template <class Thrown>
struct Fused {
  Tensor operator()(const Tensor& x) const {
    const Tensor y = sin(x);
    if (--*fuse == 0) throw Thrown{fuse};
    return y;
  }

  std::shared_ptr<int> fuse;
};

// Throws from each call of the innermost function in turn, up to `most`. A recording that is never used may drop it.
template <class Thrown>
void check_recovery(const std::function<VectorFunction(const VectorFunction&)>& around, int most) {
  const Tensor x = tensor({0.5, 1.5});
  const auto fuse = std::make_shared<int>(0);
  const Tensor want = around(Fused<Thrown>{fuse})(x);
  const int calls = -*fuse;
  REQUIRE(calls > 0);
  int arrivals = 0;
  for (int call = 1; call <= std::min(calls, most); ++call) {
    CAPTURE(call);
    const VectorFunction f = around(Fused<Thrown>{fuse});
    *fuse = call;
    try {
      const Tensor got = f(x);
      CHECK(near(got, want));
    } catch (const Thrown& thrown) {
      CHECK(thrown.token == fuse);
      ++arrivals;
    }
    CHECK(near(f(x), want));
  }
  CHECK(arrivals > 0);
  CHECK(fuse.use_count() == 1);
  CHECK(message_of<lm::ShapeError>([&] { reshape(x, {3}); }).starts_with("reshape: "));
}

}  // namespace

TEST_CASE("an exception arrives from any call of the user's code, and the same function works afterwards") {
  for (const Host& host : hosts()) {
    CAPTURE(host.name);
    check_recovery<Plain>(host.around, 8);
    check_recovery<Standard>(host.around, 1);
    check_recovery<NoMemory>(host.around, 1);
  }
}

TEST_CASE("so it does through several transforms") {
  const std::vector<Host>& all = hosts();
  for (std::size_t i = 0; i < all.size(); ++i) {
    for (std::size_t step : {1, 7, 12}) {
      const Host& outer = all[i];
      const Host& inner = all[(i + step) % all.size()];
      if (!inner.takes_tracers) continue;
      CAPTURE(outer.name, inner.name);
      check_recovery<Plain>([&](const VectorFunction& f) { return outer.around(inner.around(f)); }, 2);
    }
  }
}

TEST_CASE("try_run is false if an external function throws") {
  const auto fuse = std::make_shared<int>(1);
  const Tensor x = tensor({0.5, 1.5});
  const lm::Kernel kernel = lm::compile(lm::external(Fused<Plain>{fuse}, x), x);
  lm::Workspace work = kernel.workspace();
  std::vector<double> y(2);
  CHECK(!kernel.try_run({x}, {y}, work));
  CHECK(kernel.try_run({x}, {y}, work));
  CHECK(near(tensor(y), sin(x)));
}

TEST_CASE("an external function beside work on several threads throws to its caller") {
  const int threads = lm::num_threads();
  lm::set_num_threads(3);
  const auto fuse = std::make_shared<int>(5);
  const auto f = [&](const Tensor& x) { return sum(exp(lm::external(Fused<Plain>{fuse}, x)(cos(x)))); };
  const Tensor xs = lm::full({8, 50'000}, 0.5);
  const Tensor want = lm::full({8}, 50'000 * std::exp(std::sin(std::cos(0.5))));
  const auto jitted = lm::jit(lm::vmap(f));
  CHECK_THROWS_AS(jitted(xs), Plain);
  CHECK(near(jitted(xs), want));
  const lm::Kernel kernel = lm::compile_batched(f, xs[0]);
  *fuse = 5;
  CHECK_THROWS_AS(kernel(xs), Plain);
  CHECK(near(kernel(xs)[0], want));
  lm::set_num_threads(threads);
}

TEST_CASE("a recording that throws does not hold up the threads that call the same function") {
  constexpr int callers = 4;
  std::atomic<int> recordings = 0;
  std::latch all_recording(callers);
  const auto f = lm::jit([&](const Tensor& x) {
    const int number = recordings++;
    if (number < callers) all_recording.arrive_and_wait();
    if (number < callers / 2) throw Plain{};
    return sin(x);
  });
  std::atomic<int> thrown = 0;
  std::atomic<int> right = 0;
  {
    std::vector<std::jthread> threads(callers);
    for (std::jthread& thread : threads)
      thread = std::jthread([&] {
        for (int call = 0; call < 2; ++call) {
          try {
            right += near(f(tensor(0.5)), tensor(std::sin(0.5))) ? 1 : 0;
          } catch (const Plain&) {
            ++thrown;
          }
        }
      });
  }
  CHECK(thrown == callers / 2);
  CHECK(right == 2 * callers - callers / 2);
  CHECK(f.compilations() == 1);
}
