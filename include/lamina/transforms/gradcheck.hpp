#pragma once

#include <iosfwd>
#include <string>

#include "lamina/detail/flattened.hpp"

namespace lamina {

struct GradcheckResult {
  bool passed;
  std::string message;  // Where it failed, and by how much. This is what `<<` prints.

  operator bool() const { return passed; }
};

std::ostream& operator<<(std::ostream& out, const GradcheckResult& result);

namespace detail {

GradcheckResult flat_gradcheck(FlatFunction f, const TensorList& x);

template <class F, class... Args>
constexpr bool require_gradcheck() {
  if constexpr ((HoldsTensors<Args> || ...)) return require_differentiable<Outputs::Tree, F, Passed<Args>...>();
  else static_assert(never<F>, "lamina: gradcheck needs an argument that holds a Tensor; write lm::tensor(x)");
  return false;
}

}  // namespace detail

// Compares the first and second derivatives of f, in both modes, with finite differences in every floating element of
// the arguments. It calls f about a dozen times for each element.
template <class F = detail::UnaryFunction, class... Args>
GradcheckResult gradcheck(const F& f, const Args&... args) {
  if constexpr (detail::require_gradcheck<F, Args...>()) {
    const auto flat = [&](const detail::TensorList& leaves) {
      return detail::flatten_result(detail::call_with_leaves(f, leaves, args...));
    };
    return detail::flat_gradcheck(flat, detail::leaves_of(args...));
  } else {
    return {};
  }
}

}  // namespace lamina
