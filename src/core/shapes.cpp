#include "src/core/shapes.hpp"

#include "src/core/fail.hpp"

namespace lamina::detail {

std::optional<Shape> broadcast_shapes(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return broadcast_shapes(b, a);
  Shape shape = a;
  std::int64_t* extent = shape.end() - b.size();
  for (const std::int64_t other : b) {
    if (*extent == 1) *extent = other;
    else if (other != 1 && other != *extent) return none;
    ++extent;
  }
  return shape;
}

void fail_invalid_shape(const Shape& shape) {
  if (std::ranges::min(shape) < 0) fail<ShapeError>("a size cannot be negative, got shape {}", shape);
  fail<ShapeError>("shape {} is too large; a tensor has at most 2^48 elements", shape);
}

void fail_too_many_dims(std::int64_t rank) {
  fail<ShapeError>("the result would have {} dims; a tensor has at most {}", rank, max_dims);
}

}  // namespace lamina::detail
