#include "batching_rules/rules.hpp"

namespace lamina::detail {

Batched batch_rule(const Reshape& op, std::int64_t size, const Batched& x) {
  const Shape shape = inserted(op.shape, 0, size);
  require_valid_shape(shape);  // An empty example may take any other sizes.
  return {reshape_to(batch_first(x, size), shape), 0};
}

Batched batch_rule(const Permute& op, std::int64_t, const Batched& x) {
  Axes axes{*x.axis};
  for (const std::int64_t axis : op.axes) axes.push_back(x.physical(axis));
  return {permute_axes(x.value, axes), 0};
}

// Examples that lead stay in front: results computed from this inherit its order, and Reshape would have to copy them.
Batched batch_rule(const Broadcast& op, std::int64_t size, const Batched& x) {
  const std::int64_t added = rank_of(op.shape) - (x.value.ndim() - 1);
  if (*x.axis == 0) {
    const Shape padded = joined(Shape{size}, Shape(added, 1), x.example_shape());
    return {expand_to(reshape_to(x.value, padded), inserted(op.shape, 0, size)), 0};
  }
  const std::int64_t axis = *x.axis + added;
  return {expand_to(x.value, inserted(op.shape, axis, size)), axis};
}

Batched batch_rule(const SliceAxis& op, std::int64_t, const Batched& x) {
  const bool moves_up = op.span.drops_axis && op.axis < *x.axis;
  return {bind(SliceAxis{x.physical(op.axis), op.span}, x.value), moves_up ? *x.axis - 1 : *x.axis};
}

Batched batch_rule(const Assemble& op, std::int64_t size, const BatchedList& parts) {
  Assemble batched{inserted(op.shape, 0, size), op.regions};
  for (Region& region : batched.regions) region.insert(region.begin(), {.size = size});
  return bind_batch_first(batched, size, parts)[0];
}

Batched batch_rule(const Concat& op, std::int64_t size, const BatchedList& parts) {
  return bind_batch_first(Concat{op.axis + 1}, size, parts)[0];
}

}  // namespace lamina::detail
