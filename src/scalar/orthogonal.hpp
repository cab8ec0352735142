#pragma once

#include "src/scalar/matrix.hpp"

// QR, eigenvalues and singular values of one small matrix, in float64. Vectors are columns, and a matrix of vectors
// that are not wanted has none.
namespace lamina::detail::scalar {

// Up to these sides, both the CPU's kernels and compiled code use these algorithms. Beyond, others are quicker.
inline constexpr int64_t tiny_qr_side = 4;
inline constexpr int64_t tiny_spectrum_side = 3;  // For a square matrix.

// What to divide a matrix by so that no square overflows, given its largest magnitude: 1 or a power of two. It is NaN
// for a matrix that is not finite.
template <Selectable S>
S unit_for(S largest) {
  const auto number = [&](double value) { return constant_like(value, largest); };
  const auto is_moderate = either(largest == number(0), both(number(1e-10) < largest, largest < number(1e10)));
  if (surely(is_moderate)) return number(1);
  const auto is_finite = largest < number(INFINITY);
  const S unit = power_of_two(exponent_of(select(both(is_finite, !is_moderate), largest, number(1))));
  return select(is_finite, unit, number(NAN));
}

// Unlike -x it makes no -0.
template <class Condition, Selectable S>
S negated_if(Condition condition, S x) {
  return select(condition, constant_like(0, x) - x, x);
}

// Applies I - weight v v^T to a column of x, where v is 1 at j, and after that is what lies below a(j, j).
template <ScalarMatrix M, Selectable S>
void reflect(const M& a, int64_t j, S weight, const M& x, int64_t column) {
  S along = x(j, column);
  for (int64_t i = j + 1; i < a.rows; ++i) along = along + a(i, j) * x(i, column);
  along = along * weight;
  x(j, column) = x(j, column) - along;
  for (int64_t i = j + 1; i < a.rows; ++i) x(i, column) = x(i, column) - along * a(i, j);
}

// Householder QR of a finite matrix, stored as LAPACK's geqrf does: r on and above the diagonal, the reflections below
// it, and their weights apart. q gets the leading columns of their product.
template <ScalarMatrix M, Selectable S, Team T = Alone>
void factor_householder(const M& a, S* weights, const M& q, const T& team = {}) {
  const int64_t steps = lesser(a.rows - 1, a.columns);
  for (int64_t j = 0; j < steps; ++j) {
    const S diagonal = a(j, j);
    const S zero = constant_like(0, diagonal);
    S below = zero;
    for (int64_t i = j + 1; i < a.rows; ++i) below = larger(below, abs(a(i, j)));
    const auto is_clear = below == zero;
    const S unit = unit_for(larger(below, abs(diagonal)));
    const S head = select(is_clear, constant_like(1, zero), diagonal / unit);
    S squares = head * head;
    for (int64_t i = j + 1; i < a.rows; ++i) squares = squares + (a(i, j) / unit) * (a(i, j) / unit);
    const S image = negated_if(!(head < zero), sqrt(squares));
    const S weight = select(is_clear, zero, (image - head) / image);
    team.wait();
    for (int64_t i = j + 1 + team.rank; i < a.rows; i += team.size) a(i, j) = a(i, j) / unit / (head - image);
    if (team.rank == 0) a(j, j) = select(is_clear, diagonal, image * unit), weights[j] = weight;
    team.wait();
    for (int64_t column = j + 1 + team.rank; column < a.columns; column += team.size) reflect(a, j, weight, a, column);
    team.wait();
  }
  for (int64_t column = team.rank; column < q.columns; column += team.size) {
    for (int64_t i = 0; i < q.rows; ++i) q(i, column) = constant_like(i == column ? 1 : 0, q(i, column));
    for (int64_t j = lesser(column + 1, steps); j-- > 0;) reflect(a, j, weights[j], q, column);
  }
  team.wait();
}

// Turns that a into r, and chooses the signs that make its diagonal non-negative.
template <ScalarMatrix M, Team T = Alone>
void finish_qr(const M& a, const M& q, const T& team = {}) {
  for (int64_t k = team.rank; k < lesser(a.rows, a.columns); k += team.size) {
    const auto zero = constant_like(0, a(k, k));
    const auto flips = a(k, k) < zero;
    for (int64_t j = k; j < a.columns; ++j) a(k, j) = negated_if(flips, a(k, j));
    for (int64_t i = k + 1; i < a.rows; ++i) a(i, k) = zero;
    for (int64_t i = 0; i < q.rows && k < q.columns; ++i) q(i, k) = negated_if(flips, q(i, k));
  }
  team.wait();
}

template <Selectable S>
struct PlaneRotation {
  // The one that takes (x, y), which is not 0, to (length, 0).
  static PlaneRotation onto_axis(S x, S y) {
    const S length = sqrt(x * x + y * y);
    return {x / length, y / length};
  }
  PlaneRotation then(const PlaneRotation& next) const {
    return {next.cos * cos - next.sin * sin, next.sin * cos + next.cos * sin};
  }
  void apply(S& x, S& y) const {
    const S turned = cos * x + sin * y;
    y = cos * y - sin * x;
    x = turned;
  }

