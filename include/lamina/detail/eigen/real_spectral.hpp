#pragma once

#include <Eigen/SVD>
#include <algorithm>
#include <optional>

#include "lamina/detail/eigen/real_matrix.hpp"
#include "lamina/ops/linalg.hpp"
#include "lamina/ops/products.hpp"

// Eigen's iterations stop when the values have converged, which at a diagonal matrix is before any derivative has.
// These classes keep Eigen's interface, and call lamina's ops.
namespace lamina::detail::eigen {

template <class Derived>
class RealSvd : public Eigen::SVDBase<Derived> {
 public:
  // NOLINTBEGIN(bugprone-crtp-constructor-accessibility): the solvers inherit these.
  RealSvd() = default;
  RealSvd(Eigen::Index rows, Eigen::Index cols, unsigned options = 0) { this->allocate(rows, cols, options); }
  // NOLINTEND(bugprone-crtp-constructor-accessibility)
  template <class Input>
  explicit RealSvd(const Eigen::EigenBase<Input>& input, unsigned options = 0) {
    decompose(input, options);
  }

  template <class Input>
  Derived& compute(const Eigen::EigenBase<Input>& input, std::optional<unsigned> options = none) {
    decompose(input, options.value_or(this->m_computationOptions));
    return this->derived();
  }

  // By the pseudo-inverse, which is smooth at repeated singular values, where U and V are not.
  template <class Rhs>
  auto solve(const Eigen::MatrixBase<Rhs>& b) const {
    std::optional<double> threshold;
    if (this->m_usePrescribedThreshold) threshold = static_cast<double>(this->m_prescribedThreshold);
    Eigen::Matrix<Real, RealSvd::ColsAtCompileTime, RealSvd::RowsAtCompileTime> inverse;
    input_.assign(inverse, linalg::pinv(input_.tensor(), threshold));
    return (inverse * b).eval();
  }

  // Only these two, and rank(), branch.
  Eigen::ComputationInfo info() const { return input_.is_finite() ? Eigen::Success : Eigen::InvalidInput; }
  Eigen::Index nonzeroSingularValues() const {
    Eigen::Index count = this->m_singularValues.size();
    while (count > 0 && this->m_singularValues[count - 1] == 0) --count;
    return count;
  }

  void setSwitchSize(int /*size*/) {}  // It only chooses between two of Eigen's algorithms.

 private:
  template <class Input>
  void decompose(const Eigen::EigenBase<Input>& input, unsigned options) {
    const Eigen::Index rows = input.rows();
    const Eigen::Index cols = input.cols();
    const Eigen::Index thin = std::min(rows, cols);
    this->allocate(rows, cols, options);
    input_ = PackedMatrix(to_reals(input.derived()));
    if (this->computeU() || this->computeV()) {
      const auto [u, s, vh] = linalg::svd(input_.tensor(), rows > cols ? this->m_computeFullU : this->m_computeFullV);
      input_.assign(this->m_singularValues, s);
      if (this->computeU()) input_.assign(this->m_matrixU, u);
      if (this->computeV()) input_.assign(this->m_matrixV, transpose(vh, 0, 1));
    } else {
      input_.assign(this->m_singularValues, linalg::svdvals(input_.tensor()));
    }
    this->m_nonzeroSingularValues = thin;  // rank() counts down from here.
    this->m_isInitialized = true;
  }

  PackedMatrix input_;
};

}  // namespace lamina::detail::eigen

