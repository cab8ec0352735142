#include "transforms/derivative_rules/rules.hpp"

namespace lamina::detail {
namespace {

// Where an operand of this shape is read, or no mask if that is plainly everywhere.
Tensor read_elements(const Gather& op, const Shape& shape, const Tensor& index) {
  const TensorType flags = with_dtype(type_of(index), boolean);
  const Axes unindexed = joined(axis_range(op.batch_rank, op.axis), axis_range(op.axis + 1, rank_of(shape)));
  const Tensor unread = filled(with_shape(flags, picked(shape, other_axes(unindexed, rank_of(shape)))), false);
  const Tensor read = bind(Scatter{Combiner::Max, op.batch_rank, op.batch_rank}, unread, index, filled(flags, true));
  return is_known_true(read) ? Tensor() : unreduce(read, shape, unindexed);
}

}  // namespace

// Floats are only ever summed, which is linear in the operand and the updates together.
Dual jvp_rule(const Scatter& op, const Dual& operand, const Dual& index, const Dual& updates) {
  Tensor result = bind(op, operand.primal, index.primal, updates.primal);
  if (!updates.tangent) return {std::move(result), operand.tangent};
  return {std::move(result), bind(op, operand.tangent_or_zeros(), index.primal, *updates.tangent)};
}

// Each element gets the sum over its readers. It is live if any of them is, so an unread one is not.
void transpose_rule(const Gather& op, const Cotangent& ct, const Slot& operand, const Slot& index) {
  const auto scatter = [&](const Tensor& updates) {
    return add_at(op, filled(with_shape(type_of(updates), operand.shape()), 0), index.value(), updates);
  };
  Cotangent sum{.value = scatter(ct.dense()), .is_applied = true};
  if (operand.hazard() != Hazard::None) {
    sum.mask = ct.mask.defined() ? scatter(ct.mask_for(numel_of(operand.shape())))
                                 : read_elements(op, operand.shape(), index.value());
    if (const std::int64_t row = numel_of(sublist(operand.shape(), op.axis + 1)); ct.is_constant_on(row)) sum.run = row;
  }
  operand.add(std::move(sum));
}

void transpose_rule(const Scatter& op, const Cotangent& ct, const Slot& operand, const Slot& index,
                    const Slot& updates) {
  operand.add(ct);
  if (updates.is_linear())
    updates.add(ct.moved([&](const Tensor& x) { return bind(Gather{op.axis, op.batch_rank}, x, index.value()); }));
}

}  // namespace lamina::detail
