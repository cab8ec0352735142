#include "src/dispatch/devices.hpp"

#include "src/core/dtypes.hpp"
#include "src/cpu/shape.hpp"
#include "src/cuda/allocations.hpp"
#include "src/cuda/checks.hpp"
#include "src/cuda/devices.hpp"
#include "src/cuda/elementwise.hpp"
#include "src/cuda/shape.hpp"

namespace lamina::detail {
namespace {

std::size_t bytes_of(const Tensor& x) { return x.numel() * size_of(x.dtype()); }

Tensor download(const Tensor& x) {
  Tensor copy = Dense::empty(x.shape(), x.dtype());
  if (x.numel() > 0) gpu::driver_of(x.device()).download(dense(copy).data, dense(gpu::row_major(x)).data, bytes_of(x));
  return copy;
}

Tensor upload(const Tensor& x, Device device) {
  Tensor copy = gpu::empty({x.shape(), x.dtype(), device});
  if (x.numel() > 0) gpu::driver_of(device).upload(dense(copy).data, dense(host::row_major(x)).data, bytes_of(x));
  return copy;
}

}  // namespace

Tensor transfer(const Tensor& x, Device device) {
  if (x.device() == device) return x;
  if (x.device() != cpu) gpu::raise_failure_behind(x);
  const Dense& source = dense(x);
  if (source.is_splat)
    return with_element_type(
        x.dtype(), [&]<class T>() { return Dense::splat(x.shape(), x.dtype(), *source.elements<T>(), device); });

  // An axis that repeats is sent once.
  Shape distinct = x.shape();
  for (std::size_t axis = 0; axis < distinct.size(); ++axis)
    if (source.strides[axis] == 0 && distinct[axis] > 1) distinct[axis] = 1;
  Tensor moved = Dense::view(x, distinct, source.strides);
  if (x.device() != cpu) moved = download(moved);
  if (device != cpu) moved = upload(moved, device);
  return distinct == x.shape() ? moved : view_of(Broadcast{x.shape()}, moved);
}

Tensor empty_on_device(const TensorType& type) { return type.device == cpu ? Dense::empty(type) : gpu::empty(type); }

Tensor row_major_copy_on_device(const Tensor& x) {
  if (x.device() == cpu) return host::row_major_copy(x);
  Tensor copy = gpu::row_major_copy(x);
  gpu::set_premise(copy, gpu::premise_of(x));  // x may keep the copy, which must then be as good as x.
  return copy;
}

void copy_on_device(const Tensor& destination, const Tensor& source) {
  if (destination.device() == cpu) return host::copy_into(destination, source);
  gpu::copy_into(destination, source);
  gpu::note_written(destination, Inputs::of(destination, source));
}

}  // namespace lamina::detail
