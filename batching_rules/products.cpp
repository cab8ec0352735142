#include "batching_rules/rules.hpp"

namespace lamina::detail {
namespace {

// All examples share b, so those of a are more rows. They stay after the rows if they are there already, and go in
// front otherwise, so that merging the two axes seldom copies.
Batched fold_into_rows(const Batched& a, const Tensor& b) {
  const std::int64_t rows = b.ndim() - 2;
  const std::int64_t axis = *a.axis == rows + 1 ? rows + 1 : rows;
  const Tensor tall = move_axis(a.value, *a.axis, axis);
  const Tensor product = bind(MatMul{}, merge_axes(tall, rows, rows + 1), b);
  return {reshape_to(product, replaced(tall.shape(), rows + 2, b.shape().back())), axis};
}

// All examples share a, so those of b are more columns.
Batched fold_into_columns(const Tensor& a, const Batched& b) {
  const std::int64_t columns = a.ndim() - 1;
  const std::int64_t axis = std::max(*b.axis, columns);
  const Tensor wide = move_axis(b.value, *b.axis, axis);
  const Tensor product = bind(MatMul{}, a, merge_axes(wide, columns, columns + 1));
  return {reshape_to(product, replaced(wide.shape(), columns - 1, a.shape()[columns - 1])), axis};
}

// a x for each column vector x is x' a' for each row vector x', which keeps the elements of one example together.
Batched fold_vectors_into_rows(const Tensor& a, const Batched& x) {
  const std::int64_t axis = a.ndim() - 2;
  const Tensor columns = move_axis(x.value, *x.axis, axis);  // [..., size, k, 1]
  const Tensor product = bind(MatMul{}, merge_axes(columns, -2, -1), matrix_transpose(a));
  return {insert_axis(product, product.ndim()), axis};
}

}  // namespace

Batched batch_rule(const MatMul& op, std::int64_t size, const Batched& a, const Batched& b) {
  if (!b.axis) return fold_into_rows(a, b.value);
  if (!a.axis) {
    if (b.example_shape().back() == 1) return fold_vectors_into_rows(a.value, b);
    // An outer product only writes memory, so it gains nothing from folding, which would interleave the examples.
    if (a.value.shape().back() != 1) return fold_into_columns(a.value, b);
  }
  return {bind(op, batch_first(a, size), batch_first(b, size)), 0};
}

// The examples of one operand are more of what it shares with the result alone. Those of both are more groups.
Batched batch_rule(const Convolution& op, std::int64_t size, const Batched& a, const Batched& b) {
  const auto axis_in = [&](ConvolutionPart part, ConvolutionPart other) {
    return a.axis && b.axis ? group_axis(part) : axis_shared_with(part, other);
  };
  const auto folded = [&](const Batched& x, ConvolutionPart part) {
    const std::int64_t axis = axis_in(part, op.result);
    return x.axis ? merge_axes(batch_at(x, size, axis), axis, axis + 1) : x.value;
  };
  const std::int64_t axis = axis_in(op.result, op.operand(a.axis ? 0 : 1));
  const auto example = [](const Batched& x) { return with_shape(type_of(x.value), x.example_shape()); };
  const Shape shape = inserted(result_type(op, example(a), example(b)).shape, axis, size);
  return {reshape_to(bind(op, folded(a, op.operand(0)), folded(b, op.operand(1))), shape), axis};
}

}  // namespace lamina::detail
