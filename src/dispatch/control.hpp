#pragma once

#include "src/dispatch/executor.hpp"

// The control primitives on concrete tensors. `step` runs each primitive of their graphs.
namespace lamina::detail {

TensorList run_control(const Cond& op, const Inputs& inputs, Executor::Step step);
TensorList run_control(const Scan& op, const Inputs& inputs, Executor::Step step);
TensorList run_control(const While& op, const Inputs& inputs, Executor::Step step);
TensorList run_control(const Checkpoint& op, const Inputs& inputs, Executor::Step step);
TensorList run_control(const CompiledCall& op, const Inputs& inputs, Executor::Step step);
TensorList run_control(const CustomCall& op, const Inputs& inputs, Executor::Step step);
TensorList run_control(const LinearCall& op, const Inputs& inputs, Executor::Step step);
TensorList run_control(const Root& op, const Inputs& inputs, Executor::Step step);
TensorList run_control(const External& op, const Inputs& inputs, Executor::Step step);

// The forward graph of a LinearCall, or a TransformError.
const Graph& forward_graph(const LinearCall& op);

}  // namespace lamina::detail
