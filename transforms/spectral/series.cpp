#include "transforms/spectral/series.hpp"

#include <cmath>

#include "lamina/ops/elementwise.hpp"
#include "lamina/ops/shape.hpp"
#include "src/ops/linalg.hpp"
#include "src/ops/reduction.hpp"

namespace lamina::detail {
namespace {

// Term k has the elements (i, j) = sum f[w_i, w_a, ..., w_z, w_j] e_ia ... e_zj, over k - 1 indices between.
TensorList series_terms(ElementwiseFunction f, const Tensor& values, const Tensor& change, int order) {
  const TensorList tables = divided_differences(f, values, order);
  const Tensor e = convert(change, tables[0].dtype());
  const std::int64_t n = columns_of(e.shape());
  const std::int64_t between = e.ndim() - 1;
  TensorList terms{diag_embed(tables[0])};
  Tensor paths = insert_axis(e, between);  // [..., i, all the indices between, j]
  for (int k = 1; k <= order; ++k) {
    if (k > 1) paths = merge_axes(as_column(paths) * insert_axis(insert_axis(e, between - 1), between - 1), -3, -2);
    const Shape shape = joined(values.shape(), Shape{paths.shape()[between], n});
    terms.push_back(reduce(Combiner::Sum, reshape_to(tables[k], shape) * paths, {between}));
  }
  return terms;
}

// The sum of the terms after the first is 0. Where a derivative of f is not finite it is NaN instead, and is replaced
// by a 0 that has no finite derivative. The power stands for the terms that are left out, and has none of their order.
Tensor higher_terms(const Tensor& sum, const Tensor& change, int order) {
  const Tensor total = reduce(Combiner::Sum, convert(change, sum.dtype()), {change.ndim() - 2, change.ndim() - 1});
  const Tensor zero = sum.ndim() == total.ndim() ? total : as_column(as_column(total));
  return where(isnan(sum), sqrt(zero), sum) + pow(zero, order + 0.5);
}

}  // namespace

Perturbed in_eigenbasis(const Tensor& a, const Tensor& w, const Tensor& v) {
  const Tensor basis = as_constant(v);
  const Tensor change = symmetric_part(a - as_constant(a));
  return {as_constant(w), matrix_product(matrix_transpose(basis), matrix_product(change, basis))};
}

bool series_is_affordable(std::int64_t n, int order) {
  constexpr double most_numbers = 1 << 22;
  return order <= 1 || std::pow(static_cast<double>(n), order + 1) <= most_numbers;
}

Tensor matrix_series(ElementwiseFunction f, const Perturbed& matrix, int order) {
  const TensorList terms = series_terms(f, matrix.values, matrix.change, order);
  Tensor sum = terms[1];
  for (int k = 2; k <= order; ++k) sum += terms[k];
  return terms[0] + higher_terms(sum, matrix.change, order);
}

// d trace f(m) = <f'(m), dm>, so term k + 1 is <term k of f', e> / (k + 1).
Tensor trace_series(ElementwiseFunction f, const Perturbed& matrix, int order) {
  const TensorList terms =
      series_terms([&](const Tensor& t) { return slope(f, t); }, matrix.values, matrix.change, order - 1);
  Tensor gradient = terms[0];
  for (int k = 1; k < order; ++k) gradient += terms[k] / (k + 1);
  const std::int64_t rows = gradient.ndim() - 2;
  const Tensor first = reduce(Combiner::Sum, f(matrix.values), {rows});
  const Tensor sum = convert(reduce(Combiner::Sum, gradient * matrix.change, {rows, rows + 1}), first.dtype());
  return first + higher_terms(sum, matrix.change, order);
}

}  // namespace lamina::detail
