#include "lamina/ops/products.hpp"

#include "lamina/ops/elementwise.hpp"
#include "lamina/ops/linalg.hpp"
#include "src/cpu/composites.hpp"
#include "src/ops/blocks.hpp"
#include "src/ops/products_contraction.hpp"
#include "src/ops/validation.hpp"

namespace lamina {

using namespace detail;

namespace {

void require_factors(const Tensor& input, const Tensor& other) {
  require_same_dtype("input", input, "other", other);
  if (input.dtype() == boolean) fail<DTypeError>("input and other must be numbers, got bool; convert with to(dtype)");
}

void require_vectors(const Tensor& input, const Tensor& other) {
  if (input.ndim() != 1 || other.ndim() != 1)
    fail<ShapeError>("input and other must have one dim each, got shapes {} and {}", input.shape(), other.shape());
}

Shape batch_of(const Tensor& x) { return sublist(x.shape(), 0, std::max<std::int64_t>(x.ndim() - 2, 0)); }

// [..., k] times [k, n] as one product, reshaped to `shape`.
Tensor multiply_rows(const Tensor& rows, const Tensor& matrix, const Shape& shape) {
  const Shape tall{numel_of(sublist(rows.shape(), 0, rows.ndim() - 1)), rows.shape().back()};
  return reshape_to(bind(MatMul{}, reshape_to(rows, tall), matrix), shape);
}

}  // namespace

Tensor matmul(const Tensor& input, const Tensor& other) {
  const OpScope op("matmul", input, other);
  if (input.ndim() == 0 || other.ndim() == 0)
    fail<ShapeError>("input and other need at least one dim each, got shapes {} and {}; scale with *", input.shape(),
                     other.shape());
  const std::int64_t k = input.shape().back();
  if (other.shape()[std::max<std::int64_t>(other.ndim() - 2, 0)] != k)
    fail<ShapeError>("input must be [..., m, k] or [k], and other [..., k, n] or [k], got shapes {} and {}",
                     input.shape(), other.shape());
  require_factors(input, other);

  const std::optional<Shape> batch = broadcast_shapes(batch_of(input), batch_of(other));
  if (!batch)
    fail<ShapeError>("the batch dims of shapes {} and {} do not broadcast; sizes must be equal or 1", input.shape(),
                     other.shape());
  const std::int64_t m = input.ndim() == 1 ? 1 : input.shape().end()[-2];
  const std::int64_t n = other.ndim() == 1 ? 1 : other.shape().back();
  Shape shape = *batch;
  if (input.ndim() > 1) shape.push_back(m);
  if (other.ndim() > 1) shape.push_back(n);
  require_valid_shape(shape);

  // A matrix that the whole batch shares is not repeated, or its cotangent would be as large as all the copies. The
  // exception is an input no taller than other is wide: folding would copy more than that.
  if (numel_of(batch_of(other)) == 1) return multiply_rows(input, reshape_to(other, {k, n}), shape);
  if (numel_of(batch_of(input)) == 1 && m > n) {
    const Tensor matrix = matrix_transpose(reshape_to(input, {m, k}));
    return matrix_transpose(multiply_rows(matrix_transpose(other), matrix, joined(*batch, Shape{n, m})));
  }
  const Shape left = joined(*batch, Shape{m, k});
  const Shape right = joined(*batch, Shape{k, n});
  require_valid_shape(left);
  require_valid_shape(right);
  return reshape_to(bind(MatMul{}, expand_to(input, left), expand_to(other, right)), shape);
}

Tensor dot(const Tensor& input, const Tensor& other) {
  const OpScope op("dot", input, other);
  require_vectors(input, other);
  if (input.shape() != other.shape())
    fail<ShapeError>("input and other must have one size, got {} and {}", input.numel(), other.numel());
  require_factors(input, other);
  return reshape_to(bind(MatMul{}, insert_axis(input, 0), insert_axis(other, 1)), {});
}

Tensor outer(const Tensor& input, const Tensor& other) {
  const OpScope op("outer", input, other);
  require_vectors(input, other);
  return mul(insert_axis(input, 1), other);
}

// The outer product, with the axes of the two alternating, and then each pair merged.
Tensor kron(const Tensor& input, const Tensor& other) {
  const OpScope op("kron", input, other);
  const std::int64_t rank = std::max(input.ndim(), other.ndim());
  const Shape coarse = padded_to_rank(input.shape(), rank);
  const Shape fine = padded_to_rank(other.shape(), rank);
  Shape left;
  Shape right;
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    left.append(Shape{coarse[axis], 1});
    right.append(Shape{1, fine[axis]});
  }
  const Tensor product = mul(reshape_to(input, left), reshape_to(other, right));
  Shape shape;
  for (std::int64_t axis = 0; axis < rank; ++axis) shape.push_back(coarse[axis] * fine[axis]);
  return reshape_to(product, shape);
}

