#include "transforms/derivative_rules/rules.hpp"

namespace lamina::detail {

// Floats are only ever summed or set, which is linear in the operand and the updates together.
Dual jvp_rule(const Scatter& op, const Dual& operand, const Dual& index, const Dual& updates) {
  Tensor result = bind(op, operand.primal, index.primal, updates.primal);
  if (!updates.tangent && op.combiner) return {std::move(result), operand.tangent};
  return {std::move(result), bind(op, operand.tangent_or_zeros(), index.primal, updates.tangent_or_zeros())};
}

void transpose_rule(const Gather& op, const Cotangent& ct, const Slot& operand, const Slot& index) {
  operand.add_at({op, operand.shape(), index.value(), ct, operand.hazard() != Hazard::None});
}

// An element that is overwritten has no effect on the result.
void transpose_rule(const Scatter& op, const Cotangent& ct, const Slot& operand, const Slot& index,
                    const Slot& updates) {
  if (updates.is_linear()) updates.add(ct.moved([&](const Tensor& x) { return bind(op.place(), x, index.value()); }));
  if (op.combiner || !operand.is_linear()) return operand.add(ct);
  Cotangent rest{.value = fill_at(op.place(), ct.value, index.value(), 0), .is_applied = ct.is_dense()};
  if (!rest.is_applied || operand.hazard() != Hazard::None)
    rest.mask = fill_at(op.place(), ct.mask_for(0), index.value(), false);
  operand.add_table(std::move(rest));
}

}  // namespace lamina::detail
