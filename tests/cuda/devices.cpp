// Transfers, errors, control flow, threads and the kernel cache.
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <future>
#include <thread>

#include "lamina/transforms/branches.hpp"
#include "tests/compiler/failing_programs.hpp"
#include "tests/cuda/counters.hpp"
#include "tests/cuda/on_gpu.hpp"

namespace {

// On a thread that has ended when this returns.
void elsewhere(const std::function<void()>& work) { std::async(std::launch::async, work).get(); }

// Its check fails.
Tensor out_of_range() { return lm::arange(3, lm::float64, gpu)[tensor({1, 77}, lm::int64, gpu)]; }

Verdict is_spoilt(const std::function<Tensor()>& make) {
  return throws<lm::IndexError>([&] { make().to(lm::cpu); }, "77");
}

}  // namespace

TEST_CASE("transfers keep values, and differentiate", "[devices]") {
  const Tensor x = noise({3, 4});
  for (const Tensor& view : {x, transpose(x, 0, 1), broadcast_to(x[1], {5, 4}), x(1, 2), lm::zeros({0, 2}), x > 0}) {
    CHECK(view.to(gpu).device() == gpu);
    CHECK(equal(view.to(gpu).to(lm::cpu), view));
    CHECK(to_string(view.to(gpu)).starts_with(to_string(view)));
  }
  CHECK(x.to(gpu)(1, 2).item<double>() == x(1, 2).item<double>());
  CHECK(equal(lm::linspace(0, 1, 5, lm::float32, gpu) * lm::eye(5, lm::float32, gpu)[1],
              tensor({0.0F, 0.25F, 0.0F, 0.0F, 0.0F})));

  const auto across = [](const Tensor& a) {
    const Tensor root = sqrt(a).to(gpu);
    return sum(where((a > 0).to(gpu), root, 0)).to(lm::cpu);
  };
  const auto at_home = [](const Tensor& a) { return sum(where(a > 0, sqrt(a), 0)); };
  CHECK(lm::grad(across)(x).device() == lm::cpu);
  CHECK(near(lm::jit(lm::vmap(lm::hessian(across)))(x), lm::vmap(lm::hessian(at_home))(x)));
  const auto chosen = [](const Tensor& a) {
    return lm::cond(a > 0, [](const Tensor& b) { return b * 2; }, [](const Tensor& b) { return -b; }, a.to(gpu));
  };
  CHECK(equal(lm::vmap(chosen)(tensor({1.0, -3.0})), tensor({2.0, 3.0})));
}

TEST_CASE("device errors say why, and leave the GPU usable", "[devices]") {
  const Tensor x = tensor({1.0, 2.0}, lm::float64, gpu);
  CHECK(throws<lm::DeviceError>([&] { x + tensor({1.0, 2.0}); }, "must be on one device"));
  CHECK(throws<lm::DeviceError>([&] { x.to(lm::cuda(99)); }, "to: cuda:99 is not available: this machine has"));
  CHECK(throws<lm::DeviceError>([&] { x.data<double>(); }, "move them with to(lm::cpu)"));
  CHECK(throws<lm::DeviceError>([&] { lm::profile([](const Tensor& a) { return -a; }, x); }, "for a GPU, use jit"));
  CHECK(throws<lm::DeviceError>([] { lm::ones({1LL << 42}, lm::float64, gpu).contiguous(); }, "bytes: out of memory"));
  CHECK(equal(argsort(-lm::arange(200, lm::int64, gpu))[0], tensor(199)));
}

