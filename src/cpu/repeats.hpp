#pragma once

#include <cstdint>

#include "src/core/dense.hpp"
#include "src/cpu/kernels.hpp"

namespace lamina::detail::host {

// x + x + ... A broadcast can repeat an element 2^48 times at no cost, so a kernel must not add them one by one.
inline Tensor sum_of_copies(const Tensor& x, std::int64_t count) {
  return kernel(Binary{BinaryFn::Mul}, x, Dense::splat(x.shape(), x.dtype(), count));
}

}  // namespace lamina::detail::host
