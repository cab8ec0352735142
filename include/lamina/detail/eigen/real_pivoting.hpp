#pragma once

#include <Eigen/Cholesky>
#include <Eigen/LU>
#include <Eigen/QR>
#include <algorithm>
#include <optional>
#include <utility>

#include "lamina/detail/eigen/real_matrix.hpp"
#include "lamina/detail/real_factors.hpp"
#include "lamina/ops/linalg.hpp"

// Eigen's interfaces to the factorisations of real_factors.hpp. Only a member that gives integers or bools forks.
namespace lamina::detail::eigen {

template <class Expression>
RealGrid grid_of(const Expression& expression) {
  return {expression.rows(), expression.cols(), row_major_elements(expression)};
}

template <class Matrix>
Matrix from_grid(const RealGrid& grid) {
  Matrix matrix;
  assign_row_major(matrix, grid.rows, grid.cols, grid.elements);
  return matrix;
}

template <class Derived, class M, Pivoting kind, int Triangle = Eigen::Lower>
class PivotingSolver : public Eigen::SolverBase<Derived> {
 public:
  using MatrixType = M;
  using PlainObject = typename M::PlainObject;
  using Scalar = Real;
  using RealScalar = Real;
  using StorageIndex = int;
  using Index = Eigen::Index;
  using InverseType = Eigen::Matrix<Real, M::ColsAtCompileTime, M::RowsAtCompileTime>;
  using RowPermutation = Eigen::PermutationMatrix<M::RowsAtCompileTime, M::MaxRowsAtCompileTime>;
  using ColumnPermutation = Eigen::PermutationMatrix<M::ColsAtCompileTime, M::MaxColsAtCompileTime>;

  // NOLINTBEGIN(bugprone-crtp-constructor-accessibility): the solvers inherit these.
  PivotingSolver() = default;
  explicit PivotingSolver(Index /*size*/) {}
  PivotingSolver(Index /*rows*/, Index /*cols*/) {}
  // NOLINTEND(bugprone-crtp-constructor-accessibility)
  template <class Input>
  explicit PivotingSolver(const Eigen::EigenBase<Input>& input) {
    factorise(input);
  }
  // With a Ref, the factors overwrite the input.
  template <class Input>
    requires(!OwnsElements<M>)
  explicit PivotingSolver(Eigen::EigenBase<Input>& input) : shown_(input.derived()) {
    factorise(input);
  }

  template <class Input>
  Derived& compute(const Eigen::EigenBase<Input>& input) {
    factorise(input);
    return this->derived();
  }
  Index rows() const { return factors_.factors.rows; }
  Index cols() const { return factors_.factors.cols; }
  Eigen::ComputationInfo info() const { return factors_.has_failed ? Eigen::NumericalIssue : Eigen::Success; }

  InverseType inverse() const { return this->solve(RealMatrix::Identity(rows(), rows())); }
  PlainObject reconstructedMatrix() const { return input_; }
  // Exactly, where Eigen estimates it.
  Real rcond() const {
    const auto norm = [](const RealMatrix& a) -> Real { return a.cwiseAbs().colwise().sum().maxCoeff(); };
    const Real condition = norm(input_) * norm(inverse());
    return where((condition > 0) & isfinite(condition), 1 / condition, 0);
  }
  // It is smooth at a singular matrix too, where the factors are not.
  Real determinant() const { return input_.determinant(); }
  Real absDeterminant() const { return abs(determinant()); }
  Real logAbsDeterminant() const { return shown_.diagonal().cwiseAbs().array().log().sum(); }
  Real signDeterminant() const {
    return where(factors_.rank() == static_cast<double>(cols()), copysign(1, determinant()), 0);
  }

  Derived& setThreshold(const Real& threshold) { return factors_.chosen_threshold = threshold, this->derived(); }
  Derived& setThreshold(Eigen::Default_t /*default*/) { return factors_.chosen_threshold.reset(), this->derived(); }
  Real threshold() const { return factors_.threshold(); }
  Real maxPivot() const { return factors_.max_pivot(); }
  Index nonzeroPivots() const { return decided_number(factors_.nonzero_pivots(), 0, std::min(rows(), cols()) + 1); }
  Index rank() const { return decided_number(factors_.rank(), 0, std::min(rows(), cols()) + 1); }
  Index dimensionOfKernel() const { return cols() - rank(); }
  bool isInjective() const { return factors_.rank() == static_cast<double>(cols()); }
  bool isSurjective() const { return factors_.rank() == static_cast<double>(rows()); }
  bool isInvertible() const { return rows() == cols() && isInjective(); }

  // NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier): Eigen calls these.
  template <class Rhs, class Destination>
  void _solve_impl(const Rhs& b, Destination& x) const {
    x = from_grid<RealMatrix>(factors_.solution(grid_of(b), false));
  }
  template <bool, class Rhs, class Destination>
  void _solve_impl_transposed(const Rhs& b, Destination& x) const {
    x = from_grid<RealMatrix>(factors_.solution(grid_of(b), true));
  }
  bool m_isInitialized = false;
  // NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)

