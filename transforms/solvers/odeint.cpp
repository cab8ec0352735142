// odeint as a function with a custom rule. A derivative needs steps of its own, so the rule solves again, and the value
// is the same with or without it.
#include "lamina/transforms/odeint.hpp"

#include <cmath>

#include "lamina/tree.hpp"
#include "src/dispatch/recorder.hpp"
#include "src/ops/validation.hpp"
#include "transforms/arguments.hpp"
#include "transforms/control/custom_call.hpp"
#include "transforms/jvp.hpp"
#include "transforms/solvers/ode_integration.hpp"
#include "transforms/solvers/unknowns.hpp"

namespace lamina::detail {
namespace {

constexpr const char* odeint_name = "odeint";

// Below this many rounding errors, the estimate of a step's error is noise.
constexpr double min_rtol_in_epsilons = 10;

double checked_positive(const char* option, double value) {
  if (!(value > 0) || std::isinf(value)) fail<ValueError>("{} must be positive and finite, got {}", option, value);
  return value;
}

OdeProblem checked_problem(const LiftedFunction& rate, const OdeOptions& options, DType dtype) {
  if (options.method != OdeMethod::Explicit && options.method != OdeMethod::Implicit)
    fail<ValueError>("the method must be OdeMethod::Explicit or Implicit, got {}", static_cast<int>(options.method));
  const double rtol = checked_positive("rtol", options.rtol.value_or(is_narrow_float(dtype) ? 1e-4 : 1e-7));
  const double atol = checked_positive("atol", options.atol.value_or(is_narrow_float(dtype) ? 1e-6 : 1e-9));
  if (const double least = min_rtol_in_epsilons * epsilon_of(dtype); rtol < least)
    fail<ValueError>("rtol must be at least {:.2g} for a state of {}, got {}", least, dtype, rtol);
  if (options.max_steps < 1) fail<ValueError>("max_steps must be at least 1, got {}", options.max_steps);
  const double max_step_size = options.max_step_size.value_or(infinity);
  if (!(max_step_size > 0)) fail<ValueError>("max_step_size must be positive, got {}", max_step_size);
  return {rate, options.method, rtol, atol, options.max_steps, max_step_size};
}

// The operands are y0, the times, and the captures. The loop is recorded, so that no tape holds all its ops and it
// writes its results in place. But reverse mode through a recorded loop that calls external code would pay for
// max_steps steps.
Tensor integrate_operands(const OdeProblem& problem, const TensorList& operands, const OdeDerivatives& derivatives) {
  const auto integrate = [&](const TensorList& /*no arguments*/) {
    return TensorList{integrate_ode(problem, operands[0], operands[1], part_of(operands, 2), derivatives)};
  };
  if (problem.rate.calls_user()) return integrate({})[0];
  const Closure closure = record(odeint_name, {}, integrate);
  return run(*closure.graph, closure.captures)[0];
}

// The derivatives further out may be by any tracer.
OdeDerivatives derivatives_by(const Duals& operands, int order) {
  const auto varies = list_of<Flags>(operands, [&](const Dual& x) {
    return is_floating(x.primal.dtype()) && (x.has_tangent() || (order > 1 && !is_concrete(x.primal)));
  });
  return {order, varies[0], varies[1], part_of(varies, 2)};
}

Tensor bind_odeint(const OdeProblem& problem, const TensorList& operands, int order) {
  const auto value = [&](const TensorList& x) { return TensorList{integrate_operands(problem, x, {})}; };
  const auto rule = [&](const TensorList& primals, const TensorList& tangents) {
    const Tensor plain = value(list_of<TensorList>(primals, [](const Tensor& x) { return stop_gradient(x); }))[0];
    const Duals duals = duals_of(primals, tangents);
    const OdeDerivatives derivatives = derivatives_by(duals, std::max(order, 1));
    const Dual fine = run_forward(odeint_name, duals, [&](const TensorList& x) {
      return TensorList{integrate_operands(problem, x, derivatives)};
    })[0];
    // The difference is 0, and gives the value its derivatives further out without a third solve.
    return TensorList{plain + (fine.primal - stop_gradient(fine.primal)), fine.tangent_or_zeros()};
  };
  return bind_custom(odeint_name, value, rule, operands)[0];
}

}  // namespace

TensorList flat_odeint(FunctionRef<TensorList(const Tensor&, const TensorList&)> rate, const TensorList& y0,
                       const Tensor& times, const OdeOptions& options) {
  require_usable(odeint_name, chain(y0, TensorList{times}));
  const ErrorContext context(odeint_name);
  const Unknowns unknowns("y0", y0);
  require_floating("times", times);
  if (times.ndim() != 1 || times.numel() == 0)
    fail<ShapeError>("times must be a vector that starts with the time of y0, got shape {}", times.shape());
  for (const Tensor& leaf : y0) {
    if (leaf.device() != times.device()) fail_mixed_devices(leaf.device(), times.device());
    require_valid_rank(leaf.ndim() + 1);
  }
  const Tensor start = flat_ravel(y0);
  const Tensor wide_times = convert(times, float64);

  // A float64 time or parameter does not widen a float32 state.
  const auto vector_rate = [&](const TensorList& x) {
    const auto at_time = [&](const TensorList& y) { return rate(convert(x[0], times.dtype()), y); };
    TensorList slopes = call_user(odeint_name, at_time, unknowns.leaves_from(x[1]));
    for (std::size_t i = 0; i < slopes.size(); ++i)
      if (is_floating(slopes[i].dtype())) slopes[i] = convert(slopes[i], y0[i].dtype());
    require_like(odeint_name, "result of f", slopes, "state", unknowns.types());
    return TensorList{flat_ravel(slopes)};
  };
  const int order = ask_pending_derivatives();
  const bool is_implicit = options.method == OdeMethod::Implicit;
  const LiftedFunction lifted = [&] {
    // The custom rules in f must be recorded to one more order, for the Jacobian.
    const ScopedValue with_jacobian(tracing.pending_derivatives, order + (is_implicit ? 1 : 0));
    return LiftedFunction(odeint_name, {with_shape(type_of(wide_times), {}), type_of(start)}, vector_rate,
                          is_implicit ? LiftedFunction::Recording::Always : LiftedFunction::Recording::UnderTransforms);
  }();
  const OdeProblem problem = checked_problem(lifted, options, unknowns.narrowest_dtype());
  if (start.numel() == 0) return unknowns.leaves_from(expand_to(start, {times.numel(), 0}));
  return unknowns.leaves_from(bind_odeint(problem, chain(TensorList{start, wide_times}, lifted.captures()), order));
}

}  // namespace lamina::detail
