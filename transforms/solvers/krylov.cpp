// cg and gmres. A x = b gives dx = A⁻¹ (db - dA x), and A⁻¹ is a LinearCall, so no iteration is ever differentiated.
#include "lamina/transforms/krylov.hpp"

#include <cmath>

#include "lamina/tree.hpp"
#include "src/ops/validation.hpp"
#include "transforms/arguments.hpp"
#include "transforms/control/bodies.hpp"
#include "transforms/control/custom_call.hpp"
#include "transforms/jvp.hpp"
#include "transforms/solvers/krylov_solve.hpp"
#include "transforms/solvers/lifted_function.hpp"
#include "transforms/solvers/unknowns.hpp"

namespace lamina::detail {
namespace {

constexpr std::int64_t default_steps_per_unknown = 10, min_default_krylov_steps = 1000;

KrylovSettings checked_settings(const FlatKrylovOptions& options, DType dtype, std::int64_t size) {
  const double tolerance = options.tolerance.value_or(is_narrow_float(dtype) ? 1e-4 : 1e-9);
  if (!(tolerance > 0) || tolerance >= 1) fail<ValueError>("the tolerance must lie between 0 and 1, got {}", tolerance);
  const std::int64_t max_steps =
      options.max_steps.value_or(std::max(default_steps_per_unknown * size, min_default_krylov_steps));
  if (max_steps < 0) fail<ValueError>("max_steps cannot be negative, got {}", max_steps);
  if (!options.restart) return {options.name, none, tolerance, max_steps};
  if (*options.restart < 1) fail<ValueError>("restart must be at least 1, got {}", *options.restart);
  return {options.name, std::min(*options.restart, size), tolerance, max_steps};
}

// Its operands are b, x0, and then the captures of matvec and of the preconditioner.
struct ImplicitSolve {
  static constexpr std::size_t first_capture = 2;

  Tensor operator()(const TensorList& operands) const {
    const auto value = [&](const TensorList& x) {
      return TensorList{krylov_solve(system_with(part_of(x, first_capture)), x[0], x[1], settings)};
    };
    // It binds the solve again, so that its own derivatives are implicit too.
    const auto rule = [&](const TensorList& primals, const TensorList& tangents) {
      const Tensor x = (*this)(primals);
      const Duals of_matvec = part_of(duals_of(primals, tangents), first_capture, first_capture + matvec_captures());
      Tangent rhs = tangents[0];
      if (std::ranges::any_of(of_matvec, &Dual::has_tangent))
        rhs = rhs - run_forward(settings.name, of_matvec,
                                [&](const TensorList& captures) { return TensorList{matvec({x}, captures)}; })[0]
                        .tangent;
      return TensorList{x, rhs ? linear_solve(*rhs, part_of(primals, first_capture)) : filled_like(x, 0)};
    };
    return bind_custom(settings.name, value, rule, operands)[0];
  }

  const LiftedFunction& matvec;
  const std::optional<LiftedFunction>& preconditioner;
  KrylovSettings settings;

 private:
  std::size_t matvec_captures() const { return matvec.captures().size(); }

  KrylovSystem system_with(const TensorList& captures) const {
    const auto with = [](const LiftedFunction& f, const TensorList& own) -> LinearOperator {
      return [&f, own](const Tensor& v) { return f({v}, own); };
    };
    return {with(matvec, part_of(captures, 0, matvec_captures())),
            preconditioner ? with(*preconditioner, part_of(captures, matvec_captures())) : nullptr};
  }

  // cg relies on symmetry only for external code, which has no transpose. A derivative by a matrix moves it in
  // directions that are not symmetric.
  KrylovSystem transposed(const KrylovSystem& system, const TensorType& vector) const {
    if (!settings.restart && matvec.calls_user()) return system;
    const auto transpose_of = [&](const LinearOperator& f) -> LinearOperator {
      if (!f) return nullptr;
      const auto on_list = [&](const TensorList& v) { return FlatResult{{f(v[0])}}; };
      return [name = settings.name, map = flat_linearize(settings.name, on_list, {filled(vector, 0)}).map](
                 const Tensor& v) { return pull_back(name, map, {v})[0]; };
    };
    return {transpose_of(system.matvec),
            settings.restart ? transpose_of(system.preconditioner) : system.preconditioner};
  }

  Tensor linear_solve(const Tensor& rhs, const TensorList& captures) const {
    const TensorType& vector = type_of(rhs);
    const TensorList operands = chain(TensorList{rhs}, captures);
    KrylovSettings own = settings;
    own.subject = "the solve for a derivative";
    const auto graph = [&](bool is_transposed, bool solves) {
      return make_graph(types_of(operands), [&](const TensorList& x) {
        KrylovSystem system = system_with(part_of(x, 1));
        if (is_transposed) system = transposed(system, vector);
        return TensorList{solves ? krylov_solve(system, x[0], filled(vector, 0), own) : system.matvec(x[0])};
      });
    };
    return bind_list(LinearCall{graph(false, true), graph(true, true), 0, graph(false, false), graph(true, false)},
                     operands);
  }
};

}  // namespace

TensorList flat_krylov(ListFunctionRef matvec, const TensorList& b, const FlatKrylovOptions& options) {
  const char* name = options.name;
  require_usable(name, b);
  const ErrorContext context(name);
  const Unknowns unknowns("b", b);
  const Tensor rhs = flat_ravel(b);
  const KrylovSettings settings = checked_settings(options, unknowns.narrowest_dtype(), rhs.numel());
  if (options.x0) require_like(name, "first guess x0", *options.x0, "right-hand side", unknowns.types());
  if (rhs.numel() == 0) return b;

  const auto on_vectors = [&](ListFunctionRef f, const char* noun) {
    return [&unknowns, name, f, noun](const TensorList& v) {
      const TensorList results = call_user(name, f, unknowns.leaves_from(v[0]));
      require_like(name, noun, results, "right-hand side", unknowns.types());
      return TensorList{flat_ravel(results)};
    };
  };
  const auto vector_matvec = on_vectors(matvec, "result of matvec");
  const auto vector_preconditioner =
      on_vectors(options.preconditioner.value_or(matvec), "result of the preconditioner");
  const LiftedFunction lifted(name, {type_of(rhs)}, vector_matvec);
  TensorList operands{rhs, options.x0 ? stop_gradient(flat_ravel(*options.x0)) : filled_like(rhs, 0)};
  operands.append(lifted.captures());

  // The solution depends on neither x0 nor the preconditioner.
  std::optional<LiftedFunction> preconditioner;
  if (options.preconditioner)
    for (const Tensor& capture : preconditioner.emplace(name, TypeList{type_of(rhs)}, vector_preconditioner).captures())
      operands.push_back(stop_gradient(capture));
  return unknowns.leaves_from(ImplicitSolve{lifted, preconditioner, settings}(operands));
}

}  // namespace lamina::detail
