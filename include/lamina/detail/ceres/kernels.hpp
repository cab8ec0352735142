#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "lamina/detail/ceres/residual.hpp"
#include "lamina/transforms/compile.hpp"

// The compiled forms of a CeresBatch's function. Each takes rows: the parameter blocks and then the observation.
namespace lamina::detail {

struct CeresKernels {
  Kernel value, jacobian;  // Of one row.
  Kernel jacobians;        // Of any number.
};

template <int Residuals, int... Sizes>
CeresKernels compile_ceres_kernels(const CeresResidual& residual, const std::optional<Shape>& observation) {
  const auto on_row = [&](const auto& f) {
    return [&observation, f](const Tensor& row) {
      std::vector<Tensor> parameters;
      std::int64_t used = 0;
      for (const int size : {Sizes...}) parameters.push_back(narrow(row, 0, std::exchange(used, used + size), size));
      const Tensor rest = narrow(row, 0, used, row.numel() - used);
      return f(parameters, observation ? std::optional(reshape(rest, *observation)) : none);
    };
  };
  const Tensor row = zeros({(Sizes + ...) + (observation ? zeros(*observation).numel() : 0)});
  const auto with_jacobians = [&] {
    if constexpr (Residuals < (Sizes + ...)) return on_row(value_and_jacrev(residual.function));
    else return on_row(value_and_jacfwd(residual.function));
  }();
  return {compile(on_row(residual.function), row), compile(with_jacobians, row), compile_batched(with_jacobians, row)};
}

// What those kernels give, for each row.
template <int Residuals, int... Sizes>
class CeresResults {
 public:
  bool compute_values(const Kernel& kernel, std::span<const double> rows, std::size_t count, Workspace& work) {
    residuals_.resize(count * Residuals);
    has_succeeded_.resize(count);
    return kernel.try_run({rows}, {residuals_, has_succeeded_}, work);
  }

  bool compute_jacobians(const Kernel& kernel, std::span<const double> rows, std::size_t count, Workspace& work) {
    residuals_.resize(count * Residuals);
    has_succeeded_.resize(count);
    for_each_block([&](std::size_t k, std::size_t size) { jacobians_[k].resize(count * Residuals * size); });
    const auto outputs = std::apply(
        [&](auto&... jacobian) {
          return std::array<OutputBuffer, 2 + sizeof...(Sizes)>{residuals_, has_succeeded_, jacobian...};
        },
        jacobians_);
    return kernel.try_run({rows}, outputs, work);
  }

  // Writes and returns what CostFunction::Evaluate does.
  bool copy_row(std::size_t row, double* residuals, double** jacobians) const {
    std::memcpy(residuals, &residuals_[row * Residuals], Residuals * sizeof(double));
    for_each_block([&](std::size_t k, std::size_t size) {
      if (jacobians != nullptr && jacobians[k] != nullptr)
        std::memcpy(jacobians[k], &jacobians_[k][row * Residuals * size], Residuals * size * sizeof(double));
    });
    return has_succeeded_[row] != 0;
  }

 private:
  // Unrolled, so that each size is a constant.
  template <class F>
  static void for_each_block(const F& f) {
    std::size_t k = 0;
    (f(k++, Sizes), ...);
  }

  std::vector<double> residuals_;
  std::vector<std::int32_t> has_succeeded_;
  std::array<std::vector<double>, sizeof...(Sizes)> jacobians_;
};

}  // namespace lamina::detail
