#pragma once

#include "lamina/detail/function_ref.hpp"
#include "lamina/tensor.hpp"

namespace lamina::detail {

// A function of tensors, as all that lies below the templates sees it.
using ListFunctionRef = FunctionRef<TensorList(const TensorList&)>;
using TwoListFunctionRef = FunctionRef<TensorList(const TensorList&, const TensorList&)>;

}  // namespace lamina::detail
