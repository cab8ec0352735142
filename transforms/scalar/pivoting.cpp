#include "transforms/scalar/pivoting.hpp"

#include <algorithm>

namespace lamina::detail {
namespace pivoting {

void Largest::consider(const Real& other, Index its_row, Index its_column) {
  const Bool is_larger = score < other;
  score = where(is_larger, other, score);
  row = where(is_larger, its_row, row);
  column = where(is_larger, its_column, column);
}

Largest largest_in_corner(const RealGrid& a, Index k, Index end) {
  Largest largest{abs(without_slope(a(k, k))), k, k};
  for (Index j = k; j < end; ++j)
    for (Index i = j == k ? k + 1 : k; i < a.rows; ++i)
      if (!is_constant(a(i, j), 0)) largest.consider(abs(without_slope(a(i, j))), i, j);
  return largest;
}

void swap_if(const Bool& condition, Real& a, Real& b) {
  if (is_constant(a, 0) && is_constant(b, 0)) return;
  const Real first = where(condition, b, a);
  b = where(condition, a, b);
  a = first;
}

void swap_rows(RealGrid& a, Index k, const Real& partner, Index first_column) {
  for_each_partner(k, a.rows, partner, [&](Index i, const Bool& is_it) {
    for (Index j = first_column; j < a.cols; ++j) swap_if(is_it, a(k, j), a(i, j));
  });
}

void swap_columns(RealGrid& a, Index k, const Real& partner) {
  for_each_partner(k, a.cols, partner, [&](Index j, const Bool& is_it) {
    for (Index i = 0; i < a.rows; ++i) swap_if(is_it, a(i, k), a(i, j));
  });
}

void permute_rows(RealGrid& a, std::span<const Real> swaps, bool backwards) {
  for (Index step = 0; step < std::ssize(swaps); ++step) {
    const Index k = backwards ? std::ssize(swaps) - 1 - step : step;
    swap_rows(a, k, swaps[k]);
  }
}

RealGrid with_rows(RealGrid a, Index rows) {
  a.elements.resize(rows * a.cols);
  a.rows = rows;
  return a;
}

std::vector<Bool> steps_below(const Real& count, Index steps) {
  std::vector<Bool> are_below;
  are_below.reserve(steps);
  for (Index k = 0; k < steps; ++k) are_below.push_back(count > static_cast<double>(k));
  return are_below;
}

void solve_unit_lower(const RealGrid& factors, bool transposed, RealGrid& b) {
  const Index size = std::min(factors.rows, factors.cols);
  for (Index j = 0; j < b.cols; ++j) {
    for (Index step = 0; step < size; ++step) {
      const Index k = transposed ? size - 1 - step : step;
      for (Index i = transposed ? 0 : k + 1; i < (transposed ? k : size) && !is_constant(b(k, j), 0); ++i)
        b(i, j) -= (transposed ? factors(k, i) : factors(i, k)) * b(k, j);
    }
  }
}

void solve_upper(const RealGrid& factors, std::span<const Bool> counts, bool transposed, RealGrid& b) {
  const Index size = std::ssize(counts);
  for (Index j = 0; j < b.cols; ++j) {
    for (Index step = 0; step < size; ++step) {
      const Index k = transposed ? step : size - 1 - step;
      if (is_constant(b(k, j), 0)) continue;
      b(k, j) = where(counts[k], spare_quotient(b(k, j), factors(k, k)), 0);
      for (Index i = transposed ? k + 1 : 0; i < (transposed ? size : k); ++i)
        b(i, j) -= (transposed ? factors(k, i) : factors(i, k)) * b(k, j);
    }
  }
}

}  // namespace pivoting

using pivoting::Index;

PivotedFactors::PivotedFactors(Pivoting its_kind, RealGrid matrix) : kind(its_kind), factors(std::move(matrix)) {
  if (kind == Pivoting::Ldlt) pivoting::factorise_ldlt(*this);
  else if (kind < Pivoting::Ldlt) pivoting::factorise_lu(*this);
  else pivoting::factorise_qr(*this);
}

RealGrid PivotedFactors::solution(RealGrid b, bool transposed) const {
  if (kind == Pivoting::Ldlt) return pivoting::solve_ldlt(*this, std::move(b));
  return (kind < Pivoting::Ldlt ? pivoting::solve_lu : pivoting::solve_qr)(*this, std::move(b), transposed);
}

Real PivotedFactors::threshold() const {
  return chosen_threshold.value_or(std::numeric_limits<double>::epsilon() * static_cast<double>(has_pivot.size()));
}

Real PivotedFactors::max_pivot() const {
  Real largest = 0;
  for (Index k = 0; k < std::ssize(has_pivot); ++k) largest = max(largest, abs(factors(k, k)));
  return largest;
}

Real PivotedFactors::nonzero_pivots() const {
  Real count = 0;
  for (const Bool& has : has_pivot) count += Real(has);
  return count;
}

Real PivotedFactors::rank() const {
  const Real least = max_pivot() * threshold();
  Real count = 0;
  for (Index k = 0; k < std::ssize(has_pivot); ++k) count += Real(has_pivot[k] & (abs(factors(k, k)) > least));
  return count;
}

RealGrid PivotedFactors::marked() const {
  // Their reflections mark themselves.
  if (kind == Pivoting::ColumnQr || kind == Pivoting::CompleteOrthogonal) return factors;
  RealGrid result = factors;
  Bool is_past_a_skip;
  Real cause = 0;
  for (Index k = 0; k < std::ssize(has_pivot); ++k) {
    Real below = 0;
    for (Index i = k + 1; i < result.rows; ++i) below += result(i, k);
    if (!is_constant(below)) {
      is_past_a_skip = is_past_a_skip | !has_pivot[k];
      cause += below;
    }
    if (is_known(is_past_a_skip) && !is_past_a_skip) continue;
    const Real kink = where(is_past_a_skip, unknown_slope(cause), 0);
    for (Index i = k; i < result.rows; ++i) result(i, k) += kink;
    for (Index j = k + 1; j < result.cols && kind != Pivoting::Ldlt; ++j) result(k, j) += kink;
  }
  return result;
}

std::ptrdiff_t decided_number(const Real& number, std::ptrdiff_t first, std::ptrdiff_t end) {
  while (first + 1 < end && number != static_cast<double>(first)) ++first;
  return first;
}

}  // namespace lamina::detail