TEST_CASE("a failed check is the CPU's error, at the next read by its thread", "[devices]") {
  const auto look_up = [](const Tensor& table, const Tensor& index) { return table[index] + table[index * 2]; };
  const Tensor table = noise({5});
  Tensor index = lm::zeros({1000}, lm::int64);
  for (const auto& [place, value] : {std::pair(2, 4), {500, 77}, {900, -1000000}})
    index = index_put(index, {place}, tensor(value));
  const std::string expected = message_of<lm::IndexError>([&] { look_up(table, index); });

  const Tensor unread = look_up(table.to(gpu), index.to(gpu));
  bool other_thread_is_unaffected = false;
  std::thread([&] {
    other_thread_is_unaffected = static_cast<bool>(equal(table.to(gpu)[index[2].to(gpu) + 0], table[4]));
  }).join();
  CHECK(other_thread_is_unaffected);
  CHECK(message_of<lm::IndexError>([&] { unread.to(lm::cpu); }) == expected);
  CHECK_NOTHROW(lm::synchronize());

  const auto fast = lm::jit(look_up);
  CHECK(message_of<lm::IndexError>([&] { fast(table.to(gpu), index.to(gpu)), lm::synchronize(); }) == expected);
  CHECK(near(fast(table.to(gpu), (index % 2).to(gpu)), look_up(table, index % 2)));

  // More checks than a slot queues.
  const Tensor holds = tensor({true, true}, lm::boolean, gpu);
  for (int i = 0; i < 5000; ++i) lm::check(holds, "holds");
  CHECK(throws<lm::ValueError>([&] { lm::check(~holds, "the last"), lm::synchronize(); }, "the last"));
}

TEST_CASE("of several failures, fused kernels report the one that the CPU does", "[devices]") {
  for (const FailingProgram& program : failing_programs(3000)) {
    INFO(program.name);
    CHECK(description_of_error([&] { lm::jit(program.f)(program.argument.to(gpu)).to(lm::cpu); }) ==
          description_of_error([&] { program.f(program.argument); }));
  }
}

TEST_CASE("a failed check reaches every thread that reads its result, or what is computed from that", "[devices]") {
  const Tensor x = tensor({1.0, 2.0}, lm::float64, gpu);
  const auto twice = lm::jit([](const Tensor& a) { return a + a; });
  twice(x);
  const Tensor before = x[tensor({1, 0}, lm::int64, gpu)];
  const Tensor bad = out_of_range();
  const Tensor fused = twice(bad);
  const Tensor view = broadcast_to(before, {2, 2});
  view.contiguous();

  const auto read_all = [&] {
    CHECK(is_spoilt([&] { return Tensor(bad); }));
    CHECK(is_spoilt([&] { return Tensor(fused); }));
    CHECK(is_spoilt([&] { return bad[1]; }));
    CHECK(is_spoilt([&] { return broadcast_to(bad, {2, 2}).contiguous(); }));
    CHECK(is_spoilt([&] { return x + bad; }));
    CHECK(is_spoilt([&] { return twice(bad); }));
    CHECK(is_spoilt([&] { return lm::vmap([](const Tensor& a) { return a + a; })(bad); }));
    CHECK(is_spoilt([&] { return lm::grad([](const Tensor& a) { return (a * a)[0]; })(bad); }));
    CHECK(is_spoilt([&] { return lm::jit([&](const Tensor& a) { return a + bad; })(x); }));
    CHECK(is_spoilt([&] { return lm::jit(lm::external([&](const Tensor&) { return Tensor(bad); }, x))(x); }));
    const auto step = [](const Tensor& carry, const Tensor& row) { return std::pair{carry, row}; };
    CHECK(is_spoilt([&] { return lm::scan(step, x, bad).second; }));
    // The error is the first, and not that of a check which its garbage fails.
    CHECK(is_spoilt([&] { return lm::check(bad > 100, "too small"), Tensor(x); }));

    const Tensor unread = x + bad;
    CHECK(equal((before + x).to(lm::cpu), tensor({3.0, 3.0})));
    CHECK(equal(view.contiguous().to(lm::cpu), tensor({{2.0, 1.0}, {2.0, 1.0}})));
    CHECK_NOTHROW(lm::synchronize());
  };
  elsewhere(read_all);
  CHECK(throws<lm::IndexError>(lm::synchronize, "77"));  // The thread that queued it still gets it, once.
  read_all();
}

TEST_CASE("a failed check outlives its thread, and spoils no other work", "[devices]") {
  const Tensor x = tensor({1.0, 2.0}, lm::float64, gpu);
  Tensor bad;
  elsewhere([&] { bad = out_of_range(); });
  CHECK(is_spoilt([&] { return Tensor(bad); }));
  CHECK_NOTHROW(lm::synchronize());

  elsewhere([&] { lm::check(x > 100, "too small"); });
  elsewhere([&] { CHECK(x[tensor(1, lm::int64, gpu)].item<double>() == 2); });
  CHECK(throws<lm::ValueError>(lm::synchronize, "too small"));
  CHECK_NOTHROW(lm::synchronize());

  // Its constant is computed while it is recorded.
  const auto shifted = lm::jit([&](const Tensor& a) { return a + (x + x); });
  out_of_range();
  CHECK(is_spoilt([&] { return shifted(x); }));
  CHECK(equal(shifted(x).to(lm::cpu), tensor({3.0, 6.0})));

  int calls = 0;
  const auto foreign = lm::external([&](const Tensor& a) { return ++calls, Tensor(a); }, x);
  const auto guarded = lm::jit([&](const Tensor& a) { return lm::check(a > 100, "too small"), foreign(a); });
  CHECK(throws<lm::ValueError>([&] { guarded(x); }, "too small"));
  CHECK(calls == 0);
}

