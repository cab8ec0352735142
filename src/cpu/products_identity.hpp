#pragma once

#include <optional>

#include "lamina/tensor.hpp"

namespace lamina::detail::host {

// The other factor, if one of two matrices is the identity and the other is finite. A Jacobian starts from the
// identity, so this spares it the product of its first linear layer. Nearly any other matrix is ruled out by its first
// element.
std::optional<Tensor> product_with_identity(const Tensor& a, const Tensor& b);

}  // namespace lamina::detail::host
