#include "transforms/derivative_rules/linalg_determinant.hpp"

#include <algorithm>

#include "lamina/ops/shape.hpp"
#include "src/dispatch/recorder.hpp"
#include "src/ops/linalg.hpp"
#include "transforms/derivative_rules/rules.hpp"

namespace lamina::detail {
namespace {

// Past this size a Laplace expansion, with its n! terms, costs more than all the minors by Bird's algorithm.
constexpr std::int64_t laplace_size = 6;

// An axis of size n becomes [n, n - 1], of which part i leaves out line i.
Tensor without_each(const Tensor& a, std::int64_t axis) {
  const Shape shape{a.shape()[axis], a.shape()[axis] - 1};
  const Tensor kept = iota(shape, 1, a.device());
  return bind(Gather{axis, 0}, a, kept + (kept >= iota(shape, 0, a.device())));
}

// 1, -1, 1, ... along the last axis.
Tensor alternating(const Tensor& x) { return x * (1 - 2 * (iota({x.shape().back()}, 0, x.device()) % 2)); }

// For each column of the rows [..., n - 1, n], the cofactor that it has under a new first row, by Laplace expansion.
Tensor cofactors_of_first_row(const Tensor& rows) {
  const std::int64_t count = rows_of(rows.shape());
  const std::int64_t axis = rows.ndim() - 2;
  const Tensor minors = swap_axes(without_each(rows, axis + 1), axis, axis + 1);
  Tensor terms = take_at(minors, axis + 1, 0);
  if (count > 1) terms = terms * cofactors_of_first_row(row_range(minors, 1, count));
  return alternating(reduce(Combiner::Sum, terms, {axis + 1}));
}

// Bird's algorithm, which divides by nothing: n - 1 times x <- m a, where m is the strict upper triangle of x, with
// minus the sum of the later diagonal elements of x on its diagonal. That leaves det(a), up to its sign, in the first
// element.
Tensor polynomial_determinant(const Tensor& a) {
  const std::int64_t n = rows_of(a.shape());
  const std::int64_t rows = a.ndim() - 2;
  Tensor x = a;
  for (std::int64_t step = 1; step < n; ++step) {
    const Tensor later = triu(expand_to(as_row(diagonal(x, 0, -2, -1)), a.shape()), 1);
    x = matrix_product(triu(x, 1), a) - as_column(reduce(Combiner::Sum, later, {rows + 1})) * a;
  }
  const Tensor first = take_at(take_at(x, rows, 0), rows, 0);
  return n % 2 == 1 ? first : -first;
}

// It divides by nothing, so it has every derivative at any rank.
Tensor polynomial_adjugate(const Tensor& a) {
  const std::int64_t n = rows_of(a.shape());
  const std::int64_t rows = a.ndim() - 2;
  const std::int64_t columns = rows + 1;
  if (n <= 1) return filled_like(a, 1);
  if (n > laplace_size) {
    const Tensor minors = swap_axes(without_each(without_each(a, rows), columns + 1), columns, columns + 1);
    return alternating(matrix_transpose(alternating(polynomial_determinant(minors))));
  }
  if (n > closed_form_size) return alternating(matrix_transpose(cofactors_of_first_row(without_each(a, rows))));
  if (n == 2) {
    constexpr Span backwards{.start = 1, .size = 2, .step = -1};
    return matrix_transpose(slice_axis(slice_axis(a, rows, backwards), columns, backwards)) *
           (2 * identity_like(a) - 1);
  }
  // With indices modulo 3, cofactor (i, j) is a[i + 1, j + 1] a[i + 2, j + 2] - a[i + 1, j + 2] a[i + 2, j + 1].
  const Tensor wide = concat(Inputs::of(a, a), columns);
  const Tensor tiled = concat(Inputs::of(wide, wide), rows);
  const auto shifted = [&](std::int64_t i, std::int64_t j) {
    return column_range(row_range(tiled, i, i + 3), j, j + 3);
  };
  return matrix_transpose(shifted(1, 1) * shifted(2, 2) - shifted(1, 2) * shifted(2, 1));
}

// For m = [[p, q], [r, t]], with x = p^-1 q, y = r p^-1 and the Schur complement s = t - r x,
//   adj(m) / det(p) = [[det(s) p^-1 + x adj(s) y, -x adj(s)], [-adj(s) y, adj(s)]].
Tensor adjugate_over_leading_minor(const Tensor& m, const Factored& p) {
  const std::int64_t n = rows_of(m.shape());
  const std::int64_t split = rows_of(p.a.shape());
  const Tensor r = column_range(row_range(m, split, n), 0, split);
  const Tensor x = p.solve(column_range(row_range(m, 0, split), split, n));
  const Tensor minus_y = -matrix_transpose(p.solve(matrix_transpose(r), true));
  const Tensor s = column_range(row_range(m, split, n), split, n) - matrix_product(r, x);

  const Tensor corner = polynomial_adjugate(s);
  const Tensor bottom_left = matrix_product(corner, minus_y);
  const Tensor top_right = -matrix_product(x, corner);
  const Tensor top_left = per_matrix(Factored::of(s).determinant()) * p.inverse() + matrix_product(top_right, minus_y);
  const Tensor top = concat(Inputs::of(top_left, top_right), m.ndim() - 1);
  const Tensor bottom = concat(Inputs::of(bottom_left, corner), m.ndim() - 1);
  return concat(Inputs::of(top, bottom), m.ndim() - 2);
}

// For derivatives of det up to order k, complete pivoting moves up to k vanishing pivots into the last block, where
// nothing divides by them. With more than k, all those derivatives are zero. This is the size of the block before it.
std::int64_t leading_size(const Tensor& a) {
  const std::int64_t n = rows_of(a.shape());
  return n <= closed_form_size ? 0 : n - std::max<std::int64_t>(closed_form_size, ask_pending_derivatives());
}

Tensor swapped(SwapRows op, const Tensor& of_rows, const Tensor& of_columns, const Tensor& x) {
  return bind(op, of_rows, matrix_transpose(bind(op, of_columns, matrix_transpose(x))));
}

// m is a with its rows and columns swapped, and p its leading block. det(a) = sign det(m), unless p is singular:
// then the sign is 0.
struct CompletelyPivoted {
  CompletelyPivoted(const Tensor& a, std::int64_t split) {
    const Tensor constant = stop_gradient(a);
    const TensorList factors = bind_all(Lu{.complete_pivoting = true}, Inputs::of(constant));
    const Tensor& info = factors[2];
    row_pivots = factors[1];
    column_pivots = factors[3];
    const auto sign_of = [ones = filled(with_dtype(type_of(a), real_dtype(a.dtype())), 1)](const Tensor& pivots) {
      return Factored{ones, ones, pivots}.determinant(DeterminantPart::Sign);
    };
    const auto leading = [&](const Tensor& x) { return column_range(row_range(x, 0, split), 0, split); };

    m = swapped({}, row_pivots, column_pivots, a);
    const Tensor is_regular = (info == 0) | (info > split);
    const Tensor lu = leading(factors[0]);
    const Tensor no_swaps = convert(iota(erased(lu.shape(), a.ndim() - 1), a.ndim() - 2, a.device()) + 1, int32);
    const auto if_regular = [&](const Tensor& x) { return where(per_matrix(is_regular), x, identity_like(lu)); };
    p = is_complex(a.dtype()) ? Factored::of(if_regular(leading(m))) : Factored{leading(m), if_regular(lu), no_swaps};
    sign = sign_of(row_pivots) * sign_of(column_pivots) * is_regular;
  }

