#pragma once

#include <cstdint>
#include <vector>

#include "lamina/detail/function_ref.hpp"
#include "lamina/tensor.hpp"

namespace lamina::detail {

// It keeps the shape, and takes a last axis of any length.
using ElementwiseFunction = FunctionRef<Tensor(const Tensor&)>;

// Along the last axis.
Tensor at_positions(const Tensor& x, const std::vector<std::int64_t>& positions);

// f'(x). It is taken in reverse mode, where a branch that is not selected cannot spoil it.
Tensor slope(ElementwiseFunction f, const Tensor& x);

// For k = 0 to `order`, f[x_i0, ..., x_ik] at all n^(k + 1) choices of the nodes, flat in the last axis. The nodes
// [..., n] are constants and sorted, either way. The results are accurate at every gap between them, down to 0.
TensorList divided_differences(ElementwiseFunction f, const Tensor& nodes, int order);

}  // namespace lamina::detail
