#pragma once

#include "src/ops/reduction.hpp"

namespace lamina::detail {

// The value of one tensor with all the derivatives of another of its type: a straight-through estimator.
inline Tensor with_derivatives_of(const Tensor& surrogate, const Tensor& value) {
  return binary(BinaryFn::Add, as_constant(value), unary(UnaryFn::Displacement, surrogate));
}

}  // namespace lamina::detail
