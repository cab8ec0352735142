#pragma once

#include <Eigen/Cholesky>

#include "lamina/detail/eigen/real_matrix.hpp"

// Eigen's own factorisation branches on each pivot and on each column's norm, which makes (n + 1) 2^n paths. This one
// does not branch until info() is asked.
template <lamina::detail::eigen::OriginalReals M, int Triangle>
  requires lamina::detail::eigen::OwnsElements<M>
class Eigen::LLT<M, Triangle> : public LLT<lamina::detail::eigen::Renamed<M>, Triangle> {
  using General = LLT<lamina::detail::eigen::Renamed<M>, Triangle>;

 public:
  using MatrixType = M;

  LLT() = default;
  explicit LLT(Index size) : General(size) {}
  template <class Input>
  explicit LLT(const EigenBase<Input>& input) {
    compute(input);
  }

  template <class Input>
  LLT& compute(const EigenBase<Input>& input) {
    eigen_assert(input.rows() == input.cols());
    this->m_matrix = input.derived();
    this->m_l1_norm = l1_norm();
    has_failed_ = lamina::Bool(false);
    for (Index j = 0; j < input.cols(); ++j) {
      for (Index i = j; i < input.rows(); ++i) {
        lamina::Real rest = lower(i, j);
        for (Index k = 0; k < j; ++k) rest -= lower(i, k) * lower(j, k);
        if (i == j) has_failed_ = has_failed_ | (rest <= 0);
        lower(i, j) = i == j ? sqrt(rest) : rest / lower(j, j);
      }
    }
    this->m_isInitialized = true;
    this->m_info = Success;
    return *this;
  }

  ComputationInfo info() const { return has_failed_ ? NumericalIssue : General::info(); }

 private:
  lamina::Real& lower(Index i, Index j) { return Triangle == Lower ? this->m_matrix(i, j) : this->m_matrix(j, i); }

  lamina::Real l1_norm() {
    lamina::Real norm = 0;
    for (Index j = 0; j < this->cols(); ++j) {
      lamina::Real sum = 0;
      for (Index i = 0; i < this->rows(); ++i) sum += abs(i < j ? lower(j, i) : lower(i, j));
      norm = max(norm, sum);
    }
    return norm;
  }

  lamina::Bool has_failed_;
};
