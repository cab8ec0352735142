#pragma once

#include "src/primitives/signature.hpp"

// Matrices are floating and lie in the last two axes; all operands and results have the same leading axes, B. Pivots
// are int32 [B..., k]: step i swaps line i with line pivots[i] - 1, and one out of range swaps nothing. An info is
// int32 [B...]: 0, or the first step that failed, counted from 1. A matrix that is not finite gives NaN.
namespace lamina::detail {

// (a) gives (l, info), where l is lower triangular and l l^T = (a + a^T) / 2. From a failed step on, l holds NaN.
struct Cholesky {
  static constexpr std::int64_t core_rank = 2;
  static constexpr bool has_lowering = true;
};

// (a [m, n]) gives (lu, row pivots, info): with its rows swapped, a = l u, and the unit diagonal of l is not stored.
// Complete pivoting reveals the rank, gives the column pivots as a fourth result, and has no derivative.
struct Lu {
  static constexpr std::int64_t core_rank = 2;
  static constexpr bool has_lowering = true;
  bool complete_pivoting = false;
};

// (pivots, b) swaps the rows of b, which may have any dtype, or undoes those swaps.
struct SwapRows {
  bool undo = false;
};

// (a [n, n], b [n, k]) gives x with a x = b, reading only one triangle of a.
struct TriangularSolve {
  bool upper;
  bool unit_diagonal = false;
};

// (a, lu, pivots, b [n, k]) gives x with a x = b, or a^T x = b. The value comes from the Lu of stop_gradient(a) and
// the derivative from a, so that every order reuses one factorisation.
struct Solve {
  bool transposed = false;
};

enum class DeterminantPart : std::uint8_t { Value, Sign, LogAbs };
std::string_view name_of(DeterminantPart part);

// (a, lu, pivots), as in Solve, gives [B...].
struct Determinant {
  static constexpr std::int64_t core_rank = 2;
  static constexpr bool has_lowering = true;
  DeterminantPart part;
};

// (a [m, n]) gives (q [m, k], r [k, n]), where k is m if complete, and otherwise min(m, n).
struct Qr {
  static constexpr std::int64_t core_rank = 2;
  static constexpr bool has_lowering = true;
  bool complete = false;
};

// (a) gives the ascending eigenvalues of (a + a^T) / 2 and, if wanted, the eigenvectors as columns.
struct Eigh {
  static constexpr std::int64_t core_rank = 2;
  static constexpr bool has_lowering = true;
  bool vectors;
};

enum class SingularVectors : std::uint8_t { None, Reduced, Full };
std::string_view name_of(SingularVectors vectors);

// (a [m, n]), with m >= n, gives the descending s and, if wanted, u and v with a = u diag(s) v^T.
//
// The cutoff changes only derivatives. They keep u^T a v block diagonal, with diagonal s, and never
// divide by a difference within a block. A negative cutoff gives a block to each run of equal values. Otherwise the
// values above cutoff * s[0] are one block and the rest another, which suits a function of those two subspaces.
struct Svd {
  static constexpr std::int64_t core_rank = 2;
  static constexpr bool has_lowering = true;
  SingularVectors vectors;
  double cutoff = -1;
};

// (p [m, m], q [n, n], sums [m, n], c [m, n]) gives x with p x + x q = c, at a point where p and q are diagonal. The
// value is c / sums, where the constant sums[i, j] is p[i, i] + q[j, j], or infinity to drop that equation and hold
// x[i, j] at 0. The derivative comes from p and q, which need not stay diagonal. A q of [0, 0] stands for zeros.
struct DiagonalSylvester {};

// (a, directions...) gives exp(a), differentiated once along each direction.
struct MatrixExp {
  static constexpr std::int64_t core_rank = 2;
  static constexpr bool has_lowering = true;
};

// The results of each are as those of its real namesake, and are complex but for pivots, infos, the eigenvalues of
// Eigh and singular values. The diagonal of r is real and not negative. Eig gives (values, vectors), by ascending real
// and then imaginary part. Each eigenvector and each column of v has length 1, and a largest element that is positive.
enum class Factorisation : std::uint8_t {
  Lu,
  CompleteLu,
  Determinant,
  Qr,
  CompleteQr,
  Eigh,
  Svd,
  FullSvd,
  Eig,
  Eigenvalues
};
std::string_view name_of(Factorisation kind);

// (a [m, n, 2]) holds complex matrices. So does each complex result, with its real and imaginary parts in a last axis.
struct ComplexFactors {
  static constexpr std::int64_t core_rank = 3;
  // The first element whose squared size is this near the largest counts as that, or rounding would choose among the
  // equal ones of a symmetric vector.
  static constexpr double tie = 1e-4;
  Factorisation kind;
};

inline Shape batch_shape(const Shape& matrices) { return sublist(matrices, 0, rank_of(matrices) - 2); }
inline std::int64_t rows_of(const Shape& matrices) { return matrices[matrices.size() - 2]; }
inline std::int64_t columns_of(const Shape& matrices) { return matrices.back(); }
// The type of `matrices` with its last two axes replaced.
inline TensorType with_core_shape(const TensorType& matrices, const Shape& core) {
  return {joined(batch_shape(matrices.shape), core), matrices.dtype, matrices.device};
}

TypeList result_type(const Cholesky& op, const TensorType& a);
TypeList result_type(const Lu& op, const TensorType& a);
template <OneOf<SwapRows, TriangularSolve, Solve, DiagonalSylvester> P, class... Types>
TensorType result_type(const P&, const Types&... operands) {
  return std::get<sizeof...(operands) - 1>(std::tie(operands...));
}
inline TensorType result_type(const Determinant&, const TensorType& a, const TensorType&, const TensorType&) {
  return with_core_shape(a, {});
}
TypeList result_type(const Qr& op, const TensorType& a);
TypeList result_type(const Eigh& op, const TensorType& a);
TypeList result_type(const Svd& op, const TensorType& a);
inline TensorType result_type(const MatrixExp&, const TypeList& inputs) { return inputs[0]; }
TypeList result_type(const ComplexFactors& op, const TensorType& a);

// X(primitive, name, operands, results, effect, linearity)
#define LAMINA_LINALG_PRIMITIVES(X)                                     \
  X(Cholesky, "cholesky", 1, variadic, None, Nonlinear)                 \
  X(Lu, "lu", 1, variadic, None, Nonlinear)                             \
  X(SwapRows, "swap_rows", 2, 1, None, InLastOperand)                   \
  X(TriangularSolve, "triangular_solve", 2, 1, None, InLastOperand)     \
  X(Solve, "solve", 4, 1, None, InLastOperand)                          \
  X(Determinant, "determinant", 3, 1, None, Nonlinear)                  \
  X(Qr, "qr", 1, variadic, None, Nonlinear)                             \
  X(Eigh, "eigh", 1, variadic, None, Nonlinear)                         \
  X(Svd, "svd", 1, variadic, None, Nonlinear)                           \
  X(DiagonalSylvester, "diagonal_sylvester", 4, 1, None, InLastOperand) \
  X(ComplexFactors, "complex_factors", 1, variadic, None, Nonlinear)    \
  X(MatrixExp, "matrix_exp", variadic, 1, None, Conditional)

}  // namespace lamina::detail
