#pragma once

#include "transforms/derivative_rules/cotangent.hpp"
#include "transforms/derivative_rules/dual.hpp"

// These rules differentiate a body, so each is defined beside its transform, in transforms/control.
namespace lamina::detail {

Duals jvp_rule(const Cond& op, const Duals& operands);
Duals jvp_rule(const Scan& op, const Duals& operands);
Duals jvp_rule(const While& op, const Duals& operands);
Duals jvp_rule(const Checkpoint& op, const Duals& operands);
Duals jvp_rule(const CustomCall& op, const Duals& operands);
Duals jvp_rule(const LinearCall& op, const Duals& operands);
Duals jvp_rule(const Root& op, const Duals& operands);
Duals jvp_rule(const External& op, const Duals& operands);

void transpose_rule(const Cond& op, std::span<const Cotangent> cts, const Slots& operands);
void transpose_rule(const Scan& op, std::span<const Cotangent> cts, const Slots& operands);
void transpose_rule(const While& op, std::span<const Cotangent> cts, const Slots& operands);
void transpose_rule(const Checkpoint& op, std::span<const Cotangent> cts, const Slots& operands);
void transpose_rule(const LinearCall& op, std::span<const Cotangent> cts, const Slots& operands);

}  // namespace lamina::detail
