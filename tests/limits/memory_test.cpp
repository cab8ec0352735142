// Running out of memory, and keeping none. The program replaces operator new and sets limits on itself.
#include <dlfcn.h>
#include <malloc.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <thread>

#include "lamina/eigen/sparse.hpp"
#include "tests/limits/hosts.hpp"
#include "tests/support/testing.hpp"

using namespace lamina::testing;

namespace {

std::atomic<long> live_blocks = 0;
// If it is not negative: how many more allocations the library gets on this thread.
thread_local long library_allowance = -1;

bool is_in_library(void* address) {
  static std::atomic<void*> known = nullptr;  // All its allocations come from one place.
  Dl_info info;
  if (known == nullptr && dladdr(address, &info) != 0 &&
      std::string_view(info.dli_fname).find("/liblamina.so") != std::string_view::npos)
    known = address;
  return address == known;
}

}  // namespace

void* operator new(std::size_t bytes) {
  if (library_allowance >= 0 && is_in_library(__builtin_return_address(0))) {
    if (library_allowance == 0) throw std::bad_alloc();
    --library_allowance;
  }
  void* block = std::malloc(bytes);
  if (block == nullptr) throw std::bad_alloc();
  ++live_blocks;
  return block;
}
void operator delete(void* block) noexcept {
  if (block != nullptr) --live_blocks;
  std::free(block);
}
void operator delete(void* block, std::size_t) noexcept { operator delete(block); }

namespace {

using Work = std::function<void()>;

constexpr long megabyte = 1 << 20;

Tensor sine(const Tensor& x) { return sin(x); }

// A thread keeps some small blocks for reuse, until it ends.
void on_new_thread(const Work& work) { std::thread(work).join(); }

long heap_bytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<long>(heap.uordblks + heap.hblkhd);
}

long mapped_bytes() {
  long pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  return pages * sysconf(_SC_PAGESIZE);
}

struct Growth {
  long heap, mapped;
};

// What `calls` calls add, after `warm_up` of them have filled the caches.
Growth growth_over(long calls, long warm_up, const std::function<void(long)>& call) {
  for (long i = 0; i < warm_up; ++i) call(i);
  const Growth before{heap_bytes(), mapped_bytes()};
  for (long i = 0; i < calls; ++i) call(warm_up + i);
  return {heap_bytes() - before.heap, mapped_bytes() - before.mapped};
}

// Runs `work` in a child that may map only `room` more bytes. The child must then still get derivatives right.
// Gives the message of the DeviceError, or "finished", or what went wrong.
std::string under_cap(long room, const Work& work) {
  std::array<int, 2> channel{};
  REQUIRE(pipe(channel.data()) == 0);
  const pid_t child = fork();
  if (child == 0) {
    [&]() noexcept {
      const auto report = [&](std::string_view text) {
        if (write(channel[1], text.data(), text.size()) < 0) _exit(1);
      };
      std::signal(SIGABRT, SIG_DFL);
      std::signal(SIGSEGV, SIG_DFL);
      const rlimit cap{static_cast<rlim_t>(mapped_bytes() + room), RLIM_INFINITY};
      if (setrlimit(RLIMIT_AS, &cap) != 0) _exit(1);
      try {
        work();
        report("finished");
      } catch (const lm::DeviceError& error) {
        report(error.what());
      }
      _exit(near(lm::grad(sine)(tensor(0.0)), tensor(1.0)) ? 0 : 1);
    }();
  }
  close(channel[1]);
  int status = 0;
  waitpid(child, &status, 0);
  std::string text(256, ' ');
  text.resize(std::max<long>(0, read(channel[0], text.data(), text.size())));
  close(channel[0]);
  return status == 0 ? text : "the process ended with status " + std::to_string(status);
}

}  // namespace

// These come first: a child has none of its parent's threads, and would fill the heaps that those had reserved.
TEST_CASE("under any cap, loading LLVM and compiling finish or are a DeviceError") {
  setenv("LAMINA_CACHE", "", 1);
  const auto chain = [](Tensor x) {
    for (int i = 0; i < 300; ++i) x = x * x - i;
    return x;
  };
  for (const long enough : {512 * megabyte, 128 * megabyte}) {
    for (long room = megabyte; room <= enough; room *= 2) {
      const std::string outcome = under_cap(room, [&] { lm::jit(lm::grad(chain))(tensor(0.5)); });
      CAPTURE(room, outcome);
      CHECK((outcome == "finished" || (room < enough && outcome.find("out of memory") != std::string::npos)));
    }
    lm::jit(lm::sin)(tensor(0.5));  // From here on LLVM is loaded.
  }
}

