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

void require_valid_shape(const Shape& shape) {
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) {
    if (extent < 0) fail<ShapeError>("a size cannot be negative, got shape {}", shape);
    if (__builtin_mul_overflow(count, std::max<std::int64_t>(extent, 1), &count) || count > max_numel)
      fail<ShapeError>("shape {} is too large; a tensor has at most 2^48 elements", shape);
  }
}

}  // namespace lamina::detail