  S cos, sin;
};

// Whether the block in rows and columns p and q is diagonal, to rounding.
template <ScalarMatrix M>
auto is_pair_clear(const M& a, int64_t p, int64_t q) {
  const auto tolerance = constant_like(0x1p-54, a(p, p)) * larger(abs(a(p, p)), abs(a(q, q)));
  return larger(abs(a(p, q)), abs(a(q, p))) < tolerance + constant_like(1e-100, tolerance);
}

// One step of the two-sided Jacobi method: it makes the block in rows and columns p and q symmetric, and then diagonal.
template <ScalarMatrix M, Team T>
void clear_pair(const M& a, bool is_symmetric, int64_t p, int64_t q, const M& u, const M& v, const T& team) {
  auto pp = a(p, p);
  auto pq = a(p, q);
  auto qp = a(q, p);
  auto qq = a(q, q);
  using Rotation = PlaneRotation<decltype(pp)>;
  const auto number = [like = pp](double value) { return constant_like(value, like); };
  const auto is_clear = is_pair_clear(a, p, q);
  if (surely(is_clear)) return;

  const auto no_turn = [&](auto size) { return either(is_clear, size < number(1e-120)); };  // A square would underflow.
  Rotation left{number(1), number(0)};
  if (!is_symmetric) {
    const auto stays = no_turn(abs(qp - pq));
    left = Rotation::onto_axis(select(stays, number(1), pp + qq), select(stays, number(0), qp - pq));
    left.apply(pp, qp);
    left.apply(pq, qq);
  }
  const auto half_gap = (pp - qq) * number(0.5);
  const auto stays = no_turn(abs(pq));
  const auto run = select(stays, number(1), abs(half_gap) + sqrt(half_gap * half_gap + pq * pq));
  const auto rise = select(stays, number(0), negated_if(half_gap < number(0), pq));
  const Rotation right = Rotation::onto_axis(run, rise);
  left = is_symmetric ? right : left.then(right);

  team.wait();
  if (team.rank == 0) {
    a(p, p) = pp + rise / run * pq;
    a(q, q) = qq - rise / run * pq;
    a(p, q) = select(is_clear, pq, number(0));
    a(q, p) = select(is_clear, qp, number(0));
  }
  for (int64_t i = team.rank; i < a.rows; i += team.size) {
    if (i != p && i != q) left.apply(a(p, i), a(q, i)), right.apply(a(i, p), a(i, q));
    if (u.columns > 0) left.apply(u(i, p), u(i, q));
    if (v.columns > 0) right.apply(v(i, p), v(i, q));
  }
  team.wait();
}

// Cyclic Jacobi: factors a square matrix, divided by its unit and not empty, as u diag(values) v^T, in no order and
// with any signs. A symmetric one needs no u. It overwrites a, and returns whether it converged.
template <ScalarMatrix M, Selectable S, Team T = Alone>
auto diagonalise(const M& a, bool is_symmetric, S* values, const M& u, const M& v, const T& team = {}) {
  const auto number = [like = a(0, 0)](double value) { return constant_like(value, like); };
  for (int64_t i = team.rank; i < a.rows; i += team.size) {
    for (int64_t j = 0; j < u.columns; ++j) u(i, j) = number(i == j ? 1 : 0);
    for (int64_t j = 0; j < v.columns; ++j) v(i, j) = number(i == j ? 1 : 0);
  }
  S sweeps_left = number(100);  // Far more than any matrix is known to need.
  const auto yes = number(0) < number(1);
  auto is_diagonal = !yes;
  const auto state = [&](const auto& carry) {
    carry(sweeps_left), carry(is_diagonal);
    for_each_element(a, carry), for_each_element(u, carry), for_each_element(v, carry);
  };
  repeat_until(is_diagonal, state, [&] {
    for (int64_t q = 1; q < a.rows; ++q)
      for (int64_t p = 0; p < q; ++p) clear_pair(a, is_symmetric, p, q, u, v, team);
    is_diagonal = yes;
    for (int64_t q = 1; q < a.rows; ++q)
      for (int64_t p = 0; p < q; ++p) is_diagonal = both(is_diagonal, is_pair_clear(a, p, q));
    return either(is_diagonal, (sweeps_left = sweeps_left - number(1)) == number(0));
  });
  for (int64_t i = team.rank; i < a.rows; i += team.size) values[i] = a(i, i);
  team.wait();
  return is_diagonal;
}

// Fixes the free signs of such factors, and makes singular values non-negative. The columns of v, and those of u that
// have no partner, get a non-negative product with the weights 1 / (i + pi). Being transcendental, these are orthogonal
// to no vector that a symmetry makes special, so the result is continuous there.
template <ScalarMatrix M, Selectable S, Team T = Alone>
void choose_signs(bool is_symmetric, S* values, const M& u, const M& v, const T& team = {}) {
  constexpr double pi = 3.141592653589793;  // NOLINT(modernize-use-std-numbers)
  const auto points_backwards = [](const M& x, int64_t j) {
    const S zero = constant_like(0, x(0, j));
    S product = zero;
    for (int64_t i = 0; i < x.rows; ++i)
      product = product + x(i, j) * constant_like(1 / (static_cast<double>(i) + pi), zero);
    return product < zero;
  };
  const auto negate_if = [](auto flips, const M& x, int64_t j) {
    if (j >= x.columns || surely(!flips)) return;
    for (int64_t i = 0; i < x.rows; ++i) x(i, j) = negated_if(flips, x(i, j));
  };
  for (int64_t j = team.rank; j < v.rows; j += team.size) {
    if (j < v.columns) {
      const auto flips = points_backwards(v, j);
      negate_if(flips, v, j);
      negate_if(!(flips == (values[j] < constant_like(0, values[j]))), u, j);
    }
    if (!is_symmetric) values[j] = abs(values[j]);
  }
  for (int64_t j = v.rows + team.rank; j < u.columns; j += team.size) negate_if(points_backwards(u, j), u, j);
  team.wait();
}

// Bubble sort of the values with their vectors. It is stable, and takes one pass if they are in order.
template <ScalarMatrix M, Selectable S, Team T = Alone>
void sort_by_values(bool ascending, S* values, const M& u, const M& v, const T& team = {}) {
  const auto is_misplaced = [&](int64_t j) {
    return ascending ? values[j + 1] < values[j] : values[j] < values[j + 1];
  };
  if (v.rows < 2) return;
  const auto yes = constant_like(0, values[0]) < constant_like(1, values[0]);
  for (int64_t unsorted = v.rows; unsorted > 1; --unsorted) {
    auto is_sorted = yes;
    for (int64_t j = 0; j + 1 < unsorted; ++j) {
      const auto swaps = is_misplaced(j);
      if (surely(!swaps)) continue;
      is_sorted = both(is_sorted, !swaps);
      team.wait();
      if (team.rank == 0) swap_if(swaps, values[j], values[j + 1]);
      for (int64_t i = team.rank; i < u.rows && u.columns > 0; i += team.size) swap_if(swaps, u(i, j), u(i, j + 1));
      for (int64_t i = team.rank; i < v.rows && v.columns > 0; i += team.size) swap_if(swaps, v(i, j), v(i, j + 1));
      team.wait();
    }
    if (surely(is_sorted)) break;
  }
  team.wait();
}

}  // namespace lamina::detail::scalar
