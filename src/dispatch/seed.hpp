#pragma once

#include "lamina/tensor.hpp"

namespace lamina::detail {

// A tangent or cotangent for a derivative at `point`. If that is being recorded, so is all that comes of the seed: run
// at once, the linear ops on a Jacobian's basis would store tensors far larger than any that compiled code needs.
Tensor deferred_seed(const Tensor& seed, const TensorList& point);

// The same value, as a variable of the capturing layer's graph. The layers inside that one stay wrapped around it.
Tensor deferred(const Tensor& tensor);

}  // namespace lamina::detail
