// How the cost of recording grows with a program, and what checkpoint saves.
#include "benchmarks/scaling.hpp"

#include <algorithm>
#include <cstdio>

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

void run() {
  // First, since a child would reuse the memory that this process has freed.
  std::printf("gradient of a scan of 100,000 steps on 64 numbers: peak memory in MB\n%12s %12s %12s\n", "", "plain",
              "checkpointed");
  for (const bool is_jitted : {false, true})
    std::printf("%12s %12.2f %12.2f\n", is_jitted ? "jit" : "eager", gradient_megabytes(is_jitted, false),
                gradient_megabytes(is_jitted, true));

  std::printf("\nrecording the gradient of a scan\n%12s %12s %12s\n", "steps", "nodes", "ms");
  for (const std::int64_t steps : {10, 10'000, 10'000'000})
    report_recording(steps, lm::grad([=](const Tensor& x) { return sum(drift(x, steps)); }));

  std::printf("\nrecording and simplifying a chain\n%12s %12s %12s\n", "recorded", "kept", "ms");
  for (const std::int64_t nodes : {10'000, 100'000, 1'000'000})
    report_recording(nodes, [=](const Tensor& x) { return chain(x, nodes); });
}

}  // namespace
}  // namespace bench

int main() { bench::run(); }
