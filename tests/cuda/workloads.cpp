// The benchmark's workloads, on smaller inputs.
#include "tests/cuda/counters.hpp"
#include "tests/cuda/on_gpu.hpp"
#include "tests/cuda/workload_inputs.hpp"

namespace {

void check_workload(bench::Workload (*load)(const bench::Folder&), Arrays inputs, double precision = 1e-10) {
  const bench::Workload workload = workload_on(load, std::move(inputs), lm::cpu);
  check_fused(workload.function, workload.inputs, precision);
}

}  // namespace

TEST_CASE("a workload's launches do not grow with its batch", "[launches][stand-in]") {
  for (const BatchedWorkload& each : batched_workloads()) {
    INFO(each.name);
    const auto launches_for = [&](std::int64_t batch) {
      const bench::Workload workload = workload_on(each.load, each.inputs(batch, false), gpu);
      const Function fused = lm::jit(workload.function);
      fused(workload.inputs);  // Recording computes the constants.
      return counted("stand_in_launches", [&] { fused(workload.inputs); });
    };
    CHECK(launches_for(2 * each.test_batch) <= launches_for(each.test_batch));
  }
}

TEST_CASE("the fused workloads equal the CPU's", "[workloads]") {
  for (const BatchedWorkload& each : batched_workloads()) {
    DYNAMIC_SECTION(each.name) { check_workload(each.load, each.inputs(each.test_batch, false), each.precision); }
  }
  SECTION("ode") {
    check_workload(bench::ode, {{"y0", noise({6})}, {"p", noise({4})}, {"h", tensor(0.01)}, {"steps", tensor(21)}});
  }
  SECTION("arm") {
    check_workload(bench::arm, {{"q", noise({7})},
                                {"qd", noise({7})},
                                {"qdd", noise({7})},
                                {"rotation", noise({7, 3, 3})},
                                {"offset", noise({7, 3})},
                                {"mass", noise({7})},
                                {"com", noise({7, 3})},
                                {"inertia", noise({7, 3, 3})},
                                {"gravity", noise({3})}});
  }
}
