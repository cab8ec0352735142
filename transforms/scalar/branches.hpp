#pragma once

#include "lamina/tensor.hpp"

namespace lamina::detail {

// The way that C++ goes on a 0-d bool tensor: its value if it has one, and otherwise what the path that `branches` is
// following assumes.
bool decide_branch(const Tensor& condition);

}  // namespace lamina::detail