Tensor tensordot(const Tensor& input, const Tensor& other, const Dims& dims_input, const Dims& dims_other) {
  const OpScope op("tensordot", input, other);
  if (dims_input.size() != dims_other.size())
    fail<ValueError>("dims_input and dims_other must have one length, got {} and {}", dims_input, dims_other);
  if (!dims_input.empty() && (input.ndim() == 0 || other.ndim() == 0))
    fail<ShapeError>("a tensor with no dims has none to contract, got shapes {} and {}", input.shape(), other.shape());
  const Axes input_axes = checked_axes(dims_input, input.ndim());
  const Axes other_axes = checked_axes(dims_other, other.ndim());

  const Labels input_labels = axis_range(0, input.ndim());
  Labels other_labels = axis_range(input.ndim(), input.ndim() + other.ndim());
  Labels output = detail::other_axes(input_axes, input.ndim());
  output.append(picked(other_labels, detail::other_axes(other_axes, other.ndim())));
  op.limit_rank(rank_of(output));
  for (std::size_t i = 0; i < input_axes.size(); ++i) {
    const std::int64_t size = input.shape()[input_axes[i]];
    const std::int64_t other_size = other.shape()[other_axes[i]];
    if (size != other_size && size != 1 && other_size != 1)
      fail<ShapeError>("dim {} of input has size {} but dim {} of other has size {}; they must be equal or 1",
                       input_axes[i], size, other_axes[i], other_size);
    other_labels[other_axes[i]] = input_axes[i];
  }
  require_factors(input, other);
  return contract({{input, input_labels}, {other, other_labels}}, output);
}

Tensor linalg::cross(const Tensor& input, const Tensor& other, Dim dim) {
  const OpScope op("linalg::cross", input, other);
  if (input.ndim() != other.ndim())
    fail<ShapeError>("input and other must have as many dims as each other, got shapes {} and {}", input.shape(),
                     other.shape());
  const std::int64_t axis = checked_axis(dim, input.ndim());
  if (input.ndim() == 0 || input.shape()[axis] != 3 || other.shape()[axis] != 3)
    fail<ShapeError>("dim {} must have size 3, got shapes {} and {}", dim, input.shape(), other.shape());
  common_shape(input.shape(), other.shape());
  require_factors(input, other);
  if (axis == input.ndim() - 1 && type_of(input) == type_of(other) && is_floating(input.dtype()) &&
      runs_eagerly_on_cpu(Inputs::of(input, other)))
    return host::cross_products(input, other);

  TensorList a;
  TensorList b;
  for (std::int64_t i = 0; i < 3; ++i) {
    a.push_back(slice_axis(input, axis, {.start = i, .size = 1}));
    b.push_back(slice_axis(other, axis, {.start = i, .size = 1}));
  }
  const auto wedge = [&](int i, int j) {
    return bind(Binary{BinaryFn::Sub, Brackets::Formula}, a[i] * b[j], a[j] * b[i]);
  };
  return concat(TensorList{wedge(1, 2), wedge(2, 0), wedge(0, 1)}, axis);
}

}  // namespace lamina