 protected:
  template <class Input>
  void factorise(const Eigen::EigenBase<Input>& input) {
    input_ = input.derived();
    if constexpr (kind == Pivoting::Ldlt)
      for (Index j = 0; j < input_.cols(); ++j)
        for (Index i = 0; i < j; ++i)
          Triangle == Eigen::Lower ? input_(i, j) = input_(j, i) : input_(j, i) = input_(i, j);
    const std::optional<Real> threshold = factors_.chosen_threshold;
    factors_ = PivotedFactors(kind, grid_of(input_));
    factors_.chosen_threshold = threshold;
    show_factors();
  }
  void show_factors() {
    const auto marked = from_grid<PlainObject>(factors_.marked());
    if constexpr (Triangle == Eigen::Lower) shown_ = marked;
    else shown_ = marked.transpose();
    m_isInitialized = true;
  }

  template <class Swaps>
  static void decide_swaps(const std::vector<Real>& partners, Index size, Swaps& swaps) {
    swaps.resize(std::ssize(partners));
    for (Index k = 0; k < swaps.size(); ++k) swaps[k] = static_cast<int>(decided_number(partners[k], k, size));
  }
  // The product of the swaps, with the first on the left.
  template <class Permutation>
  static const Permutation& decide_order(const std::vector<Real>& partners, Index size, Permutation& order) {
    order.setIdentity(size);
    for (Index k = 0; k < std::ssize(partners); ++k)
      order.applyTranspositionOnTheRight(k, decided_number(partners[k], k, size));
    return order;
  }
  const RowPermutation& row_permutation() const {
    RowPermutation order;
    return row_order_ = decide_order(factors_.row_swaps, rows(), order).inverse();
  }
  const ColumnPermutation& column_permutation() const {
    return decide_order(factors_.column_swaps, cols(), column_order_);
  }

  // Eigen's own solver, for results whose shapes depend on the rank. It forks at each comparison.
  template <template <class...> class General>
  auto general() const {
    General<Renamed<PlainObject>> solver(rows(), cols());
    if (factors_.chosen_threshold) solver.setThreshold(*factors_.chosen_threshold);
    solver.compute(input_);
    return solver;
  }

  PlainObject input_;
  PivotedFactors factors_;
  M shown_;

 private:
  mutable RowPermutation row_order_;
  mutable ColumnPermutation column_order_;
};

}  // namespace lamina::detail::eigen

