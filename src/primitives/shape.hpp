#pragma once

#include "src/primitives/signature.hpp"

namespace lamina::detail {

// The same elements in row-major order.
struct Reshape {
  static constexpr Signature signature{"reshape", 1, Effect::None, Linearity::Linear};
  Shape shape;
  auto parameters() const { return std::tie(shape); }
};

// Axis i of the result is axis axes[i] of the operand.
struct Permute {
  static constexpr Signature signature{"permute", 1, Effect::None, Linearity::Linear};
  Axes axes;
  auto parameters() const { return std::tie(axes); }
};

// Adds leading axes, and repeats axes of size 1.
struct Broadcast {
  static constexpr Signature signature{"broadcast", 1, Effect::None, Linearity::Linear};
  Shape shape;
  auto parameters() const { return std::tie(shape); }
};

// The positions start, start + step, ... along one axis, `size` of them. The step may be negative.
struct Span {
  std::int64_t start = 0, size = 0, step = 1;
  bool drops_axis = false;  // Only with size 1, as in x[i].
  auto parameters() const { return std::tie(start, size, step, drops_axis); }
};

// A part of a tensor: one span for each axis.
using Region = SmallVector<Span, 2>;

Region whole_region(const Shape& shape);
Shape region_shape(const Region& region);

struct SliceAxis {
  static constexpr Signature signature{"slice", 1, Effect::None, Linearity::Linear};
  std::int64_t axis;
  Span span;
  auto parameters() const { return std::tie(axis, span); }
};

// Zeros of `shape` with operand i added to region i (for bools, or-ed); the transpose of any number of slices. Where
// only one region reaches, its value is copied, so -0 stays -0.
struct Assemble {
  static constexpr Signature signature{"assemble", variadic, Effect::None, Linearity::Linear};
  Shape shape;
  std::vector<Region> regions;
  auto parameters() const { return std::tie(shape, regions); }
};

struct Concat {
  static constexpr Signature signature{"concat", variadic, Effect::None, Linearity::Linear};
  std::int64_t axis;
  auto parameters() const { return std::tie(axis); }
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

// X(primitive, operands, results), where n stands for a list.
#define LAMINA_SHAPE_PRIMITIVES(X) \
  X(Reshape, 1, 1)                 \
  X(Permute, 1, 1)                 \
  X(Broadcast, 1, 1)               \
  X(SliceAxis, 1, 1)               \
  X(Assemble, n, 1)                \
  X(Concat, n, 1)

}  // namespace lamina::detail
