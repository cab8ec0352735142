// Rules for the primitives that are linear in an operand. Each differentiates its own equation, and so binds itself.

#include "src/ops/linalg.hpp"

#include <algorithm>
#include <functional>
#include <range/v3/view/enumerate.hpp>

#include "lamina/ops/shape.hpp"
#include "src/core/lists.hpp"
#include "transforms/derivative_rules/rules.hpp"

namespace lamina::detail {
namespace {

// For a primitive that mixes the elements of each column.
Cotangent with_mixed_columns(const Cotangent& ct, Tensor value) {
  return ct.mixed_into(std::move(value), {ct.value.ndim() - 2});
}

Cotangent with_mixed_matrices(const Cotangent& ct, Tensor value) {
  return ct.mixed_into(std::move(value), {ct.value.ndim() - 2, ct.value.ndim() - 1});
}

}  // namespace

Dual jvp_rule(const SwapRows& op, const Dual& pivots, const Dual& b) {
  return {bind(op, pivots.primal, b.primal), bind(op, pivots.primal, *b.tangent)};
}

void transpose_rule(const SwapRows& op, const Cotangent& ct, const Slot& pivots, const Slot& b) {
  b.add(ct.moved([&](const Tensor& x) { return bind(SwapRows{!op.undo}, pivots.value(), x); }));
}

// a x = b gives a dx = db - da x, with only the part of da that is read.
Dual jvp_rule(const TriangularSolve& op, const Dual& a, const Dual& b) {
  const Tensor x = bind(op, a.primal, b.primal);
  Tangent rhs = b.tangent;
  if (a.tangent) {
    const std::int64_t skipped = op.unit_diagonal ? 1 : 0;
    rhs = rhs + matrix_product(op.upper ? triu(*a.tangent, skipped) : tril(*a.tangent, -skipped), -x);
  }
  return {x, bind(op, a.primal, *rhs)};
}

void transpose_rule(const TriangularSolve& op, const Cotangent& ct, const Slot& a, const Slot& b) {
  const TriangularSolve transposed{!op.upper, op.unit_diagonal};
  b.add(with_mixed_columns(ct, bind(transposed, matrix_transpose(a.value()), ct.dense())));
}

Dual jvp_rule(const Solve& op, const Dual& a, const Dual& lu, const Dual& pivots, const Dual& b) {
  const auto solve = [&](const Tensor& rhs) { return bind(op, a.primal, lu.primal, pivots.primal, rhs); };
  const Tensor x = solve(b.primal);
  Tangent rhs = b.tangent;
  if (a.tangent) rhs = rhs + matrix_product(op.transposed ? matrix_transpose(*a.tangent) : *a.tangent, -x);
  return {x, rhs ? Tangent(solve(*rhs)) : Tangent()};
}

void transpose_rule(const Solve& op, const Cotangent& ct, const Slot& a, const Slot& lu, const Slot& pivots,
                    const Slot& b) {
  b.add(with_mixed_columns(ct, bind(Solve{!op.transposed}, a.value(), lu.value(), pivots.value(), ct.dense())));
}

// p x + x q = c gives p dx + dx q = dc - dp x - x dq.
Dual jvp_rule(const DiagonalSylvester& op, const Dual& p, const Dual& q, const Dual& sums, const Dual& c) {
  const auto solve = [&](const Tensor& rhs) { return bind(op, p.primal, q.primal, sums.primal, rhs); };
  const Tensor x = solve(c.primal);
  Tangent rhs = c.tangent;
  if (p.tangent) rhs = rhs - matrix_product(*p.tangent, x);
  if (q.tangent && rows_of(q.primal.shape()) > 0) rhs = rhs - matrix_product(x, *q.tangent);
  return {x, rhs ? Tangent(solve(*rhs)) : Tangent()};
}

void transpose_rule(const DiagonalSylvester& op, const Cotangent& ct, const Slot& p, const Slot& q, const Slot& sums,
                    const Slot& c) {
  Tensor value = bind(op, matrix_transpose(p.value()), matrix_transpose(q.value()), sums.value(), ct.dense());
  c.add(with_mixed_matrices(ct, std::move(value)));
}

// The tangent of the matrix is one more direction, and the result is linear in each direction.
Dual jvp_rule(const MatrixExp& op, const Duals& inputs) {
  const TensorList primals = copies_of(primals_of(inputs));
  Dual result{bind_list(op, primals), {}};
  for (const auto& [i, input] : ranges::views::enumerate(inputs)) {
    if (!input.tangent) continue;
    TensorList operands = primals;
    if (i == 0) operands.push_back(*input.tangent);
    else operands[i] = *input.tangent;
    result.tangent = result.tangent + bind_list(op, operands);
  }
  return result;
}

// <ct, result> is a derivative of trace(exp(a)) along ct^T and the directions, and so is symmetric in them all.
void transpose_rule(const MatrixExp& op, const Cotangent& ct, const Slots& inputs) {
  const auto* const linear = std::find_if(inputs.begin() + 1, inputs.end(), std::mem_fn(&Slot::is_linear));
  TensorList operands;
  for (const Slot& input : inputs) operands.push_back(&input == linear ? ct.dense() : matrix_transpose(input.value()));
  linear->add(with_mixed_matrices(ct, bind_list(op, operands)));
}

}  // namespace lamina::detail
