// Householder QR with pivoting, and the complete orthogonal decomposition.
#include <algorithm>

#include "transforms/scalar/pivoting.hpp"

namespace lamina::detail {

Reflection reflection_of(std::span<const Real> x) {
  const Real& head = x.front();
  Reflection reflection{std::vector<Real>(x.size() - 1), 0, head};
  Real tail_squared = 0;
  for (const Real& element : x.subspan(1)) tail_squared += element * element;
  if (is_constant(tail_squared, 0)) return reflection;

  const Real squared = head * head + tail_squared;
  const Bool vanishes = squared <= std::numeric_limits<double>::min();
  const Real kink = unknown_slope(squared);
  const Real length = sqrt(squared);
  const Real beta = where(head >= 0, -length, length);
  const Real gap = head - beta;
  for (std::size_t i = 1; i < x.size(); ++i)
    reflection.essential[i - 1] = where(vanishes, kink, spare_quotient(x[i], gap));
  reflection.tau = where(vanishes, kink, spare_quotient(-gap, beta));
  reflection.beta = where(vanishes, head + kink, beta);
  return reflection;
}

namespace pivoting {
namespace {

constexpr double double_epsilon = std::numeric_limits<double>::epsilon();

// Applies reflection k to the columns of b from the given one on, if it counts.
void reflect(const PivotedFactors& qr, Index k, const Bool& counts, RealGrid& b, Index first_column = 0) {
  for (Index j = first_column; j < b.cols && !is_constant(qr.taus[k], 0); ++j) {
    Real amount = b(k, j);
    for (Index i = k + 1; i < b.rows; ++i) amount += qr.factors(i, k) * b(i, j);
    amount *= qr.taus[k];
    for (Index i = k; i < b.rows; ++i)
      b(i, j) = where(counts, b(i, j) - (i == k ? amount : qr.factors(i, k) * amount), b(i, j));
  }
}

void eliminate(PivotedFactors& qr, Index k, const Bool& counts) {
  RealGrid& a = qr.factors;
  std::vector<Real> column;
  for (Index i = k; i < a.rows; ++i) column.push_back(a(i, k));
  const Reflection reflection = reflection_of(column);
  qr.taus.push_back(is_constant(reflection.tau, 0) ? reflection.tau : where(counts, reflection.tau, 0));
  for (Index i = k; i < a.rows; ++i)
    a(i, k) = where(counts, i == k ? reflection.beta : reflection.essential[i - k - 1], a(i, k));
  reflect(qr, k, counts, a, k + 1);
}

Largest longest_column(const RealGrid& a, Index k) {
  Largest longest{-1, k, k};
  for (Index j = k; j < a.cols; ++j) {
    Real squared = 0;
    for (Index i = k; i < a.rows; ++i) squared += a(i, j) * a(i, j);
    longest.consider(without_slope(squared), k, j);
  }
  return longest;
}

// b becomes Q b or Qᵀ b, by the steps that count.
void apply_orthogonal(const PivotedFactors& qr, std::span<const Bool> counts, bool transposed, RealGrid& b) {
  for (Index step = 0; step < std::ssize(counts); ++step) {
    const Index k = transposed ? step : std::ssize(counts) - 1 - step;
    if (transposed && !qr.row_swaps.empty()) swap_rows(b, k, qr.row_swaps[k]);
    reflect(qr, k, counts[k], b);
    if (!transposed && !qr.row_swaps.empty()) swap_rows(b, k, qr.row_swaps[k]);
  }
}

// The least-squares solution by the leading columns, or for the transpose the one of least norm.
RealGrid solve_unpermuted(const PivotedFactors& qr, std::span<const Bool> counts, RealGrid b, bool transposed) {
  if (!transposed) apply_orthogonal(qr, counts, true, b);
  b = with_rows(std::move(b), std::ssize(counts));
  solve_upper(qr.factors, counts, transposed, b);
  b = with_rows(std::move(b), transposed ? qr.factors.rows : qr.factors.cols);
  if (transposed) apply_orthogonal(qr, counts, false, b);
  return b;
}

// With the leading rows R of the triangle, a P = Q R. So a⁺ = P R⁺ Qᵀ, where R⁺ comes from a QR of Rᵀ.
RealGrid solve_by_both_sides(const PivotedFactors& qr, std::span<const Bool> counts, RealGrid b, bool transposed) {
  const Index steps = std::ssize(counts);
  PivotedFactors second;
  second.factors = with_rows({0, steps}, qr.factors.cols);
  for (Index k = 0; k < steps; ++k)
    for (Index j = k; j < qr.factors.cols; ++j) second.factors(j, k) = where(counts[k], qr.factors(k, j), 0);
  for (Index k = 0; k < steps; ++k) eliminate(second, k, counts[k]);

  if (!transposed) apply_orthogonal(qr, counts, true, b);
  b = solve_unpermuted(second, counts, std::move(b), !transposed);
  if (!transposed) return b;
  b = with_rows(std::move(b), qr.factors.rows);
  apply_orthogonal(qr, counts, false, b);
  return b;
}

}  // namespace

void factorise_qr(PivotedFactors& qr) {
  RealGrid& a = qr.factors;
  const Index steps = std::min(a.rows, a.cols);
  const bool is_full = qr.kind == Pivoting::FullQr;
  Real first_score;
  Bool has_pivot(true);
  for (Index k = 0; k < steps; ++k) {
    const Largest pivot = is_full ? largest_in_corner(a, k, a.cols) : longest_column(a, k);
    if (k == 0) first_score = pivot.score;
    const double negligible =
        is_full ? double_epsilon * static_cast<double>(steps)
                : double_epsilon * double_epsilon * static_cast<double>(a.rows - k) / static_cast<double>(a.rows);
    has_pivot = qr.has_pivot.emplace_back(has_pivot & !(pivot.score <= negligible * first_score));
    // Full pivoting stops at a negligible corner.
    const Bool goes_on = is_full ? has_pivot : Bool(true);
    if (is_full) swap_rows(a, k, qr.row_swaps.emplace_back(where(goes_on, pivot.row, k)), k);
    swap_columns(a, k, qr.column_swaps.emplace_back(where(goes_on, pivot.column, k)));
    eliminate(qr, k, goes_on);
  }
}

RealGrid solve_qr(const PivotedFactors& qr, RealGrid b, bool transposed) {
  const std::vector<Bool> counts =
      qr.kind == Pivoting::ColumnQr ? qr.has_pivot : steps_below(qr.rank(), std::ssize(qr.has_pivot));
  if (transposed) permute_rows(b, qr.column_swaps, false);
  b = (qr.kind == Pivoting::CompleteOrthogonal ? solve_by_both_sides : solve_unpermuted)(qr, counts, std::move(b),
                                                                                         transposed);
  if (!transposed) permute_rows(b, qr.column_swaps, true);
  return b;
}

}  // namespace pivoting

RealGrid PivotedFactors::orthogonal_factor() const {
  RealGrid q = pivoting::with_rows({0, factors.rows}, factors.rows);
  for (pivoting::Index i = 0; i < q.rows; ++i) q(i, i) = 1;
  PivotedFactors with_marks = *this;
  with_marks.factors = marked();
  pivoting::apply_orthogonal(with_marks, std::vector<Bool>(taus.size(), Bool(true)), false, q);
  return q;
}

}  // namespace lamina::detail
