#pragma once

#include "src/dispatch/executor.hpp"

// The control primitives on concrete tensors. `step` runs each primitive of their graphs.
namespace lamina::detail {

#define LAMINA_DECLARE(P, ...) TensorList run_control(const P& op, const Inputs& inputs, Executor::Step step);
LAMINA_CONTROL_PRIMITIVES(LAMINA_DECLARE)
#undef LAMINA_DECLARE

// The forward graph of a LinearCall, or a TransformError.
const Graph& forward_graph(const LinearCall& op);

}  // namespace lamina::detail
