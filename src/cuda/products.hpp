#pragma once

#include "src/cuda/kernels.hpp"

namespace lamina::detail::gpu {

// c = a b, or c += a b, by cuBLAS, for floating tensors of any strides that are not empty. Their axes merge into
// c [count, m, n], a [count, m, k] and b [count, k, n].
struct ProductSizes {
  std::int64_t count, m, n, k;
};
void multiply_into(const Tensor& c, const Tensor& a, const Tensor& b, const ProductSizes& sizes, bool accumulates);

}  // namespace lamina::detail::gpu
