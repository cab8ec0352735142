// The rules of matrix products, solves and factorisations.
#include "transforms/sparse/dependence.hpp"

namespace lamina::detail::sparse {
namespace {

// A row of the left factor of a product, or a column of the right one.
struct Factor {
  std::span<const Set> elements;
  Lines nonzero{};
  Set all = always_zero;

  bool is_full() const { return nonzero.size() == elements.size(); }
};

std::vector<Factor> factors_in(InputSets& sets, std::span<const Set> matrix, std::int64_t count, std::int64_t depth) {
  std::vector<Factor> factors;
  for (std::int64_t i = 0; i < count; ++i) {
    Factor& factor = factors.emplace_back(Factor{matrix.subspan(i * depth, depth)});
    for (Line k = 0; k < depth; ++k) {
      if (factor.elements[k] != always_zero) factor.nonzero.push_back(k);
      factor.all = sets.sum(factor.all, factor.elements[k]);
    }
  }
  return factors;
}

// It takes constant time between dense matrices, and otherwise goes through the sparser side.
Set dot_product(InputSets& sets, const Factor& a, const Factor& b) {
  if (a.nonzero.size() > b.nonzero.size()) return dot_product(sets, b, a);
  if (b.is_full() && (a.is_full() || b.all == independent)) return sets.product(a.all, b.all);
  Set total = always_zero;
  for (const Line k : a.nonzero) total = sets.sum(total, sets.product(a.elements[k], b.elements[k]));
  return total;
}

}  // namespace

Tensor Dependence::rule(const MatMul& op, const Facts& a, const Facts& b) {
  const Shape& shape = a.sets.shape();
  const std::int64_t rows = rows_of(shape);
  const std::int64_t depth = columns_of(shape);
  const std::int64_t columns = columns_of(b.sets.shape());
  const Tensor by_columns = matrix_transpose(b.sets);
  Tensor result = Dense::empty(result_type(op, type_of(a.sets), type_of(b.sets)));
  if (result.numel() == 0) return result;
  Set* next = writable(result);
  for (std::int64_t matrix = 0; matrix < numel_of(batch_shape(shape)); ++matrix) {
    const auto right = factors_in(sets, sets_in(by_columns).subspan(matrix * columns * depth), columns, depth);
    for (const Factor& row : factors_in(sets, sets_in(a.sets).subspan(matrix * rows * depth), rows, depth))
      for (const Factor& column : right) *next++ = dot_product(sets, row, column);
  }
  return result;
}

// Every result depends on the whole matrix. A derivative applies these to primals alone, so nothing is lost.
FactsList Dependence::factorisation(const Primitive& primitive, const Facts& a) {
  Graph typed;
  const Node& node = typed.add_node(primitive, {typed.add_input(with_dtype(type_of(a.sets), float64))});
  const Tensor all = mixture_by_example({a}, a.sets.ndim() - 2);
  FactsList results;
  for (Var i = 0; i < node.output_count; ++i)
    results.push_back({spread_over(all, typed.type(node.first_output + i).shape)});
  return results;
}

Tensor Dependence::rule(const SwapRows& op, const Facts& pivots, const Facts& b) {
  if (pivots.known.defined()) return bind(op, pivots.known, b.sets);
  const Shape& shape = b.sets.shape();
  const Axes rows{rank_of(shape) - 2};
  return products(unreduce(sums_along(b.sets, rows), shape, rows),
                  spread_over(mixture_by_example({pivots}, rows[0]), shape));
}

// An unknown depends on the rows that are solved before it.
Tensor Dependence::rule(const TriangularSolve& op, const Facts& a, const Facts& b) {
  const std::int64_t rows = b.sets.ndim() - 2;
  const Tensor by_row = running_sums(maybe_nonzero(sums_along(a.sets, {rows + 1})), rows, op.upper);
  return products(running_sums(b.sets, rows, op.upper), spread_over(by_row, b.sets.shape()));
}

Tensor Dependence::rule(const Solve&, const Facts& a, const Facts& lu, const Facts& pivots, const Facts& b) {
  const Shape& shape = b.sets.shape();
  const Axes rows{rank_of(shape) - 2};
  return products(unreduce(sums_along(b.sets, rows), shape, rows),
                  spread_over(mixture_by_example({a, lu, pivots}, rows[0]), shape));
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
