#pragma once

#include "src/core/inputs.hpp"
#include "src/primitives/control.hpp"

// The control primitives on concrete tensors.
namespace lamina::detail {

TensorList run_control(const Cond& op, const Inputs& inputs);
TensorList run_control(const Scan& op, const Inputs& inputs);
TensorList run_control(const While& op, const Inputs& inputs);
TensorList run_control(const Checkpoint& op, const Inputs& inputs);
TensorList run_control(const CompiledCall& op, const Inputs& inputs);
TensorList run_control(const CustomCall& op, const Inputs& inputs);
TensorList run_control(const LinearCall& op, const Inputs& inputs);
TensorList run_control(const Root& op, const Inputs& inputs);
TensorList run_control(const External& op, const Inputs& inputs);

// The forward graph of a LinearCall, or a TransformError.
const Graph& forward_graph(const LinearCall& op);

}  // namespace lamina::detail
