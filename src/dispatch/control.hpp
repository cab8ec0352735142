#pragma once

#include "src/dispatch/executor.hpp"

// The control primitives on concrete tensors. `step` runs each primitive of their graphs.
namespace lamina::detail {

#define LAMINA_DECLARE(P, ...) TensorList run_control(const P& op, const Inputs& inputs, Executor::Step step);
LAMINA_CONTROL_PRIMITIVES(LAMINA_DECLARE)
#undef LAMINA_DECLARE

// The number of steps of Sweeps, from its first operand.
std::int64_t read_steps(const Tensor& count);
// Gives the carries. `advance` runs one step of a sweep, and leaves its results in the place of their operands.
TensorList run_sweeps(const Sweeps& op, TensorList operands,
                      FunctionRef<void(std::size_t sweep, TensorList& operands)> advance);

TensorList zero_tensors(const TypeList& types);

// The forward graph of a LinearCall, or a TransformError.
const Graph& forward_graph(const LinearCall& op);

}  // namespace lamina::detail
