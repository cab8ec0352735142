// Diagonals and triangles of matrices.
#include "lamina/ops/reduction.hpp"
#include "lamina/ops/shape.hpp"
#include "src/ops/shape.hpp"

namespace lamina {

using namespace detail;

namespace {

// Two dims that hold matrices, in ascending order so that row-major data needs no copy, and a diagonal of them.
struct Plane {
  Plane(std::int64_t rank, std::int64_t its_offset, Dim dim1, Dim dim2)
      : rows(checked_axis(dim1, rank)),
        columns(checked_axis(dim2, rank)),
        offset(std::clamp(its_offset, -2 * max_numel, 2 * max_numel)) {
    if (rows == columns) fail<ValueError>("dim1 and dim2 must be different dims, got {} and {}", dim1, dim2);
    if (rows > columns) {
      std::swap(rows, columns);
      offset = -offset;
    }
    matrices_last = joined(other_axes({rows, columns}, rank), Axes{rows, columns});
  }

  // The diagonal within a flattened matrix.
  Span span(std::int64_t height, std::int64_t width) const {
    const std::int64_t row = std::max<std::int64_t>(-offset, 0);
    const std::int64_t column = std::max<std::int64_t>(offset, 0);
    const std::int64_t length = std::min(height - row, width - column);
    return length > 0 ? make_span(row * width + column, length, width + 1) : Span{};
  }

  std::int64_t rows, columns, offset;
  Axes matrices_last;
};

void require_matrices(const Tensor& input) {
  if (input.ndim() < 2) fail<ShapeError>("input must have at least 2 dims, got shape {}", input.shape());
}

Tensor triangle(const Tensor& input, std::int64_t diagonal, bool upper) {
  require_matrices(input);
  if (input.numel() == 0) return input;
  const Shape matrix = sublist(input.shape(), input.ndim() - 2);
  const Tensor row = iota({matrix[0], 1}, 0, input.device());
  const Tensor shift = filled_like(row, std::clamp(diagonal, -matrix[0], matrix[1]));
  const Tensor edge = expand_to(binary(BinaryFn::Add, row, shift), matrix);
  const Tensor column = iota(matrix, 1, input.device());
  const Tensor kept = bind(Compare{Comparison::Le}, upper ? edge : column, upper ? column : edge);
  return zero_outside(expand_to(kept, input.shape()), input);
}

}  // namespace

Tensor diagonal(const Tensor& input, std::int64_t offset, Dim dim1, Dim dim2) {
  const OpScope op("diagonal", input);
  require_matrices(input);
  const Plane plane(input.ndim(), offset, dim1, dim2);
  return slice_axis(merge_axes(permute_axes(input, plane.matrices_last), -2, -1), input.ndim() - 2,
                    plane.span(input.shape()[plane.rows], input.shape()[plane.columns]));
}

Tensor diag_embed(const Tensor& input, std::int64_t offset, Dim dim1, Dim dim2) {
  const OpScope op("diag_embed", input);
  op.limit_rank(input.ndim() + 1);
  const std::int64_t last = existing_axis(input, -1);
  const Plane plane(input.ndim() + 1, offset, dim1, dim2);
  const std::int64_t side = input.shape()[last] + std::abs(plane.offset);
  const Shape shape = joined(sublist(input.shape(), 0, last), Shape{side, side});
  require_valid_shape(shape);
  const Tensor flat = embed_in_zeros(input, replaced(input.shape(), last, side * side), last, plane.span(side, side));
  return permute_axes(reshape_to(flat, shape), inverse_permutation(plane.matrices_last));
}

Tensor diag(const Tensor& input, std::int64_t diagonal) {
  const OpScope op("diag", input);
  if (input.ndim() != 1 && input.ndim() != 2)
    fail<ShapeError>("input must be a vector or a matrix, got shape {}", input.shape());
  return input.ndim() == 1 ? diag_embed(input, diagonal) : lamina::diagonal(input, diagonal);
}

Tensor tril(const Tensor& input, std::int64_t diagonal) {
  const OpScope op("tril", input);
  return triangle(input, diagonal, false);
}

Tensor triu(const Tensor& input, std::int64_t diagonal) {
  const OpScope op("triu", input);
  return triangle(input, diagonal, true);
}

Tensor trace(const Tensor& input) {
  const OpScope op("trace", input);
  if (input.ndim() != 2) fail<ShapeError>("input must be a matrix, got shape {}", input.shape());
  return sum(diagonal(input));
}

}  // namespace lamina
