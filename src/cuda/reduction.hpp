#pragma once

#include "lamina/tensor.hpp"
#include "src/primitives/reduction.hpp"

namespace lamina::detail::gpu {

Tensor kernel(const Reduce& op, const Tensor& x);
Tensor kernel(const ArgReduce& op, const Tensor& x);
Tensor kernel(const Cumulative& op, const Tensor& x);
Tensor kernel(const Recurrence& op, const Tensor& a, const Tensor& b);
Tensor kernel(const ArgSort& op, const Tensor& x);
Tensor kernel(const SearchSorted& op, const Tensor& sorted, const Tensor& values);

}  // namespace lamina::detail::gpu
