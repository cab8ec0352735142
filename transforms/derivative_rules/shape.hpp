#pragma once

#include "transforms/derivative_rules/cotangent.hpp"
#include "transforms/derivative_rules/dual.hpp"

namespace lamina::detail {

Dual jvp_rule(const Reshape& op, const Dual& x);
Dual jvp_rule(const Permute& op, const Dual& x);
Dual jvp_rule(const Broadcast& op, const Dual& x);
Dual jvp_rule(const SliceAxis& op, const Dual& x);
Dual jvp_rule(const Assemble& op, const Duals& parts);
Dual jvp_rule(const Concat& op, const Duals& parts);

void transpose_rule(const Reshape& op, const Cotangent& ct, const Slot& x);
void transpose_rule(const Permute& op, const Cotangent& ct, const Slot& x);
void transpose_rule(const Broadcast& op, const Cotangent& ct, const Slot& x);
void transpose_rule(const SliceAxis& op, const Cotangent& ct, const Slot& x);
void transpose_rule(const Assemble& op, const Cotangent& ct, const Slots& parts);
void transpose_rule(const Concat& op, const Cotangent& ct, const Slots& parts);

}  // namespace lamina::detail
