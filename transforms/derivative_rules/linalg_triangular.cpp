// Rules for the factorisations with a triangular factor.
#include "transforms/derivative_rules/linalg_triangular.hpp"

#include <cmath>
#include <limits>

#include "lamina/ops/shape.hpp"
#include "src/core/dtypes.hpp"
#include "src/ops/complex.hpp"
#include "src/ops/linalg.hpp"
#include "transforms/derivative_rules/rules.hpp"

namespace lamina::detail {
namespace {

// How far each element of a matrix lies below the diagonal.
Tensor depth_in(const Tensor& x) {
  const Shape shape{rows_of(x.shape()), columns_of(x.shape())};
  return iota(shape, 0, x.device()) - iota(shape, 1, x.device());
}

// These multiply instead of selecting, which spares reverse mode a mask.
Tensor upper_part(const Tensor& x) { return x * (depth_in(x) <= 0); }
Tensor strictly_lower_part(const Tensor& x) { return x * (depth_in(x) > 0); }

Tensor with_columns(const Tensor& x, std::int64_t columns) {
  const std::int64_t last = x.ndim() - 1;
  return embed_in_zeros(x, replaced(x.shape(), last, columns), last, {.size = columns_of(x.shape())});
}

// The square, strictly lower triangular g that makes x - g u upper triangular. The last row of u takes no part, so its
// pivot may be 0. The lengths of the rows of u move into the columns of g as constants, so that no derivative of g u
// passes through their inverse squares.
struct Eliminator {
  Eliminator(const Tensor& x, const Tensor& u) : lengths(reduce(Combiner::Norm, stop_gradient(u), {u.ndim() - 1})) {
    const std::int64_t rows = rows_of(x.shape());
    const std::int64_t count = std::min(rows - 1, columns_of(x.shape()));
    lengths = where(lengths == 0, 1, lengths);
    unit_u = u / as_column(lengths);
    const Tensor leading = column_range(row_range(unit_u, 0, count), 0, count);
    scaled_g = with_columns(strictly_lower_part(divide_by_upper(column_range(x, 0, count), leading)), rows);
  }

  Tensor g() const { return scaled_g / as_row(lengths); }
  Tensor g_u() const { return matrix_product(scaled_g, unit_u); }
  // (g - g^T) u
  Tensor antisymmetric_g_u() const {
    const Tensor ratios = where(depth_in(scaled_g) < 0, as_row(lengths) / as_column(lengths), 0);
    return matrix_product(scaled_g - matrix_transpose(scaled_g) * ratios, unit_u);
  }

  Tensor lengths, unit_u, scaled_g;
};

}  // namespace

Tensor nan_if_dependent(const Tensor& r, std::int64_t height) {
  const Tensor fixed = stop_gradient(r);
  const Tensor pivots = real_part(diagonal(fixed, 0, -2, -1));
  const Tensor lengths = reduce(Combiner::Norm, column_range(fixed, 0, pivots.shape().back()), {r.ndim() - 2});
  const double resolution =
      4 * epsilon_of(r.dtype()) + 16 * std::sqrt(static_cast<double>(height)) * epsilon_of(float64);
  return as_row(
      where(pivots <= resolution * lengths, std::numeric_limits<double>::quiet_NaN(), filled_like(pivots, 1)));
}

Tensor divide_by_upper(const Tensor& x, const Tensor& u) {
  return matrix_transpose(bind(TriangularSolve{.upper = false}, matrix_transpose(u), matrix_transpose(x)));
}

// l^-1 da l^-T is the sum of the lower triangular l^-1 dl and its transpose.
Duals jvp_rule(const Cholesky& op, const Dual& a) {
  Duals results = duals_of(bind_all(op, Inputs::of(a.primal)));
  if (a.primal.numel() == 0) return results;
  // A constant scale is taken out of l, so that no second derivative passes through the inverse square of a.
  const Tensor scale =
      per_matrix(take_at(diagonal(stop_gradient(results[0].primal), 0, -2, -1), a.primal.ndim() - 2, 0));
  const Tensor l = results[0].primal * (1 / scale);
  const Tensor da = (*a.tangent + matrix_transpose(*a.tangent)) * (1 / scale);
  constexpr TriangularSolve by_l{.upper = false};
  const Tensor both = bind(by_l, l, matrix_transpose(bind(by_l, l, da)));
  const Tensor weights = convert(sign(depth_in(l)) + 1, l.dtype()) / 4;
  results[0].tangent = matrix_product(l, both * weights);
  return results;
}

// With rows swapped, l^-1 da = g u + du, where g = l^-1 dl. The rows of a tall l below its square part then follow.
Tensor lu_tangent(const Tensor& lu, const Tensor& pivots, const Tensor& tangent) {
  const std::int64_t m = rows_of(lu.shape());
  const std::int64_t n = columns_of(lu.shape());
  const std::int64_t k = std::min(m, n);
  const Tensor top = row_range(lu, 0, k);
  const Tensor square = column_range(top, 0, k);
  const Tensor da = bind(SwapRows{}, pivots, tangent);

  const Tensor x = bind(TriangularSolve{.upper = false, .unit_diagonal = true}, square, row_range(da, 0, k));
  const Eliminator eliminator(x, upper_part(top));
  const Tensor du = upper_part(x - eliminator.g_u());
  // It selects, as the higher derivatives of l may overflow where those of u do not.
  const Tensor dl = tril(matrix_product(strictly_lower_part(square) + identity_like(square), eliminator.g()), -1);
  Tensor corner = du + with_columns(dl, n);
  if (m <= n) return corner;
  const Tensor rest = divide_by_upper(row_range(da, n, m) - matrix_product(row_range(lu, n, m), du), square);
  return concat(Inputs::of(corner, rest), lu.ndim() - 2);
}

Duals jvp_rule(const Lu& op, const Dual& a) {
  Duals results = duals_of(bind_all(op, Inputs::of(a.primal)));
  if (a.primal.numel() > 0) results[0].tangent = lu_tangent(results[0].primal, results[1].primal, *a.tangent);
  return results;
}

// q^T da = w r + dr, where w = q^T dq = g - g^T. A tall q also turns towards the part of da outside its span.
// Where a column depends on those before it q jumps, and a quotient by its pivot would be rounding alone.
Duals jvp_rule(const Qr& op, const Dual& a) {
  Duals results = duals_of(bind_all(op, Inputs::of(a.primal)));
  if (a.primal.numel() == 0) return results;
  const Tensor& q = results[0].primal;
  const Tensor& r = results[1].primal;
  const Tensor x = matrix_product(matrix_transpose(q), *a.tangent);
  const Tensor validity = nan_if_dependent(r, rows_of(q.shape()));
  const Eliminator eliminator(column_range(x, 0, validity.shape().back()) * validity, r);
  const Tensor g = eliminator.g();
  Tensor dq = matrix_product(q, g - matrix_transpose(g));
  if (rows_of(q.shape()) > columns_of(q.shape()))
    dq += divide_by_upper(*a.tangent - matrix_product(q, x), r) * validity;
  results[0].tangent = dq;
  results[1].tangent = upper_part(x - eliminator.antisymmetric_g_u());
  return results;
}

}  // namespace lamina::detail
