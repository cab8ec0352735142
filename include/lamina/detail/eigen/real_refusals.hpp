#pragma once

#include <Eigen/Core>
#include <complex>
#include <concepts>

#include "lamina/detail/eigen/real_base.hpp"
#include "lamina/detail/misuse.hpp"

// The algorithms that would lose a derivative, and that lamina does not replace, do not compile on Real. Each template
// is declared here, so that its own header may be included before or after this one.
namespace lamina::detail::eigen {

template <class Solver>
concept SolvesReals = std::same_as<typename Eigen::internal::traits<Solver>::MatrixType::Scalar, Real>;

template <class Expression>
concept OfComplexReals = std::same_as<ScalarOf<Expression>, std::complex<Real>>;

template <class T>
concept IsReal = std::same_as<T, Real>;

template <class T>
struct NoIterativeSolver {
  static_assert(never<T>,
                "lamina: Eigen's iterative solvers and incomplete factorisations stop when the values are good enough, "
                "and so lose derivatives of Real; use SimplicialLDLT, SparseLU or lm::custom_root");
};

template <class T>
struct NoSparseQR {
  static_assert(never<T>, "lamina: SparseQR loses derivatives of Real at zeros; use SparseLU, or a dense QR");
};

template <class T>
struct NoGeneralEigensolver {
  static_assert(never<T>,
                "lamina: Eigen's general eigensolvers lose derivatives of Real at zeros; use SelfAdjointEigenSolver or "
                "JacobiSVD, or solve on doubles and refine with lm::custom_root");
};

template <class T>
struct NoMatrixFunction {
  static_assert(never<T>,
                "lamina: Eigen's matrix functions other than exp lose derivatives of Real at zeros; pack the matrix "
                "and use lm::linalg::matrix_function, matrix_sqrt, matrix_log or matrix_power");
};

template <class T>
struct NoNonlinearSolver {
  static_assert(
      never<T>,
      "lamina: Eigen's nonlinear solvers stop when the values have converged, and so lose derivatives of Real; use "
      "lm::custom_root. They are known by a call of colwise().blueNorm(): for that norm itself, use stableNorm()");
};

template <class T>
struct NoSpecialFunction {
  static_assert(never<T>,
                "lamina: of Eigen's special functions, only erf, erfc and lgamma work on Real; apply one of lamina's "
                "ops to x.tensor(), or give the derivative with lm::custom_jvp");
  static Real run(const Real& x);
};

template <class T>
struct NoTensorScratch {
  static_assert(never<T>,
                "lamina: the contractions, convolutions, scans, FFTs and custom ops of Eigen::Tensor write to raw "
                "memory, which cannot hold a Real; use a matrix product, or lamina's ops on tensors");
  template <class... Arguments>
  explicit NoTensorScratch(const Arguments&... /*arguments*/) {}
};

template <class T>
struct NoComplexMatrix {
  static_assert(never<T>,
                "lamina: Eigen loses derivatives of std::complex<Real> at zeros; keep the real and imaginary parts in "
                "matrices of Real");
};

template <class T>
struct NotThroughMatrixBase {
  static_assert(never<T>,
                "lamina: makeHouseholder and rotations lose derivatives of Real when they are called on a MatrixBase; "
                "call them on derived(), or on a Matrix");
};

// MatrixBase::makeHouseholder is known by its call of abs2(imag(x)).
struct ImaginaryPart : Real {
  ImaginaryPart(const Real& zero) : Real(zero) {}
};

}  // namespace lamina::detail::eigen

