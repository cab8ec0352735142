#include "transforms/provenance/decomposition.hpp"

#include <cmath>

#include "src/graph/identity.hpp"
#include "src/ops/reduction.hpp"
#include "transforms/derivative_rules/spectrum.hpp"

namespace lamina::detail {
namespace {

// The small values that have another beside them. A square matrix with just one has smooth polar factors.
Tensor small_together(const Shape& matrices, const Tensor& is_small) {
  if (rows_of(matrices) > columns_of(matrices)) return is_small;
  return is_small & (as_column(reduce(Combiner::Sum, convert(is_small, int64), {is_small.ndim() - 1})) > 1);
}

}  // namespace

Tensor repeated_zeros(const Shape& matrices, const Tensor& singular_values) {
  const Spectrum spectrum(singular_values);
  return small_together(matrices, spectrum.at_most(spectrum.resolution()));
}

Decomposition::Decomposition(Tensor matrix, bool is_svd, TensorList factors)
    : matrix_(std::move(matrix)), is_svd_(is_svd), factors_(std::move(factors)) {}

const Decomposition::Frame& Decomposition::frame() const {
  if (frame_) return *frame_;
  const std::int64_t count = numel_of(batch_shape(matrix_.shape()));
  const std::int64_t n = columns_of(matrix_.shape());
  const auto perturbed = [&](const Tensor& symmetric, const Tensor& w, const Tensor& v) {
    const Perturbed spectrum = in_eigenbasis(symmetric, w, v);
    return Perturbed{reshape_to(spectrum.values, {count, 1, n}), reshape_to(spectrum.change, {count, 1, n, n})};
  };

  if (!is_svd_) {
    const Tensor constant = as_constant(matrix_);
    const TensorList eigen = factors_.size() > 1 ? factors_ : bind_all(Eigh{.vectors = true}, Inputs::of(constant));
    return frame_.emplace(Frame{perturbed(matrix_, eigen[0], eigen[1]), as_constant(eigen[1])});
  }
  const double epsilon = epsilon_of(matrix_.dtype());
  const TensorList singular = bind_all(Svd{SingularVectors::Reduced, epsilon}, Inputs::of(matrix_));
  const Tensor rotation = matrix_product(singular[1], matrix_transpose(singular[2]));
  // The rotation turns at the rate 1 / (s_i + s_j), which costs that many epsilons.
  const Tensor is_small = Spectrum(singular[0]).at_most(std::sqrt(epsilon_of(float64)) + 100 * epsilon);
  const Tensor is_deficient = reduce(Combiner::Max, small_together(matrix_.shape(), is_small), {is_small.ndim() - 1});
  return frame_.emplace(Frame{perturbed(matrix_product(matrix_transpose(rotation), matrix_), singular[0], singular[2]),
                              as_constant(singular[2]), rotation, reshape_to(is_deficient, {count})});
}

const SingularSeries& Decomposition::singular_series() const {
  if (singular_series_) return *singular_series_;
  const Tensor constant = as_constant(matrix_);
  const TensorList singular =
      factors_.size() > 1 ? factors_ : bind_all(Svd{SingularVectors::Reduced}, Inputs::of(constant));
  const std::int64_t n = columns_of(matrix_.shape());
  const Tensor values = as_constant(singular[0]);
  const Tensor u = column_range(as_constant(singular[1]), 0, n);
  const Tensor image = matrix_product(unary(UnaryFn::Displacement, matrix_), as_constant(singular[2]));
  const Tensor change = matrix_product(matrix_transpose(u), image);
  const Tensor is_null = repeated_zeros(matrix_.shape(), values);

  const Shape batch = batch_shape(matrix_.shape());
  const auto in_lines = [&](const Tensor& x) {
    return reshape_to(x, joined(Shape{numel_of(batch), 1}, sublist(x.shape(), rank_of(batch))));
  };
  const Tensor outside = rows_of(matrix_.shape()) > n ? in_lines(image - matrix_product(u, change)) : Tensor();
  return singular_series_.emplace(in_lines(values), in_lines(is_null), in_lines(change), outside);
}

Tensor Decomposition::in_fixed_basis(const Tensor& factor) const {
  const Frame& fixed = frame();
  const bool is_u = is_svd_ && same_tensor(factor, factors_[1]);
  const Shape shape{fixed.spectrum.values.shape()[0], rows_of(factor.shape()), columns_of(factor.shape())};
  const Tensor smooth = reshape_to(is_u ? matrix_product(fixed.rotation, fixed.v) : fixed.v, shape);
  return reshape_to(unless_rank_deficient(smooth, [&] { return reshape_to(factor, shape); }), factor.shape());
}

Tensor Decomposition::unless_rank_deficient(const Tensor& smooth, FunctionRef<Tensor()> by_chain_rule) const {
  const Tensor& is_deficient = frame().is_deficient;
  if (!is_deficient.defined() || (is_concrete(is_deficient) && !reduce(Combiner::Max, is_deficient, {0}).item<bool>()))
    return smooth;
  return where(unreduce(is_deficient, smooth.shape(), axis_range(1, smooth.ndim())), by_chain_rule(), smooth);
}

}  // namespace lamina::detail
