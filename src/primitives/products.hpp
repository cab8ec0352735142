#pragma once

#include "src/primitives/signature.hpp"

namespace lamina::detail {

// [B..., m, k] times [B..., k, n], for any dtype but bool.
struct MatMul {
  static constexpr Signature signature{"matmul", 2, Effect::None, Linearity::Linear};
  static auto parameters() { return std::tie(); }
};

inline TensorType result_type(const MatMul&, const TensorType& a, const TensorType& b) {
  return {replaced(a.shape, rank_of(a.shape) - 1, b.shape.back()), a.dtype, a.device};
}

// X(primitive, operands, results), where n stands for a list.
#define LAMINA_PRODUCTS_PRIMITIVES(X) X(MatMul, 2, 1)

}  // namespace lamina::detail
