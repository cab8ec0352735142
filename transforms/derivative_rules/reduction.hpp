#pragma once

#include "transforms/derivative_rules/cotangent.hpp"
#include "transforms/derivative_rules/dual.hpp"

namespace lamina::detail {

Dual jvp_rule(const Reduce& op, const Dual& x);
Dual jvp_rule(const ArgReduce& op, const Dual& x);
Dual jvp_rule(const Cumulative& op, const Dual& x);
Dual jvp_rule(const Recurrence& op, const Dual& a, const Dual& b);
Dual jvp_rule(const ArgSort& op, const Dual& x);
Dual jvp_rule(const SearchSorted& op, const Dual& sorted, const Dual& values);

void transpose_rule(const Reduce& op, const Cotangent& ct, const Slot& x);
void transpose_rule(const Cumulative& op, const Cotangent& ct, const Slot& x);
void transpose_rule(const Recurrence& op, const Cotangent& ct, const Slot& a, const Slot& b);

}  // namespace lamina::detail
