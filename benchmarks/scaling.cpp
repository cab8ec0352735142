// How the costs of recording, compiling and sparse derivatives grow with a program, and what checkpoint saves.
#include "benchmarks/scaling.hpp"

#include <algorithm>
#include <cstdio>
#include <lamina/eigen.hpp>
#include <optional>

#include "benchmarks/brusselator.hpp"
#include "benchmarks/timing.hpp"

namespace bench {
namespace {

// Prints the size of the simplified graph, and the shortest of several times to record and simplify it.
void report_recording(std::int64_t count, const std::function<Tensor(const Tensor&)>& f) {
  const Tensor x = lm::zeros({64});
  std::size_t nodes = 0;
  double seconds = 1e9;
  for (int run = 0; run < 20; ++run)
    seconds = std::min(seconds, seconds_for(1, [&] { nodes = lm::graph_of(f, x).size(); }));
  std::printf("%12lld %12zu %12.3f\n", static_cast<long long>(count), nodes, seconds * 1e3);
}

// Scalar code with no pattern to it: each op takes the last result and an earlier one.
Tensor scalar_ops(const Tensor& x, std::int64_t count) {
  std::vector<Tensor> values = unbind(x);
  for (std::int64_t i = 0; i < count; ++i) {
    const Tensor last = values.back();
    const Tensor earlier = values[values.size() - 2 - i * 7919 % 61];
    if (i % 16 == 15) values.push_back(sin(last));
    else values.push_back(i % 2 == 0 ? last * earlier : last - earlier);
  }
  return values.back();
}

void report_compiling(std::int64_t count) {
  const auto f = lm::jit([=](const Tensor& x) { return scalar_ops(x, count); });
  std::printf("%12lld %12.2f\n", static_cast<long long>(count), seconds_for(1, [&] { f(lm::zeros({64})); }));
}

// Diffusion with a cubic loss on a ring, in 8 operations on Reals for each cell and step.
Tensor diffuse(const Tensor& x, std::int64_t operations) {
  std::vector<lm::Real> u = lm::unpack(x);
  for (std::size_t i = 0; std::cmp_less(8 * i, operations); ++i) {
    lm::Real& cell = u[i % u.size()];
    cell += 1e-3 * (u[(i + 1) % u.size()] + u[(i + u.size() - 1) % u.size()] - 2 * cell - cell * cell * cell);
  }
  return sum(lm::pack(u));
}

void report_tape(std::int64_t operations) {
  const auto first_call = [](std::int64_t count) {
    lm::jit(lm::grad([=](const Tensor& x) { return diffuse(x, count); }))(lm::linspace(0, 1, 100));
  };
  const double megabytes = peak_growth([&] { first_call(8); }, [&] { first_call(operations); });
  std::printf("%12lld %12.2f %12.0f\n", static_cast<long long>(operations),
              seconds_for(1, [&] { first_call(operations); }), megabytes);
}

void report_branches(std::int64_t terms, bool independent) {
  const auto huber = [](const Tensor& x) {
    lm::Real total = 0;
    for (const lm::Real& r : lm::unpack(x)) total += abs(r) <= 1 ? r * r / 2 : abs(r) - 0.5;
    return total.tensor();
  };
  const auto f = lm::jit(lm::vmap(lm::jacrev(lm::branches(huber, {.independent = independent}))));
  std::printf("%12lld %12s %12.2f\n", static_cast<long long>(terms), independent ? "yes" : "no",
              seconds_for(1, [&] { f(lm::ones({1000, terms})); }));
}

// The shortest of a few times to make a sparse derivative: its pattern, its colours and the program for its entries.
template <std::invocable Make>
void report_sparsity(const char* name, const Make& make) {
  std::optional<decltype(make())> made;
  double seconds = 1e9;
  for (int run = 0; run < 3; ++run) {
    made.reset();
    seconds = std::min(seconds, seconds_for(1, [&] { made = make(); }));
  }
  std::printf("%12s %12lld %12lld %12lld %12.1f %12.1f\n", name, static_cast<long long>(made->shape()[1]),
              static_cast<long long>(made->nnz()), static_cast<long long>(made->colors()), seconds * 1e3,
              seconds * 1e9 / static_cast<double>(made->nnz()));
}

void report_sparsity(std::int64_t side) {
  const Tensor y = lm::zeros({2, side, side});
  report_sparsity("grid", [&] { return lm::sparse_jacobian(brusselator, y, lm::zeros({3})); });
  // It has one dense row and one dense column.
  const auto arrowhead = [](const Tensor& x) { return lm::cat({unsqueeze(sum(sin(x)), 0), x[0] * diff(x)}); };
  report_sparsity("arrowhead", [&] { return lm::sparse_jacobian(arrowhead, flatten(y)); });
  const auto energy = [](const Tensor& x) { return sum(cos(x[0] * diff(x))); };
  report_sparsity("Hessian", [&] { return lm::sparse_hessian(energy, flatten(y)); });
}

// Each step reads its own two unknowns by index, and the final time.
void report_scan_hessian(std::int64_t steps) {
  const auto action = [=](const Tensor& z) {
    const auto step = [&](const Tensor& total, const Tensor& i) {
      return std::pair(total + square(z[i + 1] - z[i]) / z[-1], total);
    };
    return lm::scan(step, lm::zeros({}), lm::arange(steps)).first;
  };
  report_sparsity("scan", [&] { return lm::sparse_hessian(action, lm::ones({steps + 2})); });
}

// A Runge-Kutta step of a cart with a pole, from its four states and a force.
Tensor cart_pole_step(const Tensor& stage) {
  const auto rate = [force = stage[4]](const Tensor& y) {
    const Tensor s = sin(y[1]);
    const Tensor c = cos(y[1]);
    const Tensor push = (force + 0.3 * s * (0.5 * square(y[3]) + 9.81 * c)) / (1 + 0.3 * s * s);
    return lm::stack({y[2], y[3], push, -2 * (push * c + 9.81 * s)});
  };
  constexpr double h = 0.01;
  const Tensor y = stage[lm::slice(0, 4)];
  const Tensor k1 = rate(y);
  const Tensor k2 = rate(y + h / 2 * k1);
  const Tensor k3 = rate(y + h / 2 * k2);
  return y + h / 6 * (k1 + 2 * k2 + 2 * k3 + rate(y + h * k3));
}

void report_trajectory(std::int64_t stages) {
  const Tensor z = lm::random::uniform(lm::random::key(0), {stages + 1, 5});
  const auto defects = [](const Tensor& all) {
    return all(lm::slice(1), lm::slice(0, 4)) - lm::vmap(cart_pole_step)(all[lm::slice(0, -1)]);
  };
  const lm::SparseJacobian jacobian = lm::sparse_jacobian(defects, z);
  const auto blocks =
      lm::jit([](const Tensor& all) { return lm::vmap(lm::jacobian(cart_pole_step))(all[lm::slice(0, -1)]); });
  jacobian.values(z), blocks(z);
  std::printf("%12lld %12.1f %12.1f\n", static_cast<long long>(stages),
              1e6 * median_seconds(0.5, [&] { jacobian.values(z); }), 1e6 * median_seconds(0.5, [&] { blocks(z); }));
}

void run() {
  // First, since a child would reuse the memory that this process has freed.
  std::printf("gradient of a scan of 100,000 steps on 64 numbers: peak memory in MB\n%12s %12s %12s\n", "", "plain",
              "checkpointed");
  for (const bool is_jitted : {false, true})
    std::printf("%12s %12.2f %12.2f\n", is_jitted ? "jit" : "eager", gradient_megabytes(is_jitted, false),
                gradient_megabytes(is_jitted, true));

  std::printf("\nthe first call of jit(grad(f)) on Reals\n%12s %12s %12s\n", "operations", "seconds", "more MB");
  for (const std::int64_t operations : {2'000'000, 20'000'000}) report_tape(operations);

  std::printf("\nthe first call of jit(vmap(jacrev(branches(f))))\n%12s %12s %12s\n", "Huber terms", "independent",
              "seconds");
  report_branches(16, false);
  report_branches(1000, true);

  std::printf("\nrecording the gradient of a scan\n%12s %12s %12s\n", "steps", "nodes", "ms");
  for (const std::int64_t steps : {10, 10'000, 10'000'000})
    report_recording(steps, lm::grad([=](const Tensor& x) { return sum(drift(x, steps)); }));

  std::printf("\nrecording and simplifying a chain\n%12s %12s %12s\n", "recorded", "kept", "ms");
  for (const std::int64_t nodes : {10'000, 100'000, 1'000'000})
    report_recording(nodes, [=](const Tensor& x) { return chain(x, nodes); });

  std::printf("\nthe first call of a jit function of scalars\n%12s %12s\n", "ops", "seconds");
  for (const std::int64_t count : {1'000, 10'000, 100'000}) report_compiling(count);

  std::printf("\nfinding and colouring a pattern\n%12s %12s %12s %12s %12s %12s\n", "", "n", "entries", "colours", "ms",
              "ns/entry");
  for (const std::int64_t side : {100, 1000}) report_sparsity(side);
  for (const std::int64_t steps : {10'000, 100'000}) report_scan_hessian(steps);

  std::printf("\nthe Jacobian of a trajectory, in microseconds on one thread\n%12s %12s %12s\n", "stages", "sparse",
              "blocks");
  lm::set_num_threads(1);
  report_trajectory(2000);
}

}  // namespace
}  // namespace bench

int main() { bench::run(); }
