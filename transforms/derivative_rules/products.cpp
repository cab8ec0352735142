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

template <OneOf<MatMul, Convolution> P>
Dual product_rule(const P& op, const Dual& a, const Dual& b) {
  Dual product{bind(op, a.primal, b.primal), {}};
  if (a.tangent) product.tangent = bind(op, *a.tangent, b.primal);
  if (!b.tangent) return product;
  const Tensor by_b = bind(op, a.primal, *b.tangent);
  product.tangent = a.tangent ? bind(Binary{BinaryFn::Add, Brackets::Formula}, *product.tangent, by_b) : by_b;
  return product;
}

}  // namespace

Dual jvp_rule(const MatMul& op, const Dual& a, const Dual& b) { return product_rule(op, a, b); }
Dual jvp_rule(const Convolution& op, const Dual& a, const Dual& b) { return product_rule(op, a, b); }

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

// The cotangent stands for the result's part in the trilinear form, whose derivative by the linear part is wanted.
void transpose_rule(const Convolution& op, const Cotangent& ct, const Slot& a, const Slot& b) {
  const Slot& linear = a.is_linear() ? a : b;
  const ConvolutionPart linear_part = op.operand(a.is_linear() ? 0 : 1);
  const ConvolutionPart known_part = op.operand(a.is_linear() ? 1 : 0);
  Tensor known = (a.is_linear() ? b : a).value();
  const auto towards = [&](ConvolutionPart part, const Shape& shape) {
    return Convolution{part, sublist(shape, 3), op.stride, op.dilation};
  };
  const auto reached = [&](const Tensor& mask, ConvolutionPart part, const Shape& shape, const Shape& other) {
    const Convolution spread = towards(part, shape);
    return reached_by(spread, spread.operand(0) == op.result ? 0 : 1, mask, other, shape);
  };

  // As for a matrix product, the known factor is guarded where it meets only masked cotangents.
  if (!ct.is_uniform() && !is_known_finite(known)) {
    const Tensor mask = known_part == ConvolutionPart::Kernels ? in_any_direction(ct.mask) : ct.mask;
    if (const Tensor live = reached(mask, known_part, known.shape(), linear.shape()); live.defined())
      known = zero_outside(live, known);
  }
  const Convolution transposed = towards(linear_part, linear.shape());
  Tensor left = ct.dense();
  Tensor right = known;
  if (known_part < op.result) std::swap(left, right);
  Cotangent sums{bind(transposed, left, right), reached(ct.mask, linear_part, linear.shape(), known.shape())};
  if (ct.is_uniform()) sums.run = sums.value.numel();
  if (linear_part == ConvolutionPart::Images && linear.hazard() != Hazard::None)
    if (const Tensor read = pixels_read(transposed, {transposed, type_of(left), type_of(right)}, left.device());
        read.defined())
      sums = sums.within(read);
  linear.add(std::move(sums));
}

}  // namespace lamina::detail
