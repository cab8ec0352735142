#include <algorithm>

#include "batching_rules/rules.hpp"

namespace lamina::detail {
namespace {

// For a primitive that acts on each column of its last operand. If all the examples share the other operands, as in a
// Jacobian, they become extra columns.
Batched batch_as_columns(const Primitive& primitive, std::int64_t size, const BatchedList& operands) {
  const auto shared = std::span(operands).first(operands.size() - 1);
  if (std::ranges::any_of(shared, [](const Batched& operand) { return operand.axis.has_value(); }))
    return bind_batch_first(primitive, size, operands)[0];

  const Tensor wide = move_axis(operands.back().value, *operands.back().axis, -1);
  TensorList inputs;
  for (const Batched& operand : shared) inputs.push_back(operand.value);
  inputs.push_back(merge_axes(wide, -2, -1));
  return {reshape_to(bind_all(primitive, inputs)[0], wide.shape()), wide.ndim() - 1};
}

}  // namespace

Batched batch_rule(const SwapRows& op, std::int64_t size, const Batched& pivots, const Batched& b) {
  return batch_as_columns(op, size, {pivots, b});
}

Batched batch_rule(const TriangularSolve& op, std::int64_t size, const Batched& a, const Batched& b) {
  return batch_as_columns(op, size, {a, b});
}

Batched batch_rule(const Solve& op, std::int64_t size, const Batched& a, const Batched& lu, const Batched& pivots,
                   const Batched& b) {
  return batch_as_columns(op, size, {a, lu, pivots, b});
}

Batched batch_rule(const DiagonalSylvester& op, std::int64_t size, const Batched& p, const Batched& q,
                   const Batched& sums, const Batched& c) {
  return bind_batch_first(op, size, {p, q, sums, c})[0];
}

}  // namespace lamina::detail
