#pragma once

#include "src/dispatch/control.hpp"
#include "src/primitives/primitive.hpp"

namespace lamina::detail {

inline TensorList as_list(TensorList results) { return results; }
inline TensorList as_list(Tensor result) {
  TensorList results;
  results.push_back(std::move(result));
  return results;
}

// Calls kernel(op, operands...), which must exist for every primitive but those of control, or the build fails.
template <class Kernel>
TensorList call_kernel(const Primitive& primitive, const Inputs& inputs, const Kernel& kernel) {
  return std::visit(
      [&]<class P>(const P& op) {
        const auto run = [&](const auto&... operands) {
          if constexpr (ControlPrimitive<P>) return run_control(op, operands...);
          else return kernel(op, operands...);
        };
        return as_list(spread_operands<P>(run, inputs));
      },
      primitive);
}

}  // namespace lamina::detail
