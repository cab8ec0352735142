#include "transforms/derivative_rules/rules.hpp"

namespace lamina::detail {
namespace {

// The known factor, with zeros in the lines that meet only masked cotangents, where 0 * inf would spoil a whole sum.
Tensor guarded(const Tensor& known, const Cotangent& ct, std::int64_t axis, bool is_shared) {
  if (is_known_finite(known)) return known;
  const Tensor mask = is_shared ? in_any_direction(ct.mask) : ct.mask;
  const Tensor live = Masked{ct.value, mask}.mixed_into(known, {axis}).mask;
  return live.defined() ? zero_outside(live, known) : known;
}

}  // namespace

Dual jvp_rule(const MatMul& op, const Dual& a, const Dual& b) {
  Dual product{bind(op, a.primal, b.primal), {}};
  if (a.tangent) product.tangent = bind(op, *a.tangent, b.primal);
  if (!b.tangent) return product;
  const Tensor by_b = bind(op, a.primal, *b.tangent);
  product.tangent = a.tangent ? bind(Binary{BinaryFn::Add, Brackets::Formula}, *product.tangent, by_b) : by_b;
  return product;
}

// For c = a b, the cotangent of a is ct b', with the live rows of ct, and that of b is a' ct, with its live columns.
void transpose_rule(const MatMul&, const Cotangent& ct, const Slot& a, const Slot& b) {
  const bool is_left = a.is_linear();
  const Slot& linear = is_left ? a : b;
  const Tensor& known = (is_left ? b : a).value();
  const auto product = [&](const Cotangent& x, const Tensor& factor) {
    return masked_product(x, matrix_transpose(factor), is_left);
  };
  if (!ct.mask.defined() || ct.position.defined()) return linear.add(product(ct, known));

  const std::int64_t rows = ct.value.ndim() - 2;
  const std::int64_t columns = rows + 1;
  const std::int64_t m = ct.value.shape()[rows];
  const std::int64_t n = ct.value.shape()[columns];
  const bool selects_rows = ct.is_constant_on(n);
  const bool selects_columns = m <= 1 || ct.is_constant_on(m * n);
  // A sum whose terms are all live or all masked needs no guard, as its result is masked. Where all sums have the same
  // live terms, the guard alone makes the zeros, and serves in place of a larger mask that would go no further.
  const bool mask_suffices = is_left ? selects_rows : selects_columns;
  const bool guard_suffices = (is_left ? selects_columns : selects_rows) && linear.hazard() == Hazard::None;
  if (mask_suffices && (!guard_suffices || known.numel() >= numel_of(linear.shape())))
    return linear.add(product(ct, known));

  // The directions of a Jacobian share one guarded copy of what may be weights, and then each keeps its mask.
  const bool is_shared = !mask_suffices && (is_left || n == 1);
  linear.add(product(guard_suffices && !is_shared ? Cotangent{ct.dense()} : ct,
                     guarded(known, ct, is_left ? rows : columns, is_shared)));
}

}  // namespace lamina::detail
