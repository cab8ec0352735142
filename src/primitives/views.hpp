#pragma once

#include <optional>

#include "src/core/dense.hpp"
#include "src/primitives/shape.hpp"

// The shape primitives that give views of a concrete tensor, on any device.
namespace lamina::detail {

// The strides that show a non-empty x in another shape, if there are any. Each run of axes that is evenly spaced in
// memory can be cut up anew, but a new axis cannot straddle two runs.
inline std::optional<Strides> reshaped_strides(const Dense& x, const Shape& shape) {
  Strides strides(shape.size(), 0);
  std::size_t source = x.strides.size();
  std::int64_t left_in_run = 1;
  std::int64_t stride = 0;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    while (left_in_run % shape[axis] != 0) {
      if (x.type.shape[--source] == 1) continue;
      if (left_in_run == 1) stride = x.strides[source];
      else if (x.strides[source] != stride * left_in_run) return none;
      left_in_run *= x.type.shape[source];
    }
    strides[axis] = stride;
    stride *= shape[axis];
    left_in_run /= shape[axis];
  }
  return strides;
}

// Undefined if it takes a copy.
inline Tensor view_of(const Reshape& op, const Tensor& x) {
  if (dense(x).is_row_major) return Dense::view(x, op.shape, row_major_strides(op.shape));
  const std::optional<Strides> strides = reshaped_strides(dense(x), op.shape);
  return strides ? Dense::view(x, op.shape, *strides) : Tensor();
}

inline Tensor view_of(const Permute& op, const Tensor& x) {
  return Dense::view(x, picked(x.shape(), op.axes), picked(dense(x).strides, op.axes));
}

inline Tensor view_of(const Broadcast& op, const Tensor& x) {
  Strides strides(op.shape.size(), 0);
  const std::size_t added = op.shape.size() - x.shape().size();
  for (std::size_t axis = added; axis < strides.size(); ++axis)
    if (x.shape()[axis - added] != 1) strides[axis] = dense(x).strides[axis - added];
  return Dense::view(x, op.shape, strides);
}

inline Tensor view_of(const SliceAxis& op, const Tensor& x) {
  const Strides& strides = dense(x).strides;
  const std::int64_t stride = strides[op.axis];
  const std::int64_t offset = op.span.size == 0 ? 0 : op.span.start * stride;
  if (op.span.drops_axis) return Dense::view(x, erased(x.shape(), op.axis), erased(strides, op.axis), offset);
  const std::int64_t step = op.span.size > 1 ? op.span.step : 1;  // Otherwise it may be huge, and is never taken.
  return Dense::view(x, replaced(x.shape(), op.axis, op.span.size), replaced(strides, op.axis, stride * step), offset);
}

}  // namespace lamina::detail
