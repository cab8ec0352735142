#pragma once

#include "lamina/detail/real_factors.hpp"

// What the factorisations of real_factors.hpp share.
namespace lamina::detail::pivoting {

using Index = std::ptrdiff_t;

// The first of the largest scores so far, and where it is.
struct Largest {
  void consider(const Real& other, Index its_row, Index its_column);

  Real score, row, column;
};
// Of the magnitudes in a matrix from (k, k) on, as far as the column `end`, in column-major order.
Largest largest_in_corner(const RealGrid& a, Index k, Index end);

// Calls swap(i, whether i is the one) for each i after k that it may be.
template <std::invocable<Index, const Bool&> Swap>
void for_each_partner(Index k, Index end, const Real& partner, const Swap& swap) {
  for (Index i = k + 1; i < end; ++i)
    if (const Bool is_it = partner == static_cast<double>(i); !is_known(is_it) || is_it) swap(i, is_it);
}
void swap_if(const Bool& condition, Real& a, Real& b);
void swap_rows(RealGrid& a, Index k, const Real& partner, Index first_column = 0);
void swap_columns(RealGrid& a, Index k, const Real& partner);
// Does all the swaps to the rows, or undoes them.
void permute_rows(RealGrid& a, std::span<const Real> swaps, bool backwards);

// With as many rows, of which the new ones are 0.
RealGrid with_rows(RealGrid a, Index rows);
// Whether each step is below a whole number.
std::vector<Bool> steps_below(const Real& count, Index steps);

// Overwrite the first rows of b with the solution by the leading square of one triangle, or by its transpose. Where a
// step does not count, that row is 0.
void solve_unit_lower(const RealGrid& factors, bool transposed, RealGrid& b);
void solve_upper(const RealGrid& factors, std::span<const Bool> counts, bool transposed, RealGrid& b);

void factorise_lu(PivotedFactors& lu);
RealGrid solve_lu(const PivotedFactors& lu, RealGrid b, bool transposed);
void factorise_ldlt(PivotedFactors& ldlt);
RealGrid solve_ldlt(const PivotedFactors& ldlt, RealGrid b);
void factorise_qr(PivotedFactors& qr);
RealGrid solve_qr(const PivotedFactors& qr, RealGrid b, bool transposed);

}  // namespace lamina::detail::pivoting
