#pragma once

#include "src/primitives/signature.hpp"

namespace lamina::detail {

// [B..., m, k] times [B..., k, n], for any dtype but bool.
struct MatMul {};

inline TensorType result_type(const MatMul&, const TensorType& a, const TensorType& b) {
  return {replaced(a.shape, rank_of(a.shape) - 1, b.shape.back()), a.dtype, a.device};
}

// X(primitive, name, operands, results, effect, linearity)
#define LAMINA_PRODUCTS_PRIMITIVES(X) X(MatMul, "matmul", 2, 1, None, Multilinear)

}  // namespace lamina::detail