TEST_CASE("under a cap, whatever runs out of memory is a DeviceError") {
  const auto forever = [](Tensor x) {
    while (x.defined()) x = sin(x);
    return x;
  };
  const auto same = [](const Tensor& x) { return x; };
  const auto step = [](const Tensor& c, const Tensor&) { return std::pair{sin(c), c}; };
  const auto sorted_twice = [](const Tensor& x) { return sum(sort(sin(sort(x).values)).values); };
  const auto coupled = [](const Tensor& x) { return sin(x * sum(x)); };
  const Tensor x = tensor(0.5);
  const Tensor large = lm::ones({50'000'000});
  const std::vector<std::pair<std::string, Work>> cases{
      {"cumsum", [&] { cumsum(large, 0); }},
      {"sort", [&] { sort(lm::arange(5'000'000, lm::float64)); }},
      {"to_vector", [&] { large.to_vector<double>(); }},
      {"unbind", [&] { unbind(lm::ones({2'000'000})); }},
      {"linalg::svd", [&] { lm::linalg::svd(lm::ones({2000, 2000})); }},
      {"sin", [&] { lm::grad(forever)(x); }},
      {"sin", [&] { lm::jit(forever)(x); }},
      {"jacfwd", [&] { lm::jacfwd(same)(lm::ones({10'000})); }},
      {"", [&] { lm::scan(step, x, 2'000'000); }},
      {"jit", [&] { lm::jit([&](const Tensor& y) { return lm::scan(step, y, 50'000'000); })(x); }},
      {"Kernel::workspace", [&] { lm::compile(sorted_twice, large).workspace(); }},
      {"sparse_jacobian", [&] { lm::sparse_jacobian(coupled, lm::ones({10'000})); }}};
  for (const auto& [op, work] : cases) {
    const std::string outcome = under_cap(100 * megabyte, work);
    CAPTURE(op, outcome);
    CHECK(outcome.find(op + ": the cpu is out of memory: cannot allocate ") != std::string::npos);
  }
}

TEST_CASE("the buffers that are kept for reuse give way") {
  const auto after_large_tensors = [](const Work& work) {
    return under_cap(100 * megabyte, [&] {
      lm::set_num_threads(1);
      std::vector<Tensor>{lm::ones({5'000'000}).contiguous(), lm::ones({5'000'000}).contiguous()}.clear();
      work();
    });
  };
  CHECK(after_large_tensors([] { lm::ones({8'000'000}).contiguous(); }) == "finished");
  CHECK(after_large_tensors([] { lm::ones({4'000'000}).to_vector<double>(); }) == "finished");
  CHECK(after_large_tensors([] { unbind(lm::ones({200'000})); }) == "finished");
}

TEST_CASE("with no room for more threads, an op runs on those that it has") {
  CHECK(under_cap(40 * megabyte, [] {
          lm::set_num_threads(64);
          lm::check(sum(sin(lm::arange(1'000'000, lm::float64)) < 2) == 1'000'000, "wrong");
        }) == "finished");
}

TEST_CASE("under any cap, a large decomposition finishes or is a DeviceError") {
  const auto decompose = [] {
    lm::set_num_threads(1);
    lm::linalg::eigh(lm::ones({200, 200}));
  };
  for (long room = megabyte; room <= 5 * megabyte; room += megabyte / 4) {
    const std::string outcome = under_cap(room, decompose);
    CAPTURE(room, outcome);
    CHECK((outcome == "finished" || outcome.find("linalg::eigh: the cpu is out of memory") != std::string::npos));
  }
  CHECK(under_cap(32 * megabyte, decompose) == "finished");
}

TEST_CASE("whichever allocation fails, the error is a DeviceError, nothing leaks, and the function works afterwards") {
  const Tensor x = tensor({0.5, 1.5});
  for (const Host& host : hosts()) {
    const Tensor want = host.around(sine)(x);
    bool has_finished = false;
    int failures = 0;
    // The steps widen, since a compiled function takes thousands of allocations.
    for (long allowance = 0; !has_finished; allowance += 1 + allowance / 3) {
      CAPTURE(host.name, allowance);
      bool is_right = false;
      const long before = live_blocks;
      on_new_thread([&] {
        const VectorFunction f = host.around(sine);
        library_allowance = allowance;
        try {
          f(x);
          has_finished = true;
        } catch (const lm::DeviceError&) {
          ++failures;
        }
        library_allowance = -1;
        is_right = static_cast<bool>(near(f(x), want));
      });
      const long leaked = live_blocks - before;
      CHECK(is_right);
      CHECK(leaked <= 0);
    }
    CHECK(failures > 0);
  }
}

TEST_CASE("calls leave memory flat") {
  const auto loss = [](const Tensor& x) { return sum(sin(x) * x); };
  const Tensor x = tensor({0.5, 1.5, 2.5});
  const auto gradient = lm::grad(loss);
  const auto jitted = lm::jit(gradient);
  const auto few_entries = lm::jit(gradient, {.max_entries = 4});
  const auto throwing =
      lm::jit(lm::grad([&](const Tensor& y) -> Tensor { throw std::runtime_error(to_string(loss(y))); }));

  struct Row {
    const char* name;
    long calls;
    std::function<void(long)> call;
  };
  const std::vector<Row> rows{
      {"grad", 1'000'000, [&](long) { gradient(x); }},
      {"jit", 1'000'000, [&](long) { jitted(x); }},
      {"jit with new shapes", 200, [&](long i) { few_entries(lm::ones({1000 + i})); }},
      {"new jit functions", 200, [&](long) { lm::jit(loss)(x); }},
      {"new threads", 2000, [&](long) { on_new_thread([&] { gradient(x), jitted(x); }); }},
      {"calls that throw", 10'000, [&](long) { CHECK_THROWS_AS(throwing(x), std::runtime_error); }}};
  for (const Row& row : rows) {
    const Growth growth = growth_over(row.calls, 50, row.call);
    INFO(row.name << ": " << row.calls << " calls add " << growth.heap << " bytes of heap and map " << growth.mapped);
    CHECK(growth.heap < 32 << 10);  // Less than a byte for each call, or than the machine code of a few functions.
    CHECK(growth.mapped < megabyte / 2);
  }
}
