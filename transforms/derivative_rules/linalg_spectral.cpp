// Rules for Eigh and Svd. Where values are equal their vectors are not determined, so the rules follow the bases that
// keep the matrix block diagonal and do not turn within a block. Such bases are smooth, and whatever depends only on
// the subspaces of the blocks has every derivative right.

#include <cmath>
#include <limits>

#include "src/core/dtypes.hpp"
#include "src/ops/linalg.hpp"
#include "transforms/derivative_rules/linalg.hpp"
#include "transforms/derivative_rules/spectrum.hpp"

namespace lamina::detail {
namespace {

constexpr double dropped = std::numeric_limits<double>::infinity();

// The antisymmetric x, zero within the blocks, that solves x m - m x = c between them.
Tensor turn_between_blocks(const Tensor& m, const Spectrum& spectrum, const Tensor& same_block, const Tensor& c) {
  return bind(DiagonalSylvester{}, -m, m, where(same_block, dropped, spectrum.gaps()), c);
}

// The diagonal of u^T x.
Tensor column_products(const Tensor& u, const Tensor& x) { return reduce(Combiner::Sum, u * x, {u.ndim() - 2}); }

Tensor transposed_product(const Tensor& u, const Tensor& x) { return matrix_product(matrix_transpose(u), x); }

}  // namespace

// With dv = v x, the change of m = v^T a v is v^T da v + m x - x m, which must vanish between the blocks.
Duals jvp_rule(const Eigh& op, const Dual& a) {
  const TensorList results = bind_all(Eigh{.vectors = true}, Inputs::of(a.primal));
  const Tensor& v = results[1];
  const Tensor da_v = matrix_product(*a.tangent, v);
  const Dual values{results[0], column_products(v, da_v)};
  if (!op.vectors) return {values};

  const Spectrum spectrum(results[0]);
  const Tensor m = symmetric_part(transposed_product(v, matrix_product(a.primal, v)));
  const Tensor x = turn_between_blocks(m, spectrum, spectrum.are_equal(), symmetric_part(transposed_product(v, da_v)));
  return {values, {v, matrix_product(v, x)}};
}

// With u^T du = x + y and v^T dv = x - y, the change of m = u^T a v is k + (m x - x m) - (m y + y m), for k = u^T da v.
// So y cancels the antisymmetric part of k, dividing only by sums of values, and x its symmetric part between blocks.
Duals jvp_rule(const Svd& op, const Dual& a) {
  const bool has_vectors = op.vectors != SingularVectors::None;
  const TensorList results =
      bind_all(Svd{has_vectors ? op.vectors : SingularVectors::Reduced, op.cutoff}, Inputs::of(a.primal));
  const Tensor& v = results[2];
  const std::int64_t n = columns_of(v.shape());
  const Tensor u = column_range(results[1], 0, n);
  const Tensor da_v = matrix_product(*a.tangent, v);
  const Dual values{results[0], column_products(u, da_v)};
  if (!has_vectors) return {values};

  const Spectrum spectrum(results[0]);
  const Tensor& s = spectrum.values();
  Tensor same_block;
  Tensor is_zero;
  if (op.cutoff < 0) {
    same_block = spectrum.are_equal();
    is_zero = spectrum.at_most(spectrum.resolution());
  } else {
    const Tensor is_cut = spectrum.at_most(op.cutoff);
    same_block = as_row(is_cut) == as_column(is_cut);
    // Below the square root of epsilon, dividing by a value that is cut off loses more than ignoring it does.
    is_zero = spectrum.at_most(std::min(op.cutoff, std::sqrt(epsilon_of(s.dtype()))));
  }

  const Tensor m = symmetric_part(transposed_product(u, matrix_product(a.primal, v)));
  const Tensor k = transposed_product(u, da_v);
  const Tensor symmetric = symmetric_part(k);
  const Tensor x = turn_between_blocks(m, spectrum, same_block, symmetric);
  const Tensor sums = where(as_row(is_zero) & as_column(is_zero), dropped, as_row(s) + as_column(s));
  const Tensor y = bind(DiagonalSylvester{}, m, m, sums, 0.5 * (k - matrix_transpose(k)));

  Tensor du = matrix_product(u, x + y);
  if (rows_of(u.shape()) > n) {
    const Tensor outside = matrix_transpose(da_v - matrix_product(u, k));
    du += matrix_transpose(divide_rows(m, where(is_zero, dropped, s), outside));
  }
  if (const std::int64_t all = columns_of(results[1].shape()); all > n) {  // The rest turn just enough to stay normal.
    const Tensor rest = matrix_product(-u, transposed_product(du, column_range(results[1], n, all)));
    du = concat(Inputs::of(du, rest), u.ndim() - 1);
  }
  return {values, {results[1], du}, {v, matrix_product(v, x - y)}};
}

}  // namespace lamina::detail
