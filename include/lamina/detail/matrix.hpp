#pragma once

#include <cstdint>

#include "lamina/tensor.hpp"

namespace lamina::detail {

// The values of a tensor as a concrete matrix, for to_eigen. A negative count of rows or columns allows any.
Tensor read_matrix(const Tensor& tensor, std::int64_t rows, std::int64_t columns);

}  // namespace lamina::detail
