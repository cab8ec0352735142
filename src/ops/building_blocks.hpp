#pragma once

#include <cstdint>
#include <limits>

#include "src/core/dense.hpp"
#include "src/core/dtypes.hpp"
#include "src/dispatch/bind.hpp"

// The primitives as functions, for ops and rules. They validate nothing, and skip a primitive that would do nothing.
namespace lamina::detail {

inline constexpr double infinity = std::numeric_limits<double>::infinity();

// These are for filled and convert.
[[noreturn]] void refuse_to_drop_imaginary_part(DType dtype);
Tensor filled_with_complex(const TensorType& type, const Scalar& value);
Tensor convert_to_complex(const Tensor& x, DType dtype);

// A constant, which stores one element whatever its shape. It is concrete unless it is complex.
inline Tensor filled(const TensorType& type, const Scalar& value) {
  if (is_complex(type.dtype) || is_complex(value.dtype())) [[unlikely]]
    return filled_with_complex(type, value);
  return Dense::splat(type.shape, type.dtype, value, type.device);
}
inline Tensor filled_like(const Tensor& x, const Scalar& value) { return filled(type_of(x), value); }
inline TensorType with_shape(const TensorType& type, const Shape& shape) { return {shape, type.dtype, type.device}; }
inline TensorType with_dtype(const TensorType& type, DType dtype) { return {type.shape, dtype, type.device}; }

// int64 of the given shape, counting along `axis`.
Tensor iota(const Shape& shape, std::int64_t axis, Device device);

inline Tensor unary(UnaryFn fn, const Tensor& x) { return bind(Unary{fn}, x); }
inline Tensor binary(BinaryFn fn, const Tensor& a, const Tensor& b) { return bind(Binary{fn}, a, b); }
inline Tensor convert(const Tensor& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  return is_complex(dtype) ? convert_to_complex(x, dtype) : bind(Convert{dtype}, x);
}
inline Tensor move_to(const Tensor& x, Device device) {
  return x.device() == device ? x : bind(Convert{x.dtype(), device}, x);
}
// x where the mask, of the same shape, is true, and 0 elsewhere.
inline Tensor zero_outside(const Tensor& mask, const Tensor& x) { return bind(Select{}, mask, x, filled_like(x, 0)); }

inline Tensor reshape_to(const Tensor& x, const Shape& shape) {
  return x.shape() == shape ? x : bind(Reshape{shape}, x);
}
inline Tensor expand_to(const Tensor& x, const Shape& shape) {
  return x.shape() == shape ? x : bind(Broadcast{shape}, x);
}
inline Tensor insert_axis(const Tensor& x, std::int64_t axis) { return reshape_to(x, inserted(x.shape(), axis, 1)); }
Tensor permute_axes(const Tensor& x, const Axes& axes);
// In these three a negative axis counts from the end.
Tensor move_axis(const Tensor& x, std::int64_t from, std::int64_t to);
Tensor swap_axes(const Tensor& x, std::int64_t first, std::int64_t second);
Tensor merge_axes(const Tensor& x, std::int64_t first, std::int64_t last);  // Both included.
inline Tensor matrix_transpose(const Tensor& x) { return swap_axes(x, -2, -1); }

Tensor slice_axis(const Tensor& x, std::int64_t axis, const Span& span);
inline Tensor take_at(const Tensor& x, std::int64_t axis, std::int64_t position) {
  return slice_axis(x, axis, {.start = position, .size = 1, .drops_axis = true});
}
Tensor slice_region(const Tensor& x, const Region& region);
// Zeros of `shape`, with x at `span` of `axis`: the transpose of slice_axis.
Tensor embed_in_zeros(const Tensor& x, const Shape& shape, std::int64_t axis, const Span& span);
inline Tensor concat(const Inputs& parts, std::int64_t axis) {
  return parts.size() == 1 ? parts[0] : bind_list(Concat{axis}, parts);
}

// The table with each update added to the element that `place` would read. One that is handed over is reused.
Tensor add_at(const Gather& place, Tensor table, const Tensor& index, const Tensor& updates);
// The table with those elements set to a number.
Tensor fill_at(const Gather& place, const Tensor& table, const Tensor& index, const Scalar& value);

// The axes ascend.
inline Tensor reduce(Combiner combiner, const Tensor& x, const Axes& axes) {
  return axes.empty() ? x : bind(Reduce{combiner, axes}, x);
}
// Repeats the result of a reduction over `axes`, back to the shape that was reduced.
Tensor unreduce(const Tensor& reduced, const Shape& shape, const Axes& axes);

}  // namespace lamina::detail