  Tensor row_pivots, column_pivots, m, sign;
  Factored p;
};

}  // namespace

Tensor adjugate(const Tensor& a) {
  if (a.numel() == 0) return a;
  const std::int64_t split = leading_size(a);
  if (split <= 0) return polynomial_adjugate(a);
  const auto [row_pivots, column_pivots, m, sign, p] = CompletelyPivoted(a, split);
  const Tensor scale = sign * p.determinant();
  return swapped({.undo = true}, column_pivots, row_pivots, per_matrix(scale) * adjugate_over_leading_minor(m, p));
}

// det(m) is det(p) times that of the Schur complement.
Tensor determinant_at_any_rank(const Tensor& a) {
  const std::int64_t split = leading_size(a);
  if (split <= 0) return polynomial_determinant(a);
  const std::int64_t n = rows_of(a.shape());
  const auto [row_pivots, column_pivots, m, sign, p] = CompletelyPivoted(a, split);
  const Tensor x = p.solve(column_range(row_range(m, 0, split), split, n));
  const Tensor bottom = row_range(m, split, n);
  const Tensor schur = column_range(bottom, split, n) - matrix_product(column_range(bottom, 0, split), x);
  return sign * p.determinant(DeterminantPart::Sign) * exp(p.determinant(DeterminantPart::LogAbs)) *
         polynomial_determinant(schur);
}

// d det(a) = trace(adj(a) da), and d log|det(a)| = trace(a^-1 da).
Dual jvp_rule(const Determinant& op, const Dual& a, const Dual& lu, const Dual& pivots) {
  const Factored factored{a.primal, lu.primal, pivots.primal};
  const Tensor value = factored.determinant(op.part);
  if (op.part == DeterminantPart::Sign || !a.tangent) return {value, {}};
  const Tensor weights = matrix_transpose(op.part == DeterminantPart::Value ? adjugate(a.primal) : factored.inverse());
  return {value, reduce(Combiner::Sum, weights * *a.tangent, {value.ndim(), value.ndim() + 1})};
}

}  // namespace lamina::detail
