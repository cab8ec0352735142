#pragma once

#include "src/cpu/kernels.hpp"

namespace lamina::detail::host {

// Copies between two concrete tensors of one shape and dtype, whatever their strides.
void copy_into(const Tensor& destination, const Tensor& source);
// A fresh row-major tensor, which the caller may write to.
Tensor row_major_copy(const Tensor& x);
// x itself if it is row-major, or else a copy.
Tensor row_major(const Tensor& x);

}  // namespace lamina::detail::host
