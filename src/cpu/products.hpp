#pragma once

#include "src/core/inputs.hpp"
#include "src/primitives/products.hpp"

namespace lamina::detail::host {

Tensor kernel(const MatMul& op, const Tensor& a, const Tensor& b);

}  // namespace lamina::detail::host