TEST_CASE("sums into repeated indices keep subnormals", "[devices]") {
  const Function f = [](const Tensors& x) { return Tensors{scatter_add(x[0], 0, x[1], x[2])}; };
  const Tensors x{tensor({0.0F, 1e-40F, 1.5e-38F, 1.0F}), tensor({0, 0, 1, 2, 3}, lm::int64),
                  tensor({1e-40F, 2e-40F, 0.0F, -1.4e-38F, 2.0F})};
  const auto bits = [](const Tensors& results) { return results[0].to_vector<float>(); };
  CHECK(bits(f(moved(x, gpu))) == bits(f(x)));
  CHECK(bits(lm::jit(f)(moved(x, gpu))) == bits(f(x)));
}

TEST_CASE("what the pool keeps follows the memory in use", "[devices][stand-in]") {
  const auto threshold = [] { return lm::synchronize(), stand_in_value("stand_in_release_threshold"); };
  Tensor x = noise({1000}).to(gpu);
  const long with_x = threshold();
  x = Tensor();
  const long without_x = threshold();
  CHECK(with_x - without_x == 2L * 8000);
  CHECK(without_x >> 20 == 1024);
}

TEST_CASE("a key gives the same bits, draws and permutation on both devices", "[devices]") {
  namespace random = lm::random;
  const Function exact = [](const Tensors& x) {
    const Tensor key = random::fold_in(x[0], 3);
    return Tensors{random::split(key, 4),
                   random::uniform(key, {300}),
                   random::uniform(key, {9}, lm::float32),
                   random::randint(key, -5, 1000, {50}),
                   random::bernoulli(key, x[1]),
                   random::randperm(key, 20),
                   random::randperm(key, 500)};
  };
  check_eager(exact, {random::key(42), abs(noise({100}))}, 0);
  check_fused(exact, {random::key(42), abs(noise({100}))}, 0);
  check_eager([](const Tensors& x) { return Tensors{random::normal(x[0], {300})}; }, {random::key(7)}, 1e-14);
}

TEST_CASE("nonzero counts in stream order", "[devices]") {
  const Tensor positions = lm::arange(300, lm::int64, gpu);
  Tensor x = lm::zeros({300}, lm::float64, gpu);
  for (int i = 0; i < 200; ++i) x = where(positions == i + 50, i % 2, x);
  CHECK(equal(nonzero(x), reshape(lm::arange(51, 250, 2), {100, 1})));
  for (int i = 0; i < 200; ++i) x = where(positions == i + 50, 0, x);
  CHECK(nonzero(x).shape() == lm::Shape{0, 1});
}

TEST_CASE("control flow, captured tensors and foreign code", "[devices]") {
  const Function f = [](const Tensors& x) {
    const Tensor weights = lm::linspace(0.5, 1, 40, lm::float64, x[0].device());
    const auto rolled = [&](const Tensor& start) {
      const auto step = [&](const Tensor& carry, const Tensor& number) {
        const Tensor next = sin(carry * weights) + number;
        return std::pair{next, sum(next)};
      };
      return sum(lm::scan(step, start, 5).second);
    };
    const auto doubled = [](const Tensor& a) {
      return lm::while_loop([](const Tensor& c) { return c < 9; }, [](const Tensor& c) { return c * 2; }, abs(a) + 0.1);
    };
    const auto negate = [](const Tensor& a) { return (-a.to(lm::cpu)).to(a.device()); };
    return Tensors{
        lm::grad(rolled)(x[0]), lm::vmap(doubled)(x[0]), doubled(x[0][0]),
        lm::cond(
            x[0][1] > 0, [](const Tensor& a) { return exp(a); }, [](const Tensor& a) { return a - 1; }, x[0]),
        lm::vmap(lm::external(negate, x[0][0]))(x[0])};
  };
  check_eager(f, {noise({40})});
  check_fused(f, {noise({40})});
}

