#include "transforms/sparse/dependence.hpp"

namespace lamina::detail::sparse {

// Every result depends on the whole matrix. A derivative applies these to primals alone, so nothing is lost.
FactsList Dependence::factorisation(const Primitive& primitive, const Facts& a) {
  const Tensor all = mixture_by_example({a}, a.sets.ndim() - 2);
  FactsList results;
  for (const TensorType& type : result_types(primitive, {type_of(a.sets)}))
    results.push_back({spread_over(all, type.shape)});
  return results;
}

// Each element depends on its column of b, and on all of the matrices that act on that.
Tensor Dependence::mixed_columns(const FactsList& matrices, const Facts& b) {
  const Shape& shape = b.sets.shape();
  const Axes rows{rank_of(shape) - 2};
  return products(unreduce(sums_along(b.sets, rows), shape, rows),
                  spread_over(mixture_by_example(matrices, rows[0]), shape));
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

Tensor Dependence::rule(const Determinant&, const Facts& a, const Facts& lu, const Facts& pivots) {
  return mixture_by_example({a, lu, pivots}, a.sets.ndim() - 2);
}

Tensor Dependence::rule(const DiagonalSylvester&, const Facts& p, const Facts& q, const Facts& divisors,
                        const Facts& c) {
  return products(c.sets, spread_over(mixture_by_example({p, q, divisors}, c.sets.ndim() - 2), c.sets.shape()));
}

Tensor Dependence::rule(const MatrixExp&, const FactsList& operands) {
  const Shape& shape = operands[0].sets.shape();
  return spread_over(mixture_by_example(operands, rank_of(shape) - 2), shape);
}

}  // namespace lamina::detail::sparse
