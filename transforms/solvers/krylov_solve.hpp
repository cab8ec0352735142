#pragma once

#include <optional>

#include "transforms/solvers/krylov_cycles.hpp"

namespace lamina::detail {

struct KrylovSettings {
  const char* name;
  std::optional<std::int64_t> restart;  // None for cg.
  double tolerance;
  std::int64_t max_steps;
  const char* subject = "the solve";  // For messages.
};

// The vector x with |b - A x| <= tolerance |b|, or an error. It is not to be differentiated.
Tensor krylov_solve(const KrylovSystem& system, const Tensor& b, const Tensor& x0, const KrylovSettings& settings);

}  // namespace lamina::detail