namespace Eigen {

// NOLINTBEGIN(bugprone-macro-parentheses,readability-redundant-declaration): the arguments name templates.
#define LAMINA_REFUSE(KEYWORD, NAME, CONCEPT, REASON)               \
  template <class>                                                  \
  KEYWORD NAME;                                                     \
  template <lamina::detail::eigen::CONCEPT T>                       \
  KEYWORD NAME<T> : public lamina::detail::eigen::REASON<NAME<T>> { \
   public:                                                          \
    template <class... Arguments>                                   \
    explicit NAME(const Arguments&...) {}                           \
  }
// NOLINTEND(bugprone-macro-parentheses,readability-redundant-declaration)

LAMINA_REFUSE(class, IterativeSolverBase, SolvesReals, NoIterativeSolver);
LAMINA_REFUSE(class, NNLS, OfReals, NoIterativeSolver);
LAMINA_REFUSE(class, EigenSolver, OfReals, NoGeneralEigensolver);
LAMINA_REFUSE(class, GeneralizedEigenSolver, OfReals, NoGeneralEigensolver);
LAMINA_REFUSE(class, RealSchur, OfReals, NoGeneralEigensolver);
LAMINA_REFUSE(class, RealQZ, OfReals, NoGeneralEigensolver);
LAMINA_REFUSE(class, ComplexEigenSolver, OfReals, NoGeneralEigensolver);
LAMINA_REFUSE(class, ComplexSchur, OfReals, NoGeneralEigensolver);
LAMINA_REFUSE(class, MatrixFunctionReturnValue, OfReals, NoMatrixFunction);
LAMINA_REFUSE(class, MatrixSquareRootReturnValue, OfReals, NoMatrixFunction);
LAMINA_REFUSE(class, MatrixLogarithmReturnValue, OfReals, NoMatrixFunction);
LAMINA_REFUSE(class, MatrixPowerReturnValue, OfReals, NoMatrixFunction);
LAMINA_REFUSE(class, MatrixComplexPowerReturnValue, OfReals, NoMatrixFunction);
LAMINA_REFUSE(class, MatrixPower, OfReals, NoMatrixFunction);

template <class, class>
class IncompleteLUT;
template <lamina::detail::eigen::IsReal T, class Place>
class IncompleteLUT<T, Place> : public lamina::detail::eigen::NoIterativeSolver<IncompleteLUT<T, Place>> {};

template <class, int, class>
class IncompleteCholesky;
template <lamina::detail::eigen::IsReal T, int Triangle, class Ordering>
class IncompleteCholesky<T, Triangle, Ordering>
    : public lamina::detail::eigen::NoIterativeSolver<IncompleteCholesky<T, Triangle, Ordering>> {};

template <class, class>
class SparseQR;
template <lamina::detail::eigen::OfReals M, class Ordering>
class SparseQR<M, Ordering> : public lamina::detail::eigen::NoSparseQR<SparseQR<M, Ordering>> {};

template <class, int>
class PolynomialSolverBase;
template <lamina::detail::eigen::IsReal T, int Degree>
class PolynomialSolverBase<T, Degree>
    : public lamina::detail::eigen::NoGeneralEigensolver<PolynomialSolverBase<T, Degree>> {};

template <class, class, class, class>
class TensorContractionOp;
template <class Dims, lamina::detail::eigen::OfReals Lhs, class Rhs, class Output>
class TensorContractionOp<Dims, Lhs, Rhs, Output> : public lamina::detail::eigen::NoTensorScratch<Dims> {
 public:
  using TensorContractionOp::NoTensorScratch::NoTensorScratch;
};

template <class, class, class>
class TensorConvolutionOp;
template <class Dims, lamina::detail::eigen::OfReals Input, class Kernel>
class TensorConvolutionOp<Dims, Input, Kernel> : public lamina::detail::eigen::NoTensorScratch<Dims> {
 public:
  using TensorConvolutionOp::NoTensorScratch::NoTensorScratch;
};

template <class, class>
class TensorScanOp;
template <class Reducer, lamina::detail::eigen::OfReals Input>
class TensorScanOp<Reducer, Input> : public lamina::detail::eigen::NoTensorScratch<Reducer> {
 public:
  using TensorScanOp::NoTensorScratch::NoTensorScratch;
};

template <class, class, int, int>
class TensorFFTOp;
template <class Dims, lamina::detail::eigen::OfReals Input, int Part, int Direction>
class TensorFFTOp<Dims, Input, Part, Direction> : public lamina::detail::eigen::NoTensorScratch<Dims> {
 public:
  using TensorFFTOp::NoTensorScratch::NoTensorScratch;
};

template <class, class>
class TensorCustomUnaryOp;
template <class Function, lamina::detail::eigen::OfReals Input>
class TensorCustomUnaryOp<Function, Input> : public lamina::detail::eigen::NoTensorScratch<Function> {
 public:
  using TensorCustomUnaryOp::NoTensorScratch::NoTensorScratch;
};

template <class, class, class>
class TensorCustomBinaryOp;
template <class Function, lamina::detail::eigen::OfReals Lhs, class Rhs>
class TensorCustomBinaryOp<Function, Lhs, Rhs> : public lamina::detail::eigen::NoTensorScratch<Function> {
 public:
  using TensorCustomBinaryOp::NoTensorScratch::NoTensorScratch;
};

// Two modules each have a template called LevenbergMarquardt, so neither can be declared. One takes these functors.
template <class, int, int>
struct DenseFunctor;
template <lamina::detail::eigen::IsReal T, int Inputs, int Values>
struct DenseFunctor<T, Inputs, Values> : lamina::detail::eigen::NoNonlinearSolver<DenseFunctor<T, Inputs, Values>> {};

template <class, class>
struct SparseFunctor;
template <lamina::detail::eigen::IsReal T, class Place>
struct SparseFunctor<T, Place> : lamina::detail::eigen::NoNonlinearSolver<SparseFunctor<T, Place>> {};

template <>
struct NumTraits<lamina::detail::eigen::ImaginaryPart> : NumTraits<lamina::Real> {};

namespace internal {

// The other, and HybridNonLinearSolver, call colwise().blueNorm().
template <lamina::detail::eigen::IsReal T>
struct member_blueNorm<T, T> : member_stableNorm<T, T>, lamina::detail::eigen::NoNonlinearSolver<T> {};

LAMINA_REFUSE(struct, ndtri_impl, IsReal, NoSpecialFunction);
LAMINA_REFUSE(struct, cephes_helper, IsReal, NoSpecialFunction);  // Under igamma, zeta and polygamma.
#undef LAMINA_REFUSE

template <lamina::detail::eigen::OfComplexReals Derived>
struct dense_xpr_base<Derived, MatrixXpr> : lamina::detail::eigen::NoComplexMatrix<Derived> {
  using type = MatrixBase<Derived>;
};

template <>
struct imag_retval<lamina::Real> {
  using type = lamina::detail::eigen::ImaginaryPart;
};
template <std::same_as<lamina::detail::eigen::ImaginaryPart> T>
struct abs2_impl<T> : abs2_impl<lamina::Real>, lamina::detail::eigen::NotThroughMatrixBase<T> {};

template <class T, int Size, int Alignment>
struct apply_rotation_in_the_plane_selector<T, lamina::Real, Size, Alignment, false> {
  template <class... Arguments>
  static void run(const Arguments&...) {
    lamina::detail::eigen::NotThroughMatrixBase<T>();
  }
};

}  // namespace internal
}  // namespace Eigen
