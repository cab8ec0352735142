#pragma once

#include "src/cuda/kernels.hpp"

namespace lamina::detail::gpu {

// These write to device memory of any strides, from a tensor of the same shape. A copy converts the dtype.
void copy_into(const Tensor& destination, const Tensor& source);
void add_into(const Tensor& destination, const Tensor& source);

// int64 of the given shape, counting along `axis`.
Tensor iota(const Shape& shape, std::int64_t axis, Device device);

}  // namespace lamina::detail::gpu
