#pragma once

#include <concepts>
#include <string_view>
#include <vector>

#include "lamina/tensor.hpp"

namespace lamina {

Tensor matmul(const Tensor& input, const Tensor& other);
Tensor dot(const Tensor& input, const Tensor& other);
Tensor outer(const Tensor& input, const Tensor& other);
Tensor kron(const Tensor& input, const Tensor& other);
Tensor tensordot(const Tensor& input, const Tensor& other, const Dims& dims_input, const Dims& dims_other);

// Contracts the operands pair by pair, in an order chosen to keep the work small.
Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands);
template <std::same_as<Tensor>... Tensors>
Tensor einsum(std::string_view equation, const Tensor& first, const Tensors&... rest) {
  return einsum(equation, std::vector<Tensor>{first, rest...});
}

}  // namespace lamina
