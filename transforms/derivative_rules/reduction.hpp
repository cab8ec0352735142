#pragma once

#include "transforms/derivative_rules/cotangent.hpp"
#include "transforms/derivative_rules/dual.hpp"

namespace lamina::detail {

Dual jvp_rule(const Reduce& op, const Dual& x);

void transpose_rule(const Reduce& op, const Cotangent& ct, const Slot& x);

}  // namespace lamina::detail
