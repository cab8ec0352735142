// The derivatives of ComplexFactors. At a repeated value, that of its vectors is NaN.
#include "lamina/detail/tree_traversal.hpp"
#include "lamina/ops/reduction.hpp"
#include "lamina/ops/shape.hpp"
#include "src/dispatch/trace_context.hpp"
#include "src/ops/complex.hpp"
#include "src/ops/complex_linalg.hpp"
#include "src/ops/linalg.hpp"
#include "src/ops/reduction.hpp"
#include "transforms/derivative_rules/linalg_determinant.hpp"
#include "transforms/derivative_rules/linalg_triangular.hpp"
#include "transforms/derivative_rules/rules.hpp"

namespace lamina::detail {
namespace {

constexpr double undetermined = std::numeric_limits<double>::quiet_NaN();

Tensor diagonal_of(const Tensor& a) { return diagonal(a, 0, -2, -1); }
Tensor column_sums(const Tensor& a) { return reduce(Combiner::Sum, a, {a.ndim() - 2}); }
// Re z and i Im z. A part that is a constant 0 would escape a tangent's mask.
Tensor real_term(const Tensor& z) { return 0.5 * (z + conjugate(z)); }
Tensor imaginary_term(const Tensor& z) { return 0.5 * (z - conjugate(z)); }

// NaN for the numbers that are 0 to within the rounding of the largest of `values`.
Tensor unless_negligible(const Tensor& x, const Tensor& values) {
  const Tensor least = unreduce(resolution_of_values(values), x.shape(), axis_range(values.ndim() - 1, x.ndim()));
  return x + where(abs(as_constant(x)) <= least, undetermined, filled_like(least, 0));
}

// x[i, j] / (w[j] - w[i]), and 0 on the diagonal.
Tensor over_gaps(const Tensor& x, const Tensor& w) {
  const Tensor is_diagonal = convert(identity_like(real_part(x)), boolean);
  return where(is_diagonal, 0, x / where(is_diagonal, 1, unless_negligible(as_row(w) - as_column(w), w)));
}

// The rate at which the phase of each column's largest element would turn, times i. The kernel keeps it at 0.
Tensor turning_rates(const Tensor& v, const Tensor& dv) {
  const Tensor sizes = squared_modulus(as_constant(v));
  const Tensor is_near_largest = sizes >= (1 - ComplexFactors::tie) * amax(sizes, -2, true);
  const Tensor rows = iota(v.shape(), v.ndim() - 2, v.device());
  const Tensor is_anchor = rows == as_row(argmax(convert(is_near_largest, int32), -2));
  return imaginary_term(column_sums(where(is_anchor, dv, 0))) / real_part(column_sums(where(is_anchor, v, 0)));
}

// The columns of a unitary q past the first k move as little as keeps them orthogonal to those.
Tensor with_free_columns(const Tensor& q, const Tensor& leading_tangent) {
  const std::int64_t k = columns_of(leading_tangent.shape());
  if (k == columns_of(q.shape())) return leading_tangent;
  const Tensor overlap = matrix_product(adjoint_of(leading_tangent), column_range(q, k, columns_of(q.shape())));
  return concat(TensorList{leading_tangent, -matrix_product(column_range(q, 0, k), overlap)}, q.ndim() - 1);
}

// x = q^H da r^-1 is the anti-Hermitian q^H dq plus dr r^-1, which is triangular with a real diagonal.
TensorList qr_tangents(const TensorList& factors, const Tensor& da) {
  const std::int64_t k = std::min(rows_of(da.shape()), columns_of(da.shape()));
  const Tensor q = column_range(factors[0], 0, k);
  const Tensor r = row_range(factors[1], 0, k);
  const Tensor validity = nan_if_dependent(r, rows_of(q.shape()));
  const Tensor y = divide_by_upper(column_range(da, 0, k), column_range(r, 0, k)) * validity;
  const Tensor x = matrix_product(adjoint_of(q), y);
  const Tensor turn = tril(x, -1) - adjoint_of(tril(x, -1)) + diag_embed(imaginary_term(diagonal_of(x)));
  const Tensor dr = triu(matrix_product(adjoint_of(q), da) - matrix_product(turn, r));
  return {with_free_columns(factors[0], y + matrix_product(q, turn - x)),
          embed_in_zeros(dr, factors[1].shape(), dr.ndim() - 2, {.size = k})};
}

// A row of ones, with NaN for a defective eigenvalue, whose slope is infinite. Rounding splits one, but by no more than
// its componentwise error bound, and its vector is all but dependent on another.
Tensor nan_if_defective(const Tensor& a, const Tensor& w, const Tensor& v, const Tensor& inverse) {
  const double epsilon = epsilon_of(w.dtype());
  const Tensor left = matrix_transpose(abs(inverse));
  const Tensor error = 64 * epsilon * column_sums(left * matrix_product(abs(a), abs(v)));
  const Tensor gaps = where(convert(identity_like(left), boolean), infinity, abs(as_row(w) - as_column(w)));
  const Tensor is_regular = (amin(gaps, -2) > error) | (column_sums(left) < std::pow(epsilon, -0.25));
  return as_row(where(is_regular, filled_like(error, 1), undetermined));
}

// (a - w) dv = v dw - da v, in the basis of the vectors as they are now, which is a constant. There a is diagonal but
// for a part e that is 0 and has derivatives. Each round of Rayleigh and Schrodinger's iteration makes one more of
// those right. No column reads another, so a repeated value spoils only its own.
TensorList eigen_tangents(const Tensor& a, const TensorList& factors, const Tensor& da) {
  const Tensor& w = factors[0];
  const Tensor& v = factors[1];
  const bool is_hermitian = !is_complex(w.dtype());
  const Tensor basis = as_constant(v);
  const Factored factored = is_hermitian ? Factored{} : Factored::of(basis);
  const auto in_basis = [&](const Tensor& x) {
    return is_hermitian ? matrix_product(adjoint_of(basis), x) : factored.solve(x);
  };
  const int order = ask_pending_derivatives();
  const Tensor x = order > 1 ? in_basis(v) : identity_like(v);
  const Tensor e = order > 1 ? in_basis(matrix_product(a - as_constant(a), basis)) : Tensor();
  Tensor push = in_basis(matrix_product(da, v));
  Tensor basis_validity;  // With a defective value there is no basis, and the terms of every vector would cancel.
  if (!is_hermitian) {
    const Tensor validity = nan_if_defective(as_constant(a), as_constant(w), basis, factored.inverse());
    push *= validity;
    basis_validity = amax(validity, -1, true);
  }
  Tensor dw;
  Tensor y;
  for (int round = 0; round < std::max(order, 1); ++round) {
    const Tensor rest = round == 0 ? push : push + matrix_product(e, y) - y * as_row(w - as_constant(w));
    dw = diagonal_of(rest) / diagonal_of(x);
    y = over_gaps(rest - x * as_row(dw), as_constant(w));
    if (!is_hermitian) y *= basis_validity;
  }
  // Less what would change a length or a phase.
  const Tensor dv = matrix_product(basis, y);
  const Tensor unstretched = dv - v * as_row(real_term(column_sums(conjugate(v) * dv)));
  return {is_hermitian ? real_part(dw) : dw, unstretched - v * as_row(turning_rates(v, unstretched))};
}

// The Hermitian part of p = u^H da v turns u and v alike, and the anti-Hermitian part turns them against each other.
TensorList svd_tangents(const TensorList& factors, const Tensor& da) {
  const Tensor& s = factors[0];
  const Tensor& v = factors[2];
  const Tensor u = column_range(factors[1], 0, s.shape().back());
  const Tensor moved = matrix_product(da, v);
  const Tensor p = matrix_product(adjoint_of(u), moved);
  const Tensor alike = over_gaps(symmetric_part(p), s);
  const Tensor against = 0.5 * (p - adjoint_of(p)) / unless_negligible(as_row(s) + as_column(s), s);
  const Tensor dv = matrix_product(v, alike - against);
  Tensor du = matrix_product(u, alike + against);
  if (rows_of(u.shape()) > columns_of(u.shape()))
    du += (moved - matrix_product(u, p)) / as_row(unless_negligible(s, s));
  const Tensor rates = as_row(turning_rates(v, dv));
  return {real_part(diagonal_of(p)), with_free_columns(factors[1], du - u * rates), dv - v * rates};
}

TensorList factor_tangents(Factorisation kind, const Tensor& a, const TensorList& factors, const Tensor& da) {
  using enum Factorisation;
  switch (kind) {
    case Lu: return {lu_tangent(factors[0], factors[1], da)};
    case Determinant: return {reduce(Combiner::Sum, matrix_transpose(adjugate(a)) * da, {a.ndim() - 2, a.ndim() - 1})};
    case Qr:
    case CompleteQr: return qr_tangents(factors, da);
    case Svd:
    case FullSvd: return svd_tangents(factors, da);
    case CompleteLu: return {};
    case Eigh: return eigen_tangents(symmetric_part(a), factors, symmetric_part(da));
    case Eig: return eigen_tangents(a, factors, da);
    default: return {eigen_tangents(a, factors, da)[0]};
  }
}

}  // namespace

Duals jvp_rule(const ComplexFactors& op, const Dual& a) {
  const Tensor matrix = from_interleaved(a.primal);
  const bool needs_vectors = op.kind == Factorisation::Eigenvalues;
  TensorList factors = complex_factors(needs_vectors ? Factorisation::Eig : op.kind, matrix);
  TensorList tangents;
  if (matrix.numel() > 0) tangents = factor_tangents(op.kind, matrix, factors, from_interleaved(*a.tangent));
  if (needs_vectors) factors.pop_back();
  view_complex_as_real(factors);
  view_complex_as_real(tangents);
  return duals_of(factors, tangents);
}

}  // namespace lamina::detail
