#include "transforms/derivative_rules/indexing.hpp"

namespace lamina::detail {

Dual jvp_rule(const Gather& op, const Dual& operand, const Dual& index) {
  return {bind(op, operand.primal, index.primal), bind(op, *operand.tangent, index.primal)};
}

// Floats are only ever summed, which is linear in the operand and the updates together.
Dual jvp_rule(const Scatter& op, const Dual& operand, const Dual& index, const Dual& updates) {
  Tensor result = bind(op, operand.primal, index.primal, updates.primal);
  if (!updates.tangent) return {std::move(result), operand.tangent};
  return {std::move(result), bind(op, operand.tangent_or_zeros(), index.primal, *updates.tangent)};
}

// Each element gets the sum over its readers. Under a mask, it is live if any of them is.
void transpose_rule(const Gather& op, const Cotangent& ct, const Slot& operand, const Slot& index) {
  const auto scatter = [&](Combiner combiner, const Tensor& updates) {
    const Tensor zeros = filled(with_shape(type_of(updates), operand.shape()), 0);
    return bind(Scatter{combiner, op.axis, op.batch_rank}, zeros, index.value(), updates);
  };
  operand.add({scatter(Combiner::Sum, ct.dense()), ct.mask.defined() ? scatter(Combiner::Max, ct.mask) : Tensor()});
}

void transpose_rule(const Scatter& op, const Cotangent& ct, const Slot& operand, const Slot& index,
                    const Slot& updates) {
  operand.add(ct);
  if (updates.is_linear())
    updates.add(ct.moved([&](const Tensor& x) { return bind(Gather{op.axis, op.batch_rank}, x, index.value()); }));
}

}  // namespace lamina::detail
