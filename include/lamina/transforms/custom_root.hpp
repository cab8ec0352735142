#pragma once

#include <concepts>
#include <functional>
#include <utility>

#include "lamina/detail/flat_control.hpp"
#include "lamina/detail/flattened.hpp"

namespace lamina {

using MatVec = std::function<Tensor(const Tensor&)>;

struct RootOptions {
  // linear_solve(matvec, b) gives the x with matvec(x) = b; in reverse mode matvec is the transpose. x and b are shaped
  // like the root, or are vectors if it has several tensors. It is recorded. The default is a dense solve.
  std::function<Tensor(const MatVec& matvec, const Tensor& b)> linear_solve = nullptr;
  // A derivative is a ValueError if a Newton step from the root is longer than tolerance (1 + |x|). Infinity suits a
  // solver with a fixed number of steps.
  double tolerance = 1e-3;
};

namespace detail {

TensorList flat_custom_root(TwoListFunctionRef residual, TwoListFunctionRef solve, const TensorList& guess,
                            const TensorList& params, const RootOptions& options);

template <class Residual, class Solve, class X, class Params>
constexpr bool require_custom_root() {
  if constexpr (!require_tensors_to_differentiate<X>()) return false;  // NOLINT(bugprone-branch-clone)
  else if constexpr (!Callable<Residual, X, Params> || !Callable<Solve, X, Params>)
    static_assert(never<Solve>,
                  "lamina: the residual and the solver of custom_root must each take (x, params), as const; put "
                  "several parameters in a tuple");
  else if constexpr (!require_differentiable<Outputs::Tree, Residual, X, Params>()) return false;
  else if constexpr (!require_callable<Solve, X, Params>()) return false;
  else if constexpr (!std::convertible_to<Owned<ReturnedBy<Solve, X, Params>>, X>)
    static_assert(never<Solve>, "lamina: the solver of custom_root must return the type of the guess");
  else return true;
  return false;
}

}  // namespace detail

// The function of (guess, params) that gives solve(guess, params), an x with residual(x, params) = 0. Its derivatives
// come from the residual alone, by the implicit function theorem, so solve may be any code.
template <class Residual, class Solve>
auto custom_root(Residual residual, Solve solve, RootOptions options = {}) {
  return [residual = detail::copyable(std::move(residual)), solve = detail::copyable(std::move(solve)),
          options = std::move(options)]<class X, class Params>(const X& guess, const Params& params) {
    using detail::TensorList, detail::with_leaves;
    if constexpr (detail::require_custom_root<Residual, Solve, detail::Owned<X>, detail::Owned<Params>>()) {
      const auto flat_residual = [&](const TensorList& x, const TensorList& p) {
        return detail::leaves_of(detail::call(residual, with_leaves(guess, x), with_leaves(params, p)));
      };
      const auto flat_solve = [&](const TensorList& x, const TensorList& p) {
        const detail::Owned<X> root = detail::call(solve, with_leaves(guess, x), with_leaves(params, p));
        detail::require_same_structure("custom_root", "the result of solve", root, "the guess", guess);
        return detail::leaves_of(root);
      };
      return with_leaves(guess, detail::flat_custom_root(flat_residual, flat_solve, detail::leaves_of(guess),
                                                         detail::leaves_of(params), options));
    } else {
      return detail::owned(guess);
    }
  };
}

}  // namespace lamina
