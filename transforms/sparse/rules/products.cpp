#include "src/cpu/shape.hpp"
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

// As a matrix product with the patches.
Tensor Dependence::rule(const Convolution& op, const Facts& a, const Facts& b) {
  const ConvolutionShapes shapes(op, type_of(a.sets), type_of(b.sets));
  const Shape shape = result_type(op, type_of(a.sets), type_of(b.sets)).shape;
  if (shapes.has_no_terms()) return same_set(shape, always_zero);
  const auto patches_of = [&](const Tensor& images) {  // [n, g, taps, pixels]
    const Tensor view = Dense::view(images, shapes.patches(), patch_strides(op, dense(images).strides));
    return merge_axes(merge_axes(view, 5, 6), 2, 4);
  };
  const auto matrices_of = [&](const Tensor& kernels) {
    return expand_to(merge_axes(kernels, 2, 4),
                     {shapes.images[0], shapes.kernels[0], shapes.kernels[1], numel_of(sublist(shapes.kernels, 2))});
  };
  const auto product = [&](const Tensor& left, const Tensor& right) { return rule(MatMul{}, {left}, {right}); };
  if (op.result == ConvolutionPart::Outputs) return reshape_to(product(matrices_of(b.sets), patches_of(a.sets)), shape);
  const Tensor outputs = merge_axes(b.sets, 3, 4);
  if (op.result == ConvolutionPart::Kernels)
    return reshape_to(sums_along(product(outputs, matrix_transpose(patches_of(a.sets))), {0}), shape);
  Tensor images = host::row_major_copy(same_set(shape, always_zero));
  add_at(images, patches_of(flat_positions(shape)), product(matrix_transpose(matrices_of(a.sets)), outputs));
  return images;
}

}  // namespace lamina::detail::sparse
