// The orthogonal and spectral factorisations, and the ops that rest on the singular value decomposition.

#include <cmath>

#include "lamina/ops/elementwise.hpp"
#include "lamina/ops/linalg.hpp"
#include "lamina/ops/products.hpp"
#include "lamina/ops/reduction.hpp"
#include "lamina/ops/shape.hpp"
#include "src/core/dense.hpp"
#include "src/dispatch/complex.hpp"
#include "src/ops/complex_linalg.hpp"
#include "src/ops/linalg.hpp"
#include "src/ops/surrogate.hpp"
#include "src/ops/validation.hpp"

namespace lamina::linalg {

using namespace detail;

namespace {

// a = u diag(s) v^H
struct Singular {
  Tensor s, u{}, v{};
};

Singular decompose(const Svd& op, const Tensor& a) {
  const bool is_wide = rows_of(a.shape()) < columns_of(a.shape());
  const Tensor tall = is_wide ? adjoint_of(a) : a;
  const TensorList results = bind_all(op, Inputs::of(tall));
  if (op.vectors == SingularVectors::None) return {results[0]};
  return {results[0], results[is_wide ? 2 : 1], results[is_wide ? 1 : 2]};
}

// The fraction of the largest singular value up to which one is ignored. By default it is what rounding can account
// for. That of the elements does not grow with the longer side. That of the decomposition does, but is in float64.
double rank_cutoff(const Tensor& a, std::optional<double> rtol) {
  if (rtol && !(*rtol >= 0)) fail<ValueError>("rtol must be 0 or more, got {}", *rtol);
  if (rtol) return std::min(*rtol, 1.0);
  const auto shorter = static_cast<double>(std::min(rows_of(a.shape()), columns_of(a.shape())));
  const auto longer = static_cast<double>(std::max(rows_of(a.shape()), columns_of(a.shape())));
  return std::min(longer * epsilon_of(a.dtype()),
                  (8 + std::sqrt(shorter)) * epsilon_of(a.dtype()) + longer * epsilon_of(float64));
}

// pinv(a) b, where an undefined b is the identity. It divides by the block u^T a v, not by s, which keeps every
// derivative right at repeated values.
Tensor apply_pseudo_inverse(const Tensor& a, double cutoff, const Tensor& b) {
  if (is_complex(a.dtype()))
    return b.defined() ? from_real_columns(apply_pseudo_inverse(real_form(a), cutoff, real_columns(b)))
                       : from_real_form(apply_pseudo_inverse(real_form(a), cutoff, {}));
  const auto [s, u, v] = decompose({SingularVectors::Reduced, cutoff}, a);
  const Tensor values = stop_gradient(s);
  const Tensor largest = slice_axis(values, s.ndim() - 1, {.size = std::min<std::int64_t>(s.shape().back(), 1)});
  const Tensor divisors = where(values <= cutoff * largest, infinity, values);
  // Only derivatives read the block, and a concrete one has none.
  const Tensor block = is_concrete(s) ? diag_embed(s) : matrix_product(matrix_transpose(u), matrix_product(a, v));
  // Dividing last keeps the tangents in range where a and b are both huge or both tiny.
  const Tensor c = b.defined() ? matmul(matrix_transpose(u), b) : matrix_transpose(u);
  const Shape blocks = replaced(c.shape(), c.ndim() - 1, rows_of(c.shape()));
  return matmul(v, divide_rows(expand_to(block, blocks), divisors, c));
}

Tensor polar_factor(const Tensor& a) {
  const auto [s, u, v] = decompose({SingularVectors::Reduced, epsilon_of(a.dtype())}, a);
  return matrix_product(u, matrix_transpose(v));
}

// The real form has every derivative at repeated singular values. Below full rank the factor jumps, and has none.
Tensor complex_polar_factor(const Tensor& a) {
  const auto [s, u, v] = decompose({SingularVectors::Reduced}, stop_gradient(a));
  Tensor value = matrix_product(u, adjoint_of(v));
  if (is_untraced_complex(a) || a.numel() == 0) return value;
  const Tensor is_deficient = amin(s, -1) <= resolution_of_values(s);
  const Tensor validity = where(is_deficient, std::numeric_limits<double>::quiet_NaN(),
                                filled(with_dtype(type_of(is_deficient), s.dtype()), 1));
  return with_derivatives_of(from_real_form(polar_factor(real_form(a)) * per_matrix(validity)), value);
}

void require_square_factor(const Tensor& a, std::int64_t size) {
  require_valid_shape(with_core_shape(type_of(a), {size, size}).shape);
}

// The norm of the matrices in the last two axes.
Tensor norm_of_matrices(const Tensor& a, std::string_view ord) {
  if (ord == "fro") return vector_norm(a, 2, {-2, -1});
  if (ord == "nuc" && is_complex(a.dtype())) return 0.5 * norm_of_matrices(real_form(a), ord);
  if (ord == "nuc") return sum(decompose({SingularVectors::None, epsilon_of(a.dtype())}, a).s, -1);

  const bool smallest = ord.starts_with('-');
  const std::string_view kind = ord.substr(smallest ? 1 : 0);
  if (kind != "1" && kind != "2" && kind != "inf")
    fail<ValueError>("ord must be fro, nuc, 1, -1, 2, -2, inf or -inf, got \"{}\"", ord);
  const Tensor candidates = kind == "2" ? svdvals(a) : sum(abs(a), kind == "1" ? -2 : -1);
  if (candidates.shape().back() > 0) return smallest ? amin(candidates, -1) : amax(candidates, -1);
  if (smallest)
    fail<ShapeError>("ord {} is a minimum, and a {} by {} matrix has nothing to take it of", ord, rows_of(a.shape()),
                     columns_of(a.shape()));
  return sum(candidates, -1);
}

}  // namespace

QrResult qr(const Tensor& a, std::string_view mode) {
  const OpScope op("linalg::qr", a);
  require_matrices("a", a);
  const bool complete = mode == "complete";
  if (!complete && mode != "reduced") fail<ValueError>("mode must be reduced or complete, got \"{}\"", mode);
  if (complete) require_square_factor(a, rows_of(a.shape()));
  const TensorList results = bind_all(Qr{complete}, Inputs::of(a));
  return {results[0], results[1]};
}

EighResult eigh(const Tensor& a) {
  const OpScope op("linalg::eigh", a);
  require_square_matrices("a", a);
  check_holds_both_triangles(a);
  const TensorList results = bind_all(Eigh{.vectors = true}, Inputs::of(a));
  return {results[0], results[1]};
}

Tensor eigvalsh(const Tensor& a) {
  const OpScope op("linalg::eigvalsh", a);
  require_square_matrices("a", a);
  check_holds_both_triangles(a);
  return bind(Eigh{.vectors = false}, a);
}

EigResult eig(const Tensor& a) {
  const OpScope op("linalg::eig", a);
  require_square_matrices("a", a);
  const TensorList results = complex_factors(Factorisation::Eig, convert(a, complex_dtype(a.dtype())));
  return {results[0], results[1]};
}

Tensor eigvals(const Tensor& a) {
  const OpScope op("linalg::eigvals", a);
  require_square_matrices("a", a);
  return complex_factors(Factorisation::Eigenvalues, convert(a, complex_dtype(a.dtype())))[0];
}

SvdResult svd(const Tensor& a, bool full_matrices) {
  const OpScope op("linalg::svd", a);
  require_matrices("a", a);
  if (full_matrices) require_square_factor(a, std::max(rows_of(a.shape()), columns_of(a.shape())));
  const auto [s, u, v] = decompose({full_matrices ? SingularVectors::Full : SingularVectors::Reduced}, a);
  return {u, s, adjoint_of(v)};
}

Tensor svdvals(const Tensor& a) {
  const OpScope op("linalg::svdvals", a);
  require_matrices("a", a);
  return decompose({SingularVectors::None}, a).s;
}

PolarResult polar(const Tensor& a) {
  const OpScope op("linalg::polar", a);
  require_matrices("a", a);
  require_square_factor(a, columns_of(a.shape()));
  const Tensor rotation = is_complex(a.dtype()) ? complex_polar_factor(a) : polar_factor(a);
  return {rotation, symmetric_part(matrix_product(adjoint_of(rotation), a))};
}

Tensor pinv(const Tensor& a, std::optional<double> rtol) {
  const OpScope op("linalg::pinv", a);
  require_matrices("a", a);
  return apply_pseudo_inverse(a, rank_cutoff(a, rtol), {});
}

Tensor lstsq(const Tensor& a, const Tensor& b, std::optional<double> rtol) {
  const OpScope op("linalg::lstsq", a, b);
  require_matrices("a", a);
  const double cutoff = rank_cutoff(a, rtol);
  return with_right_hand_sides(a, b, [&](const Tensor& columns) { return apply_pseudo_inverse(a, cutoff, columns); });
}

Tensor matrix_norm(const Tensor& a, std::string_view ord, const Dims& dim, bool keepdim) {
  const OpScope op("linalg::matrix_norm", a);
  require_matrices("a", a);
  if (dim.size() != 2) fail<ValueError>("dim must name two dims, got {}", dim);
  const Axes axes = checked_axes(dim, a.ndim());
  const Tensor norms = norm_of_matrices(permute_axes(a, joined(other_axes(axes, a.ndim()), axes)), ord);
  return keepdim ? reshape_to(norms, with_ones_at(a.shape(), axes)) : norms;
}

}  // namespace lamina::linalg
