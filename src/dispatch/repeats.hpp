#pragma once

#include "src/graph/graph.hpp"

namespace lamina::detail {

// Whether a tensor, with all its derivatives, is known to be the same all along an axis, as a broadcast is.
bool repeats_along(const Tensor& tensor, std::int64_t axis);

// The same for a variable of a graph that is being recorded. `input_repeats` answers for its inputs.
using RepeatsAlong = FunctionRef<bool(Var, std::int64_t axis)>;
bool repeats_along(const Graph& graph, Var var, std::int64_t axis, RepeatsAlong input_repeats);

}  // namespace lamina::detail
