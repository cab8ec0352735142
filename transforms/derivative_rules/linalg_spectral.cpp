// Rules for Eigh and Svd. Where values are equal their vectors are not determined, so the rules follow the bases that
// keep the matrix block diagonal and do not turn within a block. Such bases are smooth, and whatever depends only on
// the subspaces of the blocks has every derivative right.

#include <limits>

#include "lamina/ops/reduction.hpp"
#include "src/dispatch/layer.hpp"
#include "src/ops/linalg.hpp"
#include "transforms/derivative_rules/rules.hpp"
#include "transforms/derivative_rules/spectrum.hpp"

namespace lamina::detail {
namespace {

constexpr double dropped = std::numeric_limits<double>::infinity();

// The matrix that gives a turn of the vectors its derivative. That goes as the inverse square of the values, and would
// underflow to a 0 that the values may yet multiply: there it is NaN.
Tensor unless_huge(const Tensor& m, const Spectrum& spectrum) {
  const Tensor largest = as_column(spectrum.largest());
  return m *
         where(largest > square_limit_of(m.dtype()), std::numeric_limits<double>::quiet_NaN(), filled_like(largest, 1));
}

// The antisymmetric x, zero within the blocks, that solves x m - m x = c between them.
Tensor turn_between_blocks(const Tensor& m, const Spectrum& spectrum, const Tensor& same_block, const Tensor& c) {
  return bind(DiagonalSylvester{}, -m, m, where(same_block, dropped, spectrum.gaps()), c);
}

// The diagonal of u^T x.
Tensor column_products(const Tensor& u, const Tensor& x) { return reduce(Combiner::Sum, u * x, {u.ndim() - 2}); }

Tensor transposed_product(const Tensor& u, const Tensor& x) { return matrix_product(matrix_transpose(u), x); }

// The part q of v^T dv that turns the other columns of v towards those of the null block. That block's image b = a v
// does not stay in the span of u, nor its part of m symmetric, so u is eliminated: q m^2 - b^T b q = k^T m + b^T da v.
Tensor turn_towards_null(const Tensor& b, const Tensor& m, const Tensor& k, const Tensor& da_v,
                         const Spectrum& spectrum, const Tensor& is_solved) {
  const Tensor unit = as_column(where(spectrum.largest() == 0, 1, spectrum.largest()));
  const Tensor unit_b = b / unit;
  const Tensor unit_m = m / unit;
  const Tensor sums =
      (as_row(spectrum.values()) / unit + as_column(spectrum.values()) / unit) * (spectrum.gaps() / unit);
  return bind(DiagonalSylvester{}, -transposed_product(unit_b, unit_b), matrix_product(unit_m, unit_m),
              where(is_solved, sums, dropped),
              (transposed_product(k, unit_m) + transposed_product(unit_b, da_v)) / unit);
}

}  // namespace

// With dv = v x, the change of m = v^T a v is v^T da v + m x - x m, which must vanish between the blocks.
Duals jvp_rule(const Eigh& op, const Dual& a) {
  const TensorList results = bind_all(Eigh{.vectors = true}, Inputs::of(a.primal));
  const Tensor& v = results[1];
  const Tensor da_v = matrix_product(*a.tangent, v);
  const Dual values{results[0], column_products(v, da_v)};
  if (!op.vectors) return {values};

  const Spectrum spectrum(results[0]);
  const Tensor m = unless_huge(symmetric_part(transposed_product(v, matrix_product(a.primal, v))), spectrum);
  const Tensor x = turn_between_blocks(m, spectrum, spectrum.are_equal(), symmetric_part(transposed_product(v, da_v)));
  return {values, {v, matrix_product(v, x)}};
}

// With u^T du = x + y and v^T dv = x - y, the change of m = u^T a v is k + (m x - x m) - (m y + y m), for k = u^T da v.
// So y cancels the antisymmetric part of k, dividing only by sums of values, and x its symmetric part between blocks.
// The values that are 0, or cut off, are the null block. Nothing divides by them, and their vectors are turned apart.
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
  const Tensor is_null = spectrum.at_most(op.cutoff < 0 ? spectrum.resolution() : op.cutoff);
  const Tensor same_block = op.cutoff < 0 ? spectrum.are_equal() : as_row(is_null) == as_column(is_null);
  const Tensor either_null = as_row(is_null) | as_column(is_null);
  const Tensor divisors = where(is_null, dropped, s);

  const Tensor a_v = matrix_product(a.primal, v);
  const Tensor m = symmetric_part(transposed_product(u, a_v));
  const Tensor guarded = unless_huge(m, spectrum);
  const Tensor k = transposed_product(u, da_v);
  const Tensor x = turn_between_blocks(guarded, spectrum, same_block | either_null, symmetric_part(k));
  const Tensor y = bind(DiagonalSylvester{}, guarded, guarded, where(either_null, dropped, as_row(s) + as_column(s)),
                        0.5 * (k - matrix_transpose(k)));
  Tensor turn_of_u = x + y;
  Tensor turn_of_v = x - y;

  // The change of a v, which the other columns of u must follow out of their own span.
  Tensor image = da_v;
  Tensor within = k;
  const auto over_m = [&](const Tensor& c) {
    return matrix_transpose(divide_rows(guarded, divisors, matrix_transpose(c)));
  };
  if (const Tensor* known = try_read(is_null); known == nullptr || any(*known).item<bool>()) {
    const Tensor b = where(as_row(is_null), a_v, 0);
    const Tensor q = turn_towards_null(b, m, k, da_v, spectrum, as_column(is_null) & !as_row(is_null) & !same_block);
    image = da_v + matrix_product(b, q);
    within = transposed_product(u, image);
    const Tensor p = over_m(where(as_column(is_null), within, 0));
    turn_of_u += p - matrix_transpose(p);
    turn_of_v += q - matrix_transpose(q);
  }

  Tensor du = matrix_product(u, turn_of_u);
  if (rows_of(u.shape()) > n) du += over_m(image - matrix_product(u, within));
  if (const std::int64_t all = columns_of(results[1].shape()); all > n) {  // The rest turn just enough to stay normal.
    const Tensor rest = matrix_product(-u, transposed_product(du, column_range(results[1], n, all)));
    du = concat(Inputs::of(du, rest), u.ndim() - 1);
  }
  return {values, {results[1], du}, {v, matrix_product(v, turn_of_v)}};
}

}  // namespace lamina::detail
