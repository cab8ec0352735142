#include "batching_rules/rules.hpp"

namespace lamina::detail {

Batched batch_rule(const Reduce& op, std::int64_t /*size*/, const Batched& x) {
  Axes axes;
  for (const std::int64_t axis : op.axes) axes.push_back(x.physical(axis));
  const auto dropped_before = std::ranges::count_if(axes, [&](std::int64_t axis) { return axis < *x.axis; });
  return {bind(Reduce{op.combiner, axes}, x.value), *x.axis - dropped_before};
}

Batched batch_rule(const ArgReduce& op, std::int64_t /*size*/, const Batched& x) {
  return {bind(ArgReduce{op.combiner, x.physical(op.axis)}, x.value), op.axis < *x.axis ? *x.axis - 1 : *x.axis};
}

Batched batch_rule(const Cumulative& op, std::int64_t /*size*/, const Batched& x) {
  return {bind(Cumulative{op.combiner, x.physical(op.axis), op.reverse}, x.value), x.axis};
}

Batched batch_rule(const Recurrence& op, std::int64_t size, const Batched& a, const Batched& b) {
  return {bind(Recurrence{op.axis + 1, op.reverse}, batch_first(a, size), batch_first(b, size)), 0};
}

Batched batch_rule(const SearchSorted& op, std::int64_t size, const Batched& sorted, const Batched& values) {
  if (sorted.axis) return {bind(op, batch_first(sorted, size), batch_first(values, size)), 0};

  // All examples search the same rows: their values go side by side, so the rows are not copied.
  const std::int64_t axis = sorted.value.ndim() - 1;
  const Tensor wide = batch_at(values, size, axis);  // [..., size, m]
  return {reshape_to(bind(op, sorted.value, merge_axes(wide, -2, -1)), wide.shape()), axis};
}

}  // namespace lamina::detail
