// LU and LDLT. At a pivot of 0 they leave its column as it is.
#include <algorithm>

#include "transforms/scalar/pivoting.hpp"

namespace lamina::detail {
namespace pivoting {
namespace {

void divide_column(RealGrid& a, Index k, const Bool& has_pivot) {
  const Real divisor = where(has_pivot, a(k, k), 1);
  for (Index i = k + 1; i < a.rows; ++i)
    if (!is_constant(a(i, k), 0)) a(i, k) /= divisor;
}

}  // namespace

void factorise_lu(PivotedFactors& lu) {
  RealGrid& a = lu.factors;
  const bool is_full = lu.kind == Pivoting::FullLu;
  for (Index k = 0; k < std::min(a.rows, a.cols); ++k) {
    const Largest pivot = largest_in_corner(a, k, is_full ? a.cols : k + 1);
    swap_rows(a, k, lu.row_swaps.emplace_back(pivot.row));
    if (is_full) swap_columns(a, k, lu.column_swaps.emplace_back(pivot.column));
    divide_column(a, k, lu.has_pivot.emplace_back(pivot.score != 0));
    for (Index i = k + 1; i < a.rows; ++i)
      for (Index j = k + 1; j < a.cols && !is_constant(a(i, k), 0); ++j) a(i, j) -= a(i, k) * a(k, j);
  }
}

RealGrid solve_lu(const PivotedFactors& lu, RealGrid b, bool transposed) {
  const Index steps = std::ssize(lu.has_pivot);
  const std::vector<Bool> counts = steps_below(lu.kind == Pivoting::FullLu ? lu.rank() : Real(steps), steps);
  permute_rows(b, transposed ? lu.column_swaps : lu.row_swaps, false);
  b = with_rows(std::move(b), steps);
  if (!transposed) solve_unit_lower(lu.factors, false, b);
  solve_upper(lu.factors, counts, transposed, b);
  if (transposed) solve_unit_lower(lu.factors, true, b);
  b = with_rows(std::move(b), transposed ? lu.factors.rows : lu.factors.cols);
  permute_rows(b, transposed ? lu.row_swaps : lu.column_swaps, true);
  return b;
}

// It is left-looking, so each pivot is the largest that remains of the original diagonal.
void factorise_ldlt(PivotedFactors& ldlt) {
  RealGrid& a = ldlt.factors;
  const auto lower = [&](Index i, Index j) -> Real& { return a(std::max(i, j), std::min(i, j)); };
  Bool is_past_a_zero;
  for (Index k = 0; k < a.rows; ++k) {
    Largest pivot{abs(without_slope(a(k, k))), k, k};
    for (Index i = k + 1; i < a.rows; ++i) pivot.consider(abs(without_slope(a(i, i))), i, i);
    for_each_partner(k, a.rows, ldlt.row_swaps.emplace_back(pivot.row), [&](Index i, const Bool& is_it) {
      swap_if(is_it, a(k, k), a(i, i));
      for (Index j = 0; j < a.rows; ++j)
        if (j != k && j != i) swap_if(is_it, lower(k, j), lower(i, j));
    });
    for (Index j = 0; j < k; ++j) {
      const Real scaled = a(j, j) * a(k, j);
      for (Index i = k; i < a.rows; ++i) a(i, k) -= a(i, j) * scaled;
    }
    const Bool has_pivot = ldlt.has_pivot.emplace_back(abs(a(k, k)) > 0);
    for (Index i = k + 1; i < a.rows; ++i) ldlt.has_failed = ldlt.has_failed | ((!has_pivot) & (a(i, k) != 0));
    ldlt.has_failed = ldlt.has_failed | (has_pivot & is_past_a_zero);
    is_past_a_zero = is_past_a_zero | !has_pivot;
    divide_column(a, k, has_pivot);
  }
}

RealGrid solve_ldlt(const PivotedFactors& ldlt, RealGrid b) {
  permute_rows(b, ldlt.row_swaps, false);
  solve_unit_lower(ldlt.factors, false, b);
  for (Index k = 0; k < b.rows; ++k) {
    const Real& pivot = ldlt.factors(k, k);
    const Bool is_zero = abs(pivot) <= std::numeric_limits<double>::min();
    for (Index j = 0; j < b.cols; ++j) b(k, j) = where(is_zero, 0, spare_quotient(b(k, j), pivot));
  }
  solve_unit_lower(ldlt.factors, true, b);
  permute_rows(b, ldlt.row_swaps, true);
  return b;
}

}  // namespace pivoting

// Gill, Golub, Murray and Saunders' method C1. Once the update has filled a zero pivot, nothing is left of it.
void PivotedFactors::update(RealGrid w, const Real& weight) {
  pivoting::permute_rows(w, row_swaps, false);
  Real rest = weight;
  for (pivoting::Index j = 0; j < w.rows; ++j) {
    const Real before = factors(j, j);
    factors(j, j) += rest * w(j, 0) * w(j, 0);
    has_pivot[j] = factors(j, j) != 0;
    const Real gain = where(has_pivot[j], spare_quotient(rest * w(j, 0), factors(j, j)), 0);
    rest = where(has_pivot[j], spare_quotient(rest * before, factors(j, j)), rest);
    for (pivoting::Index i = j + 1; i < w.rows; ++i) {
      w(i, 0) -= w(j, 0) * factors(i, j);
      factors(i, j) += gain * w(i, 0);
    }
  }
}

}  // namespace lamina::detail
