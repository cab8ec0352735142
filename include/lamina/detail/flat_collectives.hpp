#pragma once

#include "lamina/detail/flat_transforms.hpp"

namespace lamina::detail {

Tensor flat_psum(const Tensor& x, const Ranks& ranks);
Tensor flat_all_gather(const Tensor& x, const Ranks& ranks);

}  // namespace lamina::detail
