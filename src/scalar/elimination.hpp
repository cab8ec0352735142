#pragma once

#include "src/scalar/matrix.hpp"

// LU and Cholesky of one small matrix, and what is computed from them. No matrix is empty. Pivots and infos are as in
// the primitives.
namespace lamina::detail::scalar {

// Swaps a row with the one that its pivot names, which is not before `earliest`. A pivot that is not a number cannot
// index, so it is compared with each candidate.
template <Matrix M, class Index, Team T = Alone>
void swap_with_pivot(const M& x, int64_t row, Index pivot, int64_t earliest, const T& team = {}) {
  const auto swap_with = [&](int64_t other, auto swaps) {
    for (int64_t j = team.rank; j < x.columns; j += team.size) swap_if(swaps, x(row, j), x(other, j));
  };
  if constexpr (Number<Index>) {
    if (pivot > earliest && pivot <= x.rows) swap_with(pivot - 1, true);
  } else {
    for (int64_t other = earliest; other < x.rows; ++other)
      if (other != row) swap_with(other, pivot == index_like(other + 1, pivot));
  }
  team.wait();
}

// The pivots are one row. Those of a factorisation never name an earlier row than their own.
template <Matrix P, Matrix M>
void apply_pivots(const P& pivots, const M& x, bool undo, bool only_later) {
  const int64_t count = lesser(pivots.columns, x.rows);
  for (int64_t step = 0; step < count; ++step) {
    const int64_t row = undo ? count - 1 - step : step;
    swap_with_pivot(x, row, pivots(0, row), only_later ? row : 0);
  }
}

// Step k of Gaussian elimination, with its pivot in place. Under a zero pivot there are only zeros, which stay.
template <ScalarMatrix M, Team T>
void eliminate_below(const M& a, int64_t k, const T& team) {
  const auto pivot = a(k, k);
  const auto divisor = select(pivot == constant_like(0, pivot), constant_like(1, pivot), pivot);
  for (int64_t i = k + 1 + team.rank; i < a.rows; i += team.size) {
    const auto multiplier = a(i, k) = a(i, k) / divisor;
    for (int64_t j = k + 1; j < a.columns; ++j) a(i, j) = a(i, j) - multiplier * a(k, j);
  }
  team.wait();
}

// In place, with partial pivoting.
template <ScalarMatrix M, class Index, Team T = Alone>
void factor_lu(const M& a, Index* pivots, const T& team = {}) {
  for (int64_t k = 0; k < lesser(a.rows, a.columns); ++k) {
    auto largest = abs(a(k, k));
    Index pivot = index_like(k + 1, largest);
    for (int64_t i = k + 1; i < a.rows; ++i) {
      const auto size = abs(a(i, k));
      pivot = select(either(largest < size, is_nan(size)), index_like(i + 1, size), pivot);
      largest = larger(largest, size);
    }
    team.wait();
    if (team.rank == 0) pivots[k] = pivot;
    swap_with_pivot(a, k, pivot, k, team);
    eliminate_below(a, k, team);
  }
}

// In place, pivoting on the first of the largest elements that are left. It is for numbers alone.
template <Number S, Team T = Alone>
void factor_lu_completely(const MatrixView<S>& a, int32_t* row_pivots, int32_t* column_pivots, const T& team = {}) {
  for (int64_t k = 0; k < lesser(a.rows, a.columns); ++k) {
    S own_size = -1;
    int64_t own_place = 0;
    for (int64_t i = k + team.rank; i < a.rows; i += team.size) {
      for (int64_t j = k; j < a.columns; ++j) {
        if (magnitude(a(i, j)) <= own_size) continue;
        own_size = magnitude(a(i, j));
        own_place = i * a.columns + j;
      }
    }
    const int64_t place = -team.largest(own_size == team.largest(own_size) ? -own_place : -a.rows * a.columns);
    const auto row = static_cast<int32_t>(place / a.columns + 1);
    const auto column = static_cast<int32_t>(place % a.columns + 1);
    if (team.rank == 0) row_pivots[k] = row, column_pivots[k] = column;
    swap_with_pivot(a, k, row, k, team);
    swap_with_pivot(a.transposed(), k, column, k, team);
    eliminate_below(a, k, team);
  }
}

// The info of an LU factorisation.
template <ScalarMatrix M>
auto first_zero_pivot(const M& lu) {
  auto info = index_like(0, lu(0, 0));
  for (int64_t k = lesser(lu.rows, lu.columns); k-- > 0;)
    info = select(lu(k, k) == constant_like(0, lu(k, k)), index_like(k + 1, info), info);
  return info;
}

// Writes all of l, which may be a itself, and returns the info.
template <ScalarMatrix A, ScalarMatrix L, Team T = Alone>
auto factor_cholesky(const A& a, const L& l, const T& team = {}) {
  const auto zero = constant_like(0, a(0, 0));
  const auto no_failure = index_like(0, zero);
  auto info = no_failure;
  for (int64_t j = 0; j < l.rows; ++j) {
    const auto remainder = [&](int64_t i) {
      auto rest = symmetric_element(a, i, j);
      for (int64_t k = 0; k < j; ++k) rest = rest - l(i, k) * l(j, k);
      return rest;
    };
    const auto pivot = remainder(j);
    info = select(both(info == no_failure, !(zero < pivot)), index_like(j + 1, info), info);
    const auto root = sqrt(select(info == no_failure, pivot, constant_like(NAN, zero)));
    team.wait();
    if (team.rank == 0) l(j, j) = root;
    for (int64_t i = j + 1 + team.rank; i < l.rows; i += team.size) {
      l(i, j) = remainder(i) / root;
      l(j, i) = zero;
    }
    team.wait();
  }
  return info;
}

// x = a^-1 x, for the lower triangle of a.
template <ScalarMatrix A, ScalarMatrix X>
void substitute_forward(const A& a, bool unit_diagonal, const X& x) {
  const int64_t n = x.rows;
  for (int64_t k = 0; k < x.columns; ++k) {
#pragma GCC unroll 8
    for (int64_t i = 0; i < n; ++i) {
      auto rest = x(i, k);
#pragma GCC unroll 8
      for (int64_t j = 0; j < i; ++j) rest = rest - a(i, j) * x(j, k);
      x(i, k) = unit_diagonal ? rest : rest / a(i, i);
    }
  }
}

// Something that does what substitute_forward does.
template <class F, class S>
concept LowerSolver = requires(const F& solve, const MatrixView<S>& x) { solve(x, true, x); };

// Numbering the unknowns backwards makes an upper triangle a lower one.
template <Selectable S, LowerSolver<S> F>
void solve_triangular(const MatrixView<S>& a, bool upper, bool unit_diagonal, const MatrixView<S>& x,
                      const F& solve_lower) {
  if (upper) solve_lower(a.upside_down().transposed().upside_down().transposed(), unit_diagonal, x.upside_down());
  else solve_lower(a, unit_diagonal, x);
}

// x = a^-1 x, or a^-T x, from the LU of a.
template <Selectable S, Matrix P, LowerSolver<S> F>
void solve_factored(const MatrixView<S>& lu, const P& pivots, bool transposed, const MatrixView<S>& x,
                    const F& solve_lower) {
  const MatrixView<S> factors = transposed ? lu.transposed() : lu;
  if (!transposed) apply_pivots(pivots, x, false, true);
  solve_triangular(factors, false, !transposed, x, solve_lower);
  solve_triangular(factors, true, transposed, x, solve_lower);
  if (transposed) apply_pivots(pivots, x, true, true);
}

// In float64. The product of the pivots is kept as fraction * unit^power, so no partial product overflows or
// underflows. Part is DeterminantPart, of which the GPU has a copy.
template <class Part, ScalarMatrix M, Matrix P>
auto determinant(Part part, const M& lu, const P& pivots) {
  constexpr double unit = 0x1p512;
  constexpr double root_of_unit = 0x1p256;
  constexpr double log_of_unit = 354.891356446692;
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
  for (int64_t k = 0; k < lu.rows; ++k) {
    const auto pivot = in_float64(lu(k, k));
    const auto factor = moderated(select(pivots(0, k) == index_like(k + 1, pivot), pivot, -pivot));
    fraction = moderated(fraction * factor);
    if (k % 4 == 3) fraction = moderated(fraction);  // Each subnormal pivot can leave it up to 2^50 too small.
  }

  const auto zero = number(0);
  if (part == Part::LogAbs) return log(abs(fraction)) + power * number(log_of_unit);
  if (part == Part::Sign)
    return select(is_nan(fraction), fraction, by_side(zero < fraction, fraction < zero, 1, 0, -1));
  auto value = fraction;
  for (int done = 0; done < 3; ++done)  // By then it is 0 or infinite.
    value = value * by_side(number(done) < power, power < number(-done), unit, 1, 1 / unit);
  return select(fraction == zero, zero, value);
}

}  // namespace lamina::detail::scalar
