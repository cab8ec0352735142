#pragma once

#include "transforms/derivative_rules/cotangent.hpp"
#include "transforms/derivative_rules/dual.hpp"

namespace lamina::detail {

Dual jvp_rule(const MatMul& op, const Dual& a, const Dual& b);

void transpose_rule(const MatMul& op, const Cotangent& ct, const Slot& a, const Slot& b);

}  // namespace lamina::detail
