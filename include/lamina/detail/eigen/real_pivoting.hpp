#pragma once

#include <Eigen/Cholesky>
#include <Eigen/LU>
#include <Eigen/QR>
#include <algorithm>
#include <utility>

#include "lamina/detail/eigen/real_matrix.hpp"
#include "lamina/ops/linalg.hpp"

// The factorisations that pivot are smooth while their pivots are not 0. At one that is, they skip the elimination of
// the column below it, and the factors from there on have no derivative. The determinant still has.
namespace lamina::detail::eigen {

// Gives an unknown slope to the corner that begins at the first step which left variables uneliminated.
template <class Factors, class Predicate>
void mark_skipped_steps(Factors&& factors, const Predicate& was_skipped) {
  Bool is_past_a_skip;
  Real cause = 0;
  for (Eigen::Index k = 0; k < std::min(factors.rows(), factors.cols()); ++k) {
    Real below = 0;
    for (Eigen::Index i = k + 1; i < factors.rows(); ++i) below += factors(i, k);
    if (!is_constant(below)) {
      is_past_a_skip = is_past_a_skip | was_skipped(k);
      cause += below;
    }
    const Real kink = where(is_past_a_skip, unknown_slope(cause), 0);
    if (is_constant(kink)) continue;
    for (Eigen::Index i = k; i < factors.rows(); ++i) factors(i, k) += kink;
    for (Eigen::Index j = k + 1; j < factors.cols(); ++j) factors(k, j) += kink;
  }
}

template <class Derived, class General>
class Pivoting : public General {
  using Plain = typename General::MatrixType::PlainObject;

 public:
  using MatrixType = typename General::MatrixType::Original;

  // NOLINTBEGIN(bugprone-crtp-constructor-accessibility): the solvers inherit these.
  Pivoting() = default;
  explicit Pivoting(Eigen::Index size) : General(size) {}
  Pivoting(Eigen::Index rows, Eigen::Index cols) : General(rows, cols) {}
  // NOLINTEND(bugprone-crtp-constructor-accessibility)
  template <class Input>
  explicit Pivoting(const Eigen::EigenBase<Input>& input) {
    factorise(input);
  }
  // With a Ref, the factors overwrite the input.
  template <class Input>
    requires(!OwnsElements<MatrixType>)
  explicit Pivoting(Eigen::EigenBase<Input>& input) : Pivoting(input, Plain(input.derived())) {}

  template <class Input>
  Derived& compute(const Eigen::EigenBase<Input>& input) {
    factorise(input);
    return static_cast<Derived&>(*this);
  }
  template <class Threshold>
  Derived& setThreshold(const Threshold& threshold) {
    General::setThreshold(threshold);
    return static_cast<Derived&>(*this);
  }

  Real determinant() const
    requires requires(General general) { general.determinant(); }
  {
    return input_.determinant();
  }
  // Eigen's result refers to its argument, which here is a converted copy.
  template <class Input>
  auto image(const Input& input) const {
    Plain original = input;
    return General::image(typename General::MatrixType(original)).eval();
  }

 private:
  template <class Input>
  Pivoting(Eigen::EigenBase<Input>& input, Plain original) : General(input), input_(std::move(original)) {
    mark_factors();
  }

  template <class Input>
  void factorise(const Eigen::EigenBase<Input>& input) {
    input_ = input.derived();
    General::compute(input_);
    mark_factors();
  }

  void mark_factors() {
    if constexpr (requires { this->matrixQR(); }) {
      mark_skipped_steps(this->m_qr, [&](Eigen::Index k) { return k >= this->nonzeroPivots(); });
    } else if constexpr (requires { this->matrixLU(); }) {
      mark_skipped_steps(this->m_lu, [&](Eigen::Index k) { return this->m_lu(k, k) == 0; });
    } else {
      const auto is_zero = [&](Eigen::Index k) { return this->m_matrix(k, k) == 0; };
      if constexpr (int{General::UpLo} == Eigen::Lower) mark_skipped_steps(this->m_matrix, is_zero);
      else mark_skipped_steps(this->m_matrix.transpose(), is_zero);
    }
  }

  Plain input_;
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
    : public lamina::detail::eigen::Pivoting<LDLT<M, Triangle>, LDLT<lamina::detail::eigen::Renamed<M>, Triangle>> {
 public:
  using LDLT::Pivoting::Pivoting;
};

// NOLINTBEGIN(bugprone-macro-parentheses): the argument names a template.
#if EIGEN_VERSION_AT_LEAST(5, 0, 0)
#define LAMINA_PIVOTING(NAME)                                                                                    \
  template <lamina::detail::eigen::OriginalReals M, class Place>                                                 \
  class NAME<M, Place>                                                                                           \
      : public lamina::detail::eigen::Pivoting<NAME<M, Place>, NAME<lamina::detail::eigen::Renamed<M>, Place>> { \
   public:                                                                                                       \
    using NAME::Pivoting::Pivoting;                                                                              \
  }
#else
#define LAMINA_PIVOTING(NAME)                                                                                \
  template <lamina::detail::eigen::OriginalReals M>                                                          \
  class NAME<M> : public lamina::detail::eigen::Pivoting<NAME<M>, NAME<lamina::detail::eigen::Renamed<M>>> { \
   public:                                                                                                   \
    using NAME::Pivoting::Pivoting;                                                                          \
  }
#endif
// NOLINTEND(bugprone-macro-parentheses)
LAMINA_PIVOTING(PartialPivLU);
LAMINA_PIVOTING(FullPivLU);
LAMINA_PIVOTING(FullPivHouseholderQR);
#undef LAMINA_PIVOTING

}  // namespace Eigen
