#pragma once

#include <limits>
#include <numbers>
#include <utility>

#include "src/primitives/linalg.hpp"
#include "src/scalar/matrix.hpp"

// LU and Cholesky of one small matrix, and what is computed from them. No matrix is empty. Pivots and infos are as in
// the primitives.
namespace lamina::detail::scalar {

template <Matrix M>
void swap_rows(const M& x, std::int64_t first, std::int64_t second) {
  for (std::int64_t j = 0; j < x.columns; ++j) std::swap(x(first, j), x(second, j));
}

// Swaps a row with the one that its pivot names, which is not before `earliest`. A pivot that is not a number cannot
// index, so it is compared with each candidate.
template <Matrix M, class Index>
void swap_with_pivot(const M& x, std::int64_t row, Index pivot, std::int64_t earliest) {
  if constexpr (std::integral<Index>) {
    if (pivot > earliest && pivot <= x.rows) swap_rows(x, row, pivot - 1);
  } else {
    for (std::int64_t other = earliest; other < x.rows; ++other) {
      if (other == row) continue;
      const auto swaps = pivot == index_like(other + 1, pivot);
      for (std::int64_t j = 0; j < x.columns; ++j) {
        const auto own = std::exchange(x(row, j), select(swaps, x(other, j), x(row, j)));
        x(other, j) = select(swaps, own, x(other, j));
      }
    }
  }
}

// The pivots are one row. Those of a factorisation never name an earlier row than their own.
template <Matrix P, Matrix M>
void apply_pivots(const P& pivots, const M& x, bool undo, bool only_later) {
  const std::int64_t count = std::min<std::int64_t>(pivots.columns, x.rows);
  for (std::int64_t step = 0; step < count; ++step) {
    const std::int64_t row = undo ? count - 1 - step : step;
    swap_with_pivot(x, row, pivots(0, row), only_later ? row : 0);
  }
}

// Step k of Gaussian elimination, with its pivot in place. Under a zero pivot there are only zeros, which stay.
template <ScalarMatrix M>
void eliminate_below(const M& a, std::int64_t k) {
  const auto pivot = a(k, k);
  const auto divisor = select(pivot == constant_like(0, pivot), constant_like(1, pivot), pivot);
  for (std::int64_t i = k + 1; i < a.rows; ++i) {
    const auto multiplier = a(i, k) = a(i, k) / divisor;
    for (std::int64_t j = k + 1; j < a.columns; ++j) a(i, j) = a(i, j) - multiplier * a(k, j);
  }
}

// In place, with partial pivoting.
template <ScalarMatrix M, class Index>
void factor_lu(const M& a, Index* pivots) {
  for (std::int64_t k = 0; k < std::min<std::int64_t>(a.rows, a.columns); ++k) {
    auto largest = abs(a(k, k));
    Index pivot = index_like(k + 1, largest);
    for (std::int64_t i = k + 1; i < a.rows; ++i) {
      const auto size = abs(a(i, k));
      pivot = select(either(largest < size, isnan(size)), index_like(i + 1, size), pivot);
      largest = select(largest < size, size, largest);
    }
    swap_with_pivot(a, k, pivots[k] = pivot, k);
    eliminate_below(a, k);
  }
}

// The info of an LU factorisation.
template <ScalarMatrix M>
auto first_zero_pivot(const M& lu) {
  auto info = index_like(0, lu(0, 0));
  for (std::int64_t k = std::min<std::int64_t>(lu.rows, lu.columns); k-- > 0;)
    info = select(lu(k, k) == constant_like(0, lu(k, k)), index_like(k + 1, info), info);
  return info;
}

// Writes all of l, and returns the info.
template <ScalarMatrix A, ScalarMatrix L>
auto factor_cholesky(const A& a, const L& l) {
  const auto zero = constant_like(0, a(0, 0));
  const auto no_failure = index_like(0, zero);
  auto info = no_failure;
  for (std::int64_t j = 0; j < l.rows; ++j) {
    const auto remainder = [&](std::int64_t i) {
      auto rest = symmetric_element(a, i, j);
      for (std::int64_t k = 0; k < j; ++k) rest = rest - l(i, k) * l(j, k);
      return rest;
    };
    const auto pivot = remainder(j);
    info = select(both(info == no_failure, !(zero < pivot)), index_like(j + 1, info), info);
    const auto failed = constant_like(std::numeric_limits<double>::quiet_NaN(), zero);
    const auto root = l(j, j) = sqrt(select(info == no_failure, pivot, failed));
    for (std::int64_t i = j + 1; i < l.rows; ++i) {
      l(i, j) = remainder(i) / root;
      l(j, i) = zero;
    }
  }
  return info;
}

// x = a^-1 x, for the lower triangle of a.
template <ScalarMatrix A, ScalarMatrix X>
void substitute_forward(const A& a, bool unit_diagonal, const X& x) {
  const std::int64_t n = x.rows;
  for (std::int64_t k = 0; k < x.columns; ++k) {
#pragma GCC unroll 8
    for (std::int64_t i = 0; i < n; ++i) {
      auto rest = x(i, k);
#pragma GCC unroll 8
      for (std::int64_t j = 0; j < i; ++j) rest = rest - a(i, j) * x(j, k);
      x(i, k) = unit_diagonal ? rest : rest / a(i, i);
    }
  }
}

// Something that does what substitute_forward does.
template <class F, class S>
concept LowerSolver = std::invocable<F, MatrixView<S>, bool, MatrixView<S>>;

// Numbering the unknowns backwards makes an upper triangle a lower one.
template <Selectable S, LowerSolver<S> F>
void solve_triangular(const TriangularSolve& op, const MatrixView<S>& a, const MatrixView<S>& x, const F& solve_lower) {
  if (op.upper) solve_lower(a.upside_down().transposed().upside_down().transposed(), op.unit_diagonal, x.upside_down());
  else solve_lower(a, op.unit_diagonal, x);
}

template <Selectable S, Matrix P, LowerSolver<S> F>
void solve_factored(const Solve& op, const MatrixView<S>& lu, const P& pivots, const MatrixView<S>& x,
                    const F& solve_lower) {
  const MatrixView<S> factors = op.transposed ? lu.transposed() : lu;
  if (!op.transposed) apply_pivots(pivots, x, false, true);
  solve_triangular({.upper = false, .unit_diagonal = !op.transposed}, factors, x, solve_lower);
  solve_triangular({.upper = true, .unit_diagonal = op.transposed}, factors, x, solve_lower);
  if (op.transposed) apply_pivots(pivots, x, true, true);
}

// In float64. The product of the pivots is kept as fraction * unit^power, so no partial product overflows or
// underflows.
template <ScalarMatrix M, Matrix P>
auto determinant(DeterminantPart part, const M& lu, const P& pivots) {
  constexpr double unit = 0x1p512;
  constexpr double root_of_unit = 0x1p256;
  const auto number = [like = in_float64(lu(0, 0))](double value) { return constant_like(value, like); };
  const auto by_side = [&](auto is_large, auto is_tiny, double if_large, double otherwise, double if_tiny) {
    return select(is_large, number(if_large), select(is_tiny, number(if_tiny), number(otherwise)));
  };
  auto power = number(0);
  const auto moderated = [&](auto x) {
    const auto is_large = number(root_of_unit) < abs(x);
    const auto is_tiny = abs(x) < number(1 / root_of_unit);
    power = power + by_side(is_large, is_tiny, 1, 0, -1);
    return x * by_side(is_large, is_tiny, 1 / unit, 1, unit);
  };
  auto fraction = number(1);
  for (std::int64_t k = 0; k < lu.rows; ++k) {
    const auto pivot = in_float64(lu(k, k));
    const auto factor = moderated(select(pivots(0, k) == index_like(k + 1, pivot), pivot, -pivot));
    fraction = moderated(fraction * factor);
    if (k % 4 == 3) fraction = moderated(fraction);  // Each subnormal pivot can leave it up to 2^50 too small.
  }

  const auto zero = number(0);
  if (part == DeterminantPart::LogAbs) return log(abs(fraction)) + power * number(512 * std::numbers::ln2);
  if (part == DeterminantPart::Sign)
    return select(isnan(fraction), fraction, by_side(zero < fraction, fraction < zero, 1, 0, -1));
  auto value = fraction;
  for (int done = 0; done < 3; ++done)  // By then it is 0 or infinite.
    value = value * by_side(number(done) < power, power < number(-done), unit, 1, 1 / unit);
  return select(fraction == zero, zero, value);
}

}  // namespace lamina::detail::scalar
