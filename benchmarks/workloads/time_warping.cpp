// Soft dynamic time warping and its gradient. Both loops carry the whole table, and fill it one cell at a time.

#include "benchmarks/workload.hpp"

namespace bench {
namespace {

Tensor soft_dtw(const Tensor& a, const Tensor& b, const Tensor& gamma) {
  const std::int64_t n = a.size(0);
  const auto fill_row = [&](const Tensor& rows, const Tensor& i) {
    const auto fill_cell = [&](const Tensor& r, const Tensor& j) {
      const Tensor soft_min = -gamma * logsumexp(-lm::stack({r(i, j), r(i, j + 1), r(i + 1, j)}) / gamma, 0);
      return std::pair{lm::index_put(r, {i + 1, j + 1}, square(a[i] - b[j]) + soft_min), std::tuple{}};
    };
    return lm::scan(fill_cell, rows, n);
  };
  const Tensor start = lm::index_put(lm::full({n + 1, n + 1}, 1e9).to(a.device()), {0, 0}, 0);
  return lm::scan(fill_row, start, n).first(n, n);
}

Tensors warping_gradient(const Tensor& a, const Tensor& b, const Tensor& gamma) {
  const auto distance = [&](const Tensors& series) { return soft_dtw(series[0], series[1], gamma); };
  const auto [value, gradient] = lm::value_and_grad(distance)(Tensors{a, b});
  return {value, gradient[0], gradient[1]};
}

}  // namespace

Workload dtw(const Folder& folder) {
  return {spread(warping_gradient), folder.load({"a", "b", "gamma"}), {"value", "d_a", "d_b"}};
}

}  // namespace bench