namespace Eigen {

template <lamina::detail::eigen::OfReals M, int Options>
class JacobiSVD<M, Options> : public lamina::detail::eigen::RealSvd<JacobiSVD<M, Options>> {
 public:
  using JacobiSVD::RealSvd::RealSvd;
};

#if EIGEN_VERSION_AT_LEAST(5, 0, 0)
template <lamina::detail::eigen::OfReals M, int Options>
class BDCSVD<M, Options> : public lamina::detail::eigen::RealSvd<BDCSVD<M, Options>> {
#else
template <lamina::detail::eigen::OfReals M>
class BDCSVD<M> : public lamina::detail::eigen::RealSvd<BDCSVD<M>> {
#endif
 public:
  using BDCSVD::RealSvd::RealSvd;
};

template <class>
class SelfAdjointEigenSolver;

template <lamina::detail::eigen::OfReals M>
class SelfAdjointEigenSolver<M> {
 public:
  using MatrixType = M;
  using Scalar = lamina::Real;
  using RealScalar = lamina::Real;
  using Index = Eigen::Index;
  static constexpr int Size = M::RowsAtCompileTime;
  using EigenvectorsType = Matrix<Scalar, Size, Size, ColMajor, M::MaxColsAtCompileTime, M::MaxColsAtCompileTime>;
  using RealVectorType = typename internal::plain_col_type<M>::type;
  using VectorType = RealVectorType;
  using SubDiagonalType = Matrix<Scalar, Size == Dynamic ? Dynamic : std::max(Size - 1, 1), 1>;

  SelfAdjointEigenSolver() = default;
  explicit SelfAdjointEigenSolver(Index /*size*/) {}
  template <class Input>
  explicit SelfAdjointEigenSolver(const EigenBase<Input>& input, int options = ComputeEigenvectors) {
    compute(input, options);
  }

  // Reads the lower triangle.
  template <class Input>
  SelfAdjointEigenSolver& compute(const EigenBase<Input>& input, int options = ComputeEigenvectors) {
    auto matrix = lamina::detail::eigen::to_reals(input.derived());
    eigen_assert(matrix.rows() == matrix.cols());
    for (Index j = 0; j < matrix.cols(); ++j)
      for (Index i = 0; i < j; ++i) matrix(i, j) = matrix(j, i);
    input_ = lamina::detail::eigen::PackedMatrix(matrix);
    has_vectors_ = (options & ComputeEigenvectors) != 0;
    if (has_vectors_) {
      const auto [values, vectors] = lamina::linalg::eigh(input_.tensor());
      input_.assign(m_eivalues, values);
      input_.assign(m_eivec, vectors);
    } else {
      input_.assign(m_eivalues, lamina::linalg::eigvalsh(input_.tensor()));
    }
    return *this;
  }
  SelfAdjointEigenSolver& computeDirect(const M& matrix, int options = ComputeEigenvectors) {
    return compute(matrix, options);
  }
  SelfAdjointEigenSolver& computeFromTridiagonal(const RealVectorType& diagonal, const SubDiagonalType& below,
                                                 int options = ComputeEigenvectors) {
    EigenvectorsType matrix = diagonal.asDiagonal();
    for (Index i = 1; i < diagonal.size(); ++i) matrix(i, i - 1) = below[i - 1];
    return compute(matrix, options);
  }

  const RealVectorType& eigenvalues() const { return m_eivalues; }
  const EigenvectorsType& eigenvectors() const {
    eigen_assert(has_vectors_);
    return m_eivec;
  }
  M operatorSqrt() const { return function_of_input(lamina::sqrt); }
  M operatorInverseSqrt() const { return function_of_input(lamina::rsqrt); }
  ComputationInfo info() const { return input_.is_finite() ? Success : NoConvergence; }

 protected:
  // GeneralizedSelfAdjointEigenSolver knows them by these names.
  EigenvectorsType m_eivec;
  RealVectorType m_eivalues;

 private:
  M function_of_input(lamina::Tensor (*f)(const lamina::Tensor&)) const {
    const auto [values, vectors] = lamina::linalg::eigh(input_.tensor());
    M result;
    input_.assign(result, lamina::matmul(vectors * f(values), lamina::transpose(vectors, 0, 1)));
    return result;
  }

  lamina::detail::eigen::PackedMatrix input_;
  bool has_vectors_ = false;
};

}  // namespace Eigen
