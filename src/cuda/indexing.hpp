#pragma once

#include "lamina/tensor.hpp"
#include "src/primitives/indexing.hpp"

namespace lamina::detail::gpu {

Tensor kernel(const Gather& op, const Tensor& operand, const Tensor& index);
Tensor kernel(const Scatter& op, const Tensor& operand, const Tensor& index, const Tensor& updates);

}  // namespace lamina::detail::gpu
