#include "src/ops/linalg.hpp"

#include "lamina/creation.hpp"
#include "lamina/ops/elementwise.hpp"
#include "lamina/ops/reduction.hpp"
#include "lamina/ops/shape.hpp"
#include "src/ops/real_form.hpp"
#include "src/ops/validation.hpp"

namespace lamina::detail {

void require_matrices(std::string_view parameter, const Tensor& a) {
  if (a.ndim() < 2) fail<ShapeError>("{} must have shape [..., m, n], got {}", parameter, a.shape());
  require_inexact(parameter, a);
}

void require_square(std::string_view parameter, const Tensor& a) {
  if (a.ndim() < 2 || rows_of(a.shape()) != columns_of(a.shape()))
    fail<ShapeError>("{} must have shape [..., n, n], got {}", parameter, a.shape());
}

void require_square_matrices(std::string_view parameter, const Tensor& a) {
  require_square(parameter, a);
  require_inexact(parameter, a);
}

void check_holds_both_triangles(const Tensor& a) {
  if (a.numel() == 0 || rows_of(a.shape()) == 1) return;
  const std::int64_t rows = a.ndim() - 2;
  const auto at = [&](std::int64_t row, std::int64_t column) { return take_at(take_at(a, rows, row), rows, column); };
  if (is_concrete(a) && a.device() == cpu && all((at(0, 1) != 0) & (at(1, 0) != 0)).item<bool>()) return;

  const Tensor sizes = abs(stop_gradient(a));
  const auto largest = [&](const Tensor& x) { return reduce(Combiner::Max, x, {rows, rows + 1}); };
  const Tensor below = largest(tril(sizes, -1));
  const Tensor above = largest(triu(sizes, 1));
  check_values(ErrorKind::Value, !((minimum(below, above) == 0) & (maximum(below, above) > 1e-3 * largest(sizes))),
               "a must be symmetric, but one of its triangles is all 0 and the other is not; pass both, as in "
               "tril(a) + transpose(tril(a, -1), -2, -1)");
}

void require_system(std::string_view parameter, const Tensor& a, const Tensor& b) {
  require_same_dtype(parameter, a, "b", b);
  const std::optional<Shape> batch = broadcast_shapes(batch_shape(a.shape()), batch_shape(b.shape()));
  if (!batch)
    fail<ShapeError>("the leading dims of {} and b must broadcast, got {} and {}", parameter, batch_shape(a.shape()),
                     batch_shape(b.shape()));
  for (const std::int64_t rows : {rows_of(a.shape()), columns_of(a.shape())})
    for (const std::int64_t columns : {columns_of(a.shape()), columns_of(b.shape())})
      if (!batch->empty()) require_valid_shape(joined(*batch, Shape{rows, columns}));
}

Tensor with_right_hand_sides(const Tensor& a, const Tensor& b, FunctionRef<Tensor(const Tensor&)> solve) {
  const bool holds_vectors = b.ndim() == 1 || b.shape() == erased(a.shape(), a.ndim() - 1);
  const Tensor matrices = holds_vectors ? as_column(b) : b;
  const std::int64_t rows = rows_of(a.shape());
  if (b.ndim() == 0 || rows_of(matrices.shape()) != rows)
    fail<ShapeError>("with a of shape {}, b must have shape [{}] or [..., {}, k], got {}", a.shape(), rows, rows,
                     b.shape());
  require_system("a", a, matrices);
  const Tensor x = solve(matrices);
  return holds_vectors ? reshape_to(x, erased(x.shape(), x.ndim() - 1)) : x;
}

Tensor identity_like(const Tensor& a) {
  if (a.numel() == 0) return filled_like(a, 0);
  return expand_to(eye(rows_of(a.shape()), columns_of(a.shape()), a.dtype(), a.device()), a.shape());
}

Tensor symmetric_part(const Tensor& a) {
  const Tensor half = 0.5 * a;
  return half + adjoint_of(half);
}

Tensor bind_on_columns(const Primitive& primitive, const Shape& known_batch, const TensorList& known, const Tensor& b) {
  TensorList inputs = known;
  if (known_batch.empty() && b.ndim() > 2) {  // As columns of one system, the batch shares its work and its derivative.
    const Tensor wide = move_axis(b, -2, 0);
    inputs.push_back(merge_axes(wide, 1, -1));
    return move_axis(reshape_to(bind_all(primitive, inputs)[0], wide.shape()), 0, -2);
  }
  const Shape batch = *broadcast_shapes(known_batch, batch_shape(b.shape()));
  for (Tensor& input : inputs) input = expand_to(input, joined(batch, sublist(input.shape(), rank_of(known_batch))));
  inputs.push_back(expand_to(b, joined(batch, sublist(b.shape(), b.ndim() - 2))));
  return bind_all(primitive, inputs)[0];
}

Factored Factored::of(const Tensor& a) {
  const Tensor constant = bind(StopGradient{}, a);
  if (is_complex(a.dtype())) {
    const Factored form = of(real_form(constant));
    return {a, form.lu, form.pivots, floor_divide(form.info + 1, 2)};
  }
  const TensorList factors = bind_all(Lu{}, Inputs::of(constant));
  return {a, factors[0], factors[1], factors[2]};
}

Tensor divide_rows(const Tensor& p, const Tensor& diagonal, const Tensor& c) {
  const Tensor no_q = filled(with_core_shape(type_of(c), {0, 0}), 0);
  return bind(DiagonalSylvester{}, p, no_q, expand_to(as_column(diagonal), c.shape()), c);
}

}  // namespace lamina::detail
