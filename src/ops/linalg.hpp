#pragma once

#include <cstdint>
#include <string_view>

#include "lamina/detail/function_ref.hpp"
#include "src/ops/building_blocks.hpp"

// What the linear algebra ops and their derivative rules share. Only the first group validates.
namespace lamina::detail {

// A ShapeError or DTypeError that names the parameter, unless it holds (square) floating or complex matrices.
void require_matrices(std::string_view parameter, const Tensor& a);
void require_square_matrices(std::string_view parameter, const Tensor& a);
void require_square(std::string_view parameter, const Tensor& a);  // Of any dtype.
// A ValueError if a matrix that is to be symmetric was given as one triangle, with zeros for the other.
void check_holds_both_triangles(const Tensor& a);
// The matrices `a` and `b` must have one dtype, and leading dims that broadcast.
void require_system(std::string_view parameter, const Tensor& a, const Tensor& b);
// Calls solve on b as matrices with as many rows as `a`. They are vectors if b is 1-d or shaped like a column of `a`.
Tensor with_right_hand_sides(const Tensor& a, const Tensor& b, FunctionRef<Tensor(const Tensor&)> solve);

inline Tensor matrix_product(const Tensor& a, const Tensor& b) { return bind(MatMul{}, a, b); }
inline Tensor row_range(const Tensor& x, std::int64_t first, std::int64_t last) {
  return slice_axis(x, x.ndim() - 2, {.start = first, .size = last - first});
}
inline Tensor column_range(const Tensor& x, std::int64_t first, std::int64_t last) {
  return slice_axis(x, x.ndim() - 1, {.start = first, .size = last - first});
}
inline Tensor as_column(const Tensor& vectors) { return insert_axis(vectors, vectors.ndim()); }
inline Tensor as_row(const Tensor& vectors) { return insert_axis(vectors, vectors.ndim() - 1); }
inline Tensor per_matrix(const Tensor& numbers) { return as_column(as_column(numbers)); }

Tensor identity_like(const Tensor& a);
Tensor symmetric_part(const Tensor& a);  // Of complex matrices, the Hermitian part.

// Binds a primitive that acts on each column of its last operand, b, broadcasting the leading axes of b and of `known`.
Tensor bind_on_columns(const Primitive& primitive, const Shape& known_batch, const TensorList& known, const Tensor& b);

// A square matrix with the constant factors that Solve and Determinant take. Those of a complex one are its real
// form's.
struct Factored {
  Tensor a, lu, pivots, info{};

  static Factored of(const Tensor& a);
  Tensor solve(const Tensor& b, bool transposed = false) const {
    return bind_on_columns(Solve{transposed}, batch_shape(a.shape()), {a, lu, pivots}, b);
  }
  Tensor inverse() const { return solve(identity_like(a)); }
  Tensor determinant(DeterminantPart part = DeterminantPart::Value) const {
    return bind(Determinant{part}, a, lu, pivots);
  }
};

// DiagonalSylvester for p x = c, where `diagonal` holds the constant diagonal of p, with infinity to drop a row.
Tensor divide_rows(const Tensor& p, const Tensor& diagonal, const Tensor& c);

}  // namespace lamina::detail
