#include "src/ops/real_form.hpp"

#include "lamina/ops/elementwise.hpp"
#include "src/ops/complex.hpp"

namespace lamina::detail {
namespace {

// The lines of the two by turns.
Tensor alternated(const Tensor& first, const Tensor& second, std::int64_t axis) {
  const TensorList both{insert_axis(first, axis + 1), insert_axis(second, axis + 1)};
  return merge_axes(concat(both, axis + 1), axis, axis + 1);
}

Tensor every_other(const Tensor& x, std::int64_t axis, std::int64_t start) {
  const std::int64_t size = x.shape()[axis] / 2;
  return size == 0 ? x : slice_axis(x, axis, {.start = start, .size = size, .step = 2});
}

}  // namespace

Tensor real_columns(const Tensor& b) {
  const auto [re, im] = split_complex(b);
  return alternated(re, im, b.ndim() - 2);
}

Tensor from_real_columns(const Tensor& columns) {
  Tensor re = every_other(columns, columns.ndim() - 2, 0);
  return complex_of(std::move(re), every_other(columns, columns.ndim() - 2, 1));
}

Tensor real_form(const Tensor& a) {
  const auto [re, im] = split_complex(a);
  const Tensor upper = alternated(re, -im, a.ndim() - 1);
  return alternated(upper, alternated(im, re, a.ndim() - 1), a.ndim() - 2);
}

Tensor from_real_form(const Tensor& form) { return from_real_columns(every_other(form, form.ndim() - 1, 0)); }

Tensor adjoint_of(const Tensor& a) { return conjugate(matrix_transpose(a)); }

Tensor means_of_pairs(const Tensor& values) {
  return 0.5 * every_other(values, values.ndim() - 1, 0) + 0.5 * every_other(values, values.ndim() - 1, 1);
}

}  // namespace lamina::detail
