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
  const Tensor zero = sum.ndim() == total.ndim() ? total : per_matrix(total);
  return where(isnan(sum), sqrt(zero), sum) + pow(zero, order + 0.5);
}

}  // namespace

Perturbed in_eigenbasis(const Tensor& a, const Tensor& w, const Tensor& v) {
  const Tensor basis = as_constant(v);
  const Tensor change = symmetric_part(unary(UnaryFn::Displacement, a));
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

SingularSeries::SingularSeries(const Tensor& values, Tensor is_null, const Tensor& change, const Tensor& outside)
    : values_(where(is_null, 0, values)),
      is_null_(std::move(is_null)),
      diagonal_(diagonal(change, 0, 2, 3)),
      squares_(square(diagonal_)),
      tilts_(outside.defined() ? reduce(Combiner::Sum, square(outside), {2}) : Tensor()),
      corner_(take_at(diagonal_, 2, 0)),
      kink_(pow(corner_, 1.5) - pow(corner_, 1.25)) {
  const std::int64_t n = columns_of(change.shape());
  for (std::int64_t i = 0; i < n; ++i)
    for (std::int64_t j = i + 1; j < n; ++j) rows_.push_back(i), columns_.push_back(j), above_.push_back(n * i + j);
  const Tensor upper = at_positions(merge_axes(change, 2, 3), above_);
  const Tensor lower = at_positions(merge_axes(matrix_transpose(change), 2, 3), above_);
  stretches_ = square(upper + lower);
  twists_ = square(upper - lower);
}

// A stretch has the weight f'[s_i, s_j] / 4, as for eigenvalues, a twist (f'_i + f'_j) / (s_i + s_j) / 4, and a tilt
// f'_j / s_j / 2. At 0 the last two quotients have the limit f'' if f' is 0 there. Otherwise there is a kink.
Tensor SingularSeries::trace(ElementwiseFunction f, std::int64_t lines) const {
  const Tensor s = expand_to(values_, replaced(values_.shape(), 1, lines));
  const TensorList tables = divided_differences([&](const Tensor& t) { return slope(f, t); }, s, 1);
  const Tensor& slopes = tables[0];
  const Tensor curvatures = slice_axis(tables[1], 2, {.size = s.shape().back(), .step = s.shape().back() + 1});
  const auto quotient = [](const Tensor& rise, const Tensor& run, const Tensor& limit) {
    return where(run == 0, limit, rise / where(run == 0, 1, run));
  };
  const auto pair_sums = [&](const Tensor& x) { return at_positions(x, rows_) + at_positions(x, columns_); };

  const Tensor of_stretches = at_positions(tables[1], above_);
  const Tensor of_pairs = of_stretches * stretches_ + quotient(pair_sums(slopes), pair_sums(s), of_stretches) * twists_;
  Tensor of_values = slopes * diagonal_ + curvatures / 2 * squares_;
  if (tilts_.defined()) of_values += quotient(slopes, s, curvatures) / 2 * tilts_;
  const Tensor sum = reduce(Combiner::Sum, of_values, {2}) + reduce(Combiner::Sum, of_pairs, {2}) / 4;

  const Tensor first = reduce(Combiner::Sum, f(s), {2});
  const Tensor kink = where(reduce(Combiner::Max, is_null_ & (slopes != 0), {2}), kink_, 0);
  return first + higher_terms(convert(sum, first.dtype()), per_matrix(corner_), 2) + convert(kink, first.dtype());
}

}  // namespace lamina::detail
