#pragma once

#include "transforms/derivative_rules/cotangent.hpp"
#include "transforms/derivative_rules/dual.hpp"

namespace lamina::detail {

Dual jvp_rule(const Unary& op, const Dual& x);
Dual jvp_rule(const Binary& op, const Dual& a, const Dual& b);
Dual jvp_rule(const Compare& op, const Dual& a, const Dual& b);
Dual jvp_rule(const Select& op, const Dual& condition, const Dual& if_true, const Dual& if_false);
Dual jvp_rule(const Fma& op, const Dual& a, const Dual& b, const Dual& c);
Dual jvp_rule(const Convert& op, const Dual& x);
Dual jvp_rule(const StopGradient& op, const Dual& x);
Duals jvp_rule(const Check& op, const Duals& inputs);

void transpose_rule(const Unary& op, const Cotangent& ct, const Slot& x);
void transpose_rule(const Binary& op, const Cotangent& ct, const Slot& a, const Slot& b);
void transpose_rule(const Select& op, const Cotangent& ct, const Slot& condition, const Slot& if_true,
                    const Slot& if_false);
void transpose_rule(const Convert& op, const Cotangent& ct, const Slot& x);

}  // namespace lamina::detail
