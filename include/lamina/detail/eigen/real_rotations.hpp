#pragma once

#include <Eigen/Jacobi>
#include <span>

#include "lamina/detail/eigen/real_traits.hpp"
#include "lamina/detail/real_factors.hpp"

// Householder reflections and plane rotations, by formulas that stay smooth where there is nothing to eliminate. Where
// the whole input is 0 none is smooth: the result is then the identity, with unknown slope.
namespace lamina::detail::eigen {

template <class Matrix>
void reflect_columns(Matrix&& matrix, std::span<const Real> essential, const Real& tau) {
  if (is_constant(tau, 0)) return;
  for (Eigen::Index j = 0; j < matrix.cols(); ++j) {
    Real amount = matrix.coeff(0, j);
    for (Eigen::Index i = 1; i < matrix.rows(); ++i) amount += essential.begin()[i - 1] * matrix.coeff(i, j);
    amount *= tau;
    matrix.coeffRef(0, j) -= amount;
    for (Eigen::Index i = 1; i < matrix.rows(); ++i) matrix.coeffRef(i, j) -= essential.begin()[i - 1] * amount;
  }
}

// (x, y) becomes (c x + s y, c y - s x). LLT::rankUpdate finds this by argument-dependent lookup, hence its name.
template <class X, class Y>
void apply_rotation_in_the_plane(Eigen::DenseBase<X>& x, Eigen::DenseBase<Y>& y,
                                 const Eigen::JacobiRotation<Real>& rotation) {
  for (Eigen::Index i = 0; i < x.size(); ++i) {
    const Real first = x.coeff(i);
    x.coeffRef(i) = rotation.c() * first + rotation.s() * y.coeff(i);
    y.coeffRef(i) = rotation.c() * y.coeff(i) - rotation.s() * first;
  }
}

}  // namespace lamina::detail::eigen

// c = p / r and s = -q / r, with r = hypot(p, q).
template <>
inline void Eigen::JacobiRotation<lamina::Real>::makeGivens(const lamina::Real& p, const lamina::Real& q,
                                                            lamina::Real* r) {
  const lamina::Real length = hypot(p, q);
  const lamina::Bool vanishes = length == 0;
  const lamina::Real kink = lamina::detail::unknown_slope(length);
  m_c = where(vanishes, 1 + kink, lamina::detail::spare_quotient(p, length));
  m_s = where(vanishes, kink, lamina::detail::spare_quotient(-q, length));
  if (r != nullptr) *r = where(vanishes, kink, length);
}

// The tangent of the angle is the smaller root of y t² + (x - z) t - y.
template <>
inline bool Eigen::JacobiRotation<lamina::Real>::makeJacobi(const lamina::Real& x, const lamina::Real& y,
                                                            const lamina::Real& z) {
  if (lamina::detail::is_constant(y, 0)) {
    *this = {1, 0};
    return false;
  }
  const lamina::Real gap = x - z;
  const lamina::Real root = hypot(gap, 2 * y);
  const lamina::Real t = where(root == 0, lamina::detail::unknown_slope(root),
                               lamina::detail::spare_quotient(2 * y, gap + where(gap > 0, root, -root)));
  m_c = 1 / sqrt(1 + t * t);
  m_s = -t * m_c;
  return true;
}
