// The implicit function theorem, to every order. With J the Jacobian of the residual at the root, held constant, the
// step x <- x - J⁻¹ r(x, p) leaves the root where it is and makes one more order of its derivatives exact.
#include "lamina/transforms/custom_root.hpp"

#include "lamina/ops/linalg.hpp"
#include "lamina/ops/reduction.hpp"
#include "lamina/tree.hpp"
#include "transforms/arguments.hpp"
#include "transforms/control/bodies.hpp"
#include "transforms/control/custom_call.hpp"

namespace lamina::detail {
namespace {

constexpr const char* custom_root_name = "custom_root";

TensorList constants(const TensorList& tensors) {
  TensorList stopped;
  for (const Tensor& tensor : tensors) stopped.push_back(stop_gradient(tensor));
  return stopped;
}

// The unknowns as one tensor: the root itself, or all its leaves as a vector.
class System {
 public:
  System(TwoListFunctionRef residual, const TensorList& guess, const RootOptions& options)
      : residual_(residual), types_(types_of(guess)), options_(options) {}

  static Tensor joined_up(const TensorList& leaves) { return leaves.size() == 1 ? leaves[0] : flat_ravel(leaves); }
  TensorList leaves(const Tensor& x) const { return types_.size() == 1 ? TensorList{x} : flat_unravel(x, types_); }

  Tensor residual(const Tensor& x, const TensorList& params) const {
    const Tensor r = joined_up(
        call_user(custom_root_name, [&](const TensorList& root) { return residual_(root, params); }, leaves(x)));
    const ErrorContext context(custom_root_name);
    if (r.numel() != x.numel())
      fail<ShapeError>("the residual has {} elements but the root has {}; there must be one equation for each unknown",
                       r.numel(), x.numel());
    return convert(reshape_to(r, x.shape()), x.dtype());
  }

  // Zero, with the derivative J⁻¹ dr. Its arguments are r, the root and the parameters, of which the last two are
  // constants.
  TensorList correction(const TensorList& arguments) const {
    const auto value = [](const TensorList& x) { return TensorList{filled_like(x[0], 0)}; };
    const auto rule = [&](const TensorList& x, const TensorList& tangents) {
      return chain(correction(x), TensorList{solve(x[1], part_of(x, 2), tangents[0])});
    };
    return bind_custom(custom_root_name, value, rule, arguments);
  }

 private:
  Tensor solve(const Tensor& root, const TensorList& params, const Tensor& b) const {
    const ErrorContext context(custom_root_name);
    const auto at_params = [&](const TensorList& x) { return FlatResult{{residual(x[0], params)}}; };
    if (!options_.linear_solve) {
      const Tensor jacobian =
          reshape_to(flat_jacfwd(custom_root_name, at_params, {root}, {}).blocks[0], {b.numel(), b.numel()});
      return reshape_to(linalg::solve(jacobian, reshape_to(b, {b.numel()})), b.shape());
    }

    // The user's solver need not be linear in b as code, so it is never differentiated: J^T gives the transpose.
    const LinearMap map = flat_linearize(custom_root_name, at_params, {root}).map;
    const auto solver = [&](auto* apply) {
      return record(custom_root_name, {type_of(b)}, [&](const TensorList& rhs) {
        const MatVec matvec = [&](const Tensor& v) { return apply(custom_root_name, map, {v})[0]; };
        const TensorList x = call_user(
            custom_root_name, [&](const TensorList& y) { return TensorList{options_.linear_solve(matvec, y[0])}; },
            rhs);
        require_like(custom_root_name, "result of linear_solve", x, "right-hand side", {type_of(b)});
        return TensorList{where(any(rhs[0]), x[0], 0)};  // Iterative solvers divide 0 by 0 there.
      });
    };
    Closure forward = solver(push_forward);
    Closure backward = solver(pull_back);
    const TensorList captures = share_captures(forward, backward);
    return bind_list(LinearCall{forward.graph, backward.graph}, chain(TensorList{b}, captures));
  }

  TwoListFunctionRef residual_;
  TypeList types_;
  const RootOptions& options_;
};

}  // namespace

TensorList flat_custom_root(TwoListFunctionRef residual, TwoListFunctionRef solve, const TensorList& guess,
                            const TensorList& params, const RootOptions& options) {
  require_usable(custom_root_name, guess);
  require_usable(custom_root_name, params);
  const ErrorContext context(custom_root_name);
  for (const Tensor& leaf : guess)
    if (!is_floating(leaf.dtype())) fail<DTypeError>("the guess must be float32 or float64, got {}", leaf.dtype());
  const TensorList fixed = constants(params);
  const TensorList found =
      call_user(custom_root_name, [&](const TensorList& x) { return solve(x, fixed); }, constants(guess));
  require_like(custom_root_name, "result of solve", found, "guess", types_of(guess));

  // At least one step, so that a residual of the wrong size is refused with or without a derivative.
  const System system(residual, guess, options);
  const Tensor root = stop_gradient(System::joined_up(found));
  Tensor x = root;
  for (int order = std::max(ask_pending_derivatives(), 1); order > 0; --order)
    x -= system.correction(chain(TensorList{system.residual(x, params), root}, fixed))[0];
  return system.leaves(x);
}

}  // namespace lamina::detail
