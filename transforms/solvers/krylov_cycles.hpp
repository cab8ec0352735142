#pragma once

#include <cstdint>
#include <functional>

#include "lamina/tensor.hpp"

// One run of a Krylov method on A x = r, from x = 0. It ends when its own estimate of the residual's norm is at most
// `target`, or diverges, or after `steps_left` steps.
namespace lamina::detail {

using LinearOperator = std::function<Tensor(const Tensor&)>;

struct KrylovSystem {
  LinearOperator matvec;
  LinearOperator preconditioner;  // May be null.
};

enum class Breakdown : std::uint8_t { None, IndefiniteMatvec, IndefinitePreconditioner };

struct KrylovCycle {
  Tensor x;
  Tensor steps;
  Tensor breakdown;  // A Breakdown, as an int64.
};

KrylovCycle cg_cycle(const KrylovSystem& system, const Tensor& r, double target, const Tensor& steps_left);

// It also ends after `size` steps.
KrylovCycle gmres_cycle(const KrylovSystem& system, const Tensor& r, double target, const Tensor& steps_left,
                        std::int64_t size);

}  // namespace lamina::detail
