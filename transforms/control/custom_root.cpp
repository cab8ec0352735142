// The implicit function theorem: r(x, p) = 0 gives dx = -J⁻¹ (∂r/∂p) dp, with J = ∂r/∂x. The rule takes x from the root
// again, so its own derivatives are right too, to every order.
#include "lamina/transforms/custom_root.hpp"

#include <cmath>
#include <range/v3/view/enumerate.hpp>

#include "lamina/ops/linalg.hpp"
#include "lamina/ops/reduction.hpp"
#include "lamina/tree.hpp"
#include "src/ops/validation.hpp"
#include "transforms/arguments.hpp"
#include "transforms/control/bodies.hpp"
#include "transforms/control/custom_call.hpp"
#include "transforms/jvp.hpp"
#include "transforms/vmap.hpp"

namespace lamina::detail {
namespace {

constexpr const char* custom_root_name = "custom_root";

TensorList constants(const TensorList& tensors) {
  return list_of<TensorList>(tensors, [](const Tensor& tensor) { return stop_gradient(tensor); });
}

enum class Side : bool { Jacobian, Transpose };

Tensor multiply(Side side, const LinearMap& jacobian, const Tensor& v) {
  return (side == Side::Jacobian ? push_forward : pull_back)(custom_root_name, jacobian, {v})[0];
}

// One system of equations. A point is the unknowns, as one tensor, and then the parameters.
struct System {
  // Gives the y with J y = b, or its transpose, from b, the point, and J there.
  using Solver = FunctionRef<Tensor(Side, const Tensor& b, const TensorList& point, const LinearMap& jacobian)>;

  // The residual as a function of the unknowns alone.
  auto at_parameters_of(const TensorList& point) const {
    return [this, &point](const TensorList& x) { return FlatResult{residual(chain(x, part_of(point, 1)))}; };
  }

  LinearMap jacobian_at(const TensorList& point) const {
    return flat_linearize(custom_root_name, at_parameters_of(point), {point[0]}).map;
  }

  // dx at a root, from the tangents of the parameters.
  Tensor tangent(const Duals& point) const {
    const ErrorContext context(custom_root_name);
    const TensorList primals = copies_of(primals_of(point));
    const Dual r = run_forward(custom_root_name, point, residual)[0];
    if (!r.tangent) return filled_like(primals[0], 0);
    const std::function<Tensor(const Tensor&)> solve = solver ? users_solve(primals) : dense_solve(primals);
    if (!std::isinf(tolerance)) require_converged(primals[0], r.primal, solve(stop_gradient(r.primal)));
    return -solve(*r.tangent);
  }

  ListFunctionRef residual;
  std::optional<Solver> solver;
  double tolerance;

 private:
  std::function<Tensor(const Tensor&)> dense_solve(const TensorList& point) const {
    const std::int64_t size = point[0].numel();
    const Tensor jacobian = flat_jacfwd(custom_root_name, at_parameters_of(point), {point[0]}, {}).blocks[0];
    return [size, matrix = reshape_to(jacobian, {size, size})](const Tensor& b) {
      return reshape_to(linalg::solve(matrix, reshape_to(b, {size})), b.shape());
    };
  }

  // The user's solver need not be linear in b as code, so it is never differentiated or transposed.
  std::function<Tensor(const Tensor&)> users_solve(const TensorList& point) const {
    const LinearMap jacobian = jacobian_at(point);
    const auto recorded = [&](const auto& f) {
      return record(custom_root_name, {type_of(point[0])}, [&](const TensorList& v) { return TensorList{f(v[0])}; });
    };
    Closure forward = recorded([&](const Tensor& b) { return (*solver)(Side::Jacobian, b, point, jacobian); });
    Closure backward = recorded([&](const Tensor& b) { return (*solver)(Side::Transpose, b, point, jacobian); });
    Closure inverse = recorded([&](const Tensor& v) { return multiply(Side::Jacobian, jacobian, v); });
    Closure inverse_backward = recorded([&](const Tensor& v) { return multiply(Side::Transpose, jacobian, v); });
    const TensorList captures = share_captures({&forward, &backward, &inverse, &inverse_backward});
    const LinearCall op{forward.graph, backward.graph, 0, inverse.graph, inverse_backward.graph};
    return [op, captures](const Tensor& b) { return bind_list(op, chain(TensorList{b}, captures)); };
  }

