#pragma once

#include <concepts>
#include <cstdint>
#include <optional>

#include "lamina/detail/flattened.hpp"
#include "lamina/detail/list_function.hpp"

namespace lamina {

enum class OdeMethod : std::uint8_t {
  Explicit,  // Dormand-Prince 5(4).
  Implicit,  // Rodas5P, a Rosenbrock method for stiff systems. Each step factorises the dense Jacobian of f.
};

struct OdeOptions {
  OdeMethod method = OdeMethod::Explicit;
  // The steps aim at an error below atol + rtol |y| in each element. The defaults are 1e-7 and 1e-9, or 1e-4 and 1e-6
  // for float32.
  std::optional<double> rtol = none;
  std::optional<double> atol = none;
  // In all, counting the rejected ones. Each time between the first and the last allows one more.
  std::int64_t max_steps = 100'000;
  // For an f with a pulse that a long step could miss.
  std::optional<double> max_step_size = none;
};

namespace detail {

// rate(t, y) gives dy/dt. Each result has a new first dim, along the times.
TensorList flat_odeint(FunctionRef<TensorList(const Tensor&, const TensorList&)> rate, const TensorList& y0,
                       const Tensor& times, const OdeOptions& options);

template <class F, class Y, class Params>
constexpr bool require_odeint() {
  if constexpr (!HoldsTensors<Y>)
    static_assert(never<F>, "lamina: y0 must hold a Tensor; write lm::tensor(y0), and give a struct LAMINA_FIELDS");
  else if constexpr (!Callable<F, Tensor, Y, Params>)
    static_assert(never<F>,
                  "lamina: the function of odeint must take (const Tensor& t, y, params), as const; with no "
                  "parameters, pass lm::none");
  else if constexpr (!require_callable<F, Tensor, Y, Params>()) return false;
  else if constexpr (!std::convertible_to<Owned<ReturnedBy<F, Tensor, Y, Params>>, Y>)
    static_assert(never<F>, "lamina: the function of odeint must return the type of y0");
  else return true;
  return false;
}

}  // namespace detail

// Solves dy/dt = f(t, y, params) from y(times[0]) = y0, with adaptive steps. The result is like y0, with the state at
// each time along a new first dim. It has derivatives by y0, times, params and what f captures.
template <class F, class Y, class Params>
detail::Owned<Y> odeint(const F& f, const Y& y0, const Tensor& times, const Params& params,
                        const OdeOptions& options = {}) {
  if constexpr (detail::require_odeint<F, detail::Owned<Y>, Params>()) {
    const auto rate = [&](const Tensor& t, const detail::TensorList& y) {
      const detail::Owned<Y> slope = detail::call(f, t, detail::with_leaves(y0, y), params);
      detail::require_same_structure("odeint", "the result of f", slope, "y0", y0);
      return detail::leaves_of(slope);
    };
    return detail::with_leaves(y0, detail::flat_odeint(rate, detail::leaves_of(y0), times, options));
  } else {
    return detail::owned(y0);
  }
}

}  // namespace lamina
