#pragma once

#include "src/core/inputs.hpp"
#include "src/primitives/shape.hpp"

namespace lamina::detail::host {

Tensor kernel(const Reshape& op, const Tensor& x);
Tensor kernel(const Permute& op, const Tensor& x);
Tensor kernel(const Broadcast& op, const Tensor& x);
Tensor kernel(const SliceAxis& op, const Tensor& x);
Tensor kernel(const Assemble& op, const Inputs& parts);
Tensor kernel(const Concat& op, const Inputs& parts);

// Copies between two concrete tensors of one shape and dtype, whatever their strides.
void copy_into(const Tensor& destination, const Tensor& source);
// A fresh row-major tensor, which the caller may write to.
Tensor row_major_copy(const Tensor& x);
// x itself if it is row-major, or else a copy.
Tensor row_major(const Tensor& x);

}  // namespace lamina::detail::host
