#pragma once

#include "src/core/inputs.hpp"
#include "src/primitives/reduction.hpp"

namespace lamina::detail::host {

Tensor kernel(const Reduce& op, const Tensor& x);

}  // namespace lamina::detail::host
