#pragma once

#include <string>
#include <vector>

#include "lamina/tensor.hpp"

// Numbers as NumPy writes them. The tensors are concrete.
namespace lamina::detail {

// The value of a 0-d tensor, with all the digits that tell it from its neighbours.
std::string print_scalar(const Tensor& scalar);

// Each element in row-major order, in one notation and padded to one width. There is at least one.
std::vector<std::string> print_aligned(const Tensor& values);

}  // namespace lamina::detail
