#pragma once

#include "src/core/inputs.hpp"
#include "src/primitives/elementwise.hpp"

namespace lamina::detail::gpu {

Tensor kernel(const Unary& op, const Tensor& x);
Tensor kernel(const Binary& op, const Tensor& a, const Tensor& b);
Tensor kernel(const Compare& op, const Tensor& a, const Tensor& b);
Tensor kernel(const Select& op, const Tensor& condition, const Tensor& if_true, const Tensor& if_false);
Tensor kernel(const Fma& op, const Tensor& a, const Tensor& b, const Tensor& c);
Tensor kernel(const Convert& op, const Tensor& x);
inline Tensor kernel(const StopGradient&, const Tensor& x) { return x; }

// These write to device memory of any strides, from a tensor of the same shape. A copy converts the dtype.
void copy_into(const Tensor& destination, const Tensor& source);
void add_into(const Tensor& destination, const Tensor& source);

// int64 of the given shape, counting along `axis`.
Tensor iota(const Shape& shape, std::int64_t axis, Device device);

}  // namespace lamina::detail::gpu
