#pragma once

#include "lamina/tensor.hpp"

// Concrete tensors on whichever device they are.
namespace lamina::detail {

// Reading from a GPU waits for it, and throws if a check has failed there: one of this thread's, or one that x rests
// on.
Tensor transfer(const Tensor& x, Device device);

// These two give fresh row-major memory, which the caller may write to.
Tensor empty_on_device(const TensorType& type);
Tensor row_major_copy_on_device(const Tensor& x);

// Both are on one device.
void copy_on_device(const Tensor& destination, const Tensor& source);

}  // namespace lamina::detail