  // An iterative solver may turn a residual of mere rounding errors into a step of NaN, so that is let through.
  void require_converged(const Tensor& x, const Tensor& r, const Tensor& step) const {
    const Tensor length = linalg::vector_norm(stop_gradient(step));
    const Tensor limit = tolerance * (1 + linalg::vector_norm(stop_gradient(x)));
    check_values(ErrorKind::Value, ~(length > limit) & all(isfinite(r)),
                 "solve has not converged, so the root has no derivative: a Newton step from it has length {}, and the "
                 "tolerance allows {}; let solve go on, or raise the option tolerance",
                 {length, limit});
  }
};

Tensor call_linear_solve(const RootOptions& options, Side side, const Tensor& b, const LinearMap& jacobian) {
  const MatVec matvec = [&](const Tensor& v) { return multiply(side, jacobian, v); };
  const TensorList y = call_user(
      custom_root_name, [&](const TensorList& rhs) { return TensorList{options.linear_solve(matvec, rhs[0])}; }, {b});
  require_like(custom_root_name, "result of linear_solve", y, "right-hand side", {type_of(b)});
  return where(any(b), y[0], 0);  // Iterative solvers divide 0 by 0 there.
}

// The root with the user's functions as they are, so that under derivatives alone they may read their tensors.
Tensor bind_live_root(const System& system, const TensorList& point) {
  const auto value = [](const TensorList& x) { return TensorList{x[0]}; };
  const auto rule = [&](const TensorList& primals, const TensorList& tangents) {
    Duals duals = duals_of(primals, tangents);
    duals[0] = {bind_live_root(system, primals), {}};
    return TensorList{duals[0].primal, system.tangent(duals)};
  };
  return bind_custom(custom_root_name, value, rule, point)[0];
}

// The root as a primitive. Its parameters are whichever tracers the user's functions turn out to use.
Tensor bind_recorded_root(const System& system, const TensorList& point) {
  const TensorType& type = type_of(point[0]);
  const auto at = [&](const Tensor& x) { return chain(TensorList{x}, part_of(point, 1)); };
  Closure residual = record(custom_root_name, {type}, [&](const TensorList& x) { return system.residual(at(x[0])); });
  Closure solver;
  Closure transposed_solver;
  if (system.solver && ask_pending_derivatives() > 0) {
    const auto recorded = [&](Side side) {
      return record(custom_root_name, {type, type}, [&](const TensorList& x) {
        return TensorList{(*system.solver)(side, x[0], at(x[1]), system.jacobian_at(at(x[1])))};
      });
    };
    solver = recorded(Side::Jacobian);
    transposed_solver = recorded(Side::Transpose);
    share_captures({&residual, &solver, &transposed_solver});
  }
  const Tensor active = filled({{}, boolean, type.device}, true);
  return bind_list(Root{residual.graph, solver.graph, transposed_solver.graph, system.tolerance},
                   chain(TensorList{active, point[0]}, residual.captures));
}

// dx of each example, from the operands with the tangents of those that are perturbed.
Tensor tangent_of_examples(const Root& op, const Duals& operands, std::size_t level) {
  if (level == op.batches.size()) {
    const auto residual = [&](const TensorList& point) { return run(*op.residual, point); };
    const auto solver = [&](Side side, const Tensor& b, const TensorList& point, const LinearMap&) {
      return run(side == Side::Jacobian ? *op.solver : *op.transposed_solver, chain(TensorList{b}, point))[0];
    };
    const System system{residual, op.solver ? std::optional<System::Solver>(solver) : none, op.tolerance};
    return flat_cond(operands[0].primal, [&](bool is_active) {
      return TensorList{is_active ? system.tangent(part_of(operands, 1)) : filled_like(operands[1].primal, 0)};
    })[0];
  }

  const Flags perturbed = perturbed_flags(operands);
  Flags batched;
  for (const auto& [i, has_tangent] : ranges::views::enumerate(perturbed))
    batched.insert(batched.end(), has_tangent ? 2 : 1, contains(op.batches[level], static_cast<std::int64_t>(i)));
  const std::int64_t size = operands[1].primal.shape()[0];
  const auto of_one = [&](const TensorList& x) {
    return TensorList{tangent_of_examples(op, as_duals(x, perturbed), level + 1)};
  };
  return batch_first(run_batched("vmap", size, as_batched(with_tangents(operands, perturbed), batched), of_one)[0],
                     size);
}

}  // namespace

TensorList flat_custom_root(TwoListFunctionRef residual, TwoListFunctionRef solve, const TensorList& guess,
                            const TensorList& params, const RootOptions& options) {
  require_usable(custom_root_name, guess);
  require_usable(custom_root_name, params);
  const ErrorContext context(custom_root_name);
  for (const Tensor& leaf : guess)
    if (!is_floating(leaf.dtype())) fail<DTypeError>("the guess must be {}, got {}", floating_dtypes(), leaf.dtype());
  if (!(options.tolerance >= 0)) fail<ValueError>("the tolerance must be at least 0, got {}", options.tolerance);
  const TensorList fixed = constants(params);
  const TensorList found =
      call_user(custom_root_name, [&](const TensorList& x) { return solve(x, fixed); }, constants(guess));
  const TypeList types = types_of(guess);
  require_like(custom_root_name, "result of solve", found, "guess", types);

  // The unknowns are one tensor: the root itself, or all its leaves as a vector.
  const auto joined_up = [](const TensorList& leaves) { return leaves.size() == 1 ? leaves[0] : flat_ravel(leaves); };
  const auto leaves = [&](const Tensor& x) { return types.size() == 1 ? TensorList{x} : flat_unravel(x, types); };
  const auto flat_residual = [&](const TensorList& point) {
    const Tensor& x = point[0];
    const Tensor r = joined_up(call_user(
        custom_root_name, [&](const TensorList& root) { return residual(root, part_of(point, 1)); }, leaves(x)));
    const ErrorContext own(custom_root_name);
    if (r.numel() != x.numel())
      fail<ShapeError>("the residual has {} elements but the root has {}; there must be one equation for each unknown",
                       r.numel(), x.numel());
    return TensorList{convert(reshape_to(r, x.shape()), x.dtype())};
  };
  const auto solver = [&](Side side, const Tensor& b, const TensorList&, const LinearMap& jacobian) {
    return call_linear_solve(options, side, b, jacobian);
  };
  const System system{flat_residual, options.linear_solve ? std::optional<System::Solver>(solver) : none,
                      options.tolerance};

  // The residual runs with or without a derivative, so its errors are the same. It is a tracer here if it captures one.
  const TensorList root{stop_gradient(joined_up(found))};
  const bool is_live = is_concrete(flat_residual(chain(root, fixed))[0]) && tracing.capturing_layer == nullptr;
  return leaves((is_live ? bind_live_root : bind_recorded_root)(system, chain(root, params)));
}

Duals jvp_rule(const Root& op, const Duals& operands) {
  Duals at_root = operands;
  at_root[1] = {bind_list(op, primals_of(operands)), {}};
  return {{at_root[1].primal, tangent_of_examples(op, at_root, 0)}};
}

BatchedList batch_rule(const Root& op, std::int64_t size, const BatchedList& operands) {
  const Flags batched = either(batched_flags(operands), {false, true});
  Root all = op;
  all.batches.insert(all.batches.begin(), flagged(axis_range(0, std::ssize(operands)), batched));
  return {{bind_list(all, with_examples_first(operands, size, batched)), 0}};
}

}  // namespace lamina::detail
