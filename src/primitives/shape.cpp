#include "src/primitives/shape.hpp"

namespace lamina::detail {

Region whole_region(const Shape& shape) {
  Region region;
  for (const std::int64_t extent : shape) region.push_back({.size = extent});
  return region;
}

Shape region_shape(const Region& region) {
  Shape shape;
  for (const Span& span : region)
    if (!span.drops_axis) shape.push_back(span.size);
  return shape;
}

TensorType result_type(const Concat& op, const TypeList& parts) {
  TensorType type = parts[0];
  type.shape[op.axis] = 0;
  for (const TensorType& part : parts) type.shape[op.axis] += part.shape[op.axis];
  return type;
}

}  // namespace lamina::detail