namespace Eigen {

// Up to a fixed size of 4, Eigen has a polynomial.
template <lamina::detail::eigen::OfReals M, int Size>
  requires(Size == Dynamic || Size > 4)
struct internal::determinant_impl<M, Size> {
  static lamina::Real run(const M& matrix) {
    const lamina::detail::eigen::PackedMatrix a(matrix);
    return a.elements_of(lamina::linalg::det(a.tensor())).front();
  }
};

template <lamina::detail::eigen::OriginalReals M, int Triangle>
class LDLT<M, Triangle>
    : public lamina::detail::eigen::PivotingSolver<LDLT<M, Triangle>, M, lamina::detail::Pivoting::Ldlt, Triangle> {
 public:
  using LDLT::PivotingSolver::PivotingSolver;
  static constexpr int UpLo = Triangle;
  using Traits = internal::LDLT_Traits<M, Triangle>;
  using TranspositionType = Transpositions<M::RowsAtCompileTime, M::MaxRowsAtCompileTime>;

  const M& matrixLDLT() const { return this->shown_; }
  typename Traits::MatrixL matrixL() const { return Traits::getL(this->shown_); }
  typename Traits::MatrixU matrixU() const { return Traits::getU(this->shown_); }
  Diagonal<const M> vectorD() const { return this->shown_.diagonal(); }
  const TranspositionType& transpositionsP() const {
    return this->decide_swaps(this->factors_.row_swaps, this->rows(), swaps_.indices()), swaps_;
  }
  bool isPositive() const { return this->rows() == 0 || !(vectorD().minCoeff() < 0); }
  bool isNegative() const { return this->rows() == 0 || !(vectorD().maxCoeff() > 0); }
  const LDLT& adjoint() const { return *this; }
  void setZero() { this->m_isInitialized = false; }

  template <class Rhs>
  bool solveInPlace(MatrixBase<Rhs>& b) const {
    return this->_solve_impl(b.derived(), b.derived()), true;
  }
  template <class Vector>
  LDLT& rankUpdate(const MatrixBase<Vector>& w, const lamina::Real& weight = 1) {
    if (!this->m_isInitialized) this->factorise(LDLT::PlainObject::Zero(w.size(), w.size()));
    const lamina::detail::RealGrid column{w.size(), 1, lamina::detail::eigen::row_major_elements(w)};
    for (Index j = 0; j < w.size(); ++j)
      for (Index i = 0; i < w.size(); ++i) this->input_(i, j) += weight * column(i, 0) * column(j, 0);
    this->factors_.update(column, weight);
    this->show_factors();
    return *this;
  }

 private:
  mutable TranspositionType swaps_;
};

// NOLINTBEGIN(bugprone-macro-parentheses): the argument names a template.
#if EIGEN_VERSION_AT_LEAST(5, 0, 0)
#define LAMINA_PIVOTING(NAME, KIND)                              \
  template <lamina::detail::eigen::OriginalReals M, class Place> \
  class NAME<M, Place>                                           \
      : public lamina::detail::eigen::PivotingSolver<NAME<M, Place>, M, lamina::detail::Pivoting::KIND>
#else
#define LAMINA_PIVOTING(NAME, KIND)                 \
  template <lamina::detail::eigen::OriginalReals M> \
  class NAME<M> : public lamina::detail::eigen::PivotingSolver<NAME<M>, M, lamina::detail::Pivoting::KIND>
#endif
// NOLINTEND(bugprone-macro-parentheses)

LAMINA_PIVOTING(PartialPivLU, RowLu) {
 public:
  using PartialPivLU::PivotingSolver::PivotingSolver;
  using PermutationType = typename PartialPivLU::RowPermutation;

  const M& matrixLU() const { return this->shown_; }
  const PermutationType& permutationP() const { return this->row_permutation(); }
};

LAMINA_PIVOTING(FullPivLU, FullLu) {
 public:
  using FullPivLU::PivotingSolver::PivotingSolver;
  using PermutationPType = typename FullPivLU::RowPermutation;
  using PermutationQType = typename FullPivLU::ColumnPermutation;

  const M& matrixLU() const { return this->shown_; }
  const PermutationPType& permutationP() const { return this->row_permutation(); }
  const PermutationQType& permutationQ() const { return this->column_permutation(); }
  auto kernel() const { return this->template general<Eigen::FullPivLU>().kernel().eval(); }
  auto image(const typename FullPivLU::PlainObject& original) const {
    return this->template general<Eigen::FullPivLU>()
        .image(lamina::detail::eigen::Renamed<typename FullPivLU::PlainObject>(original))
        .eval();
  }
};

LAMINA_PIVOTING(FullPivHouseholderQR, FullQr) {
 public:
  using FullPivHouseholderQR::PivotingSolver::PivotingSolver;
  using PermutationType = typename FullPivHouseholderQR::ColumnPermutation;
  using HCoeffsType = typename internal::plain_diag_type<M>::type;
  using MatrixQReturnType = Matrix<lamina::Real, M::RowsAtCompileTime, M::RowsAtCompileTime>;

  const M& matrixQR() const { return this->shown_; }
  MatrixQReturnType matrixQ() const {
    return lamina::detail::eigen::from_grid<MatrixQReturnType>(this->factors_.orthogonal_factor());
  }
  auto hCoeffs() const { return Map<const HCoeffsType>(this->factors_.taus.data(), std::ssize(this->factors_.taus)); }
  const PermutationType& colsPermutation() const { return this->column_permutation(); }
  RowVectorXi rowsTranspositions() const {
    RowVectorXi swaps;
    return this->decide_swaps(this->factors_.row_swaps, this->rows(), swaps), swaps;
  }
};

LAMINA_PIVOTING(ColPivHouseholderQR, ColumnQr) {
 public:
  using ColPivHouseholderQR::PivotingSolver::PivotingSolver;
  using PermutationType = typename ColPivHouseholderQR::ColumnPermutation;
  using HCoeffsType = typename internal::plain_diag_type<M>::type;
  using HouseholderSequenceType = HouseholderSequence<M, Map<const HCoeffsType>>;

  const M& matrixQR() const { return this->shown_; }
  const M& matrixR() const { return this->shown_; }
  HouseholderSequenceType householderQ() const { return {this->shown_, hCoeffs()}; }
  HouseholderSequenceType matrixQ() const { return householderQ(); }
  Map<const HCoeffsType> hCoeffs() const { return {this->factors_.taus.data(), std::ssize(this->factors_.taus)}; }
  const PermutationType& colsPermutation() const { return this->column_permutation(); }
};

// The shapes of its factors depend on the rank, so they are Eigen's own.
LAMINA_PIVOTING(CompleteOrthogonalDecomposition, CompleteOrthogonal) {
 public:
  using CompleteOrthogonalDecomposition::PivotingSolver::PivotingSolver;
  using typename CompleteOrthogonalDecomposition::PivotingSolver::PlainObject;

  auto pseudoInverse() const { return this->inverse(); }
  PlainObject matrixQTZ() const { return own().matrixQTZ(); }
  PlainObject matrixT() const { return matrixQTZ(); }
  lamina::detail::eigen::RealMatrix matrixZ() const { return own().matrixZ(); }
  lamina::detail::eigen::RealMatrix matrixQ() const { return own().matrixQ(); }
  lamina::detail::eigen::RealMatrix householderQ() const { return matrixQ(); }
  auto hCoeffs() const { return own().hCoeffs(); }
  auto zCoeffs() const { return own().zCoeffs(); }
  auto colsPermutation() const { return own().colsPermutation(); }

 private:
  auto own() const { return this->template general<Eigen::CompleteOrthogonalDecomposition>(); }
};
#undef LAMINA_PIVOTING

}  // namespace Eigen
