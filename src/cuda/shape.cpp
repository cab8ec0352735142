#include "src/cuda/shape.hpp"

#include "src/core/lists.hpp"
#include "src/cuda/elementwise.hpp"

namespace lamina::detail::gpu {
namespace {

Tensor view_of_region(Tensor x, const Region& region) {
  for (std::int64_t axis = x.ndim(); axis-- > 0;) x = view_of(SliceAxis{axis, region[axis]}, x);
  return x;
}

}  // namespace

Tensor filled_memory(const TensorType& type, const Scalar& value) {
  return row_major_copy(Dense::splat(type.shape, type.dtype, value, type.device));
}

Tensor row_major_copy(const Tensor& x) {
  Tensor copy = empty(type_of(x));
  copy_into(copy, x);
  return copy;
}

Tensor row_major(const Tensor& x) { return dense(x).is_row_major && !dense(x).is_splat ? x : row_major_copy(x); }

Tensor transposed(const Tensor& x) {
  return view_of(Permute{inserted(axis_range(0, x.ndim() - 1), x.ndim() - 2, x.ndim() - 1)}, x);
}

Tensor kernel(const Reshape& op, const Tensor& x) {
  const Tensor view = view_of(op, x);
  return view.defined() ? view : view_of(op, row_major_copy(x));
}

Tensor kernel(const Permute& op, const Tensor& x) { return view_of(op, x); }
Tensor kernel(const Broadcast& op, const Tensor& x) { return view_of(op, x); }
Tensor kernel(const SliceAxis& op, const Tensor& x) { return view_of(op, x); }

Tensor kernel(const Assemble& op, const Inputs& parts) {
  Tensor whole = filled_memory({op.shape, parts[0].dtype(), parts[0].device()}, 0);
  // Adding to -0 is copying.
  for (std::size_t i = 1; i < parts.size() && is_floating(whole.dtype()); ++i)
    copy_into(view_of_region(whole, op.regions[i]), constant_like(parts[i], -0.0));
  copy_into(view_of_region(whole, op.regions[0]), parts[0]);
  for (std::size_t i = 1; i < parts.size(); ++i) add_into(view_of_region(whole, op.regions[i]), parts[i]);
  return whole;
}

Tensor kernel(const Concat& op, const Inputs& parts) {
  Tensor whole = empty(result_type(op, types_of(parts)));
  std::int64_t start = 0;
  for (const Tensor& part : parts) {
    copy_into(slice_of(whole, op.axis, start, part.shape()[op.axis]), part);
    start += part.shape()[op.axis];
  }
  return whole;
}

}  // namespace lamina::detail::gpu
