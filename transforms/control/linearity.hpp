#pragma once

#include "src/dispatch/recorder.hpp"

namespace lamina::detail {

// Whether the results are linear in the arguments, by way of primitives that can be transposed.
bool is_linear(const Closure& closure);
// The same for a graph's flagged inputs, but for terms that are no multiples of those.
bool is_affine(const Graph& graph, const Flags& inputs);

// Whether it is a custom_vjp's map that only reverse mode can run.
inline bool is_reverse_only(const Primitive& primitive) {
  const auto* op = std::get_if<LinearCall>(&primitive);
  return op != nullptr && !op->forward;
}

}  // namespace lamina::detail
