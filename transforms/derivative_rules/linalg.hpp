#pragma once

#include "transforms/derivative_rules/cotangent.hpp"
#include "transforms/derivative_rules/dual.hpp"

namespace lamina::detail {

Duals jvp_rule(const Cholesky& op, const Dual& a);
Duals jvp_rule(const Lu& op, const Dual& a);
Dual jvp_rule(const SwapRows& op, const Dual& pivots, const Dual& b);
Dual jvp_rule(const TriangularSolve& op, const Dual& a, const Dual& b);
Dual jvp_rule(const Solve& op, const Dual& a, const Dual& lu, const Dual& pivots, const Dual& b);
Dual jvp_rule(const Determinant& op, const Dual& a, const Dual& lu, const Dual& pivots);
Duals jvp_rule(const Qr& op, const Dual& a);
Duals jvp_rule(const Eigh& op, const Dual& a);
Duals jvp_rule(const Svd& op, const Dual& a);
Dual jvp_rule(const DiagonalSylvester& op, const Dual& p, const Dual& q, const Dual& sums, const Dual& c);
Dual jvp_rule(const MatrixExp& op, const Duals& inputs);

void transpose_rule(const SwapRows& op, const Cotangent& ct, const Slot& pivots, const Slot& b);
void transpose_rule(const TriangularSolve& op, const Cotangent& ct, const Slot& a, const Slot& b);
void transpose_rule(const Solve& op, const Cotangent& ct, const Slot& a, const Slot& lu, const Slot& pivots,
                    const Slot& b);
void transpose_rule(const DiagonalSylvester& op, const Cotangent& ct, const Slot& p, const Slot& q, const Slot& sums,
                    const Slot& c);
void transpose_rule(const MatrixExp& op, const Cotangent& ct, const Slots& inputs);

}  // namespace lamina::detail