TEST_CASE("scalar code with branches keeps its tensors on the GPU", "[devices]") {
  const auto loss = lm::branches([](const Tensor& x) {
    lm::Real total = 0;
    for (const lm::Real& r : lm::unpack(x)) total += r > 0 ? sqrt(r) : r * sin(r);
    return total.tensor();
  });
  const Function f = [&](const Tensors& x) { return Tensors{lm::grad(loss)(x[0][0]), lm::vmap(lm::grad(loss))(x[0])}; };
  check_eager(f, {noise({5, 2})});
  check_fused(f, {noise({5, 2})});
}

TEST_CASE("threads share a compiled function", "[devices]") {
  const auto fast = lm::jit([](const Tensor& a) { return sum(a * a); });
  const Tensor shared = lm::arange(3000, lm::float64, gpu);
  std::vector<double> totals(4);
  std::vector<std::thread> threads(totals.size());
  for (std::size_t k = 0; k < totals.size(); ++k)
    threads[k] = std::thread([&, k] {
      for (int i = 0; i < 10; ++i) totals[k] += fast(shared * k).item<double>();
    });
  for (std::thread& thread : threads) thread.join();
  constexpr double once = 10.0 * 2999 * 3000 * 5999 / 6;
  CHECK(totals == std::vector{0.0, once, 4 * once, 9 * once});
}

TEST_CASE("a second GPU has its own stream", "[devices][stand-in]") {
  const Tensor x = noise({40, 40});
  const Tensor there = x.to(gpu).to(lm::cuda(1));
  CHECK(matmul(there, there + 1).device() == lm::cuda(1));
  CHECK(near(matmul(there, there + 1), matmul(x, x + 1)));
}

// It needs a process of its own.
TEST_CASE("work on the second GPU makes no context on the first", "[.contexts][stand-in]") {
  const auto work = [] {
    const Tensor x = noise({40, 40});
    const Tensor there = x.to(lm::cuda(1));
    CHECK(near(matmul(there, there + 1), matmul(x, x + 1)));
  };
  work();
  elsewhere(work);
  CHECK(stand_in_value("stand_in_contexts") == 2);
  CHECK(stand_in_value("stand_in_thread_context") == -1);

  stand_in_value("stand_in_choose_first_gpu");
  work();
  CHECK(stand_in_value("stand_in_thread_context") == 0);
}

TEST_CASE("the launches do not grow with the batch", "[devices][stand-in]") {
  const auto small = [](const Tensor& v) { return lm::linalg::cross(v, sin(v)) / lm::linalg::vector_norm(v); };
  const Tensor vectors = noise({1000, 3}).to(gpu);
  const auto jacobians = lm::jit(lm::vmap(lm::jacfwd(small)));
  jacobians(vectors);  // Recording computes the constants.
  CHECK(counted("stand_in_launches", [&] { jacobians(vectors); }) == 1);

  const auto launches_for = [](std::int64_t count) {
    const Tensor a = (noise({count, 4, 4}) / 8 + lm::eye(4)).to(gpu);
    return counted("stand_in_launches", [&] {
      lm::linalg::cholesky_ex(a), lm::linalg::inv_ex(a), lm::linalg::qr(a), lm::linalg::eigh(a), lm::linalg::svd(a);
    });
  };
  CHECK(launches_for(2) == launches_for(300));
}

TEST_CASE("the disk cache spares compiling", "[devices][stand-in]") {
  namespace fs = std::filesystem;
  const fs::path folder = fs::current_path() / "kernel-cache-test";
  fs::remove_all(folder);
  const Tensor x = tensor({1.0, 2.0}, lm::float64, gpu);
  const auto compilations_with = [&](const fs::path& cache) {
    setenv("LAMINA_CACHE", cache.c_str(), 1);
    return counted("stand_in_compilations",
                   [&] { CHECK(equal(lm::jit([](const Tensor& a) { return a * a + 3; })(x), tensor({4.0, 7.0}))); });
  };
  CHECK(compilations_with(folder) == 1);
  CHECK(compilations_with(folder) == 0);
  CHECK(compilations_with("") == 1);
  fs::remove_all(folder);
}
