#include "transforms/derivative_rules/products.hpp"

namespace lamina::detail {
namespace {

// The known factor, with zeros in the lines that meet only masked cotangents, where 0 * inf would spoil a whole sum. A
// sum of one term needs none: its result is masked.
Tensor guarded(const Tensor& known, const Tensor& mask, std::int64_t axis, std::int64_t terms) {
  if (!mask.defined() || terms <= 1 || is_known_finite(known)) return known;
  return zero_outside(live_lines(mask, axis, known.shape()), known);
}

}  // namespace

Dual jvp_rule(const MatMul& op, const Dual& a, const Dual& b) {
  Dual product{bind(op, a.primal, b.primal), {}};
  if (a.tangent) product.tangent = bind(op, *a.tangent, b.primal);
  if (!b.tangent) return product;
  const Tensor by_b = bind(op, a.primal, *b.tangent);
  product.tangent = a.tangent ? bind(Binary{BinaryFn::Add, Brackets::ChainRule}, *product.tangent, by_b) : by_b;
  return product;
}

// For c = a b, the cotangent of a is ct b', with the live rows of ct, and that of b is a' ct, with its live columns.
void transpose_rule(const MatMul& op, const Cotangent& ct, const Slot& a, const Slot& b) {
  const Shape& shape = ct.value.shape();
  const std::int64_t rows = rank_of(shape) - 2;
  const std::int64_t columns = rows + 1;
  const auto mask_for = [&](const Slot& linear, std::int64_t summed) {
    return ct.mask.defined() ? live_lines(ct.mask, summed, linear.shape()) : Tensor();
  };
  if (a.is_linear()) {
    const Tensor known = guarded(b.value(), ct.mask, rows, shape[columns]);
    a.add({bind(op, ct.dense(), matrix_transpose(known)), mask_for(a, columns)});
  } else {
    const Tensor known = guarded(a.value(), ct.mask, columns, shape[rows]);
    b.add({bind(op, matrix_transpose(known), ct.dense()), mask_for(b, rows)});
  }
}

}  // namespace lamina::detail
