#pragma once

#include <cstdint>

#include "lamina/tensor.hpp"

namespace lamina::detail {

// The rows and columns of a tensor as an Eigen matrix, or a ShapeError. A negative count allows any.
Shape matrix_shape(const char* caller, const Tensor& tensor, std::int64_t rows, std::int64_t columns);

// The values of a tensor as a concrete matrix of that shape, for to_eigen.
Tensor read_matrix(const Tensor& tensor, std::int64_t rows, std::int64_t columns);

}  // namespace lamina::detail
