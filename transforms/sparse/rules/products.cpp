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

}  // namespace lamina::detail::sparse
