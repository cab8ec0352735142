#pragma once

#include "src/primitives/signature.hpp"

namespace lamina::detail {

// The same elements in row-major order.
struct Reshape {
  Shape shape;
};

// Axis i of the result is axis axes[i] of the operand.
struct Permute {
  Axes axes;
};

// Adds leading axes, and repeats axes of size 1.
struct Broadcast {
  Shape shape;
};

// The positions start, start + step, ... along one axis, `size` of them. The step may be negative.
struct Span {
  std::int64_t start = 0, size = 0, step = 1;
  bool drops_axis = false;  // Only with size 1, as in x[i].
  bool operator==(const Span&) const = default;
};

// A part of a tensor: one span for each axis.
using Region = SmallVector<Span, 2>;

Region whole_region(const Shape& shape);
Shape region_shape(const Region& region);

struct SliceAxis {
  std::int64_t axis;
  Span span;
};

// Zeros of `shape` with operand i added to region i (for bools, or-ed); the transpose of any number of slices. Where
// only one region reaches, its value is copied, so -0 stays -0.
struct Assemble {
  Shape shape;
  std::vector<Region> regions;
};

struct Concat {
  std::int64_t axis;
};

inline TensorType result_type(const Reshape& op, const TensorType& x) { return {op.shape, x.dtype, x.device}; }
inline TensorType result_type(const Permute& op, const TensorType& x) {
  return {picked(x.shape, op.axes), x.dtype, x.device};
}
inline TensorType result_type(const Broadcast& op, const TensorType& x) { return {op.shape, x.dtype, x.device}; }
inline TensorType result_type(const SliceAxis& op, const TensorType& x) {
  return {op.span.drops_axis ? erased(x.shape, op.axis) : replaced(x.shape, op.axis, op.span.size), x.dtype, x.device};
}
inline TensorType result_type(const Assemble& op, const TypeList& parts) {
  return {op.shape, parts[0].dtype, parts[0].device};
}
TensorType result_type(const Concat& op, const TypeList& parts);

// X(primitive, name, operands, results, effect, linearity)
#define LAMINA_SHAPE_PRIMITIVES(X)                   \
  X(Reshape, "reshape", 1, 1, None, Copy)            \
  X(Permute, "permute", 1, 1, None, Copy)            \
  X(Broadcast, "broadcast", 1, 1, None, Copy)        \
  X(SliceAxis, "slice", 1, 1, None, Copy)            \
  X(Assemble, "assemble", variadic, 1, None, Linear) \
  X(Concat, "concat", variadic, 1, None, Linear)

}  // namespace lamina::detail
