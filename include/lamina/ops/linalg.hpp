#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string_view>

#include "lamina/detail/function_ref.hpp"
#include "lamina/fields.hpp"
#include "lamina/tensor.hpp"

namespace lamina::detail {
Tensor apply_to_eigenvalues(const Tensor& a, FunctionRef<Tensor(const Tensor&)> f);
}

// Matrices are the last two dims, and leading dims broadcast.
namespace lamina::linalg {

struct SolveExResult {
  Tensor result, info;
  LAMINA_FIELDS(result, info)
};

struct InvExResult {
  Tensor inverse, info;
  LAMINA_FIELDS(inverse, info)
};

struct CholeskyExResult {
  Tensor L, info;
  LAMINA_FIELDS(L, info)
};

struct LuFactorResult {
  Tensor LU, pivots;
  LAMINA_FIELDS(LU, pivots)
};

struct SlogdetResult {
  Tensor sign, logabsdet;
  LAMINA_FIELDS(sign, logabsdet)
};

struct QrResult {
  Tensor Q, R;
  LAMINA_FIELDS(Q, R)
};

struct EighResult {
  Tensor eigenvalues, eigenvectors;
  LAMINA_FIELDS(eigenvalues, eigenvectors)
};

struct EigResult {
  Tensor eigenvalues, eigenvectors;
  LAMINA_FIELDS(eigenvalues, eigenvectors)
};

struct SvdResult {
  Tensor U, S, Vh;
  LAMINA_FIELDS(U, S, Vh)
};

struct PolarResult {
  Tensor U, P;
  LAMINA_FIELDS(U, P)
};

// b holds vectors if it is 1-d or has the shape of a without its last dim.
Tensor solve(const Tensor& a, const Tensor& b);
Tensor inv(const Tensor& a);
Tensor cholesky(const Tensor& a, bool upper = false);

// Where the three above throw a LinalgError, these give an int32 info above 0, one for each matrix.
SolveExResult solve_ex(const Tensor& a, const Tensor& b);
InvExResult inv_ex(const Tensor& a);
CholeskyExResult cholesky_ex(const Tensor& a, bool upper = false);

// These read one triangle; the other has zero derivative.
Tensor solve_triangular(const Tensor& a, const Tensor& b, bool upper, bool left = true, bool unitriangular = false);
Tensor cholesky_solve(const Tensor& b, const Tensor& factor, bool upper = false);

// The pivots are int32 row swaps that count from 1, as in LAPACK.
LuFactorResult lu_factor(const Tensor& a);
Tensor lu_solve(const Tensor& lu, const Tensor& pivots, const Tensor& b, bool left = true, bool adjoint = false);

Tensor det(const Tensor& a);
SlogdetResult slogdet(const Tensor& a);
QrResult qr(const Tensor& a, std::string_view mode = "reduced");
EighResult eigh(const Tensor& a);  // Eigenvalues ascend, and eigenvectors are columns.
Tensor eigvalsh(const Tensor& a);
// Of any square matrix. The results are complex, and the eigenvalues ascend by real part, then by imaginary part.
EigResult eig(const Tensor& a);
Tensor eigvals(const Tensor& a);
SvdResult svd(const Tensor& a, bool full_matrices = true);
Tensor svdvals(const Tensor& a);
PolarResult polar(const Tensor& a);  // a = U P, with U orthogonal and P symmetric positive semi-definite.
Tensor pinv(const Tensor& a, std::optional<double> rtol = none);
Tensor lstsq(const Tensor& a, const Tensor& b, std::optional<double> rtol = none);  // The minimum-norm solution.

// V f(w) V^T of a symmetric a, for an elementwise f. Its derivatives are exact at repeated eigenvalues too.
template <std::invocable<const Tensor&> F = Tensor(*)(const Tensor&)>
Tensor matrix_function(const Tensor& a, F f) {
  return detail::apply_to_eigenvalues(a, [&](const Tensor& w) -> Tensor { return f(w); });
}
// The same, of a positive definite a.
Tensor matrix_sqrt(const Tensor& a);
Tensor matrix_log(const Tensor& a);

Tensor matrix_exp(const Tensor& a);
Tensor matrix_power(const Tensor& a, std::int64_t n);
Tensor cross(const Tensor& input, const Tensor& other, Dim dim = -1);
Tensor vector_norm(const Tensor& input, double ord = 2, const Dims& dim = {}, bool keepdim = false);
// ord is one of fro, nuc, 1, -1, 2, -2, inf and -inf.
Tensor matrix_norm(const Tensor& a, std::string_view ord = "fro", const Dims& dim = {-2, -1}, bool keepdim = false);

}  // namespace lamina::linalg
