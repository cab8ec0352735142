#pragma once

#include "src/cuda/allocations.hpp"
#include "src/cuda/kernels.hpp"
#include "src/primitives/views.hpp"

namespace lamina::detail::gpu {

// These two give fresh row-major device memory, which the caller may write to.
Tensor filled_memory(const TensorType& type, const Scalar& value);
Tensor row_major_copy(const Tensor& x);
// x itself if it is row-major in device memory, or else a copy.
Tensor row_major(const Tensor& x);

inline Tensor constant_like(const Tensor& x, const Scalar& value) {
  return Dense::splat(x.shape(), x.dtype(), value, x.device());
}
inline Tensor reshaped(const Tensor& x, const Shape& shape) { return kernel(Reshape{shape}, x); }
inline Tensor slice_at(const Tensor& x, std::int64_t axis, std::int64_t position) {
  return view_of(SliceAxis{axis, {.start = position, .size = 1, .drops_axis = true}}, x);
}
inline Tensor slice_of(const Tensor& x, std::int64_t axis, std::int64_t start, std::int64_t size) {
  return view_of(SliceAxis{axis, {start, size}}, x);
}
// With the last two axes swapped.
Tensor transposed(const Tensor& x);

}  // namespace lamina::detail::gpu
