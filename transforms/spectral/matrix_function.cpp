// Functions of a symmetric matrix. They are ops, but stand here because their derivatives differentiate f.

#include "lamina/ops/elementwise.hpp"
#include "lamina/ops/linalg.hpp"
#include "src/dispatch/recorder.hpp"
#include "src/ops/complex_linalg.hpp"
#include "src/ops/linalg.hpp"
#include "src/ops/reduction.hpp"
#include "src/ops/validation.hpp"
#include "transforms/arguments.hpp"
#include "transforms/spectral/series.hpp"
#include "transforms/vmap.hpp"

namespace lamina {

using namespace detail;

namespace {

Tensor function_of_symmetric(const Tensor& a, ElementwiseFunction f, bool needs_positive) {
  require_square_matrices("a", a);
  if (is_complex(a.dtype()))
    return symmetric_part(from_real_form(function_of_symmetric(real_form(a), f, needs_positive)));
  check_holds_both_triangles(a);
  const int order = is_concrete(a) || a.numel() == 0 ? 0 : ask_pending_derivatives();
  const bool by_series = order > 0 && series_is_affordable(rows_of(a.shape()), order);
  const Tensor decomposed = by_series ? as_constant(a) : a;
  const TensorList eigen = bind_all(Eigh{.vectors = true}, Inputs::of(decomposed));
  const Tensor& w = eigen[0];
  const Tensor& v = eigen[1];
  if (needs_positive)
    check_values(ErrorKind::Linalg, !(w <= 0), "a is not positive definite: it has the eigenvalue {}", {w});
  const Tensor scaled =
      by_series ? matrix_product(v, matrix_series(f, in_eigenbasis(a, w, v), order)) : v * as_row(f(w));
  return symmetric_part(matrix_product(scaled, matrix_transpose(v)));
}

}  // namespace

Tensor detail::apply_to_eigenvalues(const Tensor& a, ElementwiseFunction f) {
  constexpr const char* name = "linalg::matrix_function";
  const OpScope op(name, a);
  const auto of_one_value = [&](const TensorList& x) {
    const TensorList y = call_user(name, [&](const TensorList& t) { return TensorList{f(t[0])}; }, x);
    require_like(name, "result of f", y, "argument", types_of(x));
    return y;
  };
  // f sees one value of each matrix at a time, so it is elementwise whatever it does.
  const auto of_each_value = [&](const Tensor& x) {
    const std::int64_t axis = x.ndim() - 1;
    const BatchedList y = run_batched(name, x.shape()[axis], {{as_column(x), axis}}, of_one_value);
    return reshape_to(batch_at(y[0], x.shape()[axis], axis), x.shape());
  };
  return function_of_symmetric(a, of_each_value, false);
}

Tensor linalg::matrix_sqrt(const Tensor& a) {
  const OpScope op("linalg::matrix_sqrt", a);
  return function_of_symmetric(a, [](const Tensor& w) { return sqrt(w); }, true);
}

Tensor linalg::matrix_log(const Tensor& a) {
  const OpScope op("linalg::matrix_log", a);
  return function_of_symmetric(a, [](const Tensor& w) { return log(w); }, true);
}

}  // namespace lamina
