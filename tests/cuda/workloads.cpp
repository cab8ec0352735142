// The benchmark's workloads, on smaller inputs.
#include <map>

#include "benchmarks/workload.hpp"
#include "tests/cuda/on_gpu.hpp"

namespace {

using Arrays = std::map<std::string, Tensor>;
Arrays arrays;

Arrays perceptron(std::int64_t batch, const lm::Shape& widths, lm::DType dtype) {
  Arrays made{
      {"x", noise({batch, widths[0]}, dtype)}, {"source", noise({batch})}, {"label", lm::arange(batch) % widths[3]}};
  for (std::size_t i = 1; i < widths.size(); ++i) {
    made["w" + std::to_string(i)] = noise({widths[i - 1], widths[i]}, dtype) / 4;
    made["b" + std::to_string(i)] = noise({widths[i]}, dtype);
  }
  return made;
}

void check_workload(bench::Workload (*load)(const bench::Folder&), Arrays inputs, double precision = 1e-10) {
  arrays = std::move(inputs);
  const bench::Workload workload = load({"", lm::cpu});
  check_fused(workload.function, workload.inputs, precision);
}

}  // namespace

Tensors bench::Folder::load(const Names& names) const {
  Tensors tensors;
  for (const std::string& name : names) tensors.push_back(arrays.at(name).to(device));
  return tensors;
}

TEST_CASE("the fused workloads equal the CPU's", "[workloads]") {
  SECTION("ba") {
    check_workload(bench::ba, {{"cameras", noise({30, 9}) + tensor({1, 1, 1, 0, 0, 6, 500, 0, 0})},
                               {"points", noise({70, 3})},
                               {"camera_index", lm::arange(600) % 30},
                               {"point_index", lm::arange(600) % 70},
                               {"observed", noise({600, 2})}});
  }
  SECTION("gmm") {
    check_workload(bench::gmm, {{"x", noise({300, 20})},
                                {"alpha", noise({25})},
                                {"mu", noise({25, 20})},
                                {"log_diag", noise({25, 20}) / 10},
                                {"lower", noise({25, 20, 20}) / 10}});
  }
  SECTION("mlp_jacobian") { check_workload(bench::mlp_jacobian, perceptron(18, {24, 40, 36, 20}, lm::float32), 1e-4); }
  SECTION("per_sample_grads") {
    check_workload(bench::per_sample_grads, perceptron(50, {24, 40, 36, 10}, lm::float32), 1e-4);
  }
  SECTION("lj_hessian") {
    check_workload(bench::lj_hessian, {{"x", noise({20, 3}) / 10 + reshape(lm::arange(20), {20, 1})}});
  }
  SECTION("pinn") { check_workload(bench::pinn, perceptron(300, {2, 32, 32, 1}, lm::float64)); }
  SECTION("ode") {
    check_workload(bench::ode, {{"y0", noise({6})}, {"p", noise({4})}, {"h", tensor(0.01)}, {"steps", tensor(21)}});
  }
  SECTION("hencky") {
    check_workload(bench::hencky, {{"f", noise({20, 3, 3}) / 4 + lm::eye(3)}, {"lame", noise({2})}});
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
