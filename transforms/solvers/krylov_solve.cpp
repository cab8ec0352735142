// Cycles of a Krylov method, each from the true residual. A cycle's own estimate drifts away from that, so it never
// decides whether the solve has converged.
#include "transforms/solvers/krylov_solve.hpp"

#include "lamina/ops/elementwise.hpp"
#include "lamina/ops/linalg.hpp"
#include "lamina/ops/reduction.hpp"
#include "lamina/transforms/control_flow.hpp"
#include "src/ops/validation.hpp"

namespace lamina::detail {
namespace {

// A cycle aims lower than it must, so that a little drift does not cost another one.
constexpr double cycle_target_share = 0.5;

struct RestartState {
  Tensor x, r, norm, last_norm, steps, breakdown;
  LAMINA_FIELDS(x, r, norm, last_norm, steps, breakdown)
};

void check_converged(const RestartState& last, const KrylovSettings& settings) {
  const ErrorContext context(settings.name);
  const char* subject = settings.subject;
  const Tensor has_converged = last.norm <= settings.tolerance;
  const auto check_definite = [&](Breakdown breakdown, const char* culprit) {
    check_values(ErrorKind::Linalg, has_converged | (last.breakdown != static_cast<int>(breakdown)),
                 text("{} is not positive definite: in step {{}} of {}, v . {}(v) <= 0; use linalg::gmres", culprit,
                      subject, culprit),
                 {last.steps});
  };
  check_values(ErrorKind::Value, isfinite(last.norm) & all(isfinite(last.x)),
               text("{} met NaN or infinity from x0, matvec or the preconditioner, by step {{}}", subject),
               {last.steps});
  if (!settings.restart) {
    check_definite(Breakdown::IndefiniteMatvec, "matvec");
    check_definite(Breakdown::IndefinitePreconditioner, "preconditioner");
  }
  check_values(ErrorKind::Linalg, has_converged | (last.steps < settings.max_steps),
               text("{} has not converged in max_steps = {} steps: its relative residual is {{}}, and the tolerance is "
                    "{}; raise either, or give a preconditioner",
                    subject, settings.max_steps, settings.tolerance),
               {last.norm});
  check_values(ErrorKind::Linalg, has_converged,
               text("{} has stalled at a relative residual of {{}}, and the tolerance is {}; matvec is singular, too "
                    "ill-conditioned for that or not linear, or {}",
                    subject, settings.tolerance, settings.restart ? "restart is too small" : "it is not symmetric"),
               {last.norm});
}

}  // namespace

Tensor krylov_solve(const KrylovSystem& system, const Tensor& b, const Tensor& x0, const KrylovSettings& settings) {
  const ErrorContext context(settings.name);
  const Tensor size = linalg::vector_norm(b);
  check_values(ErrorKind::Value, isfinite(size),
               text("the right-hand side of {} holds NaN or infinity", settings.subject));

  // With |b| = 1, squares neither overflow nor underflow. b = 0 starts at its solution, whatever x0 is.
  const Tensor scale = where(size > 0, size, 1);
  const Tensor unit_b = b / scale;
  const auto state_at = [&](const Tensor& x, const Tensor& last_norm, const Tensor& steps, const Tensor& breakdown) {
    const Tensor r = unit_b - system.matvec(x);
    return RestartState{x, r, linalg::vector_norm(r), last_norm, steps, breakdown};
  };
  const auto goes_on = [&](const RestartState& s) {
    return (s.norm > settings.tolerance) & (s.norm < s.last_norm) & (s.steps < settings.max_steps) &
           (s.breakdown == static_cast<int>(Breakdown::None));
  };
  const auto cycle = [&](const RestartState& s) {
    const double target = cycle_target_share * settings.tolerance;
    const Tensor steps_left = settings.max_steps - s.steps;
    const KrylovCycle found = settings.restart ? gmres_cycle(system, s.r, target, steps_left, *settings.restart)
                                               : cg_cycle(system, s.r, target, steps_left);
    return state_at(s.x + found.x, s.norm, s.steps + found.steps, found.breakdown);
  };
  const Tensor zero = filled({{}, int64, b.device()}, 0);
  const Tensor start = where(size > 0, x0 / scale, 0);
  const RestartState last = while_loop(goes_on, cycle, state_at(start, filled_like(size, infinity), zero, zero));
  check_converged(last, settings);
  return scale * last.x;
}

}  // namespace lamina::detail
