#include "transforms/sparse/dependence.hpp"

namespace lamina::detail::sparse {

// Each element depends on its column of b, and on all of the matrices that act on that.
Tensor Dependence::mixed_columns(const FactsList& matrices, const Facts& b) {
  const Shape& shape = b.sets.shape();
  const Axes rows{rank_of(shape) - 2};
  return products(unreduce(sums_along(b.sets, rows), shape, rows),
                  spread_over(mixture_by_example(matrices, {rows[0]}), shape));
}

Tensor Dependence::rule(const SwapRows& op, const Facts& pivots, const Facts& b) {
  if (pivots.known.defined()) return bind(op, pivots.known, b.sets);
  return mixed_columns({pivots}, b);
}

// An unknown depends on the rows that are solved before it.
Tensor Dependence::rule(const TriangularSolve& op, const Facts& a, const Facts& b) {
  const std::int64_t rows = b.sets.ndim() - 2;
  const Tensor by_row = running_sums(maybe_nonzero(sums_along(a.sets, {rows + 1})), rows, op.upper);
  return products(running_sums(b.sets, rows, op.upper), spread_over(by_row, b.sets.shape()));
}

Tensor Dependence::rule(const Solve&, const Facts& a, const Facts& lu, const Facts& pivots, const Facts& b) {
  return mixed_columns({a, lu, pivots}, b);
}

Tensor Dependence::rule(const DiagonalSylvester&, const Facts& p, const Facts& q, const Facts& divisors,
                        const Facts& c) {
  return products(c.sets, spread_over(mixture_by_example({p, q, divisors}, {c.sets.ndim() - 2}), c.sets.shape()));
}

}  // namespace lamina::detail::sparse
