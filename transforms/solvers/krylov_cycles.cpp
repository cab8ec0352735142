#include "transforms/solvers/krylov_cycles.hpp"

#include "lamina/ops/elementwise.hpp"
#include "lamina/ops/linalg.hpp"
#include "lamina/ops/products.hpp"
#include "lamina/transforms/control_flow.hpp"
#include "src/core/dtypes.hpp"
#include "src/ops/building_blocks.hpp"

namespace lamina::detail {
namespace {

struct CgState {
  Tensor x, r, direction;
  Tensor squared_residual, last_weight;  // r·r, and r·M r of the step before.
  Tensor steps, breakdown;
  LAMINA_FIELDS(x, r, direction, squared_residual, last_weight, steps, breakdown)
};

// The Arnoldi relation A M V = V H, with the Hessenberg matrix H = Qᵀ R. Rows and columns past `steps` are 0.
struct ArnoldiState {
  Tensor basis;      // The rows of V.
  Tensor next;       // The row that comes next.
  Tensor rotations;  // The finished rows of Q.
  Tensor open_row;   // The row of Q that the next Givens rotation finishes.
  Tensor inverse;    // Of R. A triangular solve of this size would have no form in exported C.
  Tensor steps;
  LAMINA_FIELDS(basis, next, rotations, open_row, inverse, steps)
};

// A 0 here is a breakdown or an exact solution, and either ends the cycle.
Tensor quotient_or_zero(const Tensor& dividend, const Tensor& divisor) {
  return dividend / where(divisor == 0, infinity, divisor);
}

Tensor with_row(const Tensor& table, const Tensor& position, const Tensor& row) {
  return add_at(Gather{0, 0}, table, position, row);
}

Tensor code_of(Breakdown breakdown, const Tensor& steps) { return filled_like(steps, static_cast<int>(breakdown)); }

}  // namespace

KrylovCycle cg_cycle(const KrylovSystem& system, const Tensor& r, double target, const Tensor& steps_left) {
  const Tensor no_breakdown = code_of(Breakdown::None, steps_left);
  const Tensor squared = dot(r, r);
  // r·r grows by no more than the condition number, so past this the iteration is diverging.
  const Tensor limit = squared / (epsilon_of(r.dtype()) * epsilon_of(r.dtype()));
  const auto goes_on = [&](const CgState& s) {
    return (s.squared_residual > target * target) & (s.squared_residual < limit) & (s.steps < steps_left) &
           (s.breakdown == no_breakdown);
  };
  const auto step = [&](const CgState& s) -> CgState {
    const Tensor z = system.preconditioner ? system.preconditioner(s.r) : s.r;
    const Tensor weight = system.preconditioner ? dot(s.r, z) : s.squared_residual;
    const Tensor direction = z + weight / s.last_weight * s.direction;
    const Tensor image = system.matvec(direction);
    const Tensor curvature = dot(direction, image);
    const Tensor length = quotient_or_zero(weight, curvature);
    const Tensor residual = s.r - length * image;
    const Tensor breakdown = where(weight <= 0, code_of(Breakdown::IndefinitePreconditioner, s.steps),
                                   where(curvature <= 0, code_of(Breakdown::IndefiniteMatvec, s.steps), no_breakdown));
    return {s.x + length * direction, residual, direction, dot(residual, residual), weight, s.steps + 1, breakdown};
  };
  const Tensor zeros = filled_like(r, 0);
  const CgState last =
      while_loop(goes_on, step,
                 CgState{zeros, r, zeros, squared, filled_like(squared, 1), filled_like(steps_left, 0), no_breakdown});
  return {last.x, last.steps, last.breakdown};
}

// The preconditioner is on the right, so the residual that is minimised is that of the user's system.
KrylovCycle gmres_cycle(const KrylovSystem& system, const Tensor& r, double target, const Tensor& steps_left,
                        std::int64_t size) {
  const auto preconditioned = [&](const Tensor& v) { return system.preconditioner ? system.preconditioner(v) : v; };
  const auto zeros = [&](const Shape& shape) { return filled(with_shape(type_of(r), shape), 0); };
  const Tensor positions = iota({size}, 0, r.device());
  const auto unit = [&](const Tensor& position) { return convert(positions == position, r.dtype()); };
  const Tensor norm = linalg::vector_norm(r);

  // The least squares problem is R y = |r| Q e₀, so the open row of Q gives its residual.
  const auto goes_on = [&](const ArnoldiState& s) {
    return (norm * abs(take_at(s.open_row, 0, 0)) > target) & (s.steps < minimum(steps_left, size));
  };
  const auto step = [&](const ArnoldiState& s) -> ArnoldiState {
    const Tensor basis = with_row(s.basis, s.steps, s.next);
    Tensor w = system.matvec(preconditioned(s.next));
    Tensor column = zeros({size});
    // Classical Gram-Schmidt is two products, and a second pass makes it orthogonal to rounding.
    for (int pass = 0; pass < 2; ++pass) {
      const Tensor overlaps = matmul(basis, w);
      w = w - matmul(overlaps, basis);
      column = column + overlaps;
    }
    const Tensor below = linalg::vector_norm(w);
    const Tensor above = dot(s.open_row, column);
    const Tensor pivot = hypot(above, below);
    const Tensor cosine = quotient_or_zero(above, pivot);
    const Tensor sine = quotient_or_zero(below, pivot);
    const Tensor own = unit(s.steps);
    const Tensor following = unit(s.steps + 1);
    // [R c; 0 p]⁻¹ has the last column (e - R⁻¹ c) / p.
    const Tensor inverse_column = quotient_or_zero(own - matmul(s.inverse, matmul(s.rotations, column)), pivot);
    return {basis,
            quotient_or_zero(w, below),
            with_row(s.rotations, s.steps, cosine * s.open_row + sine * following),
            cosine * following - sine * s.open_row,
            s.inverse + outer(inverse_column, own),
            s.steps + 1};
  };
  const Tensor no_steps = filled_like(steps_left, 0);
  const ArnoldiState last =
      while_loop(goes_on, step,
                 ArnoldiState{zeros({size, r.numel()}), quotient_or_zero(r, norm), zeros({size, size}), unit(no_steps),
                              zeros({size, size}), no_steps});
  const Tensor weights = norm * matmul(last.inverse, take_at(last.rotations, 1, 0));
  return {preconditioned(matmul(weights, last.basis)), last.steps, code_of(Breakdown::None, steps_left)};
}

}  // namespace lamina::detail
