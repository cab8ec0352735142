// Linear systems, their factorisations and determinants.

#include "lamina/ops/elementwise.hpp"
#include "lamina/ops/linalg.hpp"
#include "lamina/ops/shape.hpp"
#include "src/ops/complex.hpp"
#include "src/ops/complex_linalg.hpp"
#include "src/ops/linalg.hpp"
#include "src/ops/validation.hpp"

namespace lamina::linalg {

using namespace detail;

namespace {

void check_not_singular(const Tensor& info) {
  check_values(ErrorKind::Linalg, info == 0, "a is singular: pivot {} of its LU factorisation is 0", {info});
}

void check_diagonal(std::string_view parameter, const Tensor& triangle) {
  const Tensor pivots = diagonal(stop_gradient(triangle), 0, -2, -1);
  check_values(ErrorKind::Linalg, pivots != 0, text("{} is singular: element {{}} of its diagonal is 0", parameter),
               {iota({pivots.shape().back()}, 0, pivots.device())});
}

Factored factor_square(const Tensor& a) {
  require_square_matrices("a", a);
  return Factored::of(a);
}

// The determinant of a complex matrix reads no factors, since its real form has lost the phase.
Factored factor_for_determinant(const Tensor& a) {
  require_square_matrices("a", a);
  return is_complex(a.dtype()) ? Factored{a, a, a} : Factored::of(a);
}

// Calls solve for a x = b, or with b and the result transposed for x a = b.
Tensor solve_on_side(std::string_view parameter, const Tensor& a, const Tensor& b, bool left,
                     FunctionRef<Tensor(const Tensor&)> solve) {
  const std::int64_t n = rows_of(a.shape());
  if (b.ndim() < 2 || (left ? rows_of(b.shape()) : columns_of(b.shape())) != n)
    fail<ShapeError>("with {} of shape {}, b must have shape [..., {}], got {}", parameter, a.shape(),
                     left ? text("{}, k", n) : text("k, {}", n), b.shape());
  const Tensor columns = left ? b : matrix_transpose(b);
  require_system(parameter, a, columns);
  return left ? solve(columns) : matrix_transpose(solve(columns));
}

Tensor substitute(TriangularSolve op, const Tensor& a, const Tensor& b, bool transposed) {
  op.upper = op.upper != transposed;
  return bind_on_columns(op, batch_shape(a.shape()), {transposed ? matrix_transpose(a) : a}, b);
}

}  // namespace

SolveExResult solve_ex(const Tensor& a, const Tensor& b) {
  const OpScope op("linalg::solve_ex", a, b);
  const Factored factored = factor_square(a);
  return {with_right_hand_sides(a, b, [&](const Tensor& columns) { return factored.solve(columns); }), factored.info};
}

Tensor solve(const Tensor& a, const Tensor& b) {
  const OpScope op("linalg::solve", a, b);
  auto [x, info] = solve_ex(a, b);
  check_not_singular(info);
  return x;
}

InvExResult inv_ex(const Tensor& a) {
  const OpScope op("linalg::inv_ex", a);
  const Factored factored = factor_square(a);
  return {factored.inverse(), factored.info};
}

Tensor inv(const Tensor& a) {
  const OpScope op("linalg::inv", a);
  auto [inverse, info] = inv_ex(a);
  check_not_singular(info);
  return inverse;
}

CholeskyExResult cholesky_ex(const Tensor& a, bool upper) {
  const OpScope op("linalg::cholesky_ex", a);
  require_square_matrices("a", a);
  check_holds_both_triangles(a);
  const TensorList results = bind_all(Cholesky{}, Inputs::of(a));
  return {upper ? adjoint_of(results[0]) : results[0], results[1]};
}

Tensor cholesky(const Tensor& a, bool upper) {
  const OpScope op("linalg::cholesky", a);
  auto [factor, info] = cholesky_ex(a, upper);
  check_values(ErrorKind::Linalg, info == 0,
               "a is not positive definite: its leading minor of order {} is not positive", {info});
  return factor;
}

Tensor solve_triangular(const Tensor& a, const Tensor& b, bool upper, bool left, bool unitriangular) {
  const OpScope op("linalg::solve_triangular", a, b);
  require_square_matrices("a", a);
  return solve_on_side("a", a, b, left, [&](const Tensor& columns) {
    if (!unitriangular) check_diagonal("a", a);
    return substitute({upper, unitriangular}, a, columns, !left);
  });
}

Tensor cholesky_solve(const Tensor& b, const Tensor& factor, bool upper) {
  const OpScope op("linalg::cholesky_solve", b, factor);
  require_square_matrices("factor", factor);
  return solve_on_side("factor", factor, b, true, [&](const Tensor& columns) {
    check_diagonal("factor", factor);
    const Tensor conjugated = conjugate(factor);
    return substitute({upper}, upper ? factor : conjugated,
                      substitute({upper}, upper ? conjugated : factor, columns, upper), !upper);
  });
}

LuFactorResult lu_factor(const Tensor& a) {
  const OpScope op("linalg::lu_factor", a);
  require_matrices("a", a);
  const TensorList results = bind_all(Lu{}, Inputs::of(a));
  check_not_singular(results[2]);
  return {results[0], results[1]};
}

Tensor lu_solve(const Tensor& lu, const Tensor& pivots, const Tensor& b, bool left, bool adjoint) {
  const OpScope op("linalg::lu_solve", lu, pivots, b);
  require_square_matrices("lu", lu);
  require_integer("pivots", pivots);
  const Shape one_per_row = erased(lu.shape(), lu.ndim() - 1);
  if (pivots.shape() != one_per_row)
    fail<ShapeError>("with lu of shape {}, pivots must have shape {}, got {}", lu.shape(), one_per_row, pivots.shape());

  return solve_on_side("lu", lu, b, left, [&](const Tensor& columns) {
    const std::int64_t n = rows_of(lu.shape());
    check_values(ErrorKind::Index, (pivots >= 1) & (pivots <= n),
                 text("pivot {{}} is out of range; it must be from 1 to {}", n), {pivots});
    check_diagonal("lu", lu);
    const auto swapped = [&](const Tensor& x, bool undo) {
      return bind_on_columns(SwapRows{undo}, batch_shape(lu.shape()), {convert(pivots, int32)}, x);
    };
    constexpr TriangularSolve l{.upper = false, .unit_diagonal = true};
    constexpr TriangularSolve u{.upper = true};
    const Tensor both = adjoint ? conjugate(lu) : lu;
    if (left != adjoint) return substitute(u, both, substitute(l, both, swapped(columns, false), false), false);
    return swapped(substitute(l, both, substitute(u, both, columns, true), true), true);
  });
}

Tensor det(const Tensor& a) {
  const OpScope op("linalg::det", a);
  return factor_for_determinant(a).determinant();
}

SlogdetResult slogdet(const Tensor& a) {
  const OpScope op("linalg::slogdet", a);
  const Factored factored = factor_for_determinant(a);
  return {factored.determinant(DeterminantPart::Sign), factored.determinant(DeterminantPart::LogAbs)};
}

}  // namespace lamina::linalg
