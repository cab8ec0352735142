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

}  // namespace detail

// Compares the first and second derivatives of f, in both modes, with finite differences in every floating element of
// the arguments. It calls f about a dozen times for each element.
template <class F, class... Args>
GradcheckResult gradcheck(const F& f, const Args&... args) {
  static_assert((detail::HoldsTensors<Args> || ...), "lamina: gradcheck needs an argument that holds a Tensor");
  const auto flat = [&](const detail::TensorList& leaves) {
    return detail::flatten_result(detail::call_with_leaves(f, leaves, args...));
  };
  return detail::flat_gradcheck(flat, detail::leaves_of(args...));
}

}  // namespace lamina
