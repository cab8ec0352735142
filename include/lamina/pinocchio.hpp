#pragma once

// Makes Real a scalar type of Pinocchio 3. Include it before Pinocchio's other headers.
#include <pinocchio/fwd.hpp>

// After Pinocchio's first header, which configures Boost.
#include <numbers>
#include <pinocchio/math/fwd.hpp>
#include <pinocchio/math/quaternion.hpp>
#include <pinocchio/multibody/joint/joint-common-operations.hpp>
#include <pinocchio/utils/static-if.hpp>

#include "lamina/eigen.hpp"

namespace lamina::detail::pinocchio {

template <class T>
concept RealOrNumber = std::same_as<T, Real> || Number<T>;

struct Conditional {
  using ReturnType = Real;

  static Real run(::pinocchio::internal::ComparisonOperators comparison, const Real& a, const Real& b,
                  const Real& if_true, const Real& if_false) {
    namespace names = ::pinocchio::internal;
    if (comparison == names::EQ) return where(a == b, if_true, if_false);
    if (comparison == names::LT || comparison == names::GT)
      return where(comparison == names::LT ? a < b : b < a, if_true, if_false);
    return where(comparison == names::LE ? a <= b : b <= a, if_true, if_false);
  }
};

}  // namespace lamina::detail::pinocchio

namespace pinocchio {

template <>
inline const lamina::Real PI<lamina::Real>() {  // NOLINT(readability-const-return-type)
  return std::numbers::pi;
}

template <lamina::detail::pinocchio::RealOrNumber Then, lamina::detail::pinocchio::RealOrNumber Else>
struct internal::if_then_else_impl<lamina::Real, lamina::Real, Then, Else> : lamina::detail::pinocchio::Conditional {};
template <lamina::detail::Number T, class Then, class Else>
struct internal::if_then_else_impl<lamina::Real, T, Then, Else> : lamina::detail::pinocchio::Conditional {};
template <lamina::detail::Number T, class Then, class Else>
struct internal::if_then_else_impl<T, lamina::Real, Then, Else> : lamina::detail::pinocchio::Conditional {};

// A joint's inertia is positive definite, so its inverse needs no pivots, as it does not on doubles.
template <>
struct internal::PerformStYSInversion<lamina::Real, false> : PerformStYSInversion<lamina::Real, true> {};

// The same four formulas as on doubles, without the branches.
template <>
struct quaternion::internal::quaternionbase_assign_impl<lamina::Real, false> {
  template <class Matrix3, class Derived>
  static void run(Eigen::QuaternionBase<Derived>& result, const Matrix3& rotation) {
    const lamina::Real trace = rotation.trace();
    std::array<Eigen::Quaternion<lamina::Real>, 4> by;
    quaternionbase_assign_impl_if_t_negative<0>::run(trace, by[0], rotation);
    quaternionbase_assign_impl_if_t_negative<1>::run(trace, by[1], rotation);
    quaternionbase_assign_impl_if_t_negative<2>::run(trace, by[2], rotation);
    quaternionbase_assign_impl_if_t_positive::run(trace, by[3], rotation);
    const lamina::Bool takes_y = rotation(1, 1) > rotation(0, 0);
    const lamina::Bool takes_z = rotation(2, 2) > max(rotation(0, 0), rotation(1, 1));
    for (Eigen::Index k = 0; k < 4; ++k) {
      const auto of = [&](std::size_t formula) { return by.at(formula).coeffs()[k]; };
      result.coeffs()[k] = where(trace > 0, of(3), where(takes_z, of(2), where(takes_y, of(1), of(0))));
    }
  }
};

}  // namespace pinocchio
