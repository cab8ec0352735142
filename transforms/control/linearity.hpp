#pragma once

#include "src/dispatch/recorder.hpp"

namespace lamina::detail {

// Whether the results are linear in the arguments, by way of primitives that can be transposed.
bool is_linear(const Closure& closure);
// The same for a graph's flagged inputs, but for terms that are no multiples of those.
bool is_affine(const Graph& graph, const Flags& inputs);

}  // namespace lamina::detail
