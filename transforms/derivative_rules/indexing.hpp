#pragma once

#include "transforms/derivative_rules/cotangent.hpp"
#include "transforms/derivative_rules/dual.hpp"

namespace lamina::detail {

Dual jvp_rule(const Gather& op, const Dual& operand, const Dual& index);
Dual jvp_rule(const Scatter& op, const Dual& operand, const Dual& index, const Dual& updates);

void transpose_rule(const Gather& op, const Cotangent& ct, const Slot& operand, const Slot& index);
void transpose_rule(const Scatter& op, const Cotangent& ct, const Slot& operand, const Slot& index,
                    const Slot& updates);

}  // namespace lamina::detail
