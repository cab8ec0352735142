#pragma once

#include <Eigen/Core>
#include <cstddef>
#include <source_location>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "lamina/detail/eigen/real_rotations.hpp"

namespace lamina::detail::eigen {

template <class Derived>
std::vector<Real> row_major_elements(const Eigen::DenseBase<Derived>& expression) {
  const auto& matrix = expression.eval();
  std::vector<Real> elements;
  elements.reserve(static_cast<std::size_t>(matrix.size()));
  for (Eigen::Index i = 0; i < matrix.rows(); ++i)
    for (Eigen::Index j = 0; j < matrix.cols(); ++j) elements.emplace_back(matrix.coeff(i, j));
  return elements;
}

// Does not compile in MatrixBase's own Householder reflections, which skip a variable tau of 0.
struct OutsideHouseholder {
  consteval OutsideHouseholder(std::source_location call = std::source_location::current()) {
    if (std::string_view(call.file_name()).ends_with("Householder/Householder.h"))
      throw std::logic_error("lamina: a reflection loses derivatives of Real on a MatrixBase; call it on derived()");
  }
};

// C++ cannot specialise a member of MatrixBase for one scalar type. So this class comes between MatrixBase and every
// matrix expression of Reals, and hides the members that test for 0.
template <class Derived>
class RealMatrixBase : public Eigen::MatrixBase<Derived> {
  using General = Eigen::MatrixBase<Derived>;

 public:
  using General::operator=;
  // NOLINTNEXTLINE(misc-unconventional-assign-operator): Eigen's classes return what their base does.
  Derived& operator=(const RealMatrixBase& other) { return General::operator=(other); }

  Real stableNorm() const { return euclidean_norm(row_major_elements(*this)); }
  Real blueNorm() const { return stableNorm(); }

  template <class Essential>
  void makeHouseholder(Essential& essential, Real& tau, Real& beta) const {
    const Reflection reflection = reflection_of(row_major_elements(*this));
    essential.resize(this->size() - 1);
    for (Eigen::Index i = 0; const Real& element : reflection.essential) essential.coeffRef(i++) = element;
    tau = reflection.tau;
    beta = reflection.beta;
  }
  void makeHouseholderInPlace(Real& tau, Real& beta) {
    auto essential = this->tail(this->size() - 1);
    makeHouseholder(essential, tau, beta);
  }
  template <class Essential>
  void applyHouseholderOnTheLeft(const Essential& essential, const Real& tau, void* /*workspace*/) {
    reflect_columns(this->derived(), row_major_elements(essential), tau);
  }
  template <class Essential>
  void applyHouseholderOnTheRight(const Essential& essential, const Real& tau, void* /*workspace*/) {
    reflect_columns(this->transpose(), row_major_elements(essential), tau);
  }
  auto noalias(OutsideHouseholder /*caller*/ = {}) { return General::noalias(); }

  using General::applyOnTheLeft;
  using General::applyOnTheRight;
  void applyOnTheLeft(Eigen::Index p, Eigen::Index q, const Eigen::JacobiRotation<Real>& rotation) {
    auto x = this->row(p);
    auto y = this->row(q);
    eigen::apply_rotation_in_the_plane(x, y, rotation);
  }
  void applyOnTheRight(Eigen::Index p, Eigen::Index q, const Eigen::JacobiRotation<Real>& rotation) {
    this->transpose().applyOnTheLeft(p, q, rotation.transpose());
  }

 protected:
  // NOLINTBEGIN(bugprone-crtp-constructor-accessibility): Eigen's own classes derive from it.
  RealMatrixBase() = default;
  RealMatrixBase(const RealMatrixBase&) = default;
  // NOLINTEND(bugprone-crtp-constructor-accessibility)
  ~RealMatrixBase() = default;
};

}  // namespace lamina::detail::eigen

template <lamina::detail::eigen::OfReals Derived>
struct Eigen::internal::dense_xpr_base<Derived, Eigen::MatrixXpr> {
  using type = lamina::detail::eigen::RealMatrixBase<Derived>;
};
