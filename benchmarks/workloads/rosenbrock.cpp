// The gradient of a small function, where the cost is all in the library's overhead.

#include "benchmarks/workload.hpp"

namespace bench {
namespace {

Tensor rosenbrock(const Tensor& x) {
  const Tensor head = x[lm::slice(lm::none, -1)];
  const Tensor tail = x[lm::slice(1, lm::none)];
  return sum(100 * square(tail - square(head)) + square(1 - head));
}

Tensors value_and_gradient(const Tensor& x) {
  const auto [value, gradient] = lm::value_and_grad(rosenbrock)(x);
  return {value, gradient};
}

}  // namespace

Workload eager(const Folder& folder) { return {spread(value_and_gradient), folder.load({"x"}), {"value", "gradient"}}; }

}  // namespace bench
