// The gradient of a long run of scalar C++: Burgers' equation on a ring, by upwind differences.

#include <lamina/real.hpp>

#include "benchmarks/workload.hpp"

namespace bench {
namespace {

// u' = u - 0.2 u du + 0.05 (right - left) + source, where du is the difference on the side that the flow comes from.
template <class T>
T squared_error(std::vector<T> now, const std::vector<double>& source, const std::vector<double>& target,
                std::int64_t steps) {
  const std::size_t cells = now.size();
  std::vector<T> then(cells);
  for (; steps > 0; --steps, now.swap(then)) {
    for (std::size_t i = 0; i < cells; ++i) {
      const T left = now[i] - now[i == 0 ? cells - 1 : i - 1];
      const T right = now[i + 1 == cells ? 0 : i + 1] - now[i];
      if (now[i] > 0.0) then[i] = now[i] - 0.2 * now[i] * left + 0.05 * (right - left) + source[i];
      else then[i] = now[i] - 0.2 * now[i] * right + 0.05 * (right - left) + source[i];
    }
  }
  T total = 0.0;
  for (std::size_t i = 0; i < cells; ++i) {
    const T error = now[i] - target[i];
    total += error * error;
  }
  return total;
}

}  // namespace

Workload tape(const Folder& folder) {
  const Tensors data = folder.load({"source", "target", "steps"});
  const auto misfit = [source = data[0].to_vector<double>(), target = data[1].to_vector<double>(),
                       steps = data[2].item<std::int64_t>()](const Tensor& u) {
    return squared_error(lm::unpack(u), source, target, steps).tensor();
  };
  const auto function = [both = lm::value_and_grad(misfit)](const Tensors& inputs) -> Tensors {
    const auto [value, gradient] = both(inputs[0]);
    return {value, gradient};
  };
  return {function, folder.load({"u"}), {"value", "gradient"}};
}

}  // namespace bench
