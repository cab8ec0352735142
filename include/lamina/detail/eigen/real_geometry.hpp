#pragma once

#include <Eigen/Geometry>

#include "lamina/detail/eigen/real_matrix.hpp"
#include "lamina/ops/linalg.hpp"

// The conversions of rotations that treat an angle of 0 apart.
namespace lamina::detail::eigen {

// sin(t a) / sin(a) for cos(a) = cosine. Near a = 0 it is the series t ₂F₁(1 - t, 1 + t; 3/2; (1 - cosine) / 2). Only
// quaternions that are too long give a cosine well above 1, and they are mixed linearly.
inline Real slerp_weight(const Real& t, const Real& cosine) {
  const Real z = (1 - cosine) / 2;
  Real series = 1;
  for (int k = 6; k > 0; --k) series = 1 + (k * k - t * t) / (k * (k + 0.5)) * z * series;
  const Real angle = acos(where(z < 1e-3, 0, cosine));
  return where(z < -1e-6, t, where(z < 1e-3, t * series, sin(t * angle) / sin(angle)));
}

template <class From, class To>
auto interpolate_on_sphere(const Eigen::QuaternionBase<From>& from, const Eigen::QuaternionBase<To>& to,
                           const Real& t) {
  const Real cosine = from.dot(to);
  const Real weight = slerp_weight(t, abs(cosine));
  return Eigen::Quaternion<typename From::Scalar>(slerp_weight(1 - t, abs(cosine)) * from.coeffs() +
                                                  where(cosine < 0, -weight, weight) * to.coeffs());
}

}  // namespace lamina::detail::eigen

namespace Eigen {

#define LAMINA_SLERP(...)                                                                                             \
  template <>                                                                                                         \
  template <class To>                                                                                                 \
  Quaternion<lamina::Real> QuaternionBase<__VA_ARGS__>::slerp(const lamina::Real& t, const QuaternionBase<To>& other) \
      const {                                                                                                         \
    return lamina::detail::eigen::interpolate_on_sphere(*this, other, t);                                             \
  }
LAMINA_SLERP(Quaternion<lamina::Real>)
LAMINA_SLERP(Quaternion<lamina::Real, DontAlign>)
LAMINA_SLERP(Map<Quaternion<lamina::Real>>)
LAMINA_SLERP(Map<const Quaternion<lamina::Real>>)
#undef LAMINA_SLERP

// At the identity neither the angle nor the axis has a derivative.
template <>
template <class Derived>
AngleAxis<lamina::Real>& AngleAxis<lamina::Real>::operator=(const QuaternionBase<Derived>& q) {
  const lamina::Real sine = q.vec().stableNorm();
  const lamina::Real kink = lamina::detail::unknown_slope(sine);
  const lamina::Real divisor = where(q.w() < 0, -sine, sine);
  m_angle = where(sine == 0, kink, 2 * atan2(sine, abs(q.w())));
  for (Index i = 0; i < 3; ++i)
    m_axis[i] = where(sine == 0, (i == 0 ? 1 : 0) + kink, lamina::detail::spare_quotient(q.vec()[i], divisor));
  return *this;
}

#if EIGEN_VERSION_AT_LEAST(5, 0, 0)
template <lamina::detail::eigen::OfReals Vector>
class SkewSymmetricWrapper<Vector> : public SkewSymmetricBase<SkewSymmetricWrapper<Vector>> {
 public:
  using SkewSymmetricVectorType = Vector;
  using Nested = SkewSymmetricWrapper;

  explicit SkewSymmetricWrapper(Vector& vector) : vector_(vector) {}

  const Vector& vector() const { return vector_; }
  Matrix3<lamina::Real> exponential() const {
    auto matrix = this->toDenseMatrix();
    const lamina::detail::eigen::PackedMatrix input(matrix);
    input.assign(matrix, lamina::linalg::matrix_exp(input.tensor()));
    return matrix;
  }

 private:
  typename Vector::Nested vector_;
};

template <>
inline Matrix3<lamina::Real> SkewSymmetricBase<SkewSymmetricMatrix3<lamina::Real>>::exponential() const {
  return vector().asSkewSymmetric().exponential();
}
#endif

}  // namespace Eigen
